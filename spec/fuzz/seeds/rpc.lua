-- Conversations, in the layout that rpc.c describes.
local OPEN_PORT, GUARDED_PORT, SIGNED_TOKEN, FORGED_TOKEN, OWN_DIGEST = 0, 1, 2, 3, 4
local CALL_CONTEXT, CALL_PING, CALL_SASL = -3, -4, -33
local NEGOTIATE, INITIATE = 1, 2
local PLAIN_PREAMBLE, SASL_PREAMBLE = "hrpc\9\0\0", "hrpc\9\0\223"

local function varint(number)
  if number < 128 then
    return string.char(number)
  end
  return string.char(128 + number % 128) .. varint(math.floor(number / 128))
end

local function with_length(bytes)
  return varint(#bytes) .. bytes
end

-- Encodes a table of numbers, strings and tables by field number, as protobuf does.
local function message(fields)
  local parts = {}
  for number = 1, table.maxn(fields) do
    local value = fields[number]
    if type(value) == "number" then
      table.insert(parts, varint(number * 8) .. varint(value))
    elseif value then
      local bytes = type(value) == "table" and message(value) or value
      table.insert(parts, varint(number * 8 + 2) .. with_length(bytes))
    end
  end
  return table.concat(parts)
end

local function frame(call_id, ...)
  local zigzag = call_id < 0 and -2 * call_id - 1 or 2 * call_id
  local bytes = with_length(message({ 2, 0, zigzag, "client" }))
  for _, part in ipairs({ ... }) do
    bytes = bytes .. with_length(message(part))
  end
  return string.char(0, 0, math.floor(#bytes / 256), #bytes % 256) .. bytes
end

local function call(method, request)
  return frame(1, { method, "fuzz" }, request)
end

local function input(opening, write_size, credential, ...)
  return string.char(opening, write_size, #credential) .. credential .. table.concat({ ... })
end

local APP, NODE, RESOURCE = { 1, 1000 }, { "node1", 8041 }, { 1024, 1 }
local IDENTIFIER = message({ { APP, 1 }, 7 })
local DIGEST = 'username="CgkKBQgBEOgHEAEQBw==",realm="default",cnonce="abc",nc=00000001,qop=auth,'
  .. 'digest-uri="/default",response=0123456789abcdef0123456789abcdef,charset=utf-8'
local BARE_DIGEST = 'username="x",cnonce="a",nc=00000001,digest-uri="/default",response='
  .. ("0"):rep(32)

local NO_REALM_DIGEST = DIGEST:gsub('realm="default",', "")

local CONTEXT = frame(CALL_CONTEXT, { [2] = { "ann" }, [3] = "fuzz" })
local ASK_FOR_OFFERS = frame(CALL_SASL, { [2] = NEGOTIATE })
local ALLOCATE = call("allocate", { { { 1 }, "*", RESOURCE, 2 } })
local SUBMIT = call("submit", { { APP, "job", "default" } })
local REGISTER = call("register", { NODE, [3] = 8042, [4] = RESOURCE })
local HEARTBEAT = call("heartbeat", { { NODE, 1 } })
local LATER = call("later", {})

return {
  inputs = {
    client = input(OPEN_PORT, 0, "", PLAIN_PREAMBLE, CONTEXT, SUBMIT, frame(CALL_PING), LATER),
    node = input(OPEN_PORT, 5, "", PLAIN_PREAMBLE, CONTEXT, REGISTER, HEARTBEAT, call("start", {})),
    crowded = input(OPEN_PORT, 0, "", PLAIN_PREAMBLE, CONTEXT, LATER:rep(260)),
    needless_sasl = input(OPEN_PORT, 40, "", SASL_PREAMBLE, ASK_FOR_OFFERS, CONTEXT, SUBMIT),
    no_token = input(GUARDED_PORT, 0, "", PLAIN_PREAMBLE, CONTEXT, ALLOCATE),
    no_nonce = input(
      GUARDED_PORT,
      30,
      "",
      SASL_PREAMBLE,
      ASK_FOR_OFFERS,
      frame(CALL_SASL, { [2] = INITIATE, [3] = DIGEST })
    ),
    master = input(SIGNED_TOKEN, 20, IDENTIFIER, CONTEXT, ALLOCATE, LATER),
    forger = input(FORGED_TOKEN, 0, IDENTIFIER, CONTEXT, ALLOCATE),
    -- GNU SASL 2.2.0 follows a null pointer if it is given this.
    no_realm_or_charset = input(OWN_DIGEST, 0, BARE_DIGEST),
    no_realm = input(OWN_DIGEST, 0, NO_REALM_DIGEST),
    wrong_digest = input(OWN_DIGEST, 0, DIGEST, CONTEXT, ALLOCATE),
  },
  words = {
    CONTEXT,
    ASK_FOR_OFFERS,
    LATER,
    "authzid=",
    "maxbuf=",
    "cipher=",
    "auth-int",
    "auth-conf",
  },
}

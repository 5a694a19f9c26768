-- A client of Hadoop RPC that will present any token and send any request.
local ffi = require("ffi")
local protobuf = require("heddle.hadoop.protobuf")
local socket = require("spec.support.socket")

ffi.cdef([[
  uint8_t *MD5(const char *bytes, size_t size, uint8_t *digest);
  int EVP_EncodeBlock(char *encoded, const char *bytes, int size);
]])

local rpc = {}

rpc.CLIENTS = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"
rpc.MASTERS = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB"
rpc.NODE = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB"
rpc.ADMIN = "org.apache.hadoop.yarn.server.api.ResourceManagerAdministrationProtocolPB"

local CALL_CONTEXT, CALL_SASL = -3, -33
local ENVELOPE_MESSAGE = 5

-- Encoded fields that Heddle does without, and Hadoop's own server insists on.
local PROTOBUF_KIND, FINAL_PACKET, PROTOCOL_VERSION = "\8\2", "\16\0", "\24\1"

local function varint(number)
  if number < 128 then
    return string.char(number)
  end
  return string.char(128 + number % 128) .. varint(math.floor(number / 128))
end

local function read_varint(bytes, at)
  if bytes:byte(at) < 128 then
    return bytes:byte(at), at + 1
  end
  local rest, after = read_varint(bytes, at + 1)
  return bytes:byte(at) - 128 + 128 * rest, after
end

local function part(bytes)
  return varint(#bytes) .. bytes
end

local function read_part(bytes, at)
  local size, start = read_varint(bytes, at)
  return bytes:sub(start, start + size - 1), start + size
end

local function read_fixed32(bytes, at)
  return bytes:sub(at, at + 3), at + 4
end

local READERS_BY_WIRE_TYPE = { [0] = read_varint, [2] = read_part, [5] = read_fixed32 }

-- The values of one field, of a message that heddle.hadoop.protobuf lacks or is too strict about.
function rpc.field_values(bytes, number)
  local values, at = {}, 1
  while at <= #bytes do
    local tag, start = read_varint(bytes, at)
    local value, after = READERS_BY_WIRE_TYPE[tag % 8](bytes, start)
    if math.floor(tag / 8) == number then
      table.insert(values, value)
    end
    at = after
  end
  return values
end

-- What precedes a frame of this size.
function rpc.length(size)
  local bytes = {}
  for index = 1, 4 do
    bytes[index] = math.floor(size / 256 ^ (4 - index)) % 256
  end
  return string.char(unpack(bytes))
end

local function frame(call_id, parts)
  local zigzag = call_id < 0 and -2 * call_id - 1 or 2 * call_id
  local envelope = PROTOBUF_KIND .. FINAL_PACKET .. "\24" .. varint(zigzag) .. "\34" .. part("spec")
  local bytes = part(envelope) .. parts
  return rpc.length(#bytes) .. bytes
end

local function md5(bytes)
  return ffi.string(ffi.C.MD5(bytes, #bytes, ffi.new("uint8_t[16]")), 16)
end

local function md5_in_hex(bytes)
  return ("%02x"):rep(16):format(md5(bytes):byte(1, 16))
end

local function base64(bytes)
  local encoded = ffi.new("char[?]", 2 * #bytes + 5)
  return ffi.string(encoded, ffi.C.EVP_EncodeBlock(encoded, bytes, #bytes))
end

-- RFC 2831.
local function digest(token, challenge)
  local name, nonce = base64(token.identifier), challenge:match('nonce="(.-)"')
  local secret = md5(name .. ":default:" .. base64(token.password)) .. ":" .. nonce .. ":spec"
  local signed =
    { md5_in_hex(secret), nonce, "00000001:spec:auth", md5_in_hex("AUTHENTICATE:/default") }
  local fields = 'username="%s",realm="default",nonce="%s",cnonce="spec",nc=00000001,qop=auth,'
    .. 'digest-uri="/default",response=%s,charset=utf-8'
  return fields:format(name, nonce, md5_in_hex(table.concat(signed, ":")))
end

local Connection = {}
Connection.__index = Connection

-- Returns the next reply's bytes, or nil and the server's complaint.
function Connection:receive()
  local length = self.socket:take(4)
  if not length then
    return nil, "hung up"
  end
  local bytes = self.socket:take(tonumber(("%02x"):rep(4):format(length:byte(1, 4)), 16))
  local envelope, after = read_part(bytes, 1)
  local complaint = rpc.field_values(envelope, ENVELOPE_MESSAGE)[1]
  return not complaint and read_part(bytes, after) or nil, complaint
end

-- The bytes of a call.
function Connection:compose(method, request)
  local header = "\10" .. part(method) .. "\18" .. part(self.protocol) .. PROTOCOL_VERSION
  return frame(1, part(header) .. part(request or ""))
end

-- Messages go by their names in C. Returns the reply, or nil and the complaint.
function Connection:call(method, request_type, request, reply_type)
  self.socket:send(self:compose(method, protobuf.encode(request_type, request)))
  local reply, complaint = self:receive()
  return reply and protobuf.decode(reply_type or "empty", reply), complaint
end

function Connection:exchange_sasl(message)
  self.socket:send(frame(CALL_SASL, part(protobuf.encode("sasl", message))))
  local reply, complaint = self:receive()
  return reply and protobuf.decode("sasl", reply), complaint
end

-- Options: user, or token, or digest (one that was sent before). Returns nil and the complaint if
-- the server refuses the token.
function rpc.connect(port, protocol, options)
  options = options or {}
  local self = setmetatable({ socket = socket.connect(port), protocol = protocol }, Connection)
  self.token = options.token
  local signs_in = options.token or options.digest
  self.socket:send(signs_in and "hrpc\9\0\223" or "hrpc\9\0\0")
  if signs_in then
    local offer = assert(self:exchange_sasl({ state = "NEGOTIATE" })).offers[1]
    self.digest = options.digest or digest(options.token, offer.challenge)
    offer.challenge = nil -- The client names its choice by repeating the rest.
    local accepted, complaint =
      self:exchange_sasl({ state = "INITIATE", token = self.digest, offers = { offer } })
    if not accepted then
      return nil, complaint
    end
  end
  local context = protobuf.encode("connection_context", { identity = { user = options.user } })
  self.socket:send(frame(CALL_CONTEXT, part(context)))
  return self
end

local Master = {}
Master.__index = Master

function Master:allocate(request)
  request.response_id = self.response_id
  local reply, complaint =
    self.connection:call("allocate", "allocate_request", request, "allocate_reply")
  self.response_id = reply and reply.response_id or self.response_id
  return reply, complaint
end

function rpc.ask(priority, count)
  local size = { memory = 1024, vcores = 1 }
  return { priority = { value = priority }, place = "*", size = size, count = count }
end

function Master:register()
  local port = self.cluster.ports["scheduler.address"]
  self.connection = assert(rpc.connect(port, rpc.MASTERS, { token = self.token }))
  self.response_id = 0
  return self.connection:call(
    "registerApplicationMaster",
    "register_master_request",
    self.registration or {},
    "register_master_reply"
  )
end

-- The spec acts as a master that has this token. It has not registered.
function rpc.as_master(cluster, token)
  return setmetatable({ cluster = cluster, token = token }, Master)
end

-- Returns the client's connection, and the application's id.
function rpc.submit(cluster, user, submission)
  local client = rpc.connect(cluster.ports.address, rpc.CLIENTS, { user = user })
  submission.id = assert(client:call("getNewApplication", "empty", {}, "new_application_reply")).id
  assert(client:call("submitApplication", "submit_request", { submission = submission }))
  return client, submission.id
end

-- Submits an application whose master is the spec itself, and registers.
function rpc.master(cluster, user, submission)
  submission = submission or {}
  submission.unmanaged = true
  local client, id = rpc.submit(cluster, user, submission)
  local reply = client:call("getApplicationReport", "app_request", { id = id }, "app_report_reply")
  local master = rpc.as_master(cluster, reply.report.master_token)
  master.id = id
  assert(master:register())
  return master
end

return rpc

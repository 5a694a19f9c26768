--- The tokens that are issued only under Kerberos, and the keys that masters check theirs with.
local ffi = require("ffi")
local native = require("heddle.native")
local protobuf = require("heddle.hadoop.protobuf")
local server = require("heddle.daemon.server")

local C = native.C

local signing = {}

---@param key any # A struct secret.
---@param kind string
---@param identifier string
---@return heddle.HadoopToken
function signing.token(key, kind, identifier)
  local password = native.new("uint8_t[?]", C.PASSWORD_SIZE)
  C.manager_sign(key, identifier, #identifier, password)
  return {
    kind = kind,
    identifier = identifier,
    password = ffi.string(password, C.PASSWORD_SIZE),
    service = "",
  }
end

--- Each attempt has its own. It is derived, so a restart changes nothing.
---@param record heddle.Record
---@return any
local function client_key(record)
  local purpose = ("clients of attempt %d of %s"):format(record.attempt, record.id)
  return C.secret_for(server.settings.master_key, purpose)
end

---@param record heddle.Record
---@return string
function signing.client_key(record)
  local key = client_key(record)
  return ffi.string(key.bytes, key.size)
end

--- With which a user calls the application's master.
---@param record heddle.Record
---@param user string
---@return heddle.HadoopToken
function signing.client_token(record, user)
  local app = { number = record.number, cluster_timestamp = server.timestamp }
  local identifier = { attempt = { app = app, attempt = record.attempt }, user = user }
  return signing.token(
    client_key(record),
    "YARN_CLIENT_TOKEN",
    protobuf.encode("client_token_identifier", identifier)
  )
end

return signing

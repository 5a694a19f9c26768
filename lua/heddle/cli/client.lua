--- The command line's end of the manager's HTTP routes.
local daemon_settings = require("heddle.config.daemon_settings")
local ffi = require("ffi")
local json = require("heddle.util.json")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")

local C = native.C

---@class heddle.Client
---@field http any
---@field base string
---@field query string
---@field where string # For messages.
local Client = {}
Client.__index = Client

---@param http any
---@param base string
---@param where string
---@param user? string
---@return heddle.Client
local function new(http, base, where, user)
  local escaped = (user or ""):gsub("%W", function(byte)
    return ("%%%02X"):format(byte:byte())
  end)
  return setmetatable({
    http = ffi.gc(http, C.http_client_destroy),
    base = base .. "/heddle/v1/",
    query = "?user.name=" .. escaped,
    where = where,
  }, Client)
end

--- On its own machine the manager knows who is calling; from another it has to be told.
---@param config heddle.Config
---@return heddle.Client
function Client.connect(config)
  local host, port = daemon_settings.manager_address(config, "web")
  local address, user = ("%s:%d"):format(host, port), os.getenv("HADOOP_USER_NAME")
  if (user or "") == "" and host ~= "localhost" and not host:find("^127%.") then
    user = os.getenv("USER")
  end
  return new(C.http_client_create(nil), "http://" .. address, address, user)
end

---@param state_directory string
---@return heddle.Client
function Client.connect_locally(state_directory)
  local path = C.endpoint_local_path(state_directory, "repl.sock", native.err)
  if path == nil then
    refusal.raise("cannot reach the manager at %s. Is it running?", native.failure())
  end
  return new(
    C.http_client_create(native.take(path)),
    "http://localhost",
    state_directory .. "/repl.sock"
  )
end

--- Returns nil and the cause if there is no answer.
---@param url string
---@param body? string
---@return string? body
---@return integer|string status
function Client:fetch(url, body)
  local reply = native.new("struct http_reply")
  if C.http_fetch(self.http, url, body, reply, native.err) < 0 then
    return nil, native.failure()
  end
  return native.take(reply.body, reply.size), reply.status
end

--- Returns a route's answer as it came, or raises the manager's refusal.
---@param route string
---@param parameters? table
---@return string
function Client:call_raw(route, parameters)
  local body, status =
    self:fetch(self.base .. route .. self.query, json.encode(json.object(parameters or {})))
  if not body then
    refusal.raise_as(
      "unreachable",
      "cannot reach the manager at %s: %s. Is it running?",
      self.where,
      status
    )
  elseif status ~= 200 then
    local answer = json.decode(body)
    refusal.raise(
      "%s",
      type(answer) == "table" and answer.error
        or ("%s says %d: %s"):format(self.where, status, body:sub(1, 200))
    )
  end
  return body --[[@as string]]
end

---@param route string
---@param parameters? table
---@return table
function Client:call(route, parameters)
  local answer = json.decode(self:call_raw(route, parameters))
  if type(answer) ~= "table" then
    refusal.raise("what answers at %s is not a Heddle manager", self.where)
  end
  return answer
end

return Client

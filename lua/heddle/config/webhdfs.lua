--- Where HDFS is, by the configuration.
local keys = require("heddle.config.keys")

local webhdfs = {}

local DEFAULT_PORT = 9870

--- The host and the port of fs.defaultFS, if that is an HDFS.
---@param config heddle.Config
---@return string?
---@return integer?
function webhdfs.default_server(config)
  local host, port = (keys.read(config, "fs.defaultFS") or ""):match("^hdfs://([^:/]+):?(%d*)")
  return host, tonumber(port or "")
end

--- The NameNode's web address. A URL's own host takes the place of the configured one.
---@param config heddle.Config
---@param host? string
---@return string
function webhdfs.address(config, host)
  local configured, port = (keys.read(config, "dfs.namenode.http-address") or ""):match(
    "^([^:]*):?(%d*)"
  )
  configured = configured ~= "" and configured ~= "0.0.0.0" and configured or nil
  host = host or configured or webhdfs.default_server(config) or "localhost"
  return ("%s:%d"):format(host, tonumber(port) or DEFAULT_PORT)
end

return webhdfs

--- Where HDFS is, by the configuration.
local keys = require("heddle.config.keys")
local text = require("heddle.util.text")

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

--- The web addresses of the NameNodes that serve under one name.
---@param config heddle.Config
---@param service string
---@return string[]
local function pair_of(config, service)
  local addresses = {}
  for _, id in ipairs(text.split(config:get("dfs.ha.namenodes." .. service) or "", ",")) do
    local key = ("dfs.namenode.%%s-address.%s.%s"):format((service:gsub("%%", "")), id)
    local host = (config:get(key:format("rpc")) or ""):match("^%s*([^:]*)")
    local web = text.trim(config:get(key:format("http")) or ("0.0.0.0:" .. DEFAULT_PORT))
    table.insert(addresses, (web:gsub("^0%.0%.0%.0", host)))
  end
  return addresses
end

--- The NameNode's web address, or those of a pair between commas. A URL's own host takes the place
--- of the configured one.
---@param config heddle.Config
---@param host? string
---@return string
function webhdfs.address(config, host)
  local pair = pair_of(config, host or webhdfs.default_server(config) or "")
  if pair[1] then
    return table.concat(pair, ",")
  end
  local configured, port = (keys.read(config, "dfs.namenode.http-address") or ""):match(
    "^([^:]*):?(%d*)"
  )
  configured = configured ~= "" and configured ~= "0.0.0.0" and configured or nil
  host = host or configured or webhdfs.default_server(config) or "localhost"
  return ("%s:%d"):format(host, tonumber(port) or DEFAULT_PORT)
end

return webhdfs

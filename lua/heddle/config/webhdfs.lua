--- Where HDFS is, by the configuration.
local access = require("heddle.config.access")
local keys = require("heddle.config.keys")
local text = require("heddle.util.text")

local webhdfs = {}

local DEFAULT_PORTS = { http = 9870, https = 9871 }

--- The host and the port of fs.defaultFS, if that is an HDFS.
---@param config heddle.Config
---@return string?
---@return integer?
function webhdfs.default_server(config)
  local host, port = (keys.read(config, "fs.defaultFS") or ""):match("^hdfs://([^:/]+):?(%d*)")
  return host, tonumber(port or "")
end

--- The URLs of the NameNodes that serve under one name.
---@param config heddle.Config
---@param scheme string
---@param service string
---@return string[]
local function pair_of(config, scheme, service)
  local urls = {}
  for _, id in ipairs(text.split(config:get("dfs.ha.namenodes." .. service) or "", ",")) do
    local key = ("dfs.namenode.%%s-address.%s.%s"):format((service:gsub("%%", "")), id)
    local host = (config:get(key:format("rpc")) or ""):match("^%s*([^:]*)")
    local web = text.trim(config:get(key:format(scheme)) or ("0.0.0.0:" .. DEFAULT_PORTS[scheme]))
    table.insert(urls, scheme .. "://" .. web:gsub("^0%.0%.0%.0", host))
  end
  return urls
end

--- The NameNode's URL, or those of a pair between commas. A file's own host takes the place of the
--- configured one, and so does its port, if that is for the web.
---@param config heddle.Config
---@param host? string
---@param web_port? integer
---@return string
function webhdfs.address(config, host, web_port)
  local scheme = keys.read(config, "dfs.http.policy"):upper() == "HTTPS_ONLY" and "https" or "http"
  local pair = pair_of(config, scheme, host or webhdfs.default_server(config) or "")
  if pair[1] then
    return table.concat(pair, ",")
  end
  local address = keys.read(config, ("dfs.namenode.%s-address"):format(scheme)) or ""
  local configured, port = address:match("^([^:]*):?(%d*)")
  configured = configured ~= "" and configured ~= "0.0.0.0" and configured or nil
  host = host or configured or webhdfs.default_server(config) or "localhost"
  return ("%s://%s:%d"):format(scheme, host, web_port or tonumber(port) or DEFAULT_PORTS[scheme])
end

--- The NameNodes of each nameservice, as NAME=URL,URL. Each one's RPC address is a name for them too.
---@param config heddle.Config
---@return string[]
function webhdfs.nameservices(config)
  local entries = {}
  for _, key in ipairs(text.sorted_keys(config.values)) do
    local service = key:match("^dfs%.ha%.namenodes%.(.+)$")
    local urls = service and webhdfs.address(config, service)
    entries[#entries + 1] = service and service .. "=" .. urls or nil
    for _, id in ipairs(service and text.split(config:get(key) or "", ",") or {}) do
      local address = config:get(("dfs.namenode.rpc-address.%s.%s"):format(service, id))
      entries[#entries + 1] = address and text.trim(address) .. "=" .. urls or nil
    end
  end
  return entries
end

--- Adds to the fields of a struct file_request how HDFS is to be called.
---@param config heddle.Config
---@param fields table
---@return table
function webhdfs.secured(config, fields)
  fields.authorities, fields.negotiates = access.authorities(config), access.uses_kerberos(config)
  return fields
end

return webhdfs

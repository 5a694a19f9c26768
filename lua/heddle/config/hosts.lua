--- The files that say which hosts may be nodes.
local files = require("heddle.util.files")
local keys = require("heddle.config.keys")

local hosts = {}

local MAX_FILE_MB = 32

--- Names between spaces, with comments after #; or Hadoop's XML of hosts.
---@param path string
---@return table<string, number|true>
local function read_hosts(path)
  local source, named = files.read(path, MAX_FILE_MB), {}
  if not path:find("%.xml$") then
    source = "<host><name>" .. source:gsub("#[^\r\n]*", "") .. "</name></host>"
  end
  for host in source:gsub("<!%-%-.-%-%->", ""):gmatch("<host>(.-)</host>") do
    local timeout = tonumber(host:match("<timeout>(.-)</timeout>") or "")
    for name in (host:match("<name>(.-)</name>") or ""):gmatch("[^%s,]+") do
      named[name:lower()] = timeout or true
    end
  end
  return named
end

---@param config heddle.Config
---@return table
function hosts.read_lists(config)
  local read = {}
  for _, name in ipairs({ "include", "exclude" }) do
    local path =
      config:locate(keys.read(config, ("yarn.resourcemanager.nodes.%s-path"):format(name)))
    read[name] = path and read_hosts(path) or {}
  end
  return read
end

return hosts

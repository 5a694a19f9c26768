--- Which GPUs an agent gives out: those that YARN's keys list, those that nvidia-smi finds, or as many
--- as the node is declared to have.
local C = require("heddle.native").C
local files = require("heddle.util.files")
local keys = require("heddle.config.keys")
local text = require("heddle.util.text")

local gpus = { RESOURCE = "yarn.io/gpu" }

local PLUGINS = "yarn.nodemanager.resource-plugins"
local ALLOWED, PROGRAM =
  PLUGINS .. ".gpu.allowed-gpu-devices", PLUGINS .. ".gpu.path-to-discovery-executables"
local DECLARED = "yarn.nodemanager.resource-type." .. gpus.RESOURCE

local DISCOVERY_SECONDS = 60

--- `minor` is the number of its device file. A declared GPU has none.
---@alias heddle.Gpu {index: integer, minor: integer?}

--- The report lists them in the order of their indexes.
---@param config heddle.Config
---@return heddle.Gpu[]
local function discover(config)
  local program = config:locate(keys.read(config, PROGRAM)) or "nvidia-smi"
  program = files.is_directory(program) and program .. "/nvidia-smi" or program
  local command = text.shell_words({ "timeout", tostring(DISCOVERY_SECONDS), program, "-x", "-q" })
  local pipe, found = assert(io.popen(command .. " 2>&1")), {}
  local report = pipe:read("*a")
  pipe:close()
  for minor in report:gmatch("<minor_number>%s*(.-)%s*</minor_number>") do
    table.insert(found, { index = #found, minor = tonumber(minor) })
  end
  if not found[1] then
    local complaint = "has %s, but %s found no GPU: %s"
    config:refuse(PLUGINS, complaint, gpus.RESOURCE, program, text.cut(text.trim(report), 1000))
  end
  return found
end

---@param config heddle.Config
---@return heddle.Gpu[]
local function allowed(config)
  local listed, seen, setting = {}, {}, keys.read(config, ALLOWED)
  if setting:lower() == "auto" then
    return discover(config)
  end
  for position, word in ipairs(text.split(setting, ",")) do
    local index, minor = word:match("^(%d+)%s*:%s*(%d+)$")
    if not index or seen[tonumber(index)] then
      config:refuse(ALLOWED, "must be auto, or INDEX:MINOR once for each GPU, and not '%s'", word)
    end
    listed[position], seen[tonumber(index)] =
      { index = tonumber(index), minor = tonumber(minor) }, true
  end
  return listed
end

---@param config heddle.Config
---@return boolean
local function has_plugin(config)
  local is_named = false
  for _, name in ipairs(text.split(keys.read(config, PLUGINS) or "", ",")) do
    if name == gpus.RESOURCE then
      is_named = true
    else
      config:warn(PLUGINS, "names %s, but an agent has only %s", name, gpus.RESOURCE)
    end
  end
  return is_named
end

--- Returns nothing if the node's GPUs, if it has any, are only counted.
---@param config heddle.Config
---@param is_resource boolean # The cluster counts GPUs.
---@return heddle.Gpu[]
function gpus.find(config, is_resource)
  local found, declared = {}, is_resource and keys.amount(config, DECLARED, 0) or 0
  if not has_plugin(config) then
    if declared > C.MAX_DEVICES then
      config:warn(DECLARED, "is over %d, so its GPUs are counted, and not given out", C.MAX_DEVICES)
    end
    for index = 1, declared <= C.MAX_DEVICES and declared or 0 do
      found[index] = { index = index - 1 }
    end
    return found
  elseif not is_resource then
    config:refuse(PLUGINS, "has %s, so yarn.resource-types has to have it too", gpus.RESOURCE)
  end
  found = allowed(config)
  for _, gpu in ipairs(found) do
    if gpu.index >= C.MAX_DEVICES then
      config:refuse(ALLOWED, "may have only the indexes from 0 to %d", C.MAX_DEVICES - 1)
    end
  end
  if declared > 0 and declared ~= #found then
    config:warn(DECLARED, "is ignored, since %s gives the node %d", PLUGINS, #found)
  end
  return found
end

return gpus

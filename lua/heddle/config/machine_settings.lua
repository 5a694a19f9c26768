--- The agent's settings for its machine: sensors, disks, GPUs, health scripts, limits and fetching.
local access = require("heddle.config.access")
local aggregation = require("heddle.config.aggregation")
local files = require("heddle.util.files")
local gpus = require("heddle.config.gpus")
local keys = require("heddle.config.keys")
local native = require("heddle.native")
local text = require("heddle.util.text")
local webhdfs = require("heddle.config.webhdfs")

local C = native.C

local machine_settings = {}

local CHECKER, HEALTH = "yarn.nodemanager.disk-health-checker.", "yarn.nodemanager.health-checker."
local ATTRIBUTES = "yarn.nodemanager.node-attributes.provider"
local FULLEST = CHECKER .. "max-disk-utilization-per-disk-percentage"

--- Unless a percentage is set, a disk that has this much left is not full.
local AMPLE_MB = 1024

--- A struct texts. It keeps its strings alive for as long as it lives itself.
---@param words string[]
---@return table
local function texts(words)
  return { list = native.new("const char *[?]", #words, words), count = #words, words = words }
end

---@param config heddle.Config
---@param key string
---@return string[]? # nil if there are none.
local function directories(config, key)
  local paths = {}
  for _, word in ipairs(text.split(keys.read(config, key) or "", ",")) do
    local path = word:gsub("^file://", ""):gsub("^file:", ""):gsub("(.)/+$", "%1")
    if path:find("^%a+://") or path:find("%c") then
      config:refuse(key, "must be directories on this machine, divided by commas, not '%s'", word)
    end
    paths[#paths + 1] = path ~= "" and config:locate(path) or nil
  end
  if #paths > C.MAX_DISKS then
    config:refuse(key, "may have at most %d directories", C.MAX_DISKS)
  end
  return paths[1] and paths or nil
end

--- Containers are given these paths, and start in other directories.
---@param paths string[]
---@return table
local function absolute(paths)
  for index, path in ipairs(paths) do
    paths[index] = path:find("^/") and path or ("%s/%s"):format(files.absolute("."), path)
  end
  return texts(paths)
end

---@param fields table
---@param config heddle.Config
local function add_disks(fields, config)
  local for_work = directories(config, "yarn.nodemanager.local-dirs")
  local for_logs = directories(config, "yarn.nodemanager.log-dirs")
  local beside_work = {}
  for index, path in ipairs(for_work or {}) do
    beside_work[index] = path .. "/logs"
  end
  local common = absolute({ for_logs and for_logs[1] or fields.state_directory .. "/logs" }).words
  local percentage = keys.read(config, FULLEST)
  fields.common_log_root = common[1]
  fields.disks = {
    sysfs_root = fields.sensors.sysfs_root,
    directories = absolute(for_work or { fields.state_directory .. "/work" }),
    log_directories = absolute(for_logs or for_work and beside_work or common),
    checked = keys.read(config, CHECKER .. "enable"),
    interval_ms = keys.read(config, CHECKER .. "interval-ms"),
    timeout_ms = keys.read(config, "heddle.agent.disk-timeout-ms"),
    least_free_mb = keys.read(config, CHECKER .. "min-free-space-per-disk-mb"),
    fullest = (percentage or 90) / 100,
    ample_mb = percentage and 2 ^ 53 or AMPLE_MB,
    least_good = keys.read(config, CHECKER .. "min-healthy-disks"),
  }
end

--- Runs the script that `path` and `opts` name beneath a prefix.
---@param config heddle.Config
---@param prefix string
---@return string?
local function command_of(config, prefix)
  local path = config:locate(text.trim(config:get(prefix .. "path") or ""):match(".+"))
  if path and not files.exists(path) then
    config:refuse(prefix .. "path", "names %s, which does not exist", path)
  end
  local words = { path }
  for option in (config:get(prefix .. "opts") or ""):gmatch("[^,%s]+") do
    table.insert(words, option)
  end
  return path and "exec " .. text.shell_words(words)
end

---@param config heddle.Config
---@return table?
local function attributes(config)
  local provider = keys.read(config, ATTRIBUTES)
  if provider and provider:lower() ~= "script" then
    config:warn(ATTRIBUTES, "is not script, the one provider that agents have, so they report none")
  elseif provider then
    return {
      command = command_of(config, ATTRIBUTES .. ".script.")
        or config:refuse(ATTRIBUTES, "is script, so %s.script.path has to be set", ATTRIBUTES),
      interval_ms = keys.read(config, ATTRIBUTES .. ".fetch-interval-ms"),
      timeout_ms = keys.read(config, ATTRIBUTES .. ".fetch-timeout-ms"),
    }
  end
end

---@param fields table
---@param config heddle.Config
local function add_gpus(fields, config)
  local paths, prefix = {}, keys.read(config, "heddle.agent.gpu-device-prefix")
  for index = 1, C.MAX_DEVICES do
    paths[index] = ""
  end
  fields.gpus, fields.devices = gpus.find(config, fields.cluster.device_kind ~= 0), 0
  for _, gpu in ipairs(fields.gpus) do
    fields.devices = fields.devices + 2 ^ gpu.index
    paths[gpu.index + 1] = gpu.minor and prefix .. gpu.minor or ""
  end
  fields.device_files = texts(fields.gpus[1] and paths or {})
end

---@param config heddle.Config
---@return table
local function health(config)
  local scripts = {}
  for _, name in ipairs(text.split(keys.read(config, HEALTH .. "scripts"), ",")) do
    local prefix = HEALTH .. name .. "."
    local command = command_of(config, prefix)
    scripts[#scripts + 1] = command
      and {
        command = command,
        interval_ms = keys.amount(
          config,
          prefix .. "interval-ms",
          keys.read(config, HEALTH .. "interval-ms")
        ),
        timeout_ms = keys.amount(
          config,
          prefix .. "timeout-ms",
          keys.read(config, HEALTH .. "timeout-ms")
        ),
      }
  end
  if #scripts > C.MAX_HEALTH_SCRIPTS then
    config:refuse(HEALTH .. "scripts", "may name at most %d", C.MAX_HEALTH_SCRIPTS)
  end
  return { scripts = scripts, count = #scripts }
end

--- The key lists NAME=VALUE; one whose value has a comma gets a key of its own, beneath that.
---@param config heddle.Config
---@return table
local function default_variables(config)
  local key = "yarn.nodemanager.admin-env"
  local variables = text.split(keys.read(config, key) or "", ",")
  for _, name in ipairs(text.sorted_keys(config.values)) do
    if text.starts_with(name, key .. ".") then
      table.insert(variables, name:sub(#key + 2) .. "=" .. text.trim(config:get(name) or ""))
    end
  end
  for _, variable in ipairs(variables) do
    if not variable:find("^[%a_][%w_]*=") then
      config:refuse(key, "must list NAME=VALUE, divided by commas, not '%s'", variable)
    end
  end
  return texts(variables)
end

---@param fields table
---@param config heddle.Config
local function add_hdfs(fields, config)
  fields.namenode, fields.authorities = webhdfs.address(config), access.authorities(config)
  fields.other_namenode = webhdfs.address(config, "localhost")
  fields.nameservices = texts(webhdfs.nameservices(config))
  fields.hdfs_patience_ms = keys.read(config, "heddle.agent.hdfs-patience-ms")
  local settings, key, problem = aggregation.read(config)
  if key then
    config:warn(key, "%s, so their logs stay on their nodes", problem)
  end
  fields.aggregation = settings
end

--- Adds to the fields of a struct agent_settings.
---@param fields table
---@param config heddle.Config
function machine_settings.add(fields, config)
  fields.sensors = {
    sysfs_root = config:locate(keys.read(config, "heddle.agent.sysfs-root")),
    command = keys.read(config, "heddle.agent.sensor-command"),
    chosen = texts(text.split(keys.read(config, "heddle.agent.sensors") or "", ",")),
    interval_ms = keys.read(config, "heddle.agent.sensor-interval-ms"),
  }
  add_disks(fields, config)
  add_gpus(fields, config)
  fields.health, fields.attributes = health(config), attributes(config)

  fields.cgroups = keys.read(config, "heddle.agent.cgroups")
  if fields.cgroups ~= "own" and fields.cgroups ~= "off" and not fields.cgroups:find("^/") then
    config:refuse("heddle.agent.cgroups", "must be own, off or a path, not '%s'", fields.cgroups)
  end
  fields.limits_memory = keys.read(config, "yarn.nodemanager.pmem-check-enabled")
  fields.strict_cpu =
    keys.read(config, "yarn.nodemanager.linux-container-executor.cgroups.strict-resource-usage")
  fields.most_processes = keys.read(config, "heddle.agent.max-processes")

  fields.default_variables = default_variables(config)
  local with_mapred = config:over("mapred-site.xml")
  fields.shuffle_port = keys.read(with_mapred, "mapreduce.shuffle.port")
  fields.shuffle_wants_tls = keys.read(with_mapred, "mapreduce.shuffle.ssl.enabled")
  add_hdfs(fields, config)
  fields.cache_mb = keys.read(config, "yarn.nodemanager.localizer.cache.target-size-mb")
  fields.most_fetched_mb = keys.read(config, "heddle.agent.fetch-limit-mb")
end

return machine_settings

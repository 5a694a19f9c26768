--- The engine's settings, from the configuration. They hold until the manager restarts.
local allocations = require("heddle.config.allocations")
local gpus = require("heddle.config.gpus")
local keys = require("heddle.config.keys")
local native = require("heddle.native")
local text = require("heddle.util.text")

local C = native.C

local CALCULATOR = "yarn.scheduler.capacity.resource-calculator"

---@param config heddle.Config
---@return boolean
local function is_memory_only(config)
  local class = keys.read(config, CALCULATOR)
  local name = class:match("[^.]*$")
  if name ~= "DefaultResourceCalculator" and name ~= "DominantResourceCalculator" then
    config:refuse(
      CALCULATOR,
      "must name DefaultResourceCalculator or DominantResourceCalculator, not %s",
      class
    )
  end
  return name == "DefaultResourceCalculator"
end

--- The CapacityScheduler rounds sizes to the minimum, and the FairScheduler to an increment.
---@param config heddle.Config
---@param name string
---@param minimum integer
---@param default integer # Of the FairScheduler.
---@return integer
local function increment_of(config, name, minimum, default)
  if not allocations.are_used(config) then
    return minimum
  end
  return keys.amount(config, ("yarn.resource-types.%s.increment-allocation"):format(name), default)
end

---@param config heddle.Config
---@param settings any
---@param name string
---@param suffix string # Of the scheduler's own keys for this resource.
local function add_standard_kind(config, settings, name, suffix)
  local kind, prefix = settings.kinds, "yarn.resource-types." .. name
  local minimum_key, maximum_key =
    "yarn.scheduler.minimum-allocation-" .. suffix, "yarn.scheduler.maximum-allocation-" .. suffix
  local minimum =
    keys.amount(config, prefix .. ".minimum-allocation", keys.read(config, minimum_key))
  local maximum =
    keys.amount(config, prefix .. ".maximum-allocation", keys.read(config, maximum_key))
  local increment_key = "yarn.scheduler.increment-allocation-" .. suffix
  local increment = increment_of(config, name, minimum, keys.read(config, increment_key))
  if keys.read(config, minimum_key) == 0 and not allocations.are_used(config) then
    config:refuse(minimum_key, "may be 0 only under the FairScheduler")
  elseif minimum == 0 then
    minimum = increment
  end
  if minimum > maximum then
    local key = config.origins[minimum_key] and minimum_key or maximum_key
    config:refuse(
      key,
      "leaves a minimum allocation of %d above the maximum of %d",
      minimum,
      maximum
    )
  end
  settings.kind[kind].name = name
  settings.kind[kind].units = suffix == "mb" and "Mi" or ""
  settings.minimum.of[kind], settings.maximum.of[kind] = minimum, maximum
  settings.increment.of[kind] = increment
  settings.kinds = kind + 1
end

---@param config heddle.Config
---@param settings any
---@param name string
local function add_custom_kind(config, settings, name)
  local kind, prefix = settings.kinds, "yarn.resource-types." .. name
  local units = text.trim(config:get(prefix .. ".units") or "")
  if kind == C.RESOURCE_KINDS then
    config:refuse("yarn.resource-types", "may name at most %d resources", C.RESOURCE_KINDS - 2)
  elseif #name > 127 or not name:find("^%w[%w._/-]*$") or name == "memory" then
    config:refuse("yarn.resource-types", "cannot name a resource '%s'", name)
  elseif not (units == "" or units:find("^[kMGTP]$") or units:find("^[KMGTP]i$")) then
    config:refuse(prefix .. ".units", "must be one of k, M, G, T, P, Ki, Mi, Gi, Ti and Pi")
  end
  settings.kind[kind].name = name
  settings.kind[kind].units = units
  settings.device_kind = name == gpus.RESOURCE and kind or settings.device_kind
  settings.minimum.of[kind] = keys.amount(config, prefix .. ".minimum-allocation", 0)
  settings.maximum.of[kind] = keys.amount(config, prefix .. ".maximum-allocation", C.MAX_AMOUNT)
  settings.increment.of[kind] = increment_of(config, name, settings.minimum.of[kind], 0)
  settings.kinds = kind + 1
end

---@param config heddle.Config
---@param settings any
local function follow_capacity_scheduler(config, settings)
  local prefix = "yarn.scheduler.capacity."
  settings.memory_only = is_memory_only(config)
  settings.node_locality_delay = math.max(0, keys.read(config, prefix .. "node-locality-delay"))
  settings.rack_locality_additional_delay =
    keys.read(config, prefix .. "rack-locality-additional-delay")
end

--- It counts every resource, and waits for locality only if both thresholds are set.
---@param config heddle.Config
---@param settings any
local function follow_fair_scheduler(config, settings)
  local node = keys.read(config, "yarn.scheduler.fair.locality.threshold.node")
  local rack = keys.read(config, "yarn.scheduler.fair.locality.threshold.rack")
  if node >= 0 and rack >= 0 then
    settings.node_locality_threshold, settings.rack_locality_threshold = node, rack
  end
end

---@param config heddle.Config
---@return any # A struct engine_settings.
return function(config)
  local settings = native.new("struct engine_settings", {
    heartbeat_ms = keys.read(config, "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms"),
    node_expiry_ms = keys.read(config, "yarn.nm.liveness-monitor.expiry-interval-ms"),
    held_nodes_share = keys.read(config, "heddle.placement.held-nodes-share"),
    hold_patience_ms = keys.read(config, "heddle.placement.hold-patience-ms"),
  })
  if allocations.are_used(config) then
    follow_fair_scheduler(config, settings)
  else
    follow_capacity_scheduler(config, settings)
  end
  add_standard_kind(config, settings, "memory-mb", "mb")
  add_standard_kind(config, settings, "vcores", "vcores")
  local seen = { ["memory-mb"] = true, vcores = true }
  for _, name in ipairs(text.split(keys.read(config, "yarn.resource-types") or "", ",")) do
    if not seen[name] then
      seen[name] = true
      add_custom_kind(config, settings, name)
    end
  end
  return settings
end

--- Keeps work off hot nodes. Warmer nodes are used later. Past the warm threshold less and less of
--- a node may be used, and at the critical one, none. docs/heat.md has the settings.
--- It remembers nothing: the core keeps each node's recent readings, and its last penalty and share.
local settings = require("shipped.settings")

---@type heddle.Policy
local policy = {}

---@param name string
---@return number?
local function setting(name)
  return settings.number("heddle.thermal." .. name)
end

local WARM, CRITICAL = setting("warm"), setting("critical")
local RACK_WEIGHT, LOAD_WEIGHT = setting("rack-weight") or 0, setting("load-weight") or 0
local SHEDS = settings.flag("heddle.thermal.shed")

if WARM and CRITICAL and WARM >= CRITICAL then
  error("heddle.thermal.warm must be below heddle.thermal.critical", 0)
end

local DEFAULT_CRITICAL = 95
local USUAL_RANGE = 15 -- From warm to critical, where only one of them is known.

--- Filling a node warms it by some 40 degrees, and adds 10 to its place in line. At the same rate,
--- work that has been placed counts as the heat that it will make, and a burst is spread out.
local COLD, PENALTY_PER_DEGREE = 30, 0.25
local PENALTY_AT_CRITICAL = 50 -- More, for being past warm.

local SMOOTHING_SECONDS, HOLD_SECONDS = 4, 10
local REOPENING_MARGIN = 5

--- A rise is measured over TREND_SECONDS, and taken to go on for LOOKAHEAD_SECONDS.
local TREND_SECONDS, LOOKAHEAD_SECONDS, MOST_FORESIGHT = 10, 30, 10
local NOISE = 2

local SHARE_STEP = 0.05
local SHED_EVERY_SECONDS = 15

--- The nodes that are critical, by id, and when each is next to shed a container.
---@type table<string, {node: heddle.Node, due: number}>
local burning = {}

--- Settings win over the sensor's limits. With neither there is no warm threshold.
---@param node heddle.Node
---@return number? warm
---@return number critical
local function thresholds(node)
  local warm, critical = WARM or node.max_temperature, CRITICAL or node.critical_temperature
  if not critical or (WARM and WARM >= critical) then
    return warm,
      warm and math.max(warm + USUAL_RANGE, critical or DEFAULT_CRITICAL) or DEFAULT_CRITICAL
  end
  return warm and warm < critical and warm or critical - USUAL_RANGE, critical
end

--- Its temperature with the noise taken out, and any rise carried forward.
---@param node heddle.Node
---@param temperature number
---@return number
local function forecast(node, temperature)
  local level = (temperature + node:heat(SMOOTHING_SECONDS)) / 2
  local rise = level - node:heat(SMOOTHING_SECONDS, TREND_SECONDS) - NOISE
  return level + math.min(math.max(rise, 0) * LOOKAHEAD_SECONDS / TREND_SECONDS, MOST_FORESIGHT)
end

--- What counts besides the node's own heat.
---@param node heddle.Node
---@return number
local function surroundings(node)
  local rack = RACK_WEIGHT > 0 and node.rack_temperature or COLD
  local load = LOAD_WEIGHT > 0 and math.max(node.cpu_load or 0, node.memory_load or 0) or 0
  return RACK_WEIGHT * math.max(rack - COLD, 0) * PENALTY_PER_DEGREE + LOAD_WEIGHT * load
end

---@param node heddle.Node
---@param is_critical boolean
local function note_for_shedding(node, is_critical)
  local id = node.id
  burning[id] = is_critical and (burning[id] or { node = node, due = 0 }) or nil
end

---@param node heddle.Node
---@return number penalty
---@return number? share
---@return string? reason
function policy.weigh(node)
  local temperature = node.temperature
  if not temperature then
    return surroundings(node)
  end
  local warm, critical = thresholds(node)
  local _, peak = node:heat(HOLD_SECONDS)
  if SHEDS then
    note_for_shedding(node, temperature >= critical)
  end
  if temperature >= critical then
    return 100, 0, ("its temperature is %g °C, and %g is critical"):format(temperature, critical)
  elseif node.share == 0 and peak > critical - REOPENING_MARGIN then
    local reason = "its temperature is %g °C, and has to stay at %g or less for %d seconds"
    return 100, 0, reason:format(temperature, critical - REOPENING_MARGIN, HOLD_SECONDS)
  end

  local expected = forecast(node, temperature)
  local penalty = math.max(expected - COLD, 0) * PENALTY_PER_DEGREE + surroundings(node)
  local worst = math.max(expected, peak)
  if not warm or worst <= warm then
    return penalty
  end
  local excess = math.min((worst - warm) / (critical - warm), 1)
  local share = math.max(math.ceil((1 - excess) / SHARE_STEP), 1) * SHARE_STEP
  local reason = "its temperature is %g °C%s; %g is warm, and %g critical"
  local trend = expected > peak and " and rising" or ""
  return penalty + excess * PENALTY_AT_CRITICAL,
    share,
    reason:format(temperature, trend, warm, critical)
end

--- The newest has the least work to lose. A master would take its whole application with it.
---@param node heddle.Node
local function shed_one(node)
  local running = node.running
  for index = #running, 1, -1 do
    if not running[index].master then
      return running[index]:stop(("its node's temperature is %g °C"):format(node.temperature))
    end
  end
end

---@param node heddle.Node
---@return boolean
local function has_temperature(node)
  return node.temperature ~= nil
end

if SHEDS then
  function policy.tick(now)
    for id, fire in pairs(burning) do
      local exists, is_measured = pcall(has_temperature, fire.node)
      if not (exists and is_measured) then
        burning[id] = nil
      elseif now >= fire.due or now < fire.due - SHED_EVERY_SECONDS then -- The clock may be set back.
        fire.due = now + SHED_EVERY_SECONDS
        shed_one(fire.node)
      end
    end
  end
end

return policy

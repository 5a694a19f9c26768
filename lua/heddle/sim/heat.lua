--- A model of nodes that warm with their load and slow down when they are too hot.
--- docs/heat.md gives its equations, and the reasons for its numbers.
local native = require("heddle.native")
local text = require("heddle.util.text")

local C = native.C

---@class heddle.Heat
---@field cluster heddle.Sim
---@field model table
---@field bodies table[] # One for each node.
---@field by_serial table<integer, table>
---@field stepped_at number
---@field critical_seconds number # Summed over nodes, like the next.
---@field warm_seconds number
---@field peak number
local Heat = {}
Heat.__index = Heat

Heat.STEP_SECONDS = 10

local DEFAULTS = {
  seed = 1,
  inlet = 22, -- °C, in the coolest rack.
  inlet_spread = 6, -- To the warmest.
  nodes_per_rack = 20,
  idle_rise = 14,
  load_rise = 42,
  cooling_spread = 0.12, -- The standard deviation of the logarithm of a node's resistance.
  time_constant = 120,
  failed_fans = 0.05, -- The share of the nodes.
  fans_fail_within = 3600,
  failed_fan_resistance = 1.9,
  max = 84,
  critical = 100,
  throttling_range = 10, -- Degrees above critical, over which speed falls to the next.
  slowest_speed = 0.5,
}

--- Park and Miller's generator: scenarios and scripts must not disturb the draws.
---@param seed integer
---@return fun(): number
local function generator(seed)
  local state = seed
  local function draw()
    state = state * 48271 % 2147483647
    return state / 2147483647
  end
  for _ = 1, 10 do -- The first draws of a small seed are small.
    draw()
  end
  return draw
end

---@param draw fun(): number
---@return number
local function normal(draw)
  return math.sqrt(-2 * math.log(draw())) * math.cos(2 * math.pi * draw())
end

function Heat:build_bodies()
  local model, facts = self.model, self.cluster.scheduler.facts
  local draw, inlet = generator(model.seed), 0
  for index, node in ipairs(facts:nodes()) do
    if (index - 1) % model.nodes_per_rack == 0 then
      inlet = model.inlet + model.inlet_spread * draw()
    end
    local resistance = math.exp(model.cooling_spread * normal(draw))
    self.bodies[index] = {
      handle = node,
      object = facts.node.resolve(node),
      inlet = inlet,
      resistance = resistance,
      temperature = inlet + model.idle_rise * resistance,
      fan_fails = math.huge,
      lost_seconds = 0,
    }
    self.by_serial[self.bodies[index].object.pooled.serial] = self.bodies[index]
  end
  local working = table.move(self.bodies, 1, #self.bodies, 1, {})
  for _ = 1, math.ceil(#working * model.failed_fans) do
    local body = table.remove(working, math.ceil(draw() * #working))
    body.fan_fails = self.stepped_at + model.fans_fail_within * draw()
  end
end

--- Heats the nodes that the cluster has now.
---@param cluster heddle.Sim
---@param options table
---@return heddle.Heat
function Heat.new(cluster, options)
  text.check_options(options, text.sorted_keys(DEFAULTS), "heat")
  local heat = setmetatable({
    cluster = cluster,
    model = setmetatable(options, { __index = DEFAULTS }),
    bodies = {},
    by_serial = {},
    stepped_at = cluster:now(),
    critical_seconds = 0,
    warm_seconds = 0,
    peak = 0,
  }, Heat)
  heat:build_bodies()
  heat:report()
  return heat
end

---@param node any
---@return number
local function load_of(node)
  local memory = tonumber(node.used.of[C.MEMORY]) / tonumber(node.total.of[C.MEMORY])
  local vcores = tonumber(node.used.of[C.VCORES]) / tonumber(node.total.of[C.VCORES])
  return math.min(math.max(memory, vcores), 1)
end

local sensor = native.new("struct sensor", { name = "model" })

--- Sensors read whole degrees.
function Heat:report()
  local is_live = self.cluster.scheduler.facts.node.is_live
  sensor.max, sensor.critical = self.model.max, self.model.critical
  for _, body in ipairs(self.bodies) do
    local reading = math.floor(body.temperature)
    local load = is_live(body.handle) and load_of(body.object)
    if load and (reading ~= body.reading or load ~= body.reported_load) then
      sensor.celsius, body.reading, body.reported_load = reading, reading, load
      self.cluster.scheduler.writer:set_readings(body.object, sensor, 1, load, load)
    end
  end
end

---@param body table
---@param seconds number
function Heat:warm(body, seconds)
  local model = self.model
  local excess = math.max(body.temperature - model.critical, 0) / model.throttling_range
  local speed = 1 - (1 - model.slowest_speed) * math.min(excess, 1)
  local has_fan = self.stepped_at < body.fan_fails
  local resistance = body.resistance * (has_fan and 1 or model.failed_fan_resistance)
  local rise = model.idle_rise + model.load_rise * load_of(body.object) * speed
  local goal = body.inlet + rise * resistance
  body.temperature = goal + (body.temperature - goal) * math.exp(-seconds / model.time_constant)
  body.lost_seconds = body.lost_seconds + (1 - speed) * seconds
  if body.temperature >= model.critical then
    self.critical_seconds = self.critical_seconds + seconds
  end
  if body.temperature >= model.max then
    self.warm_seconds = self.warm_seconds + seconds
  end
  self.peak = math.max(self.peak, body.temperature)
end

--- Catches up with the clock, once a step has passed.
function Heat:step()
  local seconds, is_live =
    self.cluster:now() - self.stepped_at, self.cluster.scheduler.facts.node.is_live
  if seconds < Heat.STEP_SECONDS then
    return
  end
  for _, body in ipairs(self.bodies) do
    if is_live(body.handle) then
      self:warm(body, seconds)
    end
  end
  self.stepped_at = self.cluster:now()
  self:report()
end

--- How far throttling has set back a task that has run on this node from the start.
---@param node any
---@return number
function Heat:lost_seconds(node)
  local body = self.by_serial[node.pooled.serial]
  return body and body.lost_seconds or 0
end

return Heat

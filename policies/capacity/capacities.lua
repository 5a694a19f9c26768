--- Each queue's capacity and maximum capacity on each label, as they are configured.
local amounts = require("lib.queues.amounts")

---@class capacity.Capacity
---@field mode "percent"|"weight"|"absolute"|"vector"|"remainder"|"none"
---@field value any # A number; amounts by name if absolute; for a vector, a mode and a value by name.
---@field maximum any # A percentage of the parent's maximum, or a vector's value.

local capacities = {}

local TOLERANCE = 0.05
capacities.TOLERANCE = TOLERANCE

--- Of a queue that exists only until its applications end.
capacities.UNCONFIGURED = { mode = "none", value = 0, maximum = 100 }

local WHOLE = { mode = "percent", value = 100, maximum = 100 }
local NOTHING = { mode = "percent", value = 0, maximum = 100 }
local ONE_WEIGHT = { mode = "weight", value = 1, maximum = 100 }

local LEGACY_KEY = "legacy-queue-mode.enabled"
local MEGABYTES = { [""] = 1, Mi = 1, Gi = 2 ^ 10, Ti = 2 ^ 20, M = 1e6 / 2 ^ 20, G = 1e9 / 2 ^ 20 }

local MODES = { ["%"] = "percent", w = "weight" }

--- Reads "[memory=10240,vcores=50%]"; nil if the value is not in brackets.
---@param source capacity.Source
---@param key string
---@return table<string, {mode: string, value: number}>?
local function read_vector(source, key)
  local list = (source:word(key) or ""):match("^%[(.*)%]$")
  if not list then
    return nil
  end
  local vector, known = {}, amounts.zero()
  for _, part in ipairs(heddle.split(list, ",")) do
    local name, number, unit = part:match("^(.-)%s*=%s*(%d+%.?%d*)([%a%%]*)$")
    name = name == "memory-mb" and "memory" or name
    if not (MEGABYTES[unit] or MODES[unit]) then
      source:refuse(
        key,
        "'%s' is not an amount of a resource, such as memory=10240 or vcores=12",
        part
      )
    elseif not known[name] then
      heddle.warn(
        source:about(key, "yarn.resource-types does not list %s, so '%s' does nothing", name, part)
      )
    end
    vector[name] =
      { mode = MODES[unit] or "absolute", value = tonumber(number) * (MEGABYTES[unit] or 1) }
  end
  return vector
end

---@param source capacity.Source
---@param key string
---@return string mode
---@return any value
local function read_guarantee(source, key)
  local weight, vector =
    tonumber((source:word(key) or ""):match("^([%d.]+)w$") or ""), read_vector(source, key)
  if not vector then
    return weight and "weight" or "percent", weight or source:number(key, 0, 100) or 0
  end
  local absolute = {}
  for name, part in pairs(vector) do
    if part.mode ~= "absolute" then
      return "vector", vector
    end
    absolute[name] = part.value
  end
  return "absolute", absolute
end

---@param queue capacity.Queue
---@param label string
---@return capacity.Capacity
function capacities.of(queue, label)
  return queue.capacities[label] or queue.other_capacity or NOTHING
end

---@param queue capacity.Queue
---@return boolean
function capacities.is_unconfigured(queue)
  return queue.capacities[""] == capacities.UNCONFIGURED
end

--- Those that it has a capacity of its own on, in order, and so with "" first.
---@param queue capacity.Queue
---@return string[]
function capacities.labels(queue)
  local labels = {}
  for label in pairs(queue.capacities) do
    table.insert(labels, label)
  end
  table.sort(labels)
  return labels
end

---@param queue capacity.Queue
---@param label string
---@return string
local function prefix_of(queue, label)
  return label == "" and queue.path or ("%s.accessible-node-labels.%s"):format(queue.path, label)
end

---@param source capacity.Source
---@param queue capacity.Queue
---@param label string
---@return capacity.Capacity
local function read_capacity(source, queue, label)
  local prefix = prefix_of(queue, label)
  local key, maximum_key = prefix .. ".capacity", prefix .. ".maximum-capacity"
  local maximum = read_vector(source, maximum_key) or source:number(maximum_key, 0, 100) or -1
  local mode, value = read_guarantee(source, key)
  if value == -1 then
    source:refuse(key, "the capacity of %s must be from 0 to 100", queue.path)
  elseif mode == "vector" and source:flag(LEGACY_KEY, true) then
    local complaint = "a capacity with percentages or weights in brackets needs %s to be false"
    source:refuse(key, complaint, LEGACY_KEY)
  elseif queue.other_capacity and not source:word(key) then
    mode, value = queue.other_capacity.mode, queue.other_capacity.value
  end
  return { mode = mode, value = value, maximum = maximum == -1 and 100 or maximum }
end

--- A queue that is created in the flexible way has a weight on every label.
---@param source capacity.Source
---@param queue capacity.Queue
function capacities.read(source, queue)
  local template = source.templates[queue.path]
  queue.capacities = {}
  queue.other_capacity = not queue.parent and WHOLE
    or template and template.defaults.capacity and ONE_WEIGHT
    or nil
  for _, label in ipairs(source:labels_of(queue.path)) do
    queue.capacities[label] = queue.parent and read_capacity(source, queue, label) or WHOLE
  end
end

---@param source capacity.Source
---@param queue capacity.Queue
---@param label string
---@param sum number
local function check_percentages(source, queue, label, sum)
  local key, own = queue.path .. ".queues", capacities.of(queue, label)
  local complaint = "Illegal capacity sum of %g for children of queue %s for label=%s. %s"
  local has_nothing = own.mode == "percent" and own.value == 0
  local may_be_zero = own.mode == "weight"
    or has_nothing
    or label ~= ""
    or queue.creates ~= nil
    or source:word(queue.path .. ".allow-zero-capacity-sum") == "true"
  if math.abs(sum - 100) > TOLERANCE and not (sum <= TOLERANCE and may_be_zero) then
    local parts = {}
    for index, child in ipairs(queue.children) do
      parts[index] = ("%s %g"):format(child.name, capacities.of(child, label).value)
    end
    local rule = "It should be either 0 or 1.0: " .. table.concat(parts, " + ") .. " must total 100"
    source:refuse(key, complaint, sum / 100, queue.name, label, rule)
  elseif sum > TOLERANCE and has_nothing then
    local rule = ("%s has no capacity, but its children have"):format(queue.path)
    source:refuse(key, complaint, sum / 100, queue.name, label, rule)
  end
end

---@param source capacity.Source
---@param queue capacity.Queue
function capacities.check_children(source, queue)
  if not queue.children or queue.plan or not source:flag(LEGACY_KEY, true) then
    return
  end
  local labels, modes, sums = { "" }, {}, { [""] = 0 }
  for _, child in ipairs(queue.children) do
    for _, label in ipairs(capacities.labels(child)) do
      local capacity, mode = child.capacities[label], modes[label]
      if not sums[label] then
        labels[#labels + 1], sums[label] = label, 0
      end
      if capacity.value ~= 0 and mode and mode ~= capacity.mode then
        local complaint = "the children of %s mix %s and %s capacities"
        local key = prefix_of(child, label) .. ".capacity"
        source:refuse(key, complaint, queue.path, mode, capacity.mode)
      elseif capacity.value ~= 0 then
        modes[label] = capacity.mode
        sums[label] = sums[label] + (capacity.mode == "percent" and capacity.value or 0)
      end
    end
  end
  for _, label in ipairs(labels) do
    if (modes[label] or "percent") == "percent" then
      check_percentages(source, queue, label, sums[label])
    end
  end
end

return capacities

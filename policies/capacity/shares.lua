--- Each queue's guarantee and maximum: as configured, and as amounts of the cluster as it is now.
local amounts = require("capacity.amounts")

---@class capacity.Share
---@field mode "percent"|"weight"|"absolute"|"vector"|"remainder"|"none"
---@field value any # A number; amounts by name if absolute; for a vector, a capacity.Share by name.
---@field maximum any # A percentage of the parent's maximum, or a vector's value.

local shares = {}

local yarn_exact = heddle.setting("heddle.yarn-exact") == "true"

local TOLERANCE = 0.05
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

---@param source capacity.Source
---@param queue capacity.Queue
---@return capacity.Share
function shares.read(source, queue)
  if not queue.parent then
    return { mode = "percent", value = 100, maximum = 100 }
  end
  local key, maximum_key = queue.path .. ".capacity", queue.path .. ".maximum-capacity"
  local maximum = read_vector(source, maximum_key) or source:number(maximum_key, 0, 100) or -1
  local mode, value = read_guarantee(source, key)
  if value == -1 then
    source:refuse(key, "the capacity of %s must be from 0 to 100", queue.path)
  elseif mode == "vector" and source:flag(LEGACY_KEY, true) then
    source:refuse(
      key,
      "a capacity with percentages or weights in brackets needs %s to be false",
      LEGACY_KEY
    )
  end
  return { mode = mode, value = value, maximum = maximum == -1 and 100 or maximum }
end

---@param source capacity.Source
---@param queue capacity.Queue
---@param sum number
local function check_percentages(source, queue, sum)
  local key = queue.path .. ".queues"
  local complaint = "Illegal capacity sum of %g for children of queue %s for label="
    .. source.label:gsub("%%", "")
    .. ". %s"
  local has_nothing = queue.share.mode == "percent" and queue.share.value == 0
  local may_be_zero = queue.share.mode == "weight"
    or has_nothing
    or source.label ~= ""
    or queue.creates ~= nil
    or source:word(queue.path .. ".allow-zero-capacity-sum") == "true"
  if math.abs(sum - 100) > TOLERANCE and not (sum <= TOLERANCE and may_be_zero) then
    local parts = {}
    for index, child in ipairs(queue.children) do
      parts[index] = ("%s %g"):format(child.name, child.share.value)
    end
    local rule = ("It should be either 0 or 1.0: %s must total 100"):format(
      table.concat(parts, " + ")
    )
    source:refuse(key, complaint, sum / 100, queue.name, rule)
  elseif sum > TOLERANCE and has_nothing then
    local rule = ("%s has no capacity, but its children have"):format(queue.path)
    source:refuse(key, complaint, sum / 100, queue.name, rule)
  end
end

---@param source capacity.Source
---@param queue capacity.Queue
function shares.check_children(source, queue)
  if not source:flag(LEGACY_KEY, true) then
    return
  end
  local mode, sum = nil, 0
  for _, child in ipairs(queue.children or {}) do
    local share = child.share
    if share.value ~= 0 then
      if mode and mode ~= share.mode then
        local complaint = "the children of %s mix %s and %s capacities"
        source:refuse(child.path .. ".capacity", complaint, queue.path, mode, share.mode)
      end
      mode = share.mode
      sum = sum + (mode == "percent" and share.value or 0)
    end
  end
  if queue.children and not queue.plan and (mode or "percent") == "percent" then
    check_percentages(source, queue, sum)
  end
end

---@param share capacity.Share
---@param resource string
---@return string mode
---@return number
local function wish_of(share, resource)
  local part = share.mode == "vector" and (share.value[resource] or { mode = "none", value = 0 })
    or share
  return part.mode, share.mode == "absolute" and (share.value[resource] or 0) or part.value
end

--- What each child is guaranteed of one resource, as a part of the parent's guarantee. Amounts are
--- served first, then percentages of what is left, and weights share the rest. Those of a kind shrink
--- together if they must.
---@param queue capacity.Queue
---@param resource string
---@return number[]
local function parts_of(queue, resource)
  local parts, sums = {}, { absolute = 0, percent = 0, weight = 0, remainder = 0, none = 0 }
  for _, child in ipairs(queue.children) do
    local mode, value = wish_of(child.share, resource)
    sums[mode] = sums[mode] + value
  end
  local wholes = {
    absolute = math.max(sums.absolute, queue.guarantee[resource], 1),
    percent = sums.percent > 100 + TOLERANCE and sums.percent or 100,
    weight = sums.weight,
  }
  local left = { absolute = 1, percent = 1 - sums.absolute / wholes.absolute }
  left.weight = left.percent * math.max(1 - sums.percent / wholes.percent, 0)
  for index, child in ipairs(queue.children) do
    local mode, value = wish_of(child.share, resource)
    parts[index] = value > 0 and left[mode] * value / wholes[mode] or 0
  end
  -- A plan's default leaf keeps a crumb: with no guarantee at all, its users would have no limit.
  if queue.plan then
    local guarantee = math.max(queue.guarantee[resource], 1)
    parts[1] = math.max(guarantee - sums.absolute, 1) / guarantee
  end
  return parts
end

---@param queue capacity.Queue
local function rank_children(queue)
  local ranked = {}
  for index, child in ipairs(queue.children) do
    ranked[index], child.precedence = child, index
  end
  table.sort(ranked, function(a, b)
    if a.fraction ~= b.fraction then
      return a.fraction > b.fraction
    end
    return a.precedence < b.precedence
  end)
  for index, child in ipairs(ranked) do
    child.precedence = index
  end
end

--- The nearest number that a 32-bit float can hold.
---@param number number
---@return number
local function single_precision(number)
  local mantissa, exponent = math.frexp(number)
  return math.ldexp(math.floor(mantissa * 2 ^ 24 + 0.5), exponent - 24)
end

--- A part of some amount of the cluster. YARN keeps shares in floats, so that for it 84% of a
--- hundred containers is 83.
---@param amount number
---@param part number
---@param total number
---@return number
local function part_of(amount, part, total)
  if yarn_exact and total > 0 then
    return single_precision(amount / total * single_precision(part)) * total
  end
  return amount * part
end

---@param queue capacity.Queue
---@param exact {guarantee: table, maximum: table} # The queue's amounts before rounding.
---@param total heddle.Resources
local function divide(queue, exact, total)
  queue.guarantee, queue.maximum, queue.capped = amounts.zero(), amounts.zero(), false
  for _, resource in ipairs(heddle.resources) do
    queue.guarantee[resource] = amounts.round_down(exact.guarantee[resource], 1)
    queue.maximum[resource] = amounts.round_down(exact.maximum[resource], amounts.step(resource))
    queue.capped = queue.capped or exact.maximum[resource] < total[resource]
  end
  queue.guarantee_size = amounts.size(queue.guarantee)
  if not queue.children then
    return
  end

  local parts = {}
  for _, resource in ipairs(heddle.resources) do
    parts[resource] = parts_of(queue, resource)
  end
  for index, child in ipairs(queue.children) do
    local own, limit = { guarantee = {}, maximum = {} }, child.share.maximum
    for _, resource in ipairs(heddle.resources) do
      local above = exact.maximum[resource]
      local whole, part = exact.guarantee[resource], parts[resource][index]
      own.guarantee[resource] = child.share.mode == "absolute" and whole * part
        or part_of(whole, part, total[resource])
      if type(limit) == "table" then
        local most = limit[resource] or { mode = "percent", value = 100 }
        own.maximum[resource] =
          math.min(most.mode == "percent" and above * most.value / 100 or most.value, above)
      else
        own.maximum[resource] = limit == 100 and above
          or part_of(above, limit / 100, total[resource])
      end
    end
    child.fraction = queue.fraction * parts.memory[index]
    divide(child, own, total)
  end
  rank_children(queue)
end

--- Works out every queue's amounts for a cluster of this size.
---@param root capacity.Queue
---@param total heddle.Resources
function shares.resize(root, total)
  amounts.set_cluster(total)
  root.fraction = 1
  divide(root, { guarantee = total, maximum = total }, total)
end

--- The most of a resource that a queue could hold, given what the others hold now.
---@param queue capacity.Queue
---@param resource string
---@return number
function shares.reach(queue, resource)
  local parent = queue.parent
  if not parent then
    return queue.maximum[resource]
  end
  local spare = shares.reach(parent, resource) - parent.used[resource]
  return math.min(queue.maximum[resource], queue.used[resource] + spare)
end

return shares

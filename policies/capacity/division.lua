--- Works out each share's guarantee and maximum from its capacity and its parent's amounts.
--- A parent keeps the sums of its children's capacities, so one child's amounts take constant time.
local amounts = require("lib.queues.amounts")
local capacities = require("capacity.capacities")
local rules = require("capacity.rules")

local division = {}

local yarn_exact = heddle.setting("heddle.yarn-exact") == "true"

---@param capacity capacity.Capacity
---@param resource string
---@return string mode
---@return number
local function part_asked(capacity, resource)
  if capacity.mode == "vector" then
    local part = capacity.value[resource]
    return part and part.mode or "none", part and part.value or 0
  elseif capacity.mode == "absolute" then
    return "absolute", capacity.value[resource] or 0
  end
  return capacity.mode, capacity.value
end

--- A child comes (+1) or goes (-1).
---@param share capacity.Share
---@param child capacity.Queue
---@param sign integer
function division.count_child(share, child, sign)
  local capacity = capacities.of(child, share.label)
  for _, resource in ipairs(heddle.resources) do
    local sums, mode, value = share.sums[resource], part_asked(capacity, resource)
    sums[mode] = sums[mode] + value * sign
  end
end

--- Over all of its queue's children, whether or not they have a share here.
---@param share capacity.Share
function division.sum_children(share)
  share.sums = {}
  for _, resource in ipairs(heddle.resources) do
    share.sums[resource] = { absolute = 0, percent = 0, weight = 0, remainder = 0, none = 0 }
  end
  for _, child in ipairs(share.queue.children) do
    division.count_child(share, child, 1)
  end
end

--- What a child is guaranteed of one resource, as a part of the parent's guarantee. Amounts are
--- served first, then percentages of what is left, and weights share the rest. Those of a kind shrink
--- together if they must.
---@param parent capacity.Share
---@param capacity capacity.Capacity
---@param resource string
---@return number
local function part_given(parent, capacity, resource)
  local sums, mode, value = parent.sums[resource], part_asked(capacity, resource)
  local guarantee = math.max(parent.guarantee[resource], 1)
  if mode == "remainder" then
    -- A plan's default leaf keeps a crumb: with no guarantee at all, its users would have no limit.
    return math.max(guarantee - sums.absolute, 1) / guarantee
  elseif value <= 0 then
    return 0
  end
  local all_amounts = math.max(sums.absolute, guarantee)
  local all_percent = sums.percent > 100 + capacities.TOLERANCE and sums.percent or 100
  local after_amounts = 1 - sums.absolute / all_amounts
  if mode == "absolute" then
    return value / all_amounts
  elseif mode == "percent" then
    return after_amounts * value / all_percent
  end
  return after_amounts * math.max(1 - sums.percent / all_percent, 0) * value / sums.weight
end

--- A part of some amount of the partition. YARN keeps shares in floats, so that for it 84% of a
--- hundred containers is 83.
---@param amount number
---@param part number
---@param total number
---@return number
local function part_of(amount, part, total)
  if yarn_exact and total > 0 then
    return amounts.single_precision(amount / total * amounts.single_precision(part)) * total
  end
  return amount * part
end

---@param limit any # The `maximum` of a capacity.
---@param resource string
---@param above number # The parent's maximum.
---@param total number
---@return number
local function maximum_of(limit, resource, above, total)
  if type(limit) ~= "table" then
    return limit == 100 and above or part_of(above, limit / 100, total)
  end
  local most = limit[resource]
  if not most then
    return above
  end
  return math.min(most.mode == "percent" and above * most.value / 100 or most.value, above)
end

--- Between equally served siblings the larger goes first, and then the older.
---@param share capacity.Share
---@return number
local function precedence_of(share)
  return share.queue.serial % 2 ^ 22 - math.floor(share.fraction * 2 ^ 30 + 0.5) * 2 ^ 22
end

--- Its parent's amounts and sums have to be current.
---@param share capacity.Share
function division.size_share(share)
  local parent, total, label = share.parent, share.partition.total, share.label
  local capacity = capacities.of(share.queue, label)
  local is_barred = label ~= "" and not rules.may_use(share.queue.terms, label)
  share.fraction, share.capped = 1, false
  for _, resource in ipairs(heddle.resources) do
    local guarantee, maximum = total[resource], total[resource]
    if parent then
      local whole, part = parent.exact_guarantee[resource], part_given(parent, capacity, resource)
      guarantee = capacity.mode == "absolute" and whole * part or part_of(whole, part, guarantee)
      maximum = maximum_of(capacity.maximum, resource, parent.exact_maximum[resource], maximum)
      share.fraction = resource == "memory" and parent.fraction * part or share.fraction
    end
    maximum = (is_barred or share.closed) and 0 or maximum
    if share.queue.children then
      share.exact_guarantee[resource], share.exact_maximum[resource] = guarantee, maximum
    end
    share.guarantee[resource] = amounts.round_down(guarantee, 1)
    share.maximum[resource] = amounts.round_down(maximum, amounts.step(resource))
    share.capped = share.capped or maximum < total[resource]
  end
  share.guarantee_size = amounts.size(share.guarantee, share.worth)
  share.precedence = precedence_of(share)
end

--- Works out the amounts of a share and of all beneath it.
---@param share capacity.Share
---@param on_leaf fun(leaf: capacity.Share)
function division.divide(share, on_leaf)
  division.size_share(share)
  if not share.children then
    return on_leaf(share)
  end
  for _, child in ipairs(share.children) do
    division.divide(child, on_leaf)
  end
end

--- The most of a resource that a share could hold, given what the others hold now.
---@param share capacity.Share
---@param resource string
---@return number
function division.reach(share, resource)
  local parent = share.parent
  if not parent then
    return share.maximum[resource]
  end
  local spare = division.reach(parent, resource) - parent.used[resource]
  return math.min(share.maximum[resource], share.used[resource] + spare)
end

return division

--- Minima, maxima and fair shares. Siblings share their parent's amount by weight, each within its
--- minimum and maximum. Steady shares count all siblings, and instantaneous ones only those that run
--- an application. Placing needs neither, so a share is worked out only when it is asked for.
local amounts = require("lib.queues.amounts")

---@class fair.Partition: queues.Partition
---@field root fair.Share
---@field leaves fair.Share[]
---@field sized heddle.Resources # The total that minima and maxima were last worked out for.
---@field must_size boolean # Before anything else is placed.
---@field is_outdated boolean # Its guarantees are.
---@field epoch integer # Counts ticks and reports.
---@field changed fair.Entry|false # See order.lua.
---@field limited table<fair.Share, boolean> # Likewise.
---@field unsettled fair.Share[] # See masters.lua.

--- Its `guarantee` is its steady share. Its `maximum` is also within its parent's, and may be infinite.
---@class fair.Share: queues.Share
---@field queue fair.Queue
---@field partition fair.Partition
---@field parent? fair.Share
---@field children? fair.Share[]
---@field entries fair.Entry[]
---@field minimum heddle.Resources
---@field own_maximum heddle.Resources
---@field running integer # The applications in it and beneath it that have been let run.
---@field levels table<fair.Kind, table<string, fair.Level>> # In a parent, by resource.
---@field versions table<fair.Kind, integer> # Count the changes to its children.
---@field line heddle.Line # Of its children; in a leaf, of its entries.
---@field in_line boolean
---@field full boolean # Nothing more is tried in it, until something changes beneath it.
---@field passed fair.Entry[] # Those whose next container would exceed its maximum.
---@field penalty? number # Once it has its steady share, it counts as holding so many times more.
---@field tracks_demand boolean
---@field wanted number # Megabytes, if so.
---@field cursor? integer # See demand.lua.
---@field masters fair.Masters # In a leaf.
---@field starved_since number|false # Of its minimum.

---@alias fair.Kind "steady"|"instantaneous"

--- What a child gets for each unit of its weight, and what that was worked out from.
---@alias fair.Level {per_weight: number, amount: number, version: integer, epoch: integer}

local shares = {}

--- Among more children, shares follow changes only once a second.
local FEW_CHILDREN = 100

--- Of a partition's size.
local NOTICEABLE_CHANGE = 0.01

local NONE, UNLIMITED = { of = amounts.zero() }, { of = amounts.all_at(math.huge) }

---@param given fair.Amounts
---@param resource string
---@param total heddle.Resources
---@return number
local function amount_of(given, resource, total)
  local amount = given.of[resource] or 0
  if given.is_percent and amount < math.huge then
    return amounts.round_down(total[resource] * amount / 100, 1)
  end
  return math.floor(amount)
end

--- The set of its children has changed, or their limits have.
---@param parent fair.Share
function shares.outdate(parent)
  local versions = parent.versions
  versions.steady, versions.instantaneous = versions.steady + 1, versions.instantaneous + 1
  parent.partition.is_outdated = true
end

--- As in YARN, a maximum is never less than the minimum. The parent's has to be current.
---@param share fair.Share
function shares.set_limits(share)
  local queue, parent, total = share.queue, share.parent, share.partition.total
  share.capped = false
  for _, resource in ipairs(heddle.resources) do
    local minimum = amount_of(queue.minimum or NONE, resource, total)
    local maximum = math.max(amount_of(queue.maximum or UNLIMITED, resource, total), minimum)
    share.minimum[resource], share.own_maximum[resource] = minimum, maximum
    share.maximum[resource] = share.closed and 0
      or math.min(maximum, parent and parent.maximum[resource] or maximum)
    share.capped = share.capped or share.maximum[resource] < math.huge
  end
  shares.outdate(parent or share)
end

---@param share fair.Share
function shares.set_up(share)
  local partition = share.partition
  if not share.parent then
    partition.sized, partition.must_size, partition.epoch = partition.total, false, 0
  end
  if share.children then
    share.levels, share.versions =
      { steady = {}, instantaneous = {} }, { steady = 0, instantaneous = 0 }
  end
  share.minimum, share.own_maximum, share.running = amounts.zero(), amounts.zero(), 0
  shares.set_limits(share)
end

---@param partition fair.Partition
function shares.note_resize(partition)
  for resource, amount in pairs(partition.total) do
    local before = partition.sized[resource]
    partition.must_size = partition.must_size
      or math.abs(amount - before) > before * NOTICEABLE_CHANGE
  end
end

--- An application has been let run (+1) in a leaf's share, or has left it (-1).
---@param share fair.Share
---@param sign integer
function shares.count_running(share, sign)
  local parent = share.parent
  share.running = share.running + sign
  if parent then
    local has_changed = share.running == (sign > 0 and 1 or 0)
    parent.versions.instantaneous = parent.versions.instantaneous + (has_changed and 1 or 0)
    return shares.count_running(parent, sign)
  end
end

---@param share fair.Share
---@param resource string
---@param per_weight number
---@return number
local function bounded(share, resource, per_weight)
  return math.min(
    math.max(share.queue.weight * per_weight, share.minimum[resource]),
    share.own_maximum[resource]
  )
end

--- Divides by weight, and sees whether minima add more than maxima take away. Those on the side that
--- prevails keep their bound for good, and the others divide what is left.
---@param sharers fair.Share[]
---@param resource string
---@param amount number
---@return number per_weight
local function find_level(sharers, resource, amount)
  local weight, given = 0, 0
  for _, share in ipairs(sharers) do
    weight = weight + share.queue.weight
  end
  local per_weight = weight > 0 and math.max(amount, 0) / weight or 0
  for _, share in ipairs(sharers) do
    given = given + bounded(share, resource, per_weight)
  end
  local surplus, unbound = given - amount, {}
  for _, share in ipairs(math.abs(surplus) > 1e-3 and sharers or unbound) do
    local part = bounded(share, resource, per_weight)
    if (part - share.queue.weight * per_weight) * surplus > 0 then
      amount = amount - part
    else
      unbound[#unbound + 1] = share
    end
  end
  if unbound[1] and #unbound < #sharers then
    local next_level = find_level(unbound, resource, amount)
    return surplus > 0 and math.min(next_level, per_weight) or math.max(next_level, per_weight)
  end
  return per_weight
end

---@param parent fair.Share
---@param resource string
---@param kind fair.Kind
---@param amount number # The parent's own share.
---@return number per_weight
local function level_of(parent, resource, kind, amount)
  local level, version, epoch =
    parent.levels[kind][resource], parent.versions[kind], parent.partition.epoch
  local is_current = level and level.amount == amount and level.version == version
  if not (is_current or level and level.epoch == epoch and parent.children[FEW_CHILDREN]) then
    local sharers = {}
    for _, child in ipairs(parent.children) do
      sharers[#sharers + 1] = (kind == "steady" or child.running > 0) and child or nil
    end
    level = {
      per_weight = find_level(sharers, resource, amount),
      amount = amount,
      version = version,
      epoch = epoch,
    }
    parent.levels[kind][resource] = level
  end
  return level.per_weight
end

--- Its fair share of one resource.
---@param share fair.Share
---@param resource string
---@param kind fair.Kind
---@return number
function shares.of(share, resource, kind)
  local parent = share.parent
  if not parent then
    return share.partition.total[resource]
  elseif kind == "instantaneous" and share.running == 0 then
    return 0
  end
  local per_weight = level_of(parent, resource, kind, shares.of(parent, resource, kind))
  return math.floor(bounded(share, resource, per_weight) + 1e-6)
end

--- Its instantaneous share of every resource.
---@param share fair.Share
---@return heddle.Resources
function shares.instantaneous(share)
  local all = amounts.zero()
  for _, resource in ipairs(heddle.resources) do
    all[resource] = shares.of(share, resource, "instantaneous")
  end
  return all
end

--- While a partition has no nodes, its fractions go by weight alone.
---@param share fair.Share
---@param by_weight number
local function set_guarantees(share, by_weight)
  local total, weight = share.partition.total.memory, 0
  for _, resource in ipairs(heddle.resources) do
    share.guarantee[resource] = shares.of(share, resource, "steady")
  end
  share.guarantee_size = amounts.size(share.guarantee, share.worth)
  share.fraction = total > 0 and share.guarantee.memory / total or by_weight
  if not share.children then
    return
  end
  for _, child in ipairs(share.children) do
    weight = weight + child.queue.weight
  end
  for _, child in ipairs(share.children) do
    set_guarantees(child, weight > 0 and by_weight * child.queue.weight / weight or 0)
  end
end

--- Makes every share exact, for reports, plans and preemption.
---@param partition fair.Partition
function shares.publish(partition)
  partition.epoch = partition.epoch + 1
  if partition.is_outdated then
    partition.is_outdated = false
    set_guarantees(partition.root, 1)
  end
end

return shares

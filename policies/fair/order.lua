--- Who is next. Every share keeps a line, of its children or of its applications, in the order of its
--- policy. So choosing is one walk down, and a change is one walk up.
local Model = require("lib.queues.model")
local amounts = require("lib.queues.amounts")
local settings = require("shipped.settings")

---@class fair.Entry: queues.Entry
---@field queue fair.Queue
---@field share fair.Share
---@field sibling? fair.Entry
---@field used heddle.Resources
---@field needs integer
---@field wanted number # Megabytes, if its share tracks demand.
---@field runs boolean # The limits on running applications have let it.
---@field passed_at? fair.Share # Whose maximum its next container would exceed.
---@field master? heddle.Resources # What it is charged, in its master's partition.
---@field starved_since? number

local order = {}

local BY_SIZE = settings.flag("yarn.scheduler.fair.sizebasedweight")

--- Queues of no weight come after all others.
local LAST = 1e15

--- With more, a key would overflow.
local MOST_DOUBLINGS = 900

--- So many applications step aside for smaller containers, at a maximum. Then the queue waits.
local MOST_PASSED = 32

local NOTHING, SMALLEST = amounts.zero(), heddle.minimum_allocation

-- The walks here are tail calls and not loops, because LuaJIT compiles short loops badly.

--- What a policy compares: memory, or under drf the dominant share.
---@param queue fair.Queue
---@param amount heddle.Resources
---@param worth table<string, number>
---@return number
function order.size(queue, amount, worth)
  return queue.policy == "drf" and amounts.size(amount, worth) or amount.memory
end

--- The same as a key. Between equal dominant shares, the lesser resource decides.
---@param queue fair.Queue
---@param used heddle.Resources
---@param worth table<string, number>
---@return number
local function key_of(queue, used, worth)
  if queue.policy ~= "drf" then
    return used.memory
  end
  return amounts.size(used, worth) + (used.memory + used.vcores * worth.vcores) * 2 ^ -30
end

--- The part of its minimum that a share holds, if it lacks some.
---@param share fair.Share
---@return number?
local function part_of_minimum(share)
  local used, is_drf = share.used, share.queue.parent.policy == "drf"
  local resource = is_drf and amounts.dominant(used, share.worth) or "memory"
  local minimum = share.minimum[resource]
  if not is_drf and share.wanted > 0 then
    minimum = math.min(minimum, used.memory + share.wanted)
  end
  return used[resource] < minimum and used[resource] / minimum or nil
end

--- Those furthest below their minimum go first, and then whoever holds least for their weight. Except
--- under drf, that also settles a tie among the former.
---@param share fair.Share
---@return number
local function share_key(share)
  local queue = share.queue
  local part = queue.minimum and part_of_minimum(share)
  local size = key_of(queue.parent, share.used, share.worth)
  if share.penalty and share.used.memory >= share.guarantee.memory then
    size = size * (1 + share.penalty)
  end
  local for_weight = queue.weight > 0 and size / queue.weight or LAST + size
  if part then
    return part - 1 + (queue.parent.policy == "drf" and 0 or math.log(1 + for_weight) * 2 ^ -36)
  end
  return for_weight
end

--- Each point of rank doubles an application's weight.
---@param entry fair.Entry
---@return number
local function rank_factor(entry)
  local rank = heddle.rank(entry.app)
  return rank == 0 and 1 or 2 ^ math.min(math.max(rank, -MOST_DOUBLINGS), MOST_DOUBLINGS)
end

---@param entry fair.Entry
---@return number
function order.weight(entry)
  local weight = rank_factor(entry)
  return BY_SIZE and weight * math.log(2 + entry.used.memory + entry.wanted) / math.log(2) or weight
end

---@param entry fair.Entry
---@return number # The lowest goes first.
function order.key(entry)
  local share = entry.share
  if share.queue.policy == "fifo" then
    return -heddle.rank(entry.app)
  elseif entry.containers == 0 then
    return 2 ^ -30 / rank_factor(entry)
  end
  return key_of(share.queue, entry.used, share.worth) / order.weight(entry)
end

--- Puts a share and its ancestors in their places among their siblings.
---@param share fair.Share
---@param reopens boolean # Something has changed beneath them, so those that are full get another chance.
local function line_up_path(share, reopens)
  local parent = share.parent
  share.full = share.full and not reopens
  if parent then
    local needs = (share.full or share.closed) and 0 or share.line:needs()
    if needs ~= 0 or share.in_line then
      parent.line:put(share, needs, share_key(share), share.queue.tie)
      share.in_line = needs ~= 0
    end
    return line_up_path(parent, reopens)
  end
end

---@param entry fair.Entry
local function put(entry)
  local needs = entry.active and not entry.passed_at and entry.needs or 0
  entry.share.line:put(entry, needs, needs ~= 0 and order.key(entry) or 0, entry.number)
end

--- Call it before looking at any line. The entry that changed last is not in its place yet, since
--- one that has just been given a container often changes again at once.
---@param partition fair.Partition
function order.catch_up(partition)
  local entry = partition.changed
  if entry then
    partition.changed = false
    put(entry)
    line_up_path(entry.share, true)
  end
end

--- Call it after any change to an entry.
---@param entry fair.Entry
function order.line_up(entry)
  local partition = entry.share.partition
  if partition.changed ~= entry then
    order.catch_up(partition)
    partition.changed = entry
  end
end

--- Those that this share's maximum has held come back into line.
---@param share fair.Share
local function recall_passed(share)
  local passed = share.passed
  share.passed = {}
  for _, entry in ipairs(passed) do
    entry.passed_at = nil
    order.line_up(entry)
  end
end

--- A container has ended beneath this share.
---@param share? fair.Share
function order.note_release(share)
  if share and share.capped then
    if share.passed[1] then
      recall_passed(share)
    end
    return order.note_release(share.parent)
  end
end

--- What it waits for has changed.
---@param entry fair.Entry
function order.note_needs(entry)
  if entry.passed_at then
    recall_passed(entry.passed_at)
  end
  order.line_up(entry)
end

--- A share's limits or its penalty have changed.
---@param share fair.Share
function order.review(share)
  if share.passed[1] then
    recall_passed(share)
  end
  line_up_path(share, true)
end

--- Dominant shares move when the partition's resources change their proportions.
---@param leaf fair.Share
function order.review_entries(leaf)
  for _, entry in
    ipairs(leaf.queue.policy == "drf" and leaf.waiting > 0 and leaf.entries or NOTHING)
  do
    if entry.containers > 0 and entry.needs ~= 0 then
      put(entry)
    end
  end
end

--- An ask may have shrunk unannounced, so whatever a maximum holds is tried again at each tick.
---@param partition fair.Partition
function order.review_limited(partition)
  local limited = partition.limited
  partition.limited = {}
  for share in pairs(limited) do
    order.review(share)
  end
end

---@param share fair.Share
function order.set_up(share)
  share.line, share.in_line, share.full, share.passed = heddle.line(), false, false, {}
  if not share.parent then
    share.partition.changed, share.partition.limited = false, {}
  end
end

---@param share fair.Share
---@param fit_mask integer
---@return fair.Entry?
local function first_in_line(share, fit_mask)
  local first = share.line:first(fit_mask)
  if first and share.children then
    return first_in_line(first, fit_mask)
  end
  return first
end

--- As in YARN, a smaller container may take what is left of a maximum. But it is kept for a gang,
--- which would otherwise never find enough.
---@param partition fair.Partition
---@param fit_mask integer
---@return fair.Entry?
---@return boolean? placeable # false for an ask that has to wait, and must hold up no other.
function order.next(partition, fit_mask)
  local entry = not partition.root.full and first_in_line(partition.root, fit_mask) or nil
  if not (entry and entry.share.capped) then
    return entry, true
  end
  local leaf = entry.share
  local size, is_gang = heddle.next_size(entry.app, fit_mask, leaf.label)
  local full, resource = Model.full_share(leaf, size --[[@as heddle.Resources]])
  if not (full and resource and size) then
    return entry, true
  end
  ---@cast full fair.Share
  if amounts.is_custom(resource) or amounts.excess(NOTHING, size, leaf.maximum) then
    return entry, false
  elseif
    is_gang
    or full.passed[MOST_PASSED]
    or full.used[resource] + SMALLEST[resource] > full.maximum[resource]
  then
    full.full = true
  elseif entry.app.asks[2] then
    return entry, false
  else
    entry.passed_at = full
    table.insert(full.passed, entry)
    put(entry)
  end
  partition.limited[full] = true
  line_up_path(leaf, false)
  return order.next(partition, fit_mask)
end

return order

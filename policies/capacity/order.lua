--- Who is next. Every queue keeps a line: a parent of its children, the least served first; a leaf
--- of its users; and each user of their applications. So choosing is one walk down, and a change
--- is one walk up.
local amounts = require("capacity.amounts")
local partition = require("capacity.partition")
local tree = require("capacity.tree")
local users = require("capacity.users")

--- What the policy knows of an application.
---@class capacity.Entry
---@field app heddle.App
---@field number integer # Its place in the order of arrival.
---@field own_priority integer
---@field priority number # With what scripts add.
---@field key number # Its place in its user's line.
---@field queue capacity.Queue
---@field user capacity.User
---@field memory number
---@field containers integer
---@field master? heddle.Resources
---@field master_in_container boolean
---@field gang boolean
---@field needs integer
---@field needs_in_line integer
---@field pending boolean # It wants containers, whether or not any can be placed now.
---@field active boolean # The master limit has let it start.
---@field busy boolean

local order = {}

--- Queues with no guarantee come after all others.
local LAST = 1e12

local NOTHING = amounts.zero()

-- The walks here are tail calls and not loops, because LuaJIT compiles short loops badly.

--- Puts one queue in its place among its siblings.
---@param queue capacity.Queue
local function line_up_queue(queue)
  local needs = queue.full and 0 or queue.line:needs()
  if needs ~= 0 or queue.in_line then
    local used = amounts.size(queue.used)
    local served = queue.guarantee_size > 0 and used / queue.guarantee_size or LAST + used
    queue.parent.line:put(queue, needs, served, queue.precedence)
    queue.in_line = needs ~= 0
  end
end

--- Something changed at or beneath this queue, so that it and its ancestors get another chance.
---@param queue capacity.Queue
local function line_up_path(queue)
  if queue.parent then
    queue.full = false
    line_up_queue(queue)
    return line_up_path(queue.parent)
  end
end

---@param leaf capacity.Queue
function order.review(leaf)
  users.review(leaf)
  line_up_path(leaf)
end

--- The entry that changed last, and is not in its place yet. One that has just been given a
--- container often changes again at once.
---@type capacity.Entry|false
local changed = false

--- Call it before looking at any line.
function order.catch_up()
  local entry = changed
  if not entry then
    return
  end
  changed = false
  local user, needs = entry.user, entry.active and entry.needs or 0
  local key = entry.queue.fair and entry.memory or -entry.priority
  local moved = needs ~= entry.needs_in_line or (needs ~= 0 and key ~= entry.key)
  if moved then
    entry.needs_in_line, entry.key = needs, key
    user.line:put(entry, needs, key, entry.number)
  end
  if needs ~= 0 and not user.parked and users.is_at_limit(user) then
    users.park(user)
  elseif moved or user.parked then
    users.line_up(user)
  end
  order.review(entry.queue)
end

--- Call it after any change to an entry.
---@param entry capacity.Entry
function order.line_up(entry)
  local busy = entry.active and entry.pending
  if busy ~= entry.busy then
    entry.busy = busy
    users.count_busy(entry.user, busy and 1 or -1)
  end
  if changed ~= entry then
    order.catch_up()
    changed = entry
  end
end

--- What the entry holds changed. A user who wants nothing stands in no line, so only queues move.
---@param entry capacity.Entry
---@param user capacity.User
function order.note_usage(entry, user)
  if user.busy_apps > 0 then
    return order.line_up(entry)
  end
  return order.review(user.queue)
end

--- The lowest queue whose maximum a container of this size would exceed.
---@param queue? capacity.Queue
---@param size heddle.Resources
---@return capacity.Queue?
---@return string? resource
function order.full_queue(queue, size)
  if not (queue and queue.capped) then
    return nil
  end
  local resource = amounts.excess(queue.used, size, queue.maximum)
  if resource then
    return queue, resource
  end
  return order.full_queue(queue.parent, size)
end

--- The whole queue steps out of line, so that small containers cannot starve the large one that
--- does not fit.
---@param queue capacity.Queue
local function mark_full(queue)
  queue.full = true
  line_up_queue(queue)
  line_up_path(queue.parent)
end

--- The first application beneath a queue that `room` suits, whatever its limits.
---@param queue capacity.Queue
---@param room integer
---@return capacity.Entry?
local function first_in_line(queue, room)
  local first = queue.line:first(room)
  if first and queue.children then
    return first_in_line(first, room)
  end
  return first and first.line:first(room)
end

--- A gang cannot start a part at a time, so it may take its user past their share of the queue, but
--- not past their ceiling. Returns whether it would, and whether it would even if they held nothing.
---@param user capacity.User
---@param size heddle.Resources # Of the whole gang.
---@return boolean
---@return boolean
function order.gang_excess(user, size)
  local ceiling, after = users.ceiling(user), amounts.zero()
  amounts.add(after, user.used, 1)
  amounts.add(after, size, 1)
  return amounts.size(after) > ceiling, amounts.size(size) > ceiling
end

--- Whatever turns out to be at its limit steps out of line, until something changes beneath it.
---@param room integer
---@return heddle.App?
---@return boolean? placeable # false for an ask that is larger than its queue may ever be.
function order.next(room)
  local entry = first_in_line(tree.root, room)
  if not entry then
    return nil
  end
  local leaf, must_wait, is_hopeless = entry.queue, false, false
  if entry.gang then
    must_wait, is_hopeless =
      order.gang_excess(entry.user, assert(heddle.next_size(entry.app, room, partition.label)))
  end
  if is_hopeless then
    return entry.app, false
  elseif must_wait or users.is_at_limit(entry.user) then
    users.park(entry.user)
    line_up_path(leaf)
    return order.next(room)
  elseif not leaf.capped then
    return entry.app, true
  end

  local size = heddle.next_size(entry.app, room, partition.label) --[[@as heddle.Resources]]
  local full = order.full_queue(leaf, size)
  if full and not amounts.excess(NOTHING, size, leaf.maximum) then
    mark_full(full)
    return order.next(room)
  end
  return entry.app, not full
end

return order

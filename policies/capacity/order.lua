--- Who is next. Every queue keeps a line: a parent of its children, the least served first; a leaf
--- of its users; and each user of their applications. So choosing is one walk down, and a change
--- is one walk up.
local amounts = require("capacity.amounts")
local tree = require("capacity.tree")
local users = require("capacity.users")

--- What the policy knows of an application.
---@class capacity.Entry
---@field app heddle.App
---@field number integer # Its place in the order of arrival.
---@field priority number
---@field key number # Its place in its user's line.
---@field queue capacity.Queue
---@field user capacity.User
---@field used heddle.Resources
---@field containers integer
---@field master? heddle.Resources
---@field master_in_container boolean
---@field needs integer
---@field pending boolean # It wants containers, whether or not any can be placed now.
---@field active boolean # The master limit has let it start.
---@field busy boolean

local order = {}

--- Queues with no guarantee come after all others.
local LAST = 1e12

local NOTHING = amounts.zero()

--- Puts one queue in its place among its siblings.
---@param queue capacity.Queue
function order.line_up_queue(queue)
  local used = amounts.size(queue.used)
  local served = queue.guarantee_size > 0 and used / queue.guarantee_size or LAST + used
  queue.parent.line:put(queue, queue.full and 0 or queue.line:needs(), served, queue.precedence)
end

--- Something changed at or beneath this queue, so that it and its ancestors get another chance.
---@param queue capacity.Queue
local function line_up_path(queue)
  while queue.parent do
    queue.full = false
    order.line_up_queue(queue)
    queue = queue.parent
  end
end

---@param leaf capacity.Queue
function order.review(leaf)
  users.review(leaf)
  line_up_path(leaf)
end

--- Call it after any change to an entry.
---@param entry capacity.Entry
function order.line_up(entry)
  local user, busy = entry.user, entry.active and entry.pending
  if busy ~= entry.busy then
    entry.busy = busy
    users.count_busy(user, busy and 1 or -1)
  end
  entry.key = entry.queue.fair and entry.used.memory or -entry.priority
  user.line:put(entry, entry.active and entry.needs or 0, entry.key, entry.number)
  users.line_up(user)
  order.review(entry.queue)
end

--- The lowest queue whose maximum a container of this size would exceed.
---@param queue? capacity.Queue
---@param size heddle.Resources
---@return capacity.Queue?
---@return string? resource
function order.full_queue(queue, size)
  while queue and queue.capped do
    local resource = amounts.excess(queue.used, size, queue.maximum)
    if resource then
      return queue, resource
    end
    queue = queue.parent
  end
end

--- The whole queue steps out of line, so that small containers cannot starve the large one that
--- does not fit.
---@param queue capacity.Queue
local function mark_full(queue)
  queue.full = true
  order.line_up_queue(queue)
  line_up_path(queue.parent)
end

--- The first application that `room` suits, whatever its limits.
---@param room integer
---@return capacity.Entry?
local function first_in_line(room)
  local queue = tree.root.line:first(room)
  while queue and queue.children do
    queue = queue.line:first(room)
  end
  return queue and queue.line:first(room).line:first(room)
end

--- Whatever turns out to be at its limit steps out of line, until something changes beneath it.
---@param room integer
---@return heddle.App?
---@return boolean? placeable # false for an ask that is larger than its queue may ever be.
function order.next(room)
  local entry = first_in_line(room)
  while entry do
    local leaf = entry.queue
    if users.is_at_limit(entry.user) then
      users.park(entry.user)
      line_up_path(leaf)
    elseif not leaf.capped then
      return entry.app, true
    else
      local size = heddle.next_ask(entry.app, room).resources
      local full = order.full_queue(leaf, size)
      if not full or amounts.excess(NOTHING, size, leaf.maximum) then
        return entry.app, not full
      end
      mark_full(full)
    end
    entry = first_in_line(room)
  end
end

return order

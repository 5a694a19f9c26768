--- maximum-am-resource-percent: an application stays inactive, and gets nothing, until its master
--- fits within the queue's allowance for masters and within its user's part of that.
local amounts = require("capacity.amounts")
local order = require("capacity.order")
local shares = require("capacity.shares")

---@class capacity.Masters
---@field used heddle.Resources
---@field line heddle.Line # Of the users who have inactive applications.
---@field unsettled boolean

local masters = {}

local ANY = -1

--- The leaves whose inactive applications are worth another look.
---@type capacity.Queue[]
local unsettled = {}

---@param amount number
---@param resource string
---@return number
local function round_up(amount, resource)
  local step = amounts.step(resource)
  -- YARN's two calculators come to a whole amount differently.
  local whole = heddle.memory_only and math.floor(amount + 0.5) or math.ceil(amount - 1e-6)
  return math.ceil(whole / step) * step
end

---@param queue capacity.Queue
---@return heddle.Resources
function masters.queue_limit(queue)
  local limit = amounts.zero()
  for _, resource in ipairs(amounts.counted) do
    local usable = math.max(queue.guarantee[resource], shares.reach(queue, resource))
    limit[resource] = round_up(usable * queue.master_share, resource)
  end
  return limit
end

---@param queue capacity.Queue
---@param weight number
---@return heddle.Resources
function masters.user_limit(queue, weight)
  local limit = amounts.zero()
  local part = math.max(queue.minimum_percent / 100, 1 / math.max(queue.users.busy, 1))
  local factor = queue.factor == -1 and 1 or math.min(part * weight, 1) * queue.factor
  for _, resource in ipairs(amounts.counted) do
    limit[resource] = round_up(queue.guarantee[resource] * queue.master_share * factor, resource)
  end
  return limit
end

--- The first master always starts.
---@param used heddle.Resources
---@param master heddle.Resources
---@param limit heddle.Resources
---@return boolean
local function exceeds(used, master, limit)
  local after = amounts.zero()
  amounts.add(after, used, 1)
  amounts.add(after, master, 1)
  return used.memory > 0 and amounts.exceeds(after, limit)
end

--- Says whose limit holds the entry back, with what masters hold and may hold there.
---@param entry capacity.Entry
---@return string? whose
---@return heddle.Resources? used
---@return heddle.Resources? limit
function masters.obstacle(entry)
  local queue, user, master = entry.queue, entry.user, entry.master --[[@as heddle.Resources]]
  if exceeds(queue.masters.used, master, masters.queue_limit(queue)) then
    return queue.path, queue.masters.used, masters.queue_limit(queue)
  elseif exceeds(user.masters_used, master, masters.user_limit(queue, user.weight)) then
    return user.name .. " in " .. queue.path,
      user.masters_used,
      masters.user_limit(queue, user.weight)
  end
end

---@param user capacity.User
local function line_up_user(user)
  local first = user.inactive:first()
  user.queue.masters.line:put(
    user,
    first and ANY or 0,
    first and -first.priority or 0,
    first and first.number or 0
  )
end

---@param entry capacity.Entry
---@param inactive boolean
local function set_inactive(entry, inactive)
  entry.user.inactive:put(entry, inactive and ANY or 0, -entry.priority, entry.number)
  line_up_user(entry.user)
end

---@param entry capacity.Entry
---@param sign integer
local function charge(entry, sign)
  if entry.master then
    amounts.add(entry.queue.masters.used, entry.master, sign)
    amounts.add(entry.user.masters_used, entry.master, sign)
  end
end

---@param entry capacity.Entry
local function activate(entry)
  entry.active, entry.user.inactive_count = true, entry.user.inactive_count - 1
  set_inactive(entry, false)
  charge(entry, 1)
  order.line_up(entry)
end

---@param queue capacity.Queue
function masters.unsettle(queue)
  if not queue.masters.unsettled and queue.masters.line:first() then
    queue.masters.unsettled = true
    table.insert(unsettled, queue)
  end
end

--- An application that runs already, as after a reload, or has no master to count, starts at once.
---@param entry capacity.Entry
function masters.join(entry)
  entry.user.inactive_count = entry.user.inactive_count + 1
  if not entry.master or entry.app.containers > 0 then
    activate(entry)
  else
    set_inactive(entry, true)
    masters.unsettle(entry.queue)
  end
end

---@param entry capacity.Entry
function masters.leave(entry)
  set_inactive(entry, false)
  if entry.active then
    charge(entry, -1)
  else
    entry.user.inactive_count = entry.user.inactive_count - 1
  end
  masters.unsettle(entry.queue)
end

--- A user whose first application is held back does not hold back other users.
---@param queue capacity.Queue
local function settle(queue)
  local line, passed = queue.masters.line, {}
  local user = line:first()
  while user do
    local entry = user.inactive:first()
    if masters.obstacle(entry) then
      line:put(user, 0, 0, 0)
      table.insert(passed, user)
    else
      activate(entry)
    end
    user = line:first()
  end
  for _, held in ipairs(passed) do
    line_up_user(held)
  end
end

--- Activates what it can. It is put off until somebody asks who is next, so that after a reload
--- the applications that run are counted first.
function masters.settle()
  if unsettled[1] then
    local queue = table.remove(unsettled)
    queue.masters.unsettled = false
    settle(queue)
    return masters.settle()
  end
end

return masters

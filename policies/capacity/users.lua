--- The users of a leaf queue, and their limits.
--- A user who reaches the limit is parked, and costs nothing. The limit moves with every change in
--- the queue, but only the parked user with the least has to be looked at again.
local amounts = require("capacity.amounts")

---@class capacity.User
---@field name string
---@field queue capacity.Queue
---@field weight number
---@field used heddle.Resources
---@field line heddle.Line # Of the user's applications that wait for containers.
---@field apps integer
---@field busy_apps integer # Those that are active and want more.
---@field bare_masters integer # Those that hold nothing but their master.
---@field parked boolean
---@field masters_used heddle.Resources
---@field inactive heddle.Line # Of the applications that the master limit holds.
---@field inactive_count integer

---@class capacity.Users
---@field by_name table<string, capacity.User>
---@field parked heddle.Line
---@field parked_count integer
---@field busy integer
---@field busy_weight number
---@field used_by_busy heddle.Resources
---@field limit heddle.Resources # For a user of weight 1.
---@field limit_is_current boolean
---@field limit_set_by? string

local users = {}

local exact = heddle.setting("heddle.yarn-exact") == "true"
local ANY = -1

---@type heddle.Standing
---@diagnostic disable-next-line: missing-fields
local standing = {}
local weighted = amounts.zero()

---@return capacity.Users
function users.new()
  return {
    by_name = {},
    parked = heddle.line(),
    parked_count = 0,
    busy = 0,
    busy_weight = 0,
    used_by_busy = amounts.zero(),
    limit = amounts.zero(),
    limit_is_current = false,
  }
end

--- One more application of this user is in the queue.
---@param queue capacity.Queue
---@param name string
---@return capacity.User
function users.join(queue, name)
  local user = queue.users.by_name[name]
    or {
      name = name,
      queue = queue,
      weight = queue.weights[name] or 1,
      used = amounts.zero(),
      line = heddle.line(),
      apps = 0,
      busy_apps = 0,
      bare_masters = 0,
      parked = false,
      masters_used = amounts.zero(),
      inactive = heddle.line(),
      inactive_count = 0,
    }
  queue.users.by_name[name] = user
  user.apps = user.apps + 1
  return user
end

---@param user capacity.User
function users.leave(user)
  user.apps = user.apps - 1
  if user.apps == 0 then
    user.queue.users.by_name[user.name] = nil
  end
end

---@param user capacity.User
---@param change heddle.Resources
function users.charge(user, change)
  local all = user.queue.users
  amounts.add(user.used, change, 1)
  if user.busy_apps > 0 then
    amounts.add(all.used_by_busy, change, 1)
  end
  all.limit_is_current = false
end

--- One of the user's applications started (+1) or stopped (-1) wanting containers.
---@param user capacity.User
---@param sign integer
function users.count_busy(user, sign)
  local all = user.queue.users
  user.busy_apps = user.busy_apps + sign
  if user.busy_apps == (sign > 0 and 1 or 0) then
    all.busy = all.busy + sign
    all.busy_weight = all.busy > 0 and all.busy_weight + user.weight * sign or 0
    amounts.add(all.used_by_busy, user.used, sign)
    all.limit_is_current = false
  end
end

---@param queue capacity.Queue
---@param resource string
---@param more number # As if its busy users held this much more.
---@return number
local function ask_for_limit(queue, resource, more)
  local all = queue.users
  standing.queue = queue.path
  standing.resource = resource
  standing.step = amounts.step(resource)
  standing.guarantee = queue.guarantee[resource]
  standing.maximum = queue.maximum[resource]
  standing.used = queue.used[resource] + more
  standing.used_by_busy = math.max(all.used_by_busy[resource] + more, 0)
  standing.busy_weight = all.busy_weight > 0 and all.busy_weight or 1
  standing.minimum_percent = queue.minimum_percent
  standing.factor = queue.factor

  local limit, file = heddle.user_limit(standing)
  all.limit_set_by = file
  -- A resource that the cluster lacks must not count as a share of it.
  return queue.maximum[resource] > 0 and limit or 0
end

--- Fills in `weighted`, from one of the counted resources on.
---@param user capacity.User
---@param index integer
local function weigh_limit(user, index)
  local all, resource = user.queue.users, amounts.counted[index]
  if resource then
    if not all.limit_is_current then
      all.limit[resource] = ask_for_limit(user.queue, resource, 0)
    end
    weighted[resource] =
      amounts.round_down(all.limit[resource] * user.weight, amounts.step(resource))
    return weigh_limit(user, index + 1)
  end
  all.limit_is_current = true
end

--- What the user's limit would be, if the queue held this.
---@param user capacity.User
---@param used heddle.Resources
---@return heddle.Resources
function users.limit_at(user, used)
  local queue, limit = user.queue, amounts.zero()
  for _, resource in ipairs(amounts.counted) do
    local for_anybody = ask_for_limit(queue, resource, used[resource] - queue.used[resource])
    limit[resource] = amounts.round_down(for_anybody * user.weight, amounts.step(resource))
  end
  return limit
end

--- The user's limit. The table is reused by the next call.
---@param user capacity.User
---@return heddle.Resources
function users.limit(user)
  weigh_limit(user, 1)
  return weighted
end

--- The size of the most that the user could hold, with the queue to themselves.
---@param user capacity.User
---@return number
function users.ceiling(user)
  local queue = user.queue
  if queue.factor == -1 or queue.guarantee_size == 0 then
    return math.huge
  end
  return math.max(queue.guarantee_size, amounts.step("memory")) * queue.factor * user.weight
end

--- YARN gives a user who is exactly at the limit one container more. Heddle does so only for the
--- sake of an application that could otherwise do no work.
---@param user capacity.User
---@return boolean
local function may_exceed(user)
  return exact or user.bare_masters > 0
end

---@param user capacity.User
---@return boolean
function users.is_at_limit(user)
  local limit = users.limit(user)
  if may_exceed(user) then
    return amounts.exceeds(user.used, limit)
  end
  return amounts.size(user.used) >= amounts.size(limit)
end

---@param user capacity.User
local function unpark(user)
  local all = user.queue.users
  all.parked:put(user, 0, 0, 0)
  user.parked, all.parked_count = false, all.parked_count - 1
end

--- Puts the user where they belong: among the parked, in the queue's line, or in neither.
--- They stand where their first application would.
---@param user capacity.User
function users.line_up(user)
  local queue, first = user.queue, user.line:first()
  if user.parked and first then
    local wanted = amounts.size(user.used) + (may_exceed(user) and 0 or 1)
    queue.users.parked:put(user, ANY, wanted / math.max(user.weight, 1e-9), 0)
  elseif user.parked then
    unpark(user)
  end
  if first and not user.parked then
    queue.line:put(user, user.line:needs(), first.key, first.number)
  else
    queue.line:put(user, 0, 0, 0)
  end
end

---@param user capacity.User
function users.park(user)
  user.parked = true
  user.queue.users.parked_count = user.queue.users.parked_count + 1
  users.line_up(user)
end

--- Brings back the parked users who are now under their limit.
---@param queue capacity.Queue
function users.review(queue)
  local all = queue.users
  local user = all.parked_count > 0 and all.parked:first()
  if user and not users.is_at_limit(user) then
    unpark(user)
    users.line_up(user)
    return users.review(queue)
  end
end

return users

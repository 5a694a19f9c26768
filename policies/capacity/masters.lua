--- maximum-am-resource-percent: an application stays inactive, and gets nothing, until its
--- ApplicationMaster (master) fits within the share's allowance for masters and within its user's
--- part of that.
local amounts = require("lib.queues.amounts")
local division = require("capacity.division")
local order = require("capacity.order")

--- Of a share, or of a user in one.
---@class capacity.Masters
---@field used heddle.Resources
---@field inactive integer # How many applications the limit holds.
---@field line heddle.Line # Of those applications; in a share, of their users. Made with the first.
---@field unsettled? boolean
---@field last? capacity.Master # Of a user: the latest that joined.

--- Applications whose masters are alike share one.
---@class capacity.Master
---@field size heddle.Resources
---@field in_container boolean

local masters = {}

local ANY = -1

---@return capacity.Masters
function masters.new()
  return { used = amounts.zero(), inactive = 0 }
end

---@param amount number
---@param resource string
---@return number
local function round_up(amount, resource)
  local step = amounts.step(resource)
  -- YARN's two calculators come to a whole amount differently.
  local whole = heddle.memory_only and math.floor(amount + 0.5) or math.ceil(amount - 1e-6)
  return math.ceil(whole / step) * step
end

--- The fraction of a share that masters may hold.
---@param share capacity.Share
---@return number
function masters.fraction(share)
  local by_label = share.queue.master_shares
  return by_label and by_label[share.label] or share.queue.master_share
end

---@param share capacity.Share
---@return heddle.Resources
function masters.queue_limit(share)
  local limit = amounts.zero()
  for _, resource in ipairs(amounts.counted) do
    local usable = math.max(share.guarantee[resource], division.reach(share, resource))
    limit[resource] = round_up(usable * masters.fraction(share), resource)
  end
  return limit
end

---@param share capacity.Share
---@param weight number
---@return heddle.Resources
function masters.user_limit(share, weight)
  local queue, limit = share.queue, amounts.zero()
  local part = math.max(queue.minimum_percent / 100, 1 / math.max(share.limits.busy, 1))
  local factor = queue.factor == -1 and 1 or math.min(part * weight, 1) * queue.factor
  for _, resource in ipairs(amounts.counted) do
    limit[resource] =
      round_up(share.guarantee[resource] * masters.fraction(share) * factor, resource)
  end
  return limit
end

--- The first master always starts.
---@param used heddle.Resources
---@param master heddle.Resources
---@param limit heddle.Resources
---@param worth table<string, number>
---@return boolean
local function exceeds(used, master, limit, worth)
  return used.memory > 0 and amounts.exceeds(amounts.sum(used, master), limit, worth)
end

--- If a limit holds the entry back, says what masters hold and may hold under it.
---@param entry capacity.Entry
---@return capacity.User? # If the limit is its user's.
---@return heddle.Resources? used
---@return heddle.Resources? limit
function masters.obstacle(entry)
  local share, user, master = entry.share, entry.user, entry.master.size
  local limit = masters.queue_limit(share)
  if exceeds(share.masters.used, master, limit, share.worth) then
    return nil, share.masters.used, limit
  end
  limit = masters.user_limit(share, user.weight)
  if exceeds(user.masters.used, master, limit, share.worth) then
    return user, user.masters.used, limit
  end
end

---@param user capacity.User
local function line_up_user(user)
  local first, line = user.masters.line:first(), user.share.masters.line
  if first then
    line:put(user, ANY, -first.priority, first.number)
  else
    line:put(user, 0, 0, 0)
  end
end

---@param entry capacity.Entry
---@param sign integer
local function count_inactive(entry, sign)
  for _, holder in ipairs({ entry.share.masters, entry.user.masters }) do
    holder.inactive, holder.line = holder.inactive + sign, holder.line or heddle.line()
  end
  entry.active = sign < 0
  entry.user.masters.line:put(entry, sign > 0 and ANY or 0, -entry.priority, entry.number)
  line_up_user(entry.user)
end

---@param entry capacity.Entry
---@param sign integer
local function charge(entry, sign)
  amounts.add(entry.share.masters.used, entry.master.size, sign)
  amounts.add(entry.user.masters.used, entry.master.size, sign)
end

--- Its inactive applications are worth another look.
---@param share capacity.Share
function masters.unsettle(share)
  if share.masters.inactive > 0 and not share.masters.unsettled then
    share.masters.unsettled = true
    table.insert(share.partition.unsettled, share)
  end
end

--- Most are like their user's last.
---@param own capacity.Masters
---@param size heddle.Resources
---@param in_container boolean
---@return capacity.Master
local function shared_master(own, size, in_container)
  local last = own.last
  local is_alike = last ~= nil and last.in_container == in_container
  for resource, amount in pairs(size) do
    is_alike = is_alike and own.last.size[resource] == amount
  end
  own.last = is_alike and last or { size = size, in_container = in_container }
  return own.last
end

--- An application that runs already, as after a reload, or has no master to count, starts at once.
---@param entry capacity.Entry # Its first.
function masters.join(entry)
  local app = entry.app
  local size = app.master
  if not size then
    return
  end
  entry.user.masters = entry.user.masters or masters.new()
  entry.master = shared_master(entry.user.masters, size, not app.unmanaged)
  if app.containers > 0 then
    charge(entry, 1)
  else
    count_inactive(entry, 1)
    masters.unsettle(entry.share)
  end
end

---@param entry capacity.Entry # Its first.
function masters.leave(entry)
  if entry.master and entry.active then
    charge(entry, -1)
  elseif entry.master then
    count_inactive(entry, -1)
  end
  masters.unsettle(entry.share)
end

--- A user whose first application is held back does not hold back other users. They are not looked
--- at once the share has no room even for the smallest master.
---@param share capacity.Share
local function settle(share)
  local line, passed, limit = share.masters.line, {}, masters.queue_limit(share)
  local user = line:first()
  while user and not exceeds(share.masters.used, heddle.minimum_allocation, limit, share.worth) do
    local entry = user.masters.line:first()
    if select(2, masters.obstacle(entry)) then
      line:put(user, 0, 0, 0)
      table.insert(passed, user)
    else
      count_inactive(entry, -1)
      charge(entry, 1)
      order.line_up(entry)
    end
    user = line:first()
  end
  for _, held in ipairs(passed) do
    line_up_user(held)
  end
end

--- Activates what it can. It is put off until somebody asks who is next, so that after a reload
--- the applications that run are counted first.
---@param partition capacity.Partition
function masters.settle(partition)
  if partition.unsettled[1] then
    local share = table.remove(partition.unsettled)
    share.masters.unsettled = false
    settle(share)
    return masters.settle(partition)
  end
end

return masters

--- The FairScheduler does not limit what a user holds, but a script's `user_limit` may. An ask that
--- it holds is tried again every second, as under `allow`.
local amounts = require("lib.queues.amounts")

---@class fair.User: queues.User
---@field share fair.Share
---@field waiting? integer # How many of their entries want containers.

local user_limits = {}

--- Call it before the model hears of the change.
---@param entry fair.Entry
---@param pending boolean
function user_limits.note_waiting(entry, pending)
  local user = entry.user --[[@as fair.User]]
  if entry.pending ~= pending then
    user.waiting = (user.waiting or 0) + (pending and 1 or -1)
  end
end

---@param leaf fair.Share
---@param resource string
---@return heddle.Standing
local function standing_of(leaf, resource)
  local busy, used_by_busy = 0, 0
  for _, user in pairs(leaf.users) do
    ---@cast user fair.User
    if (user.waiting or 0) > 0 then
      busy, used_by_busy = busy + 1, used_by_busy + user.used[resource]
    end
  end
  return {
    queue = leaf.queue.path,
    resource = resource,
    step = amounts.step(resource),
    guarantee = leaf.guarantee[resource],
    maximum = math.min(leaf.maximum[resource], leaf.partition.total[resource]),
    used = leaf.used[resource],
    used_by_busy = used_by_busy,
    busy_weight = math.max(busy, 1),
    minimum_percent = 100,
    factor = -1,
  }
end

--- If a user who held so much would be at a limit: which, and whose it is.
---@param user queues.User
---@param used heddle.Resources
---@return string? resource
---@return number? limit
---@return string? file
function user_limits.reached(user, used)
  if not heddle.defines("user_limit") then
    return nil
  end
  local leaf = user.share --[[@as fair.Share]]
  for _, resource in ipairs(leaf.queue.policy == "drf" and amounts.counted or { "memory" }) do
    local limit, file = heddle.user_limit(standing_of(leaf, resource))
    if used[resource] >= limit and leaf.partition.total[resource] > 0 then
      return resource, limit, file
    end
  end
end

return user_limits

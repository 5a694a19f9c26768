--- A partition as it would be once the moves that a round has decided on so far were made.
local amounts = require("lib.queues.amounts")

---@alias preemption.Holder queues.Share|queues.User|queues.Entry

---@class preemption.Projection
---@field worth table<string, number>
---@field claimed table<heddle.Ask, boolean> # By earlier rounds, and so to be decided afresh.
---@field used table<preemption.Holder, heddle.Resources>
---@field free table<heddle.Node, heddle.Resources>
---@field trial heddle.Resources
local Projection = {}
Projection.__index = Projection

--- Sizes that are shares of a cluster are not whole numbers.
local SLACK = 1e-6
Projection.SLACK = SLACK

local NOTHING = amounts.zero()

---@param partition queues.Partition
---@param claimed table<heddle.Ask, boolean>
---@return preemption.Projection
function Projection.new(partition, claimed)
  local projection =
    { worth = partition.worth, claimed = claimed, used = {}, free = {}, trial = amounts.zero() }
  return setmetatable(projection, Projection)
end

--- It must not be changed.
---@param holder preemption.Holder
---@return heddle.Resources
function Projection:usage(holder)
  return self.used[holder] or holder.used
end

--- The size of what a share or a user would hold, with so many times an amount more.
---@param holder preemption.Holder
---@param more? heddle.Resources
---@param times? number
---@return number
function Projection:size(holder, more, times)
  local trial = self.trial
  amounts.add(trial, trial, -1)
  amounts.add(trial, self:usage(holder), 1)
  amounts.add(trial, more or NOTHING, times or 1)
  return amounts.size(trial, self.worth)
end

--- Either the taker stays within its due, or the giver keeps its own.
---@param due fun(holder: any): number
---@param taker preemption.Holder
---@param more heddle.Resources
---@param giver preemption.Holder
---@param less heddle.Resources
---@return boolean
function Projection:is_fair(due, taker, more, giver, less)
  return self:size(taker) < due(taker) - SLACK
    and self:size(giver) > due(giver) + SLACK
    and (
      self:size(taker, more) <= due(taker) + SLACK
      or self:size(giver, less, -1) >= due(giver) - SLACK
    )
end

--- What the engine or another script has claimed stays claimed.
---@param node heddle.Node
---@return heddle.Resources
function Projection:available(node)
  if not self.free[node] then
    local free, share = node.total, node.share
    for _, name in ipairs(heddle.resources) do
      free[name] = math.floor(free[name] * share)
    end
    amounts.add(free, node.used, -1)
    for _, ask in ipairs(node.claims) do
      amounts.add(free, self.claimed[ask] and NOTHING or ask.resources, -1)
    end
    self.free[node] = free
  end
  return self.free[node]
end

---@param holder preemption.Holder
---@param size heddle.Resources
---@param sign integer
function Projection:add(holder, size, sign)
  self.used[holder] = self.used[holder] or amounts.sum(holder.used, NOTHING)
  amounts.add(self.used[holder], size, sign)
end

--- A container comes (+1) or goes (-1).
---@param entry queues.Entry
---@param node heddle.Node
---@param size heddle.Resources
---@param sign integer
function Projection:charge(entry, node, size, sign)
  amounts.add(self:available(node), size, -sign)
  self:add(entry.user, size, sign)
  if entry.used then
    self:add(entry, size, sign)
  end
  local share = entry.share
  repeat
    self:add(share, size, sign)
    share = share.parent
  until not share
end

--- Whether a share's own maximum has room. A reservation's leaf is closed until it begins, which
--- does not count.
---@param share queues.Share
---@param size heddle.Resources
---@return boolean
function Projection:is_within_maximum(share, size)
  return not share.capped
    or share.queue.reserved
    or not amounts.excess(self:usage(share), size, share.maximum)
end

--- Whether the node has room, and the shares are within their maximums.
---@param entry queues.Entry
---@param node heddle.Node
---@param size heddle.Resources
---@return boolean
function Projection:fits(entry, node, size)
  local free = self:available(node)
  for _, name in ipairs(amounts.on_nodes) do
    if size[name] > 0 and free[name] < size[name] then
      return false
    end
  end
  ---@type queues.Share?
  local share = entry.share
  while share and self:is_within_maximum(share, size) do
    share = share.parent
  end
  return not share
end

---@param user queues.User
---@param scheduler queues.Scheduler
---@return boolean
function Projection:is_under_limit(user, scheduler)
  return not scheduler.user_limit
    or self:size(user) < scheduler.user_limit(user, self:usage(user.share))
end

return Projection

--- The cluster as it would be once the moves that a round has decided on so far were made.
local amounts = require("capacity.amounts")

---@class preemption.Draft
---@field used table<capacity.Queue|capacity.User, heddle.Resources>
---@field free table<heddle.Node, heddle.Resources>
local Draft = {}
Draft.__index = Draft

--- The resources that a node can run out of.
local ON_NODES = {}
for _, name in ipairs(heddle.resources) do
  ON_NODES[#ON_NODES + 1] = (name ~= "vcores" or not heddle.memory_only) and name or nil
end

local NOTHING = amounts.zero()

---@return preemption.Draft
function Draft.new()
  return setmetatable({ used = {}, free = {} }, Draft)
end

---@param holder capacity.Queue|capacity.User
---@return heddle.Resources
function Draft:usage(holder)
  if not self.used[holder] then
    self.used[holder] = amounts.zero()
    amounts.add(self.used[holder], holder.used, 1)
  end
  return self.used[holder]
end

local trial = amounts.zero()

--- The size of what a queue or a user would hold, with so many times an amount more.
---@param holder capacity.Queue|capacity.User
---@param more? heddle.Resources
---@param times? number
---@return number
function Draft:size(holder, more, times)
  amounts.add(trial, trial, -1)
  amounts.add(trial, self.used[holder] or holder.used, 1)
  amounts.add(trial, more or NOTHING, times or 1)
  return amounts.size(trial)
end

--- What a gang has gathered by itself stays its own. All other claims are decided afresh.
---@param node heddle.Node
---@return heddle.Resources
function Draft:room(node)
  if not self.free[node] then
    local free, share = node.total, node.share
    for _, name in ipairs(heddle.resources) do
      free[name] = math.floor(free[name] * share)
    end
    amounts.add(free, node.used, -1)
    for _, ask in ipairs(node.claims) do
      amounts.add(free, ask.claimed_until and NOTHING or ask.resources, -1)
    end
    self.free[node] = free
  end
  return self.free[node]
end

--- A container comes (+1) or goes (-1).
---@param entry capacity.Entry
---@param node heddle.Node
---@param size heddle.Resources
---@param sign integer
function Draft:charge(entry, node, size, sign)
  amounts.add(self:room(node), size, -sign)
  amounts.add(self:usage(entry.user), size, sign)
  local queue = entry.queue
  repeat
    amounts.add(self:usage(queue), size, sign)
    queue = queue.parent
  until not queue
end

--- Whether the node has room, and the queues are within their maximums. A reservation's leaf is
--- closed until it begins, which does not count.
---@param entry capacity.Entry
---@param node heddle.Node
---@param size heddle.Resources
---@return boolean
function Draft:has_room(entry, node, size)
  local free = self:room(node)
  for _, name in ipairs(ON_NODES) do
    if size[name] > 0 and free[name] < size[name] then
      return false
    end
  end
  local queue = entry.queue.reserved and entry.queue.parent or entry.queue
  while queue and queue.capped do
    if amounts.excess(self:usage(queue), size, queue.maximum) then
      return false
    end
    queue = queue.parent
  end
  return true
end

return Draft

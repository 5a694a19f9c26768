--- Who waits in a partition, the most deserving first. Each list is made when a rule first needs it,
--- so a backlog that no rule could serve costs nothing.
local Model = require("lib.queues.model")
local sorted = require("lib.preemption.sorted")

---@class preemption.Waiting
---@field partition queues.Partition
---@field cursors table<queues.Share, integer>
---@field claimants table<queues.Share, queues.Entry[]>
---@field is_claimant table<queues.Entry, boolean>
---@field sorted_leaves? queues.Share[]
---@field of_leaf table<queues.Share, queues.Entry[]>
local Waiting = {}
Waiting.__index = Waiting

--- Beside those that have claims. If more wait in a leaf, they take turns.
local MOST_OF_A_LEAF = 2000

---@param model queues.Model
---@param partition queues.Partition
---@param given {memory: preemption.Memory, pending: preemption.Pending}
---@return preemption.Waiting
function Waiting.new(model, partition, given)
  local claimants, is_claimant = {}, {}
  for _, ask in ipairs(given.pending.claimants) do
    local entry = heddle.exists(ask) and model:entry(ask.app, partition.label)
    if entry and not is_claimant[entry] then
      claimants[entry.share], is_claimant[entry] = claimants[entry.share] or {}, true
      table.insert(claimants[entry.share], entry)
    end
    heddle.yield(2)
  end
  return setmetatable({
    partition = partition,
    cursors = given.memory.cursors,
    claimants = claimants,
    is_claimant = is_claimant,
    of_leaf = {},
  }, Waiting)
end

---@param leaf queues.Share
---@return number, number
local function least_served_first(leaf)
  return Model.served(leaf), leaf.queue.serial
end

---@return queues.Share[]
function Waiting:leaves()
  if not self.sorted_leaves then
    local leaves = {}
    for _, leaf in ipairs(self.partition.leaves) do
      leaves[#leaves + 1] = leaf.waiting > 0 and leaf or nil
    end
    self.sorted_leaves = sorted(leaves, least_served_first)
  end
  return self.sorted_leaves
end

---@param entry queues.Entry
---@return number, number
local function most_important_first(entry)
  return -entry.priority, entry.number
end

---@param leaf queues.Share
---@return queues.Entry[]
function Waiting:gather(leaf)
  local found, seen, index = {}, {}, self.cursors[leaf] or 0
  for _ = 1, #leaf.entries do
    index = index % math.max(#leaf.entries, 1) + 1
    local entry = leaf.entries[index]
    if
      entry
      and entry.pending
      and entry.active
      and not (self.is_claimant[entry] or seen[entry])
    then
      found[#found + 1], seen[entry] = entry, true
    end
    if #found == MOST_OF_A_LEAF then
      break
    end
    heddle.yield(0.2)
  end
  self.cursors[leaf] = #found == MOST_OF_A_LEAF and index or nil
  local claimants = self.claimants[leaf] or {}
  return table.move(claimants, 1, #claimants, #found + 1, found)
end

---@param leaf queues.Share
---@return queues.Entry[]
function Waiting:entries(leaf)
  self.of_leaf[leaf] = self.of_leaf[leaf] or sorted(self:gather(leaf), most_important_first)
  return self.of_leaf[leaf]
end

--- Its asks in its partition, the most urgent first.
---@param entry queues.Entry
---@return heddle.Ask[]
function Waiting.asks(entry)
  local asks, priorities, positions = {}, {}, {}
  for position, ask in ipairs(entry.index and entry.app.asks or {}) do
    if ask.label == entry.share.label and ask.count > 0 then
      asks[#asks + 1], priorities[ask], positions[ask] = ask, ask.priority, position
    end
  end
  return sorted(asks, function(ask)
    return priorities[ask], positions[ask]
  end)
end

return Waiting

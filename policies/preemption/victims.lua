--- The containers that could be preempted, in the order in which to try them: those that are warned
--- already, then from the queue that is furthest over its guarantee the least important application's
--- newest, and masters last.
local amounts = require("capacity.amounts")
local partition = require("capacity.partition")

---@class preemption.Victim
---@field container heddle.Container
---@field entry capacity.Entry
---@field node heddle.Node
---@field size heddle.Resources
---@field deadline? number # Of its warning.
---@field class integer
---@field served number # What its queue holds with it, and without those before it, over its guarantee.
---@field order integer
---@field taken? boolean

---@class preemption.Victims
---@field entries table<capacity.Queue, capacity.Entry[]>
---@field of_leaf table<capacity.Queue, preemption.Victim[]>
---@field of_sources table<capacity.Queue[], preemption.Victim[]>
---@field count integer
local Victims = {}
Victims.__index = Victims

--- So that a round stays short on a large cluster.
local MOST_IN_A_LIST, LEAST_OF_A_LEAF = 10000, 50

local WARNED, TASK, MASTER = 1, 2, 3

---@param entries table<heddle.App, capacity.Entry>
---@return preemption.Victims
function Victims.new(entries)
  local by_leaf = {}
  for _, entry in pairs(entries) do
    if entry.containers > 0 then
      by_leaf[entry.queue] = by_leaf[entry.queue] or {}
      table.insert(by_leaf[entry.queue], entry)
    end
  end
  return setmetatable({ entries = by_leaf, of_leaf = {}, of_sources = {}, count = 0 }, Victims)
end

---@param a capacity.Entry
---@param b capacity.Entry
---@return boolean
local function matters_less(a, b)
  return a.priority < b.priority or (a.priority == b.priority and a.number > b.number)
end

---@param app heddle.App
---@return heddle.Container[]
local function running_here(app)
  local found = {}
  for _, container in ipairs(app.running) do
    found[#found + 1] = container.node.label == partition.label and container or nil
  end
  return found
end

---@param leaf capacity.Queue
---@param most number
---@return preemption.Victim[]
function Victims:find(leaf, most)
  local found, entries, held = {}, self.entries[leaf] or {}, amounts.size(leaf.used)
  table.sort(entries, matters_less)
  for _, entry in ipairs(entries) do
    local running = #found < most and running_here(entry.app) or {}
    for index = #running, math.max(#running - (most - #found) + 1, 1), -1 do
      local container = running[index]
      local size, deadline = container.resources, container.deadline
      self.count = self.count + 1
      found[#found + 1] = {
        container = container,
        entry = entry,
        node = container.node,
        size = size,
        deadline = deadline,
        class = deadline and WARNED or container.master and MASTER or TASK,
        served = held / math.max(leaf.guarantee_size, 1),
        order = self.count,
      }
      held = held - amounts.size(size)
    end
  end
  return found
end

---@param a preemption.Victim
---@param b preemption.Victim
---@return boolean
local function goes_first(a, b)
  if a.class ~= b.class then
    return a.class < b.class
  end
  return a.served > b.served or (a.served == b.served and a.order < b.order)
end

---@param sources capacity.Queue[]
---@return preemption.Victim[]
function Victims:among(sources)
  if not self.of_sources[sources] then
    local all, most = {}, math.max(math.floor(MOST_IN_A_LIST / #sources), LEAST_OF_A_LEAF)
    for _, leaf in ipairs(sources) do
      self.of_leaf[leaf] = self.of_leaf[leaf] or self:find(leaf, most)
      table.move(self.of_leaf[leaf], 1, #self.of_leaf[leaf], #all + 1, all)
    end
    table.sort(all, goes_first)
    self.of_sources[sources] = all
  end
  return self.of_sources[sources]
end

return Victims

--- The containers that could be preempted, in the order in which to try them: those that are warned
--- already, then from the share that is furthest over its guarantee the least important application's
--- newest. Those that hold a custom resource within their share's guarantee come later, and masters
--- last. A list grows only as far as a search reads it, unless a script has views on victims: those
--- then come before all but the class.
local amounts = require("lib.queues.amounts")
local sorted = require("lib.preemption.sorted")

---@class preemption.Victim
---@field container heddle.Container
---@field entry queues.Entry
---@field node heddle.Node
---@field size heddle.Resources
---@field deadline? number # Of this script's warning.
---@field is_master boolean
---@field class integer
---@field position? integer # Among the warned.
---@field preference number # Of scripts, where higher goes first.
---@field taken boolean # Or vetoed by a script, or more than its application can give.

---@class preemption.Victims
---@field model queues.Model
---@field label string
---@field pending preemption.Pending
---@field by_container table<heddle.Container, preemption.Victim>
---@field holders table<queues.Share, queues.Entry[]> # The least important first.
---@field warned? table<queues.Share, preemption.Victim[]>
---@field lists table<queues.Share[], table<string, preemption.VictimList>>
local Victims = {}
Victims.__index = Victims

--- How far a list has got in one leaf.
---@class preemption.Cursor
---@field leaf queues.Share
---@field held number # What it holds, without the victims so far.
---@field next_entry integer
---@field containers heddle.Container[] # Of the entry in hand, the next one last.
---@field left integer # Of its part of the list.

---@class preemption.VictimList
---@field victims preemption.Victims
---@field resource? string # Only containers that hold some of it.
---@field can_give? fun(entry: queues.Entry): boolean
---@field is_source table<queues.Share, boolean>
---@field found preemption.Victim[]
---@field first integer # All before it are taken.
---@field cursors heddle.Line
---@field later table<integer, preemption.Victim[]?> # By class, until they are added.
---@field is_complete boolean # It leaves out no container of its sources.
local List = {}
List.__index = List

--- So that a search stays short on a large cluster.
local MOST_IN_A_LIST, LEAST_OF_A_LEAF = 20000, 1000

local WARNED, TASK, GUARANTEED, MASTER = 1, 2, 3, 4
local ANY = -1

---@param model queues.Model
---@param partition queues.Partition
---@param pending preemption.Pending
---@return preemption.Victims
function Victims.new(model, partition, pending)
  return setmetatable({
    model = model,
    label = partition.label,
    pending = pending,
    by_container = {},
    holders = {},
    lists = {},
  }, Victims)
end

---@param container heddle.Container
---@param size heddle.Resources
---@param share queues.Share
---@return integer
local function class_of(container, size, share)
  if container.master then
    return MASTER
  end
  for _, name in ipairs(amounts.custom) do
    if size[name] > 0 and share.used[name] <= share.guarantee[name] then
      return GUARANTEED
    end
  end
  return TASK
end

---@param container heddle.Container # That exists.
---@return preemption.Victim
function Victims:of(container)
  if not self.by_container[container] then
    local entry, size = self.model:entry(container.app, self.label), container.resources
    local deadline, preference = self.pending.deadlines[container], heddle.victim(container)
    self.by_container[container] = {
      container = container,
      entry = entry,
      node = container.node,
      size = size,
      deadline = deadline,
      is_master = container.master,
      class = deadline and WARNED or class_of(container, size, entry.share),
      preference = preference or 0,
      taken = not preference,
    }
  end
  return self.by_container[container]
end

---@param entry queues.Entry
---@return number, number
local function least_important_first(entry)
  return entry.priority, -entry.number
end

---@param leaf queues.Share
---@return queues.Entry[]
function Victims:holders_in(leaf)
  if not self.holders[leaf] then
    local holders, seen = {}, {}
    for _, entry in ipairs(leaf.entries) do
      if entry.containers > 0 and not seen[entry] then
        holders[#holders + 1], seen[entry] = entry, true
      end
      heddle.yield(0.2)
    end
    self.holders[leaf] = sorted(holders, least_important_first)
  end
  return self.holders[leaf]
end

--- Each leaf's warned containers, in the order of their warning.
---@return table<queues.Share, preemption.Victim[]>
function Victims:warned_by_leaf()
  if not self.warned then
    self.warned = {}
    for position, container in ipairs(self.pending.warned) do
      if heddle.exists(container) then
        local victim = self:of(container)
        local leaf = victim.entry.share
        self.warned[leaf], victim.position = self.warned[leaf] or {}, position
        table.insert(self.warned[leaf], victim)
      end
      heddle.yield(3)
    end
  end
  return self.warned
end

---@param victim preemption.Victim
---@return number, number
local function first_warned_first(victim)
  return victim.position, 0
end

--- An amount, as the list compares leaves.
---@param amount heddle.Resources
---@param leaf queues.Share
---@return number
function List:measure(amount, leaf)
  return self.resource and amount[self.resource] or amounts.size(amount, leaf.worth)
end

---@param cursor preemption.Cursor
function List:line_up(cursor)
  local leaf = cursor.leaf
  local guarantee = self:measure(leaf.guarantee, leaf)
  self.cursors:put(cursor, ANY, -cursor.held / math.max(guarantee, 1), leaf.queue.serial)
end

--- The leaf's next container, or nil once it has no more.
---@param cursor preemption.Cursor
---@return heddle.Container?
function List:advance(cursor)
  local holders, resource = self.victims:holders_in(cursor.leaf), self.resource
  while not cursor.containers[1] and holders[cursor.next_entry] and cursor.left > 0 do
    local entry = holders[cursor.next_entry]
    cursor.next_entry = cursor.next_entry + 1
    local has_any = entry.index and (not resource or entry.user.used[resource] > 0)
    if has_any and (not self.can_give or self.can_give(entry)) then
      cursor.containers = entry.app:newest(cursor.left, cursor.leaf.label, resource)
      cursor.left = cursor.left - #cursor.containers
    end
    heddle.yield(1 + #cursor.containers / 4)
  end
  self.is_complete = self.is_complete and cursor.left > 0
  return table.remove(cursor.containers)
end

--- Returns false once there is nothing more to add.
---@return boolean
function List:grow()
  local cursor = #self.found < MOST_IN_A_LIST and self.cursors:first()
  if not cursor then
    local class = self.later[GUARANTEED] and GUARANTEED or MASTER
    local later = self.later[class]
    self.later[class] = nil
    self.is_complete = self.is_complete and not self.cursors:first()
    table.move(later or {}, 1, #(later or {}), #self.found + 1, self.found)
    return later ~= nil
  end
  local container = self:advance(cursor)
  if not container then
    self.cursors:put(cursor, 0, 0, 0)
  elseif heddle.exists(container) then
    local victim = self.victims:of(container)
    cursor.held = cursor.held - self:measure(victim.size, cursor.leaf)
    self:line_up(cursor)
    if victim.class ~= WARNED then
      table.insert(self.later[victim.class] or self.found, victim)
    end
  end
  heddle.yield(4)
  return true
end

---@param index integer
---@return preemption.Victim?
function List:get(index)
  local has_more = true
  while not self.found[index] and has_more do
    has_more = self:grow()
  end
  return self.found[index]
end

--- All of a node's containers that are of the list's sources, in the list's order of classes.
---@param node heddle.Node
---@return preemption.Victim[]
function List:on_node(node)
  local found, positions = {}, {}
  for position, container in ipairs(node.running) do
    local victim = self.victims:of(container)
    if self.is_source[victim.entry.share] and not victim.taken then
      found[#found + 1], positions[victim] = victim, position
    end
  end
  table.sort(found, function(a, b)
    if a.class ~= b.class then
      return a.class < b.class
    elseif a.preference ~= b.preference then
      return a.preference > b.preference
    end
    return positions[a] > positions[b]
  end)
  return found
end

--- Reads the list to its end, and sorts each class by what scripts prefer. The warned stay as they
--- are, so that their time is not begun again.
function List:sort_by_preference()
  self:get(math.huge)
  local by_class, positions = { {}, {}, {}, {} }, {}
  for position, victim in ipairs(self.found) do
    table.insert(by_class[victim.class], victim)
    positions[victim] = position
    heddle.yield(0.2)
  end
  self.found = by_class[WARNED]
  for class = TASK, MASTER do
    local victims = sorted(by_class[class], function(victim)
      return -victim.preference, positions[victim]
    end)
    table.move(victims, 1, #victims, #self.found + 1, self.found)
  end
end

---@param sources queues.Share[]
---@param resource? string
---@param can_give? fun(entry: queues.Entry): boolean
---@return preemption.VictimList
function Victims:new_list(sources, resource, can_give)
  local list = setmetatable({
    victims = self,
    resource = resource,
    can_give = can_give,
    is_source = {},
    first = 1,
    cursors = heddle.line(),
    later = { [GUARANTEED] = {}, [MASTER] = {} },
    is_complete = not resource,
  }, List)
  local warned, part = {}, math.max(math.floor(MOST_IN_A_LIST / #sources), LEAST_OF_A_LEAF)
  for _, leaf in ipairs(sources) do
    list.is_source[leaf] = true
    for _, victim in ipairs(self:warned_by_leaf()[leaf] or {}) do
      warned[#warned + 1] = (not resource or victim.size[resource] > 0) and victim or nil
    end
    if not resource or leaf.used[resource] > 0 then
      local held = list:measure(leaf.used, leaf)
      list:line_up({ leaf = leaf, held = held, next_entry = 1, containers = {}, left = part })
    end
    heddle.yield(3)
  end
  list.found = sorted(warned, first_warned_first)
  if heddle.defines("victim") then
    list:sort_by_preference()
  end
  return list
end

---@param sources queues.Share[]
---@param resource? string
---@param can_give? fun(entry: queues.Entry): boolean # The same for every call with these sources.
---@return preemption.VictimList
function Victims:among(sources, resource, can_give)
  local lists = self.lists[sources] or {}
  self.lists[sources] = lists
  lists[resource or ""] = lists[resource or ""] or self:new_list(sources, resource, can_give)
  return lists[resource or ""]
end

return Victims

--- Finds room for one ask. Victims are set aside node by node, and are taken only once those of one
--- node would let a container really start there; any of them that is not needed is then spared.
local amounts = require("capacity.amounts")

--- Room for one container.
---@class preemption.Move
---@field node heddle.Node
---@field victims preemption.Victim[]
---@field rule preemption.Rule

---@class preemption.Search
---@field draft preemption.Draft
---@field rule preemption.Rule
---@field entry capacity.Entry
---@field ask heddle.Ask
---@field size heddle.Resources
---@field wanted integer
---@field moves preemption.Move[]
---@field budget {round: number, leaf: number, steps: number} # What may yet be newly warned, and looked at.
---@field verdicts table<heddle.Node, boolean>
---@field scripts_judge? boolean
---@field was_choosy? boolean # It turned a node down for reasons of its own.
local Search = {}
Search.__index = Search

---@param node heddle.Node
---@return boolean
function Search:would_use(node)
  if self.verdicts[node] == nil then
    self.verdicts[node], self.scripts_judge = heddle.permits(self.ask, node)
    self.was_choosy = self.was_choosy or not self.verdicts[node]
  end
  return self.verdicts[node]
end

---@return heddle.Resources
function Search:more()
  local more = amounts.zero()
  amounts.add(more, self.size, self.ask.gang and self.wanted - #self.moves or 1)
  return more
end

---@param victims preemption.Victim[]
---@param sign integer
function Search:charge(victims, sign)
  for _, victim in ipairs(victims) do
    self.draft:charge(victim.entry, victim.node, victim.size, sign)
  end
end

--- Those of the victims that the rule allows together, if they make room; and else nothing.
---@param node heddle.Node
---@param victims preemption.Victim[]
---@param spared? preemption.Victim
---@return preemption.Victim[]?
function Search:sufficient(node, victims, spared)
  local allowed, more = {}, self:more()
  for _, victim in ipairs(victims) do
    if victim ~= spared and self.rule.may_take(self.entry, more, victim) then
      self.draft:charge(victim.entry, node, victim.size, -1)
      table.insert(allowed, victim)
    end
  end
  local suffices = self.draft:has_room(self.entry, node, self.size)
    and self.rule.may_hold(self.entry)
  self:charge(allowed, 1)
  self.budget.steps = self.budget.steps - #victims
  return suffices and allowed or nil
end

---@param move preemption.Move
---@param sign integer # Negative takes it back.
function Search:apply(move, sign)
  self:charge(move.victims, -sign)
  self.draft:charge(self.entry, move.node, self.size, sign)
  for _, victim in ipairs(move.victims) do
    local cost = (victim.deadline or self.rule.is_urgent) and 0 or amounts.size(victim.size) * sign
    victim.taken = sign > 0
    self.budget.round, self.budget.leaf = self.budget.round - cost, self.budget.leaf - cost
  end
end

---@return boolean
function Search:goes_on()
  return #self.moves < self.wanted and self.budget.steps > 0 and self.rule.wants(self.entry)
end

--- A script's `accepts` may depend on what the node runs, so it is good for one container only.
---@param node heddle.Node
---@param victims preemption.Victim[]
function Search:commit(node, victims)
  local move = { node = node, victims = victims, rule = self.rule }
  self:apply(move, 1)
  table.insert(self.moves, move)
  self.verdicts[node] = self.verdicts[node] and not (self.scripts_judge and not self.ask.gang)
end

--- Takes room that is free already, or is left over from a large victim.
---@param node heddle.Node
---@return boolean
function Search:take_free(node)
  local is_there = self:goes_on() and self:would_use(node) and self:sufficient(node, {}) ~= nil
  if is_there then
    self:commit(node, {})
  end
  return is_there
end

---@param node heddle.Node
---@param set_aside preemption.Victim[]
function Search:try_node(node, set_aside)
  local victims = self:sufficient(node, set_aside)
  if not victims then
    return
  end
  for index = #set_aside, 1, -1 do
    victims = self:sufficient(node, victims, set_aside[index]) or victims
  end
  self:commit(node, victims)
  repeat
    local has_more = self:take_free(node)
  until not has_more
end

--- A gang is given all its room in one round, whatever the pace.
---@param victim preemption.Victim
---@return boolean
function Search:can_afford(victim)
  local has_begun = self.ask.gang and self.moves[1] ~= nil
  return victim.deadline ~= nil
    or self.rule.is_urgent
    or has_begun
    or (self.budget.round > 0 and self.budget.leaf > 0)
end

---@param victims preemption.Victim[]
function Search:look_through(victims)
  local set_aside = {}
  for _, victim in ipairs(victims) do
    local node = victim.node
    self.budget.steps = self.budget.steps - 1
    if not self:goes_on() or not self:can_afford(victim) then
      return
    elseif
      not victim.taken
      and self.rule.may_take(self.entry, self:more(), victim)
      and self:would_use(node)
    then
      local here = {}
      for _, earlier in ipairs(set_aside[node] or {}) do
        here[#here + 1] = not earlier.taken and earlier or nil
      end
      table.insert(here, victim)
      set_aside[node] = here
      self:try_node(node, here)
    end
  end
end

--- Takes the fields of a search up to its budget, and returns it with its moves.
---@param search table
---@param victims preemption.Victim[]
---@return preemption.Search
return function(search, victims)
  local ask = search.ask
  search.size, search.moves, search.verdicts = ask.resources, {}, {}
  setmetatable(search, Search)
  local gathered = ask.claimed_until and {} or ask.claims
  for _, node in ipairs(ask.claims) do
    amounts.add(search.draft:room(node), search.size, gathered[1] and 1 or 0)
    search.verdicts[node] = ask.gang or nil -- Its claims there would count against it.
  end
  for _, node in ipairs(ask.claims) do
    search:take_free(node)
  end
  search:look_through(victims)
  if ask.gang and #search.moves < search.wanted then
    while search.moves[1] do
      search:apply(table.remove(search.moves), -1)
    end
    for _, node in ipairs(gathered) do
      amounts.add(search.draft:room(node), search.size, -1)
    end
  end
  return search
end

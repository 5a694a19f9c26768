--- Finds room for one ask. Candidates are collected node by node, and taken only once those of one
--- node would let a container really start there; any of them that is not needed is then spared.
local amounts = require("lib.queues.amounts")

--- Room for one container.
---@class preemption.Move
---@field node heddle.Node
---@field victims preemption.Victim[]
---@field rule preemption.Rule

---@class preemption.Search
---@field projection preemption.Projection
---@field rule preemption.Rule
---@field entry queues.Entry
---@field ask heddle.Ask
---@field size heddle.Resources
---@field is_gang boolean
---@field wanted integer
---@field is_wanted boolean # The rule still serves it, after its last move.
---@field work number # Steps that have yet to be counted.
---@field moves preemption.Move[]
---@field planned table<heddle.Node, integer> # The ask's moves, of this search and of earlier rules.
---@field earlier integer # How many are of earlier rules.
---@field budget preemption.Budget
---@field permitted_at table<heddle.Node, integer|false> # How many moves it had when the node was accepted.
---@field was_choosy? boolean # It turned a node down for reasons of its own.
local Search = {}
Search.__index = Search

local STEPS_PER_VICTIM, STEPS_PER_MOVE = 4, 30

--- Scripts are shown the containers that are planned so far.
---@param node heddle.Node
---@return boolean
function Search:would_use(node)
  local all, permitted_at = self.earlier + #self.moves, self.permitted_at[node]
  if permitted_at ~= false and permitted_at ~= all then
    local planned = { here = self.planned[node] or 0, all = all }
    self.permitted_at[node] = heddle.permits(self.ask, node, planned) and all
    self.was_choosy = self.was_choosy or not self.permitted_at[node]
  end
  return self.permitted_at[node] ~= false
end

---@return heddle.Resources
function Search:more()
  if not self.is_gang then
    return self.size
  end
  local more = amounts.zero()
  amounts.add(more, self.size, self.wanted - #self.moves)
  return more
end

---@param victims preemption.Victim[]
---@param sign integer
function Search:charge(victims, sign)
  for _, victim in ipairs(victims) do
    self.projection:charge(victim.entry, victim.node, victim.size, sign)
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
    if victim ~= spared and self.rule.may_take(self.entry, self.size, more, victim) then
      self.projection:charge(victim.entry, node, victim.size, -1)
      table.insert(allowed, victim)
    end
  end
  local suffices = self.projection:fits(self.entry, node, self.size)
    and self.rule.may_hold(self.entry)
  self:charge(allowed, 1)
  return suffices and allowed or nil
end

---@param move preemption.Move
---@param sign integer # Negative takes it back.
function Search:apply(move, sign)
  local budget = self.budget
  self:charge(move.victims, -sign)
  self.projection:charge(self.entry, move.node, self.size, sign)
  budget.moves = budget.moves - sign
  self.planned[move.node] = (self.planned[move.node] or 0) + sign
  for _, victim in ipairs(move.victims) do
    local is_free = victim.deadline or self.rule.is_urgent
    local cost = is_free and 0 or amounts.size(victim.size, self.projection.worth) * sign
    victim.taken = sign > 0
    budget.round, budget.leaf = budget.round - cost, budget.leaf - cost
  end
end

--- A gang that has begun is given all its room in one round, whatever the pace.
---@return boolean
function Search:has_begun()
  return self.is_gang and self.moves[1] ~= nil
end

--- It may give up the turn.
---@param steps number # Of work since the last call.
---@return boolean
function Search:goes_on(steps)
  heddle.yield(steps * STEPS_PER_VICTIM + self.work)
  self.work = 0
  if #self.moves >= self.wanted or not (self.entry.index and heddle.exists(self.ask)) then
    return false
  end
  return self:has_begun() or self.is_wanted
end

---@param node heddle.Node
---@param victims preemption.Victim[]
function Search:commit(node, victims)
  local move = { node = node, victims = victims, rule = self.rule }
  self:apply(move, 1)
  table.insert(self.moves, move)
  self.is_wanted = self.budget.moves > 0 and self.rule.wants(self.entry, self.size)
  self.work = self.work + STEPS_PER_MOVE
  local may_be_last = not self.is_gang and #self.moves < self.wanted
  if may_be_last and not heddle.permits(self.ask, nil, { all = self.earlier + #self.moves }) then
    self.wanted = #self.moves
  end
end

--- Takes room that is free already, or is left over from a large victim.
---@param node heddle.Node
---@return boolean
function Search:take_free(node)
  local is_there = self:goes_on(1)
    and heddle.exists(node)
    and self:sufficient(node, {}) ~= nil
    and self:would_use(node)
  if is_there then
    self:commit(node, {})
  end
  return is_there
end

--- Returns whether it made a move.
---@param node heddle.Node
---@param candidates preemption.Victim[]
---@return boolean
function Search:try_node(node, candidates)
  local victims = self:sufficient(node, candidates)
  if not victims then
    return false
  end
  local tried = victims
  for index = #tried, 1, -1 do
    victims = self:sufficient(node, victims, tried[index]) or victims
  end
  self:commit(node, victims)
  self.work = self.work + #tried * #tried * STEPS_PER_VICTIM
  repeat
    local has_more = self:take_free(node)
  until not has_more
  return true
end

---@param victim preemption.Victim
---@return boolean
function Search:can_afford(victim)
  local budget = self.budget
  local is_in_pace = self.rule.is_urgent or (budget.round > 0 and budget.leaf > 0)
  return victim.deadline ~= nil or self:has_begun() or (budget.steps > 0 and is_in_pace)
end

---@param victim preemption.Victim
---@return boolean
local function is_available(victim)
  return not victim.taken and heddle.exists(victim.container)
end

--- Returns the nodes on which the list's victims were not enough, if it read the list to its end.
---@param list preemption.VictimList
---@return heddle.Node[]
function Search:look_through(list)
  local candidates, nodes, work = {}, {}, 0
  while list.found[list.first] and list.found[list.first].taken do
    list.first = list.first + 1
  end
  for index = list.first, math.huge do
    local victim = list:get(index)
    if not victim then
      break
    elseif not self:goes_on(work) or not self:can_afford(victim) then
      return {}
    end
    local node, can_give = victim.node, self.rule.can_give
    work = 1
    if can_give and is_available(victim) and not can_give(victim.entry, victim.size) then
      victim.taken = true
    end
    if
      is_available(victim)
      and self.rule.may_take(self.entry, self.size, self:more(), victim)
      and self:would_use(node)
    then
      local here = {}
      for _, earlier in ipairs(candidates[node] or {}) do
        here[#here + 1] = is_available(earlier) and earlier or nil
      end
      table.insert(here, victim)
      nodes[#nodes + 1] = not candidates[node] and node or nil
      candidates[node], work = here, 1 + #here
      self:try_node(node, here)
    end
    self.budget.steps = self.budget.steps - (victim.deadline and 0 or work)
  end
  return nodes
end

--- A list that is cut short may have only a few of each node's containers, where a large ask needs
--- many. This tries all that those nodes run.
---@param list preemption.VictimList
---@param nodes heddle.Node[]
function Search:look_at_nodes(list, nodes)
  local index, work = 1, 0
  while nodes[index] and self:goes_on(work) do
    local node = nodes[index]
    local victims = heddle.exists(node) and self:would_use(node) and list:on_node(node) or {}
    if victims[1] and not self:can_afford(victims[#victims]) then
      return
    end
    work = 1 + 2 * #victims
    self.budget.steps = self.budget.steps - work
    index = victims[1] and self:try_node(node, victims) and index or index + 1
  end
end

--- A list of the containers that hold a custom resource which the ask needs, for each such; and then
--- one of all containers.
---@param victims preemption.Victims
---@return preemption.VictimList[]
function Search:lists(victims)
  local lists, sources = {}, self.rule.sources(self.entry.share)
  for _, name in ipairs(amounts.custom) do
    lists[#lists + 1] = self.size[name] > 0 and victims:among(sources, name, self.rule.can_give)
      or nil
  end
  table.insert(lists, victims:among(sources, nil, self.rule.can_give))
  return lists
end

--- What the engine has claimed for the ask is the ask's own to use, or else stays claimed.
---@param nodes heddle.Node[]
---@param sign integer
function Search:release(nodes, sign)
  for _, node in ipairs(nodes) do
    amounts.add(self.projection:available(node), self.size, sign)
  end
end

---@param round preemption.Round
---@param rule preemption.Rule
---@param entry queues.Entry
---@param ask heddle.Ask
---@param earlier preemption.Move[] # That other rules have found for it.
---@return preemption.Search
return function(round, rule, entry, ask, earlier)
  local search = setmetatable({
    projection = round.projection,
    budget = round.budget,
    rule = rule,
    entry = entry,
    ask = ask,
    size = ask.resources,
    is_gang = ask.gang,
    wanted = ask.count - #earlier,
    is_wanted = true,
    work = 0,
    earlier = #earlier,
    moves = {},
    planned = {},
    permitted_at = {},
  }, Search)
  for _, move in ipairs(earlier) do
    search.planned[move.node] = (search.planned[move.node] or 0) + 1
  end
  local claims = ask.claims
  local gathered = (round.claimed[ask] or earlier[1]) and {} or claims
  search:release(gathered, 1)
  for _, node in ipairs(claims) do
    search:take_free(node)
  end
  local lists = search:lists(round.victims)
  for _, list in ipairs(lists) do
    local nodes = search:look_through(list)
    search:look_at_nodes(list, list.is_complete and {} or nodes)
  end
  local ceiling_of = round.model.scheduler.user_ceiling
  local is_over_ceiling = ceiling_of and search.projection:size(entry.user) > ceiling_of(entry.user)
  if search.is_gang and (#search.moves < search.wanted or is_over_ceiling) then
    while search.moves[1] do
      search:apply(table.remove(search.moves), -1)
    end
    for _, list in ipairs(lists) do
      list.first = 1
    end
  end
  search:release(search.moves[1] and {} or gathered, -1)
  return search
end

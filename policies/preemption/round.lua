--- Preemption. Each round decides everything afresh, from the queues' books and the core's warnings:
--- first for reservations, then guarantees, then balance, and then within each queue.
local Draft = require("preemption.draft")
local Victims = require("preemption.victims")
local amounts = require("capacity.amounts")
local balance = require("preemption.balance")
local occurrences = require("reservation.occurrences")
local partition = require("capacity.partition")
local rules = require("preemption.rules")
local search = require("preemption.search")
local settings = require("preemption.settings")
local tree = require("capacity.tree")
local verdict = require("preemption.verdict")

---@class preemption.Round
---@field now number
---@field draft preemption.Draft
---@field victims preemption.Victims
---@field waiting capacity.Entry[]
---@field budget {round: number, leaf: number, steps: number}
---@field asks heddle.Ask[] # Those that have moves.
---@field moves_of table<heddle.Ask, preemption.Move[]>
local Round = {}
Round.__index = Round

--- Victims looked at in a round, which keeps it short on a large cluster.
local MOST_STEPS = 100000

--- A reservation's victims are warned this long before it begins, so that their time is up by then.
local LEAD = settings.wait + settings.interval + 1

local next_round = 0

--- The most deserving first.
---@param entries table<heddle.App, capacity.Entry>
---@return capacity.Entry[]
local function waiting_in(entries)
  local waiting, served = {}, {}
  for _, entry in pairs(entries) do
    if entry.busy then
      served[entry] = amounts.size(entry.queue.used) / math.max(entry.queue.guarantee_size, 1)
      table.insert(waiting, entry)
    end
  end
  table.sort(waiting, function(a, b)
    if served[a] ~= served[b] then
      return served[a] < served[b]
    end
    return a.priority > b.priority or (a.priority == b.priority and a.number < b.number)
  end)
  return waiting
end

---@param entry capacity.Entry
---@return heddle.Ask[]
local function asks_of(entry)
  local asks, positions = {}, {}
  for position, ask in ipairs(entry.app.asks) do
    asks[#asks + 1], positions[ask] = ask.label == partition.label and ask or nil, position
  end
  table.sort(asks, function(a, b)
    return a.priority < b.priority or (a.priority == b.priority and positions[a] < positions[b])
  end)
  return asks
end

--- Returns whether it is hopeless: no other ask like it would fare better.
---@param rule preemption.Rule
---@param entry capacity.Entry
---@param ask heddle.Ask
---@return boolean
function Round:serve(rule, entry, ask)
  local moves = self.moves_of[ask] or {}
  local wanted = ask.count - #moves
  if wanted == 0 or not heddle.permits(ask) then
    return false
  end
  local terms = {
    draft = self.draft,
    rule = rule,
    entry = entry,
    ask = ask,
    wanted = wanted,
    budget = self.budget,
  }
  local found = search(terms, self.victims:among(rule.sources(entry.queue)))
  if found.moves[1] then
    self.asks[#self.asks + 1] = not moves[1] and ask or nil
    self.moves_of[ask] = table.move(found.moves, 1, #found.moves, #moves + 1, moves)
  end
  return not found.moves[1] and not found.was_choosy and not ask.gang
end

---@param rule preemption.Rule
---@param reason string
---@param wait number
---@param entries? capacity.Entry[]
function Round:apply(rule, reason, wait, entries)
  local paces, hopeless = {}, {}
  rule.reason, rule.deadline = reason, self.now + wait
  for _, entry in ipairs(entries or self.waiting) do
    local leaf = entry.queue
    local is_open = entries or leaf.maximum.memory > 0
    for _, ask in
      ipairs(is_open and self.budget.steps > 0 and rule.wants(entry) and asks_of(entry) or {})
    do
      local kind = ("%s %s %g %d %d"):format(
        leaf.path,
        entry.user.name,
        entry.priority,
        ask.memory,
        ask.vcores
      )
      self.budget.leaf = paces[leaf] or math.max(rule.pace(leaf), 1)
      hopeless[kind] = (ask.claimed_until or not hopeless[kind]) and self:serve(rule, entry, ask)
        or hopeless[kind]
      paces[leaf] = self.budget.leaf
    end
  end
end

--- What is due to each queue at a time, by the plans.
---@param time number
---@return fun(queue: capacity.Queue): number
local function due_at(time)
  local dues = {}
  for _, plan in ipairs(tree.plans) do
    local left = plan.queue.guarantee_size
    for id, reservation in pairs(plan.reservations) do
      local planned, size = occurrences.amounts_at(reservation, time), amounts.zero()
      for name, amount in pairs(planned or {}) do
        size[name] = amount
      end
      left = left - amounts.size(size)
      dues[plan.leaves[id] or plan] = amounts.size(size)
    end
    dues[plan.default] = math.max(left, 0)
  end
  return function(queue)
    return dues[queue] or queue.guarantee_size
  end
end

--- Now, and each time soon at which a waiting application's reservation changes.
---@param entries capacity.Entry[]
---@param now number
---@return number[]
local function turning_points(entries, now)
  local times, known = { now }, { [now] = true }
  for _, entry in ipairs(entries) do
    local reservation = entry.queue.parent.plan.reservations[entry.queue.name]
    local span, from
    if reservation then
      span, from = occurrences.next_span(reservation, now)
    end
    local time = span and (from > now and from or from + span.to - span.from)
    if time and time <= now + LEAD and not known[time] then
      known[time], times[#times + 1] = true, time
    end
  end
  table.sort(times)
  return times
end

--- A reservation is owed all of its room on time, so no pace applies, and no excess is ignored.
function Round:serve_reservations()
  local reserved, draft = {}, self.draft
  for _, entry in ipairs(self.waiting) do
    reserved[#reserved + 1] = entry.queue.reserved and entry or nil
  end
  for _, time in ipairs(reserved[1] and turning_points(reserved, self.now) or {}) do
    local due = due_at(time)
    local rule = rules.between_queues(draft, tree.leaves, due, 0)
    rule.is_urgent, rule.not_before = true, time > self.now and time or nil
    function rule.may_hold(entry)
      return draft:size(entry.queue) < due(entry.queue)
    end
    self:apply(rule, "which it has reserved", settings.wait, reserved)
  end
end

---@param queue capacity.Queue
---@return number
local function guarantee(queue)
  return queue.guarantee_size
end

function Round:decide()
  self:serve_reservations()
  local draft, ignored = self.draft, settings.ignored_excess
  self:apply(
    rules.between_queues(draft, tree.leaves, guarantee, ignored),
    "which its queue is guaranteed",
    settings.wait
  )
  if settings.balances then
    local ideals = balance(tree.root, self.waiting)
    local rule = rules.between_queues(draft, tree.leaves, function(queue)
      return math.max(ideals[queue], queue.guarantee_size)
    end, ignored)
    rule.keeps_guarantees = true
    self:apply(rule, "to balance the queues", settings.balance_wait)
  end
  if settings.within_queues then
    self:apply(rules.within_queue(draft), "for its user's share or its priority", settings.wait)
  end
end

---@param now number
---@return boolean
local function has_deadline(now)
  for _, container in ipairs(cluster.warned) do
    if container.deadline <= now then
      return true
    end
  end
  return false
end

--- For `tick`. Between rounds it only kills what is due, having checked that that is still right.
---@param entries table<heddle.App, capacity.Entry>
---@param now number
return function(entries, now)
  local is_round = now >= next_round
  if not settings.enabled or not (is_round or has_deadline(now)) then
    return
  end
  next_round = is_round and now + settings.interval or next_round
  local allowance = is_round and math.max(tree.root.guarantee_size * settings.per_round, 1) or 0
  local round = setmetatable({
    now = now,
    draft = Draft.new(),
    victims = Victims.new(entries),
    waiting = waiting_in(entries),
    budget = { round = allowance, leaf = 0, steps = MOST_STEPS },
    asks = {},
    moves_of = {},
  }, Round)
  if round.waiting[1] then
    round:decide()
  end
  verdict.publish(round.asks, round.moves_of, now)
end

--- One round in one partition. It decides everything afresh, from the model's books and the core's
--- warnings, by the rules that its strategy applies.
local Projection = require("lib.preemption.projection")
local Victims = require("lib.preemption.victims")
local Waiting = require("lib.preemption.waiting")
local amounts = require("lib.queues.amounts")
local between_queues = require("lib.preemption.between_queues")
local entitlements = require("lib.preemption.entitlements")
local search = require("lib.preemption.search")
local decisions = require("lib.preemption.decisions")

--- Who may take from whom. Each rule leaves no way for the victim to take the same room back.
--- `more` is what the ask would add: one container, or all that its gang still lacks.
---@class preemption.Rule
---@field reason string
---@field deadline number # Of a warning that is given now.
---@field not_before? number # Nothing is killed sooner.
---@field is_urgent? boolean # It is not held to a pace.
---@field serves fun(leaf: queues.Share): boolean # Whether any of its applications could gain by it.
---@field pace fun(leaf: queues.Share): number # How much may be newly warned for it in a round.
---@field sources fun(leaf: queues.Share): queues.Share[] # The leaves to look for victims in.
---@field can_give? fun(entry: queues.Entry, size: heddle.Resources?): boolean # Whether it could give anybody that, or anything, in this round.
---@field wants fun(entry: queues.Entry, size: heddle.Resources): boolean
---@field may_take fun(entry: queues.Entry, size: heddle.Resources, more: heddle.Resources, victim: preemption.Victim): boolean
---@field may_hold fun(entry: queues.Entry): boolean # Once its victims are gone, its user may have more.

--- What a round may yet newly warn, in all and for the leaf in hand; look at; and claim.
---@alias preemption.Budget {round: number, leaf: number, steps: number, moves: number}

---@class preemption.Round
---@field model queues.Model
---@field partition queues.Partition
---@field strategy preemption.Strategy
---@field now number
---@field memory preemption.Memory
---@field pending preemption.Pending
---@field claimed table<heddle.Ask, boolean> # By earlier rounds.
---@field projection preemption.Projection
---@field victims preemption.Victims
---@field waiting preemption.Waiting
---@field budget preemption.Budget
---@field asks heddle.Ask[] # Those that have moves.
---@field moves_of table<heddle.Ask, preemption.Move[]>
local Round = {}
Round.__index = Round

--- Victims looked at in a round, beyond those that are warned already.
local MOST_STEPS = 100000

--- A search that looks at more than this in vain is not repeated for so many rounds.
local LONG_SEARCH, ROUNDS_SKIPPED = 1000, 10

local STEPS_PER_ASK = 25

--- A round that is not regular warns nobody new.
---@param model queues.Model
---@param partition queues.Partition
---@param given {strategy: preemption.Strategy, now: number, is_regular: boolean, memory: preemption.Memory, pending: preemption.Pending, most_moves: number}
---@return preemption.Round
function Round.new(model, partition, given)
  local claimed = {}
  for _, ask in ipairs(given.pending.claimants) do
    claimed[ask] = true
  end
  local per_round = math.max(partition.root.guarantee_size * given.strategy.per_round, 1)
  return setmetatable({
    model = model,
    partition = partition,
    strategy = given.strategy,
    now = given.now,
    memory = given.memory,
    pending = given.pending,
    claimed = claimed,
    projection = Projection.new(partition, claimed),
    victims = Victims.new(model, partition, given.pending),
    waiting = Waiting.new(model, partition, given),
    budget = {
      round = given.is_regular and per_round or 0,
      leaf = 0,
      steps = MOST_STEPS,
      moves = given.most_moves,
    },
    asks = {},
    moves_of = {},
  }, Round)
end

--- Asks of one kind fare alike, unless they turn nodes down for reasons of their own.
---@param rule preemption.Rule
---@param entry queues.Entry
---@param size heddle.Resources
---@return string
local function kind_of(rule, entry, size)
  local parts = { rule.reason, entry.share.queue.path, entry.user.name, entry.priority }
  for _, name in ipairs(heddle.resources) do
    parts[#parts + 1] = size[name]
  end
  return table.concat(parts, " ")
end

--- Remembers a search that found nothing, so that it neither is repeated for a like ask nor uses up
--- every round.
---@param key string
---@param steps integer
function Round:note_failure(key, steps)
  local rounds = steps > LONG_SEARCH and ROUNDS_SKIPPED or 0
  self.memory.skipped_until[key] = self.now + rounds * self.strategy.interval
end

---@param rule preemption.Rule
---@param entry queues.Entry
---@param ask heddle.Ask
function Round:serve(rule, entry, ask)
  local moves, size, budget = self.moves_of[ask] or {}, ask.resources, self.budget
  local is_claimed, skipped = self.claimed[ask], self.memory.skipped_until
  if
    ask.count <= #moves
    or not rule.wants(entry, size)
    or (ask.claimed_until and not is_claimed)
  then
    return
  end
  local kind, own_kind = kind_of(rule, entry, size), rule.reason .. ask.id
  local planned = moves[1] and { all = #moves }
  local is_skipped = budget.steps <= 0 or skipped[kind] or skipped[own_kind]
  if (is_skipped and not is_claimed) or not heddle.permits(ask, nil, planned) then
    return
  end
  local steps_before, is_gang = budget.steps, ask.gang
  local found = search(self, rule, entry, ask, moves)
  if found.moves[1] then
    self.asks[#self.asks + 1] = not moves[1] and ask or nil
    self.moves_of[ask] = table.move(found.moves, 1, #found.moves, #moves + 1, moves)
  elseif budget.steps > 0 or steps_before == MOST_STEPS then
    self:note_failure(
      (found.was_choosy or is_gang) and own_kind or kind,
      steps_before - budget.steps
    )
  end
end

---@param rule preemption.Rule
---@param reason string
---@param wait number
function Round:apply(rule, reason, wait)
  rule.reason, rule.deadline = reason, self.now + wait
  for _, leaf in ipairs(self.waiting:leaves()) do
    heddle.yield(2)
    if rule.serves(leaf) then
      self.budget.leaf = math.max(rule.pace(leaf), 1)
      for _, entry in ipairs(self.waiting:entries(leaf)) do
        for _, ask in ipairs(Waiting.asks(entry)) do
          heddle.yield(STEPS_PER_ASK)
          if entry.index and heddle.exists(ask) and self.budget.moves > 0 then
            self:serve(rule, entry, ask)
          end
        end
      end
    end
  end
end

--- A reservation is owed all of its room on time, so no pace applies, and no excess is ignored.
function Round:serve_reservations()
  local projection = self.projection
  -- Its victims are warned this long before it begins, so that their time is up by then.
  local lead = self.strategy.wait + self.strategy.interval + 1
  for _, time in ipairs(entitlements.turning_points(self.waiting:leaves(), self.now, lead)) do
    local due = entitlements.planned(self.model, time)
    local rule = between_queues(self, due, { ignored_excess = 0, for_reservations = true })
    rule.is_urgent, rule.not_before = true, time > self.now and time or nil
    function rule.may_hold(entry)
      return projection:size(entry.share) < due.size(entry.share)
    end
    self:apply(rule, "which it has reserved", self.strategy.wait)
  end
end

--- Returns how many containers it would have preempted, if it only observes.
---@return integer
function Round:run()
  local skipped = self.memory.skipped_until
  for kind, time in pairs(skipped) do
    skipped[kind] = time > self.now and time or nil
  end
  if self.waiting:leaves()[1] and amounts.size(self.partition.total, self.partition.worth) > 0 then
    self.strategy.decide(self)
  end
  return decisions.publish(self)
end

return Round

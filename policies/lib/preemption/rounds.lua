--- Preemption for any queue model: when each partition has a round, and what one round remembers for
--- the next. Start reading here, and go on to round.lua.
---
--- A round gives up its turn every few milliseconds, and the cluster goes on meanwhile. So after each
--- `heddle.yield`, any handle may be of something that has gone.
local Round = require("lib.preemption.round")

--- A scheduler's way to preempt. Times are seconds.
---@class preemption.Strategy
---@field enabled boolean
---@field observe_only? boolean
---@field interval number # Between rounds.
---@field wait number # Between a warning for a reservation and the kill.
---@field per_round number # The part of a partition that may be newly warned in a round.
---@field decide fun(round: preemption.Round) # Applies its rules, the most pressing first.

--- What is kept between the rounds of one partition. None of it is needed after a reload.
---@class preemption.Memory
---@field next_deadline number # Of its warnings.
---@field skipped_until table<string, number> # By kind of ask, if its last search was long and in vain.
---@field cursors table<queues.Share, integer> # Where to go on looking, in a leaf where very many wait.

--- The warnings and claims that this script has in one partition.
---@class preemption.Pending
---@field warned heddle.Container[] # In the order of their warning.
---@field deadlines table<heddle.Container, number>
---@field claimants heddle.Ask[]

---@class preemption.Rounds
---@field model queues.Model
---@field strategy preemption.Strategy
---@field next_round number
---@field memories table<queues.Partition, preemption.Memory>
local Rounds = {}
Rounds.__index = Rounds

--- Of containers that room is being freed for at once: in the cluster, and at least in a partition.
local MOST_MOVES, FEWEST_MOVES = 10000, 500

---@param model queues.Model
---@param strategy? preemption.Strategy # By default, the CapacityScheduler's.
---@return preemption.Rounds
function Rounds.new(model, strategy)
  strategy = strategy or require("lib.preemption.guarantees")
  return setmetatable({ model = model, strategy = strategy, next_round = 0, memories = {} }, Rounds)
end

---@return table<string, preemption.Pending> # By label.
local function find_pending()
  local by_label, warned, deadlines = {}, heddle.own_warnings()
  local function pending_on(label)
    by_label[label] = by_label[label] or { warned = {}, deadlines = deadlines, claimants = {} }
    return by_label[label]
  end
  for _, ask in ipairs(heddle.own_claimants()) do
    table.insert(pending_on(ask.label).claimants, ask)
  end
  for _, container in ipairs(warned) do
    if heddle.exists(container) then
      table.insert(pending_on(container.node.label).warned, container)
    end
    heddle.yield(1)
  end
  return by_label
end

---@param self preemption.Rounds
---@param now number
---@param is_regular boolean
local function run(self, now, is_regular)
  local pending, partitions, observed = find_pending(), self.model.partitions, 0
  local busy = 0
  for _ in pairs(pending) do
    busy = busy + 1
  end
  for _, partition in ipairs(partitions) do
    local memory = self.memories[partition]
      or { next_deadline = math.huge, skipped_until = {}, cursors = {} }
    self.memories[partition] = memory
    if is_regular or memory.next_deadline <= now then
      local round = Round.new(self.model, partition, {
        strategy = self.strategy,
        now = now,
        is_regular = is_regular,
        memory = memory,
        pending = pending[partition.label] or { warned = {}, deadlines = {}, claimants = {} },
        most_moves = math.max(MOST_MOVES / math.max(busy, 1), FEWEST_MOVES),
      })
      observed = observed + round:run()
    end
  end
  if self.strategy.observe_only then
    heddle.gauge("would_preempt", observed)
  end
end

---@param self preemption.Rounds
---@param now number
local function run_if_due(self, now)
  local has_clock_gone_back = self.next_round > now + self.strategy.interval
  if now >= self.next_round or has_clock_gone_back then
    self.next_round = now + self.strategy.interval
    return run(self, now, true)
  end
  for _, memory in pairs(self.memories) do
    if memory.next_deadline <= now then
      return run(self, now, false)
    end
  end
end

--- For `tick`. Between rounds it only kills what is due, having checked that that is still right.
---@param now number
function Rounds:tick(now)
  if self.strategy.enabled then
    heddle.part("preemption", run_if_due, self, now)
  end
end

return Rounds

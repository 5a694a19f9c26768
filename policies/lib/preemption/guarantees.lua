--- The CapacityScheduler's strategy: first for reservations, then guarantees, then balance, and then
--- within each queue.
local balance = require("lib.preemption.balance")
local between_queues = require("lib.preemption.between_queues")
local entitlements = require("lib.preemption.entitlements")
local settings = require("lib.preemption.settings")
local within_queue = require("lib.preemption.within_queue")

---@param round preemption.Round
local function decide(round)
  local ignored = settings.ignored_excess
  round:serve_reservations()
  local guarantees = between_queues(round, entitlements.GUARANTEES, { ignored_excess = ignored })
  round:apply(guarantees, "which its queue is guaranteed", settings.wait)
  if settings.balances then
    local due = entitlements.balanced(balance(round.partition.root))
    local rule = between_queues(round, due, { ignored_excess = ignored, keeps_guarantees = true })
    round:apply(rule, "to balance the queues", settings.balance_wait)
  end
  if settings.within_queues then
    round:apply(within_queue(round), "for its user's share or its priority", settings.wait)
  end
end

---@type preemption.Strategy
return {
  enabled = settings.enabled,
  observe_only = settings.observe_only,
  interval = settings.interval,
  wait = settings.wait,
  per_round = settings.per_round,
  decide = decide,
}

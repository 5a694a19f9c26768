--- YARN's keys for preemption. Times are seconds here.
local settings = require("shipped.settings")

local PREFIX = "yarn.resourcemanager.monitor.capacity.preemption."
local BALANCE, WITHIN =
  PREFIX .. "preemption-to-balance-queue-after-satisfied.", PREFIX .. "intra-queue-preemption."

local order = (settings.word(WITHIN .. "preemption-order-policy") or "userlimit_first"):lower()
if order ~= "userlimit_first" and order ~= "priority_first" then
  local _, origin = heddle.setting(WITHIN .. "preemption-order-policy")
  error(origin .. ": preemption-order-policy must be userlimit_first or priority_first", 0)
end

return {
  enabled = settings.flag("yarn.resourcemanager.scheduler.monitor.enable"),
  observe_only = settings.flag(PREFIX .. "observe_only"),
  interval = (settings.number(PREFIX .. "monitoring_interval") or 3000) / 1000,
  wait = (settings.number(PREFIX .. "max_wait_before_kill") or 15000) / 1000,
  per_round = settings.number(PREFIX .. "total_preemption_per_round") or 0.1,
  ignored_excess = settings.number(PREFIX .. "max_ignored_over_capacity") or 0.1,
  eagerness = settings.number(PREFIX .. "natural_termination_factor") or 0.2,

  balances = settings.flag(BALANCE .. "enabled"),
  balance_wait = (settings.number(BALANCE .. "max-wait-before-kill") or 300000) / 1000,

  within_queues = settings.flag(WITHIN .. "enabled"),
  within_threshold = settings.number(WITHIN .. "minimum-threshold") or 0.5,
  within_per_round = settings.number(WITHIN .. "max-allowable-limit") or 0.2,
  priority_first = order == "priority_first",
}

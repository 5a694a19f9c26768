--- The system's clock has been set. What is to last for some time moves with it, so that no timeout
--- fires or stalls. What names a date does not: reservations, and the expiry of tokens.
local accounts = require("heddle.daemon.security.accounts")
local lifetimes = require("heddle.scheduler.apps.lifetimes")
local policy_rows = require("heddle.scheduler.policies.rows")
local reconciler = require("heddle.drivers.service.reconciler")
local records = require("heddle.scheduler.apps.records")
local roster = require("heddle.daemon.nodes.host_lists")
local server = require("heddle.daemon.server")

local clock = {}

---@param record heddle.Record
---@param by_ms number
local function move_record(record, by_ms)
  record.submitted = record.submitted + by_ms
  record.launched = record.launched and record.launched + by_ms
  if record.master and record.master.began then
    record.master.began = record.master.began + by_ms
  end
  for _, run in pairs(record.launched and record.running or {}) do
    run.started = run.started and run.started + by_ms
  end
  if record.expires then
    record.expires = record.expires + by_ms
    lifetimes.watch(record)
    records.save(record)
  else
    records.save_later(record)
  end
end

---@param by_ms number
local function move_policies(by_ms)
  local policies = server.cluster.policies
  policies.committed_at = policies.committed_at + by_ms
  for _, override in pairs(policies.overrides) do
    override.expires = override.expires and override.expires + by_ms / 1000
  end
  policy_rows.save()
end

--- An EVENT_CLOCK_STEP.
---@param by_ms number
function clock.stepped(by_ms)
  server.started = server.started + by_ms
  for _, record in ipairs(records.all()) do
    record.save_due = record.save_due and record.save_due + by_ms
    if not record.finished then
      move_record(record, by_ms)
    end
  end
  move_policies(by_ms)
  roster.step_clock(by_ms)
  reconciler.step_clock(by_ms / 1000)
  accounts.forget()
end

return clock

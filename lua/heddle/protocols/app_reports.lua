--- An application as plain data, which every protocol starts from.
local states = require("heddle.scheduler.states")

local app_reports = {}

--- Diagnostics may quote an application's output.
---@param scheduler heddle.HostScheduler
---@param record any
---@param with_diagnostics boolean
---@return table
function app_reports.current(scheduler, record, with_diagnostics)
  local app, driver = record.object and scheduler.facts.app.wrap(record.object), record.driver
  return {
    id = record.id,
    name = record.name,
    type = record.type,
    user = record.user,
    queue = record.queue,
    tags = record.tags,
    priority = record.priority,
    state = states.published(record.state),
    final_status = record.final_status,
    diagnostics = with_diagnostics and record.diagnostics or "",
    attempt = record.attempt,
    progress = record.finished and 1 or driver.progress and driver:progress(record) or 0,
    submitted = record.submitted,
    launched = record.launched,
    finished = record.finished,
    containers = app and app.containers or 0,
    pending = app and app.pending or 0,
    memory = app and app.memory or 0,
    vcores = app and app.vcores or 0,
    memory_seconds = math.floor((app or record).memory_seconds),
    vcore_seconds = math.floor((app or record).vcore_seconds),
    exit_code = record.exit_code,
    label = record.label ~= "" and record.label or nil,
    expires = record.expires,
  }
end

--- The same, without an end that a crash could still take back.
---@param scheduler heddle.HostScheduler
---@param record heddle.AppRecord
---@param with_diagnostics boolean
---@return table
function app_reports.stored(scheduler, record, with_diagnostics)
  local report, ending = app_reports.current(scheduler, record, with_diagnostics), record.ending
  if ending and not scheduler.store:has_stored(ending.batch) then
    report.state, report.final_status = states.published(ending.state_before), "UNDEFINED"
    report.diagnostics, report.finished, report.exit_code = "", nil, nil
  end
  return report
end

return app_reports

--- Keeps a job off the hosts that cannot start its tasks, or on which they all fail at once.
local Blacklist = require("heddle.drivers.blacklist")
local exit_codes = require("heddle.scheduler.exit_codes")

local hosts = {}

--- A host is blacklisted once this many tasks in a row have failed there this soon.
local QUICK_FAILURES, QUICK_MS = 3, 10000

--- Whether a container that its application started on its node well before it is still running.
---@param scheduler heddle.HostScheduler
---@param run heddle.Run
---@return boolean
local function is_outlived(scheduler, run)
  local node = scheduler.nodes:at(run.host, run.port)
  local container = node and node.containers
  while container ~= nil do
    if container.usage.app.number == run.app and container.started < run.started - 1000 then
      return true
    end
    container = container.next
  end
  return false
end

--- Counts a task that has run. Returns whether its host now seems to fail every task at once.
---@param scheduler heddle.HostScheduler
---@param job heddle.Job
---@param run heddle.Run
---@param exit_code integer
---@return boolean
local function count_quick_failure(scheduler, job, run, exit_code)
  local counts, is_quick = job.quick_failures or {}, scheduler:now() - (run.started or 0) < QUICK_MS
  if exit_code > 0 and is_quick and not is_outlived(scheduler, run) then
    job.quick_failures, counts[run.host] = counts, (counts[run.host] or 0) + 1
    return counts[run.host] >= QUICK_FAILURES
  elseif exit_code >= 0 then
    counts[run.host] = nil
  end
  return false
end

--- Blacklists the task's host if that seems to be at fault. Returns whether the task never started,
--- and has another host to go to.
---@param manager heddle.Manager
---@param record heddle.JobRecord
---@param run heddle.Run
---@param exit_code integer
---@param why string
---@return boolean
function hosts.judge(manager, record, run, exit_code, why)
  local job, never_started = record.job, exit_codes.is_failed_launch(exit_code, why)
  ---@cast job heddle.Job
  if not never_started and not count_quick_failure(manager.scheduler, job, run, exit_code) then
    return false
  end
  job.blacklist = job.blacklist or Blacklist.new(manager, record)
  job.blacklist:add(run.host)
  job.blacklist:apply()
  return never_started and job.blacklist.in_force[run.host] == true
end

return hosts

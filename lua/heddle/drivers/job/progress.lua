--- How far a job has got, which follows from its events alone.
local exit_codes = require("heddle.scheduler.exit_codes")
local task_events = require("heddle.drivers.job.task_events")

--- Only a task that is running, or is to run again, has one of these.
---@class heddle.JobTask
---@field index integer
---@field tries integer # That have ended, other than by preemption.
---@field failures? integer # Those of them that it was to blame for.
---@field start? heddle.JobEvent # Of the try that is running.
---@field has_run? boolean

--- A job has none of this until its first container is placed.
---@class heddle.Job
---@field begun integer # The tasks after this one have never had a container.
---@field waiting heddle.JobTask[] # The others that need one, the next one last.
---@field by_container table<number, heddle.JobTask>
---@field containers integer
---@field done integer
---@field failure? heddle.JobEvent # The end of the lowest task to have failed.
---@field blacklist? heddle.Blacklist
---@field quick_failures? table<string, integer> # In a row, by host.
---@field hosts? string[] # Of a gang: where each task last started.
---@field restarts integer # Of a gang, as a whole.
---@field is_restarting? boolean # Its tasks are being stopped for that.
---@field unstarted? heddle.JobTask[] # Of a gang that is being placed, until all have a host.

local progress = {}

---@param record heddle.JobRecord
---@return heddle.Job
function progress.new(record)
  local job = { begun = 0, waiting = {}, by_container = {}, containers = 0, done = 0, restarts = 0 }
  job.hosts = record.gang and {} or nil
  return job
end

---@param job heddle.Job
---@return heddle.JobTask
function progress.next_task(job)
  if job.waiting[1] then
    return table.remove(job.waiting)
  end
  job.begun = job.begun + 1
  return { index = job.begun, tries = 0 }
end

---@param job heddle.Job
---@param task heddle.JobTask
---@param event heddle.JobEvent
function progress.apply(job, task, event)
  job.containers = math.max(job.containers, event.number)
  task.start = event.run and event or nil
  if event.run then
    if job.hosts then
      job.hosts[task.index] = event.run.host
    end
    return
  end
  task.has_run = true
  task.tries = task.tries + (event.exit_code == exit_codes.PREEMPTED and 0 or 1)
  if event.again then
    local is_to_blame = not exit_codes.is_blameless(event.exit_code)
    task.failures = (task.failures or 0) + (is_to_blame and 1 or 0)
    job.restarts = job.restarts + (event.restarts and 1 or 0)
    return
  end
  job.done = job.done + 1
  if event.exit_code ~= 0 and not (job.failure and job.failure.task < event.task) then
    job.failure = event
  end
end

--- Works it out from the events that were stored, and returns the tasks that were running, oldest first.
---@param record heddle.JobRecord
---@return heddle.JobTask[]
function progress.replay(record)
  local job, unfinished, is_done, running = progress.new(record), {}, {}, {}
  for index = 1, task_events.count(record) do
    local event = task_events.get(record, index)
    local task = unfinished[event.task] or { index = event.task, tries = 0 }
    progress.apply(job, task, event)
    job.begun = math.max(job.begun, task.index)
    is_done[task.index] = not event.run and not event.again
    unfinished[task.index] = not is_done[task.index] and task or nil
  end
  for index = job.begun, 1, -1 do
    if not is_done[index] then
      local task = unfinished[index] or { index = index, tries = 0 }
      table.insert(task.start and running or job.waiting, task)
    end
  end
  table.sort(running, function(a, b)
    return a.start.number < b.start.number
  end)
  record.job = job
  return running
end

return progress

--- `heddle run`: an application whose master is this file, and so costs no container.
--- It runs one command a number of times. It runs a task again if it is preempted, if its node or its
--- disk is lost, or if it could not be started and there is another host to try.
local C = require("heddle.native").C
local apps = require("heddle.scheduler.apps")
local Blacklist = require("heddle.drivers.blacklist")
local labels = require("heddle.scheduler.labels")
local launches = require("heddle.drivers.launch_context")
local records = require("heddle.scheduler.apps.records")
local refusal = require("heddle.util.refusal")
local runs = require("heddle.daemon.nodes.node_client")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")
local task_events = require("heddle.drivers.job.task_events")
local text = require("heddle.util.text")

--- Only a task that is running, or is to run again, has one of these.
---@class heddle.JobTask
---@field index integer
---@field tries integer # That have ended, other than by preemption.
---@field start? heddle.JobEvent # Of the try that is running.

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

local jobs = {}

local MAX_TASKS, MAX_TRIES, MAX_KEY = 100000, 10, 100

--- Of a task whose own files or command may be why it does not start.
local MAX_LAUNCHES = 5

--- A host is blacklisted once this many tasks in a row have failed there this soon.
local QUICK_FAILURES, QUICK_MS = 3, 10000

---@return heddle.Job
local function new_job()
  return { begun = 0, waiting = {}, by_container = {}, containers = 0, done = 0 }
end

--- Asks for more containers than the job is asking for already. Once a gang has started, what it
--- loses does not wait its turn among the gangs: the rest of it is holding room meanwhile.
---@param record heddle.Record
---@param count integer
local function ask_for(record, count)
  local pending = server.cluster.facts.app.wrap(record.object).pending
  server.cluster:request(record.object, {
    size = server.cluster:vector(record.launch.size),
    count = pending + count,
    label = record.label,
    gang = record.gang and not record.job,
  })
end

---@param job heddle.Job
---@param task heddle.JobTask
---@param event heddle.JobEvent
local function apply(job, task, event)
  job.containers = math.max(job.containers, event.number)
  task.start = event.run and event or nil
  if event.run then
    return
  end
  task.tries = task.tries + (event.exit_code == C.EXIT_PREEMPTED and 0 or 1)
  if event.again then
    return
  end
  job.done = job.done + 1
  if event.exit_code ~= 0 and not (job.failure and job.failure.task < event.task) then
    job.failure = event
  end
end

---@param record heddle.Record
---@param task heddle.JobTask
---@param event heddle.JobEvent
local function announce(record, task, event)
  apply(record.job, task, event)
  task_events.add(record, event)
end

---@param job heddle.Job
---@return heddle.JobTask
local function next_task(job)
  if job.waiting[1] then
    return table.remove(job.waiting)
  end
  job.begun = job.begun + 1
  return { index = job.begun, tries = 0 }
end

---@param record heddle.Record
---@param number number
---@param run? heddle.Run
function jobs.placed(record, number, run)
  local excess = task_events.excess(record)
  if excess then
    return apps.finish(record, "FAILED", "FAILED", excess)
  end
  local job = record.job or new_job()
  local task = next_task(job)
  record.job, job.by_container[number] = job, task
  if not run then
    return
  elseif not record.launched then
    record.state, record.launched = "RUNNING", server.now()
    records.save(record)
  end
  announce(record, task, { task = task.index, number = job.containers + 1, run = run })
  local variables = {
    { name = "HEDDLE_APP", value = record.id },
    { name = "HEDDLE_TASK", value = tostring(task.index) },
    { name = "HEDDLE_TASKS", value = tostring(record.task_count) },
  }
  launches.start(record, run, variables)
end

--- The job's status is that of its first task to have failed.
---@param record heddle.Record
local function conclude(record)
  local failure = record.job.failure
  if not failure then
    record.exit_code = 0
    return apps.finish(record, "FINISHED", "SUCCEEDED", "")
  end
  local own_failure = failure.exit_code > 0 and failure.exit_code < 256
  record.exit_code = own_failure and failure.exit_code or 1
  local how = own_failure and ("exited with status %d"):format(failure.exit_code) or "failed"
  local why = failure.why ~= "" and ": " .. failure.why or ""
  apps.finish(record, "FINISHED", "FAILED", ("task %d %s%s"):format(failure.task, how, why))
end

--- Counts a task that has run. Returns whether its host now seems to fail every task at once.
---@param job heddle.Job
---@param run heddle.Run
---@param exit_code integer
---@return boolean
local function count_quick_failure(job, run, exit_code)
  local counts = job.quick_failures or {}
  if
    exit_code > 0
    and server.now() - (run.started or 0) < QUICK_MS
    and not runs.is_outlived(run)
  then
    job.quick_failures, counts[run.host] = counts, (counts[run.host] or 0) + 1
    return counts[run.host] >= QUICK_FAILURES
  elseif exit_code >= 0 then
    counts[run.host] = nil
  end
  return false
end

--- Blacklists the task's host if that seems to be at fault. Returns whether the task never started,
--- and has another host to go to.
---@param record heddle.Record
---@param run heddle.Run
---@param exit_code integer
---@param why string
---@return boolean
local function judge_host(record, run, exit_code, why)
  local job, never_started = record.job, runs.is_failed_launch(exit_code, why)
  ---@cast job heddle.Job
  if not never_started and not count_quick_failure(job, run, exit_code) then
    return false
  end
  job.blacklist = job.blacklist or Blacklist.new(record)
  job.blacklist:add(run.host)
  job.blacklist:apply()
  return never_started and job.blacklist.in_force[run.host] == true
end

---@param record heddle.Record
---@param number number
---@param exit_code integer
---@param why string
function jobs.ended(record, number, exit_code, why)
  local job = record.job --[[@as heddle.Job]]
  local task = job.by_container[number]
  local can_move = task.start and judge_host(record, task.start.run, exit_code, why)
  local most_tries = runs.is_blameless(exit_code) and MAX_TRIES or can_move and MAX_LAUNCHES or 1
  local again = exit_code == C.EXIT_PREEMPTED or task.tries + 1 < most_tries
  local is_in_its_log = not again and exit_code > 0 and text.starts_with(why, "cannot run ")
  local event = {
    task = task.index,
    number = task.start and task.start.number or job.containers + 1,
    exit_code = exit_code,
    why = is_in_its_log and "" or text.trim(why),
    again = again,
  }
  job.by_container[number] = nil
  if task.start then
    record.runs[task.start.run.id] = nil -- Its start says where it ran.
  end
  announce(record, task, event)
  if event.again then
    table.insert(job.waiting, task)
    local ok, problem = refusal.catch(ask_for, record, 1)
    if not ok then -- Its queue's terms have changed.
      local diagnostics = ("task %d cannot run again: %s"):format(task.index, problem.message)
      apps.finish(record, "FAILED", "FAILED", diagnostics)
    end
  elseif job.done == record.task_count then
    conclude(record)
  end
end

--- Works out a job's progress from its events, and returns the tasks that were running.
---@param record heddle.Record
---@return heddle.JobTask[]
local function replay(record)
  local job, unfinished, is_done, running = new_job(), {}, {}, {}
  for index = 1, task_events.count(record) do
    local event = task_events.get(record, index)
    local task = unfinished[event.task] or { index = event.task, tries = 0 }
    apply(job, task, event)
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
  record.job = job
  return running
end

---@param record heddle.Record
---@param rows table<string, any>
function jobs.restore(record, rows)
  record.driver = jobs
  task_events.restore(record, rows)
  if record.finished then
    return
  end
  apps.restore(record)
  if task_events.count(record) == 0 then
    return ask_for(record, record.task_count)
  end
  local running, size = replay(record), server.cluster:vector(record.launch.size)
  ask_for(record, record.task_count - record.job.done - #running)
  for index = #running, 1, -1 do
    local task = running[index]
    local run = task.start.run --[[@as heddle.Run]]
    record.job.by_container[run.number], record.runs[run.id] = task, run
    local problem = runs.restore(record, run, size)
    if problem then
      jobs.ended(record, run.number, C.EXIT_ABORTED, problem)
    end
  end
end

---@param record heddle.Record
function jobs.finished(record)
  record.job, record.runs = nil, {}
  task_events.release(record)
end

---@param request table
local function check(request)
  if request.count < 1 or request.count > MAX_TASKS then
    refusal.raise("a job has from 1 to %d tasks", MAX_TASKS)
  elseif #(request.key or "") > MAX_KEY then
    refusal.raise("a submission's key may have at most %d bytes", MAX_KEY)
  end
end

---@param account heddle.Account
---@param request table
---@return heddle.Record
local function submit(account, request)
  check(request)
  local launch = launches.read(request)
  store.require_working()
  launch.size =
    server.cluster:amounts(server.cluster:normalize(server.cluster:vector(request.resources)))
  local record = apps.submit(account, {
    number = records.new_number(),
    key = request.key,
    name = request.name or text.last_part(request.argv[1], "/"):sub(1, 100),
    type = "HEDDLE",
    tags = request.tags,
    queue = request.reservation
        and server.cluster.policies.bookings:queue_of(request.reservation, request.queue)
      or request.queue,
    gang = request.gang or nil,
    label = labels.check(request.label),
    priority = request.priority,
    master_kind = C.MASTER_IN_MANAGER,
    task_count = request.count,
    disks_wanted = launch.disks,
    driver = jobs,
    launch = launch,
  })
  if not record.finished then
    local ok, problem = refusal.catch(ask_for, record, request.count)
    if not ok then
      apps.finish(record, "FAILED", "FAILED", problem.message)
    end
  end
  return record
end

--- A client that missed the reply submits again with the same key, and gets the same job.
---@param account heddle.Account
---@param request {argv: string[], count: integer, resources: table, queue: string, name: string?, priority: integer, tags: string[], key: string?, environment: string[]?, files: table[]?, gang: boolean?, reservation: string?, label: string?}
---@return heddle.Record
function jobs.submit(account, request)
  local record = request.key and records.keyed(account.user, request.key)
    or submit(account, request)
  if record.state == "FAILED" then
    refusal.raise("%s", record.diagnostics)
  end
  return record
end

return jobs

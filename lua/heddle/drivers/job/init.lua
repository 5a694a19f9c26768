--- `heddle run`: an application whose master is this file, and so costs no container.
--- It runs one command a number of times. It runs a task again if it is preempted, if its node or its
--- disk is lost, or if it could not be started and there is another host to try.
local Blacklist = require("heddle.drivers.blacklist")
local Budget = require("heddle.scheduler.budget")
local exit_codes = require("heddle.scheduler.exit_codes")
local launches = require("heddle.drivers.launch_context")
local Record = require("heddle.scheduler.apps.record")
local refusal = require("heddle.util.refusal")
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

---@class heddle.JobRecord: heddle.AppRecord
---@field task_count integer
---@field exit_code? integer
---@field job? heddle.Job
---@field events? heddle.TaskEvents

---@class heddle.Jobs: heddle.Driver
---@field private scheduler heddle.HostScheduler
---@field private history heddle.Budget # It has no total, which would let one user's jobs fail another's.
---@field private starts table<string, heddle.Semaphore> # Of users with a start under way.
---@field private manager heddle.Manager
local Jobs = { marker = "task_count", submitted_fields = "task_count", stored_fields = "exit_code" }
Jobs.__index = Jobs

local MAX_TASKS, MAX_TRIES, MAX_KEY = 100000, 10, 100

--- Of a task whose own files or command may be why it does not start.
local MAX_LAUNCHES = 5

--- A host is blacklisted once this many tasks in a row have failed there this soon.
local QUICK_FAILURES, QUICK_MS = 3, 10000

--- Each task that is being started has its own copy of its job's launch, until its node answers. So
--- that a large launch is not multiplied by the size of the cluster, a user's starts take turns.
local MOST_BYTES_BEING_STARTED = 64 * 2 ^ 20

---@param manager heddle.Manager
---@return heddle.Jobs
function Jobs.new(manager)
  local scheduler = manager.scheduler
  local history = Budget.new(
    scheduler,
    "the task history of unfinished jobs",
    "heddle.limits.user-task-history-mb"
  )
  return setmetatable(
    { manager = manager, scheduler = scheduler, history = history, starts = {} },
    Jobs
  )
end

---@return heddle.Job
local function new_job()
  return { begun = 0, waiting = {}, by_container = {}, containers = 0, done = 0 }
end

--- Asks for more containers than the job is asking for already. Once a gang has started, what it
--- loses does not wait its turn among the gangs: the rest of it is holding room meanwhile.
---@param record heddle.JobRecord
---@param count integer
function Jobs:ask_for(record, count)
  local pending = self.scheduler.facts.app.wrap(record.object).pending
  self.scheduler.writer:request(record.object, {
    size = self.scheduler:vector(record.launch.size),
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
  task.tries = task.tries + (event.exit_code == exit_codes.PREEMPTED and 0 or 1)
  if event.again then
    return
  end
  job.done = job.done + 1
  if event.exit_code ~= 0 and not (job.failure and job.failure.task < event.task) then
    job.failure = event
  end
end

--- Stores an event, and wakes whoever follows the job.
---@param record heddle.JobRecord
---@param task heddle.JobTask
---@param event heddle.JobEvent
function Jobs:announce(record, task, event)
  apply(record.job, task, event)
  task_events.add(record, event)
  self.history:charge(record, record.user, record.events.bytes)
  self.manager.store:put(task_events.path(record, task_events.count(record)), event)
  self.manager.launcher:wake_followers(record)
end

---@param record heddle.JobRecord
---@param run heddle.Run
---@param index integer # Of the task.
function Jobs:start_task(record, run, index)
  local variables = {
    { name = "HEDDLE_APP", value = record.id },
    { name = "HEDDLE_TASK", value = tostring(index) },
    { name = "HEDDLE_TASKS", value = tostring(record.task_count) },
  }
  local user, _, bytes = record.user, Record.sizes(record)
  local turns = self.starts[user] or self.manager.fibers:semaphore(MOST_BYTES_BEING_STARTED)
  self.starts[user] = turns
  turns:run(function()
    if not record.finished then
      local context = launches.context(record.launch, variables, not run.url)
      self.manager.node_client:start(record, run, context)
    end
  end, bytes)
  self.starts[user] = turns.in_use > 0 and turns or nil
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

---@param record heddle.JobRecord
---@param number number
---@param run? heddle.Run
function Jobs:placed(record, number, run)
  local excess = self.history:excess(record.user, 0)
  if excess then
    return self.scheduler.apps:fail(record, excess)
  end
  local job = record.job or new_job()
  local task = next_task(job)
  record.job, job.by_container[number] = job, task
  if not run then
    return
  elseif not record.launched then
    self.scheduler.apps:start(record)
  end
  self:announce(record, task, { task = task.index, number = job.containers + 1, run = run })
  self:start_task(record, run, task.index)
end

--- The job's status is that of its first task to have failed.
---@param record heddle.JobRecord
function Jobs:conclude(record)
  local failure = record.job.failure
  if not failure then
    record.exit_code = 0
    return self.scheduler.apps:finish(record, "SUCCEEDED", "")
  end
  local own_failure = failure.exit_code > 0 and failure.exit_code < 256
  record.exit_code = own_failure and failure.exit_code or 1
  local how = own_failure and ("exited with status %d"):format(failure.exit_code) or "failed"
  local why = failure.why ~= "" and ": " .. failure.why or ""
  self.scheduler.apps:finish(record, "FAILED", ("task %d %s%s"):format(failure.task, how, why))
end

--- Whether a container that its application started on its node well before it is still running.
---@param run heddle.Run
---@return boolean
function Jobs:is_outlived(run)
  local node = self.scheduler.nodes:at(run.host, run.port)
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
---@param job heddle.Job
---@param run heddle.Run
---@param exit_code integer
---@return boolean
function Jobs:count_quick_failure(job, run, exit_code)
  local counts = job.quick_failures or {}
  if
    exit_code > 0
    and self.scheduler:now() - (run.started or 0) < QUICK_MS
    and not self:is_outlived(run)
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
---@param record heddle.JobRecord
---@param run heddle.Run
---@param exit_code integer
---@param why string
---@return boolean
function Jobs:judge_host(record, run, exit_code, why)
  local job, never_started = record.job, exit_codes.is_failed_launch(exit_code, why)
  ---@cast job heddle.Job
  if not never_started and not self:count_quick_failure(job, run, exit_code) then
    return false
  end
  job.blacklist = job.blacklist or Blacklist.new(self.manager, record)
  job.blacklist:add(run.host)
  job.blacklist:apply()
  return never_started and job.blacklist.in_force[run.host] == true
end

---@param record heddle.JobRecord
---@param number number
---@param exit_code integer
---@param why string
function Jobs:ended(record, number, exit_code, why)
  local job = record.job --[[@as heddle.Job]]
  local task = job.by_container[number]
  local can_move = task.start and self:judge_host(record, task.start.run, exit_code, why)
  local most_tries = exit_codes.is_blameless(exit_code) and MAX_TRIES
    or can_move and MAX_LAUNCHES
    or 1
  local again = exit_code == exit_codes.PREEMPTED or task.tries + 1 < most_tries
  local is_in_its_log = not again and exit_code > 0 and text.starts_with(why, "cannot run ")
  local event = {
    task = task.index,
    number = task.start and task.start.number or job.containers + 1,
    exit_code = exit_code,
    why = is_in_its_log and "" or text.trim(why),
    again = again,
  }
  job.by_container[number] = nil
  self:announce(record, task, event)
  if event.again then
    table.insert(job.waiting, task)
    local ok, problem = refusal.catch(self.ask_for, self, record, 1)
    if not ok then -- Its queue's terms have changed.
      local diagnostics = ("task %d cannot run again: %s"):format(task.index, problem.message)
      self.scheduler.apps:fail(record, diagnostics)
    end
  elseif job.done == record.task_count then
    self:conclude(record)
  end
end

--- Works out a job's progress from its events, and returns the tasks that were running.
---@param record heddle.JobRecord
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

---@param record heddle.JobRecord
---@param rows heddle.Rows
function Jobs:restore(record, rows)
  task_events.restore(record, rows)
  if record.finished then
    return
  end
  self.scheduler.apps:put_back(record)
  if task_events.count(record) == 0 then
    return self:ask_for(record, record.task_count)
  end
  local running = replay(record)
  self.history:charge(record, record.user, record.events.bytes)
  self:ask_for(record, record.task_count - record.job.done - #running)
  for index = #running, 1, -1 do
    local run = running[index].start.run --[[@as heddle.Run]]
    record.job.by_container[run.number] = running[index]
    self.manager.launcher:restore(record, run, record.launch.size)
  end
end

--- A job that has ended counts among the finished applications instead.
---@param record heddle.JobRecord
function Jobs:finished(record)
  record.job = nil
  self.history:release(record)
end

---@param record heddle.JobRecord
---@return number
function Jobs.bytes_kept(_, record)
  return record.events and record.events.bytes or 0
end

---@param record heddle.JobRecord
---@return number
function Jobs.progress(_, record)
  return record.job and record.job.done / record.task_count or 0
end

---@param record heddle.JobRecord
---@param id string
---@return heddle.Run?
function Jobs.find_run(_, record, id)
  return task_events.run(record, id)
end

---@param record heddle.JobRecord
---@param found table<string, heddle.Run>
function Jobs.add_runs(_, record, found)
  task_events.add_runs(record, found)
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
---@return heddle.JobRecord
function Jobs:accept(account, request)
  check(request)
  local launch = launches.read(request)
  self.manager.store:require_working()
  launch.size =
    self.scheduler:amounts(self.scheduler:normalize(self.scheduler:vector(request.resources)))
  local record = self.scheduler.apps:submit(account, self, {
    number = self.scheduler.records:new_number(),
    key = request.key,
    name = request.name or text.last_part(request.argv[1], "/"):sub(1, 100),
    type = "HEDDLE",
    tags = request.tags,
    queue = request.reservation
        and self.scheduler.policies.bookings:queue_of(request.reservation, request.queue)
      or request.queue,
    gang = request.gang or nil,
    label = self.scheduler.labels:check(request.label),
    priority = request.priority,
    master_kind = Record.MASTER_IN_MANAGER,
    task_count = request.count,
    launch = launch,
  })
  if not record.finished then
    local ok, problem = refusal.catch(self.ask_for, self, record, request.count)
    if not ok then
      self.scheduler.apps:fail(record, problem.message)
    end
  end
  return record
end

--- A client that missed the reply submits again with the same key, and gets the same job.
---@param account heddle.Account
---@param request {argv: string[], count: integer, resources: table, queue: string, name: string?, priority: integer, tags: string[], key: string?, environment: string[]?, files: table[]?, gang: boolean?, reservation: string?, label: string?}
---@return heddle.JobRecord
function Jobs:submit(account, request)
  local record = request.key and self.scheduler.records:keyed(account.user, request.key)
    or self:accept(account, request)
  if record.state == "FAILED" then
    refusal.raise("%s", record.diagnostics)
  end
  return record --[[@as heddle.JobRecord]]
end

return Jobs

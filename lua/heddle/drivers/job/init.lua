--- `heddle run`: an application whose master is this file, and so costs no container.
--- It runs one command a number of times. It runs a task again if it is preempted, if its node or its
--- disk is lost, if it could not be started and there is another host to try, or if it has retries left.
local Budget = require("heddle.scheduler.budget")
local Dependencies = require("heddle.drivers.job.dependencies")
local exit_codes = require("heddle.scheduler.exit_codes")
local hosts = require("heddle.drivers.job.hosts")
local launches = require("heddle.drivers.launch_context")
local progress = require("heddle.drivers.job.progress")
local read_request = require("heddle.drivers.job.request")
local Record = require("heddle.scheduler.apps.record")
local refusal = require("heddle.util.refusal")
local task_events = require("heddle.drivers.job.task_events")
local text = require("heddle.util.text")

---@class heddle.JobRecord: heddle.AppRecord
---@field task_count integer
---@field retries? integer
---@field max_running? integer
---@field fails_together? boolean # It is a gang, and one task's failure is that of all.
---@field after? integer[]
---@field exit_code? integer
---@field job? heddle.Job
---@field events? heddle.TaskEvents

---@class heddle.Jobs: heddle.Driver
---@field private scheduler heddle.HostScheduler
---@field private history heddle.Budget # It has no total, which would let one user's jobs fail another's.
---@field private starts table<string, heddle.Semaphore> # Of users with a start under way.
---@field private dependencies heddle.Dependencies
---@field private manager heddle.Manager
local Jobs = {
  marker = "task_count",
  submitted_fields = "task_count retries max_running fails_together",
  stored_fields = "exit_code after",
}
Jobs.__index = Jobs

local MAX_TRIES = 10

--- Of a task whose own files or command may be why it does not start.
local MAX_LAUNCHES = 5

--- Each task that is being started has its own copy of its job's launch, until its node answers. So
--- that a large launch is not multiplied by the size of the cluster, a user's starts take turns.
local MOST_BYTES_BEING_STARTED = 64 * 2 ^ 20

--- Linux takes no variable of over 128 KB.
local MOST_BYTES_OF_PEERS = 120 * 1024

---@param manager heddle.Manager
---@return heddle.Jobs
function Jobs.new(manager)
  local scheduler = manager.scheduler
  local self = setmetatable({ manager = manager, scheduler = scheduler, starts = {} }, Jobs)
  self.history = Budget.new(
    scheduler,
    "the task history of unfinished jobs",
    "heddle.limits.user-task-history-mb"
  )
  self.dependencies = Dependencies.new(scheduler, function(record)
    self:begin(record)
  end)
  return self
end

--- How many of its tasks should have a container, or be asking for one.
---@param record heddle.JobRecord
---@return integer
local function tasks_under_way(record)
  local unfinished = record.task_count - (record.job and record.job.done or 0)
  return math.min(unfinished, record.max_running or unfinished)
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
    gang = record.gang and (not record.job or record.job.unstarted ~= nil),
  })
end

--- The same, except that the job fails if its queue's terms refuse that.
---@param record heddle.JobRecord
---@param count integer
---@param context string # For its diagnostics.
function Jobs:ask_or_fail(record, count, context)
  local ok, problem = refusal.catch(self.ask_for, self, record, count)
  if not ok then
    self.scheduler.apps:fail(record, context .. problem.message)
  end
end

---@param record heddle.JobRecord
function Jobs:begin(record)
  self:ask_or_fail(record, tasks_under_way(record), "")
end

--- Stores an event, and wakes whoever follows the job.
---@param record heddle.JobRecord
---@param task heddle.JobTask
---@param event heddle.JobEvent
function Jobs:announce(record, task, event)
  progress.apply(record.job, task, event)
  task_events.add(record, event)
  self.history:charge(record, record.user, record.events.bytes)
  self.manager.store:put(task_events.path(record, task_events.count(record)), event)
  self.manager.launcher:wake_followers(record)
end

--- A gang's hosts, in the order of its tasks.
---@param record heddle.JobRecord
---@return string?
local function peers_of(record)
  local listed = {}
  for index = 1, record.gang and record.task_count or 0 do
    listed[index] = record.job.hosts[index] or ""
  end
  local peers = listed[1] and table.concat(listed, ",")
  return peers and #peers <= MOST_BYTES_OF_PEERS and peers or nil
end

---@param record heddle.JobRecord
---@param task heddle.JobTask
---@param peers? string
function Jobs:start_task(record, task, peers)
  local run = task.start.run --[[@as heddle.Run]]
  local variables = {
    { name = "HEDDLE_APP", value = record.id },
    { name = "HEDDLE_TASK", value = tostring(task.index) },
    { name = "HEDDLE_TASKS", value = tostring(record.task_count) },
    peers and { name = "HEDDLE_PEERS", value = peers },
  }
  local standing = { app = record.id, index = task.index, is_first_try = not task.has_run }
  standing.is_alone = record.task_count == 1
  local user, _, bytes = record.user, Record.sizes(record)
  local turns = self.starts[user] or self.manager.fibers:semaphore(MOST_BYTES_BEING_STARTED)
  self.starts[user] = turns
  turns:run(function()
    local launch = not record.finished and self.manager.launcher:with_additions(run, record.launch)
    if launch then
      local context =
        launches.context(launches.with_paths(launch, standing), variables, not run.url)
      self.manager.node_client:start(record, run, context)
    end
  end, bytes + #(peers or ""))
  self.starts[user] = turns.in_use > 0 and turns or nil
end

--- A gang's containers are placed at once, but told of one by one. None starts until all have been.
---@param record heddle.JobRecord
---@param task heddle.JobTask
function Jobs:start_with_gang(record, task)
  local job = record.job --[[@as heddle.Job]]
  table.insert(job.unstarted, task)
  if #job.unstarted < tasks_under_way(record) then
    return
  end
  local tasks, peers = assert(job.unstarted), peers_of(record)
  job.unstarted = nil
  for _, each in ipairs(tasks) do
    if each.start then
      self.manager.fibers:spawn(self.start_task, self, record, each, peers)
    end
  end
end

---@param record heddle.JobRecord
---@param number number
---@param run? heddle.Run
function Jobs:placed(record, number, run)
  local excess = self.history:excess(record.user, 0)
  if excess then
    return self.scheduler.apps:fail(record, excess)
  elseif not record.job then
    record.job = progress.new(record)
    record.job.unstarted = record.gang and {} or nil
  end
  local job = record.job --[[@as heddle.Job]]
  local task = progress.next_task(job)
  job.by_container[number] = task
  if run then
    if not record.launched then
      self.scheduler.apps:start(record)
    end
    self.scheduler.time_limits:watch(record)
    self:announce(record, task, { task = task.index, number = job.containers + 1, run = run })
  end
  if job.unstarted then
    self:start_with_gang(record, task)
  elseif run and job.is_restarting then
    self.manager.launcher:abandon(run, exit_codes.PREEMPTED, "its gang starts again")
  elseif run then
    self:start_task(record, task, peers_of(record))
  end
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
  local rest = record.job.done < record.task_count and "; the rest of its gang was stopped" or ""
  local diagnostics = ("task %d %s%s%s"):format(failure.task, how, why, rest)
  self.scheduler.apps:finish(record, "FAILED", diagnostics)
end

--- Whether a task that has not succeeded is to run again, and whether with all of its gang.
---@param record heddle.JobRecord
---@param task heddle.JobTask
---@param exit_code integer
---@param can_move? boolean # It never started, and there is another host.
---@return boolean again
---@return boolean? restarts
local function deserves_another_try(record, task, exit_code, can_move)
  local job, failures, retries = record.job, task.failures or 0, record.retries or 0
  ---@cast job heddle.Job
  if exit_code == exit_codes.PREEMPTED or job.is_restarting then
    return true
  elseif exit_codes.is_blameless(exit_code) then
    return task.tries - failures + 1 < MAX_TRIES
  elseif can_move and task.tries + 1 < MAX_LAUNCHES then
    return true
  elseif record.fails_together then
    return job.restarts < retries, job.restarts < retries or nil
  end
  return failures < retries
end

--- Stops all that a gang still runs or asks for. Once none is left, it asks as a gang again.
---@param record heddle.JobRecord
function Jobs:restart_gang(record)
  local job, app = record.job, self.scheduler.facts.app.wrap(record.object)
  ---@cast job heddle.Job
  if not job.is_restarting then
    job.is_restarting, job.unstarted = true, nil
    self:ask_for(record, -app.pending)
    for _, number in ipairs(text.sorted_keys(record.running or {})) do
      local run = record.running[number]
      self.manager.launcher:abandon(run, exit_codes.PREEMPTED, "its gang starts again")
    end
  end
  if app.containers == 0 and not next(job.by_container) then
    job.is_restarting, job.unstarted = nil, {}
    self:ask_or_fail(record, tasks_under_way(record), "its gang cannot run again: ")
  end
end

---@param record heddle.JobRecord
---@param number number
---@param exit_code integer
---@param why string
function Jobs:ended(record, number, exit_code, why)
  local job = record.job --[[@as heddle.Job]]
  local task, under_way = job.by_container[number], tasks_under_way(record)
  local overrun = task.start and self.scheduler.time_limits.overrun(record, task.start.run.started)
  if overrun and exit_codes.is_blameless(exit_code) then -- As its node tells of it, after a crash.
    exit_code, why = exit_codes.OVER_LIMIT, overrun
  end
  local can_move = task.start and hosts.judge(self.manager, record, task.start.run, exit_code, why)
  local event = {
    task = task.index,
    number = task.start and task.start.number or job.containers + 1,
    exit_code = exit_code,
    again = false,
  }
  if exit_code ~= 0 then
    event.again, event.restarts = deserves_another_try(record, task, exit_code, can_move)
  end
  local is_in_its_log = not event.again and exit_code > 0 and text.starts_with(why, "cannot run ")
  event.why, job.by_container[number] = is_in_its_log and "" or text.trim(why), nil
  self:announce(record, task, event)
  job.waiting[#job.waiting + 1] = event.again and task or nil
  if job.done == record.task_count or (job.failure and record.fails_together) then
    self:conclude(record)
  elseif event.restarts or job.is_restarting then
    self:restart_gang(record)
  elseif event.again then
    self:ask_or_fail(record, 1, ("task %d cannot run again: "):format(task.index))
  elseif tasks_under_way(record) == under_way then
    self:ask_or_fail(record, 1, "its next task cannot run: ")
  end
end

---@param record heddle.JobRecord
---@param rows heddle.Rows
function Jobs:restore(record, rows)
  task_events.restore(record, rows)
  if record.finished then
    return
  end
  self.scheduler.apps:put_back(record)
  if record.after then
    return self.dependencies:await(record)
  elseif task_events.count(record) == 0 then
    return self:ask_for(record, tasks_under_way(record))
  end
  local running = progress.replay(record)
  record.job.unstarted = record.fails_together and not running[1] and {} or nil
  self.history:charge(record, record.user, record.events.bytes)
  self:ask_for(record, tasks_under_way(record) - #running)
  for _, task in ipairs(running) do
    local run = task.start.run --[[@as heddle.Run]]
    if record.job then -- The loss of an earlier one may have ended it.
      record.job.by_container[run.number] = task
      self.manager.launcher:restore(record, run, record.launch.size)
    end
  end
  self.scheduler.time_limits:watch(record)
end

---@param record heddle.JobRecord
---@return string?
function Jobs:explain(record)
  local held_back = record.task_count
    - (record.job and record.job.done or 0)
    - tasks_under_way(record)
  if record.after then
    return self.dependencies:explain(record)
  elseif held_back > 0 then
    local sentence = "%d more of its tasks wait their turn, since it runs at most %d at once"
    return sentence:format(held_back, record.max_running)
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

---@param account heddle.Account
---@param request table
---@return heddle.JobRecord
function Jobs:accept(account, request)
  local spec = read_request(self.scheduler, request)
  spec.after = self.dependencies:read(request.after or {})
  self.manager.store:require_working()
  spec.number = self.scheduler.records:new_number()
  local record = self.scheduler.apps:submit(account, self, spec)
  if record.finished then
    return record
  elseif record.after then
    self.dependencies:await(record)
  else
    self:begin(record)
  end
  return record
end

--- A client that missed the reply submits again with the same key, and gets the same job.
---@param account heddle.Account
---@param request table # With the parameters of the route `run`.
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

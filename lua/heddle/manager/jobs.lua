--- `heddle run`: an application whose master is this file, and so costs no container.
--- It runs one command a number of times, and runs a task again if it is preempted, or its node or its disk is lost.
local C = require("heddle.native").C
local apps = require("heddle.manager.apps")
local fibers = require("heddle.manager.fibers")
local labels = require("heddle.manager.labels")
local launches = require("heddle.manager.launches")
local records = require("heddle.manager.records")
local refusal = require("heddle.util.refusal")
local runs = require("heddle.manager.runs")
local server = require("heddle.manager.server")
local store = require("heddle.manager.store")
local text = require("heddle.util.text")

---@class heddle.JobTask
---@field index integer
---@field tries integer # That have ended, other than by preemption.
---@field start? heddle.JobEvent # Of the try that is running.
---@field exit_code? integer
---@field why? string

--- A task's start, which has a run, or its end. All else about a job follows from these, so they
--- are all that is stored of its progress.
---@class heddle.JobEvent
---@field task integer
---@field number integer # Counts the job's containers.
---@field run? heddle.Run
---@field exit_code? integer
---@field why? string
---@field again? boolean

---@class heddle.Job
---@field size? any
---@field tasks heddle.JobTask[]
---@field waiting heddle.JobTask[] # Those that have no container, the next one last.
---@field by_container table<number, heddle.JobTask>
---@field containers integer
---@field done integer
---@field events heddle.JobEvent[]

local jobs = {}

local MAX_TASKS, MAX_TRIES, MAX_KEY = 100000, 10, 100

--- Asks for more containers than the job is asking for already. Once a gang has started, what it
--- loses does not wait its turn among the gangs: the rest of it is holding room meanwhile.
---@param record heddle.Record
---@param count integer
local function ask_for(record, count)
  local pending = server.cluster.facts.app.wrap(record.object).pending
  server.cluster:request(record.object, {
    size = record.job.size,
    count = pending + count,
    label = record.label,
    gang = record.gang and record.job.containers == 0,
  })
end

---@param record heddle.Record
---@param event heddle.JobEvent
local function apply(record, event)
  local job = record.job --[[@as heddle.Job]]
  local task = job.tasks[event.task]
  table.insert(job.events, event)
  job.containers = math.max(job.containers, event.number)
  task.start = event.run and event or nil
  if event.run then
    record.runs[event.run.id] = event.run
    return
  end
  task.tries = task.tries + (event.exit_code == C.EXIT_PREEMPTED and 0 or 1)
  if not event.again then
    task.exit_code, task.why, job.done = event.exit_code, event.why, job.done + 1
  end
end

---@param record heddle.Record
---@param index integer
---@return string
local function event_path(record, index)
  return ("%s/event/%d"):format(records.path(record), index)
end

---@param record heddle.Record
---@param event heddle.JobEvent
local function announce(record, event)
  apply(record, event)
  store.put(event_path(record, #record.job.events), event)
  fibers.notify(record.watchers)
end

---@param record heddle.Record
---@param number number
---@param run? heddle.Run
function jobs.placed(record, number, run)
  local job = record.job --[[@as heddle.Job]]
  local task = table.remove(job.waiting)
  job.by_container[number] = task
  if not run then
    return
  elseif not record.launched then
    record.state, record.launched = "RUNNING", server.now()
    records.save(record)
  end
  announce(record, { task = task.index, number = job.containers + 1, run = run })
  local variables = {
    { name = "HEDDLE_APP", value = record.id },
    { name = "HEDDLE_TASK", value = tostring(task.index) },
    { name = "HEDDLE_TASKS", value = tostring(#job.tasks) },
  }
  runs.start(record, run, launches.context(record.launch, variables, not run.url))
end

--- The job's status is that of its first task to have failed.
---@param record heddle.Record
local function conclude(record)
  local job = record.job --[[@as heddle.Job]]
  for _, task in ipairs(job.tasks) do
    if task.exit_code ~= 0 then
      local own_failure = task.exit_code > 0 and task.exit_code < 256
      record.exit_code = own_failure and task.exit_code or 1
      local how = own_failure and ("exited with status %d"):format(task.exit_code) or "failed"
      local diagnostics = ("task %d %s%s"):format(
        task.index,
        how,
        task.why ~= "" and ": " .. task.why or ""
      )
      return apps.finish(record, "FINISHED", "FAILED", diagnostics)
    end
  end
  record.exit_code = 0
  apps.finish(record, "FINISHED", "SUCCEEDED", "")
end

---@param record heddle.Record
---@param number number
---@param exit_code integer
---@param why string
function jobs.ended(record, number, exit_code, why)
  local job = record.job --[[@as heddle.Job]]
  local task = job.by_container[number]
  local event = {
    task = task.index,
    number = task.start and task.start.number or job.containers + 1,
    exit_code = exit_code,
    why = text.trim(why),
    again = exit_code == C.EXIT_PREEMPTED
      or runs.is_blameless(exit_code) and task.tries + 1 < MAX_TRIES,
  }
  job.by_container[number] = nil
  announce(record, event)
  if event.again then
    table.insert(job.waiting, task)
    ask_for(record, 1)
  elseif job.done == #job.tasks then
    conclude(record)
  end
end

---@param record heddle.Record
local function lay_out(record)
  local job = { tasks = {}, waiting = {}, by_container = {}, containers = 0, done = 0, events = {} }
  for index = 1, record.task_count do
    job.tasks[index] = { index = index, tries = 0 }
  end
  record.job, record.driver = job, jobs
end

--- Asks for a container for each task that has neither ended nor started.
---@param record heddle.Record
local function ask_for_all(record)
  local job = record.job --[[@as heddle.Job]]
  for index = #job.tasks, 1, -1 do
    local task = job.tasks[index]
    job.waiting[#job.waiting + 1] = not task.exit_code and not task.start and task or nil
  end
  job.size = server.cluster:vector(record.launch.size)
  ask_for(record, #job.waiting)
end

---@param record heddle.Record
---@param rows table<string, any>
function jobs.restore(record, rows)
  lay_out(record)
  local job = record.job --[[@as heddle.Job]]
  local index = 1
  while rows[event_path(record, index)] do
    apply(record, rows[event_path(record, index)])
    index = index + 1
  end
  if record.finished then
    return
  end
  apps.restore(record, rows)
  ask_for_all(record)
  for _, task in ipairs(job.tasks) do
    local run = task.start and task.start.run
    if run then
      job.by_container[run.number] = task
      local problem = runs.restore(record, run, job.size)
      if problem then
        jobs.ended(record, run.number, C.EXIT_ABORTED, problem)
      end
    end
  end
end

--- An event as `heddle run` follows it.
---@param event heddle.JobEvent
---@return table
function jobs.describe(event)
  local run = event.run or {}
  return {
    task = event.task,
    number = event.number,
    container = run.id,
    host = run.host,
    url = run.url,
    disk = run.disks and run.disks[1],
    exit_code = event.exit_code,
    why = event.why,
    again = event.again,
  }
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
    launch = launch,
  })
  if not record.finished then
    lay_out(record)
    local ok, problem = refusal.catch(ask_for_all, record)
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

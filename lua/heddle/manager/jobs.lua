--- `heddle run`: an application whose master is this file, and so costs no container.
--- It runs one command a number of times, and runs a task again if its node is lost.
local apps = require("heddle.manager.apps")
local C = require("heddle.native").C
local fibers = require("heddle.manager.fibers")
local refusal = require("heddle.util.refusal")
local runs = require("heddle.manager.runs")
local server = require("heddle.manager.server")
local text = require("heddle.util.text")

---@class heddle.Job
---@field argv string[]
---@field size any
---@field tasks {index: integer, tries: integer, exit_code: integer?, why: string?}[]
---@field waiting table[] # The tasks that have no container, the next one last.
---@field by_container table<number, table>
---@field done integer
---@field events table[] # Each start and end, for the command that follows the job.
---@field exit_code? integer

local jobs = {}

local MAX_TASKS, MAX_TRIES = 100000, 10
local MAX_COMMAND_KB = 1024

--- Asks for more containers than the job is asking for already.
---@param record heddle.Record
---@param count integer
local function ask_for(record, count)
  local pending = server.cluster.facts.app.wrap(record.object).pending
  server.cluster:request(record.object, { size = record.job.size, count = pending + count })
end

---@param record heddle.Record
---@param event table
local function announce(record, event)
  table.insert(record.job.events, event)
  fibers.notify(record.watchers)
end

--- A stock NodeManager passes a command through two shells and substitutes words in it. So it gets
--- the command as octal escapes, which mean nothing to any of them.
---@param argv string[]
---@return string
local function command_for_nodemanager(argv)
  local escaped = ("exec " .. text.shell_words(argv)):gsub("[^%w ]", function(byte)
    return ("\\%03o"):format(byte:byte())
  end)
  return ("printf '%s' >.heddle-task && exec /bin/sh .heddle-task 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr"):format(
    escaped
  )
end

---@param record heddle.Record
---@param number number
---@param run? heddle.Run
function jobs.placed(record, number, run)
  local job = record.job --[[@as heddle.Job]]
  local task = table.remove(job.waiting)
  job.by_container[number], task.tries = task, task.tries + 1
  if not run then
    return
  end
  record.state = "RUNNING"
  announce(
    record,
    { task = task.index, container = run.id, number = number, host = run.host, url = run.url }
  )
  runs.start(run, {
    argv = not run.url and job.argv or nil,
    command = run.url and { command_for_nodemanager(job.argv) },
    environment = {
      { name = "HEDDLE_APP", value = record.id },
      { name = "HEDDLE_TASK", value = tostring(task.index) },
      { name = "HEDDLE_TASKS", value = tostring(#job.tasks) },
    },
  })
end

--- The job's status is that of its first task to have failed.
---@param record heddle.Record
local function conclude(record)
  local job = record.job --[[@as heddle.Job]]
  for _, task in ipairs(job.tasks) do
    if task.exit_code ~= 0 then
      local own_failure = task.exit_code > 0 and task.exit_code < 256
      job.exit_code = own_failure and task.exit_code or 1
      local how = own_failure and ("exited with status %d"):format(task.exit_code) or "failed"
      local diagnostics = ("task %d %s%s"):format(
        task.index,
        how,
        task.why ~= "" and ": " .. task.why or ""
      )
      return apps.finish(record, "FINISHED", "FAILED", diagnostics)
    end
  end
  job.exit_code = 0
  apps.finish(record, "FINISHED", "SUCCEEDED", "")
end

---@param record heddle.Record
---@param number number
---@param exit_code integer
---@param why string
function jobs.ended(record, number, exit_code, why)
  local job = record.job --[[@as heddle.Job]]
  local task = job.by_container[number]
  local again = exit_code == C.EXIT_ABORTED and task.tries < MAX_TRIES
  job.by_container[number] = nil
  why = text.trim(why)
  announce(
    record,
    { task = task.index, number = number, exit_code = exit_code, why = why, again = again }
  )
  if again then
    table.insert(job.waiting, task)
    ask_for(record, 1)
    return
  end
  task.exit_code, task.why = exit_code, why
  job.done = job.done + 1
  if job.done == #job.tasks then
    conclude(record)
  end
end

---@param request table
local function check(request)
  if #request.argv == 0 or request.argv[1] == "" then
    refusal.raise("a job needs a command")
  elseif #table.concat(request.argv, " ") > MAX_COMMAND_KB * 1024 then
    refusal.raise("a command may have at most %d KB", MAX_COMMAND_KB)
  elseif request.count < 1 or request.count > MAX_TASKS then
    refusal.raise("a job has from 1 to %d tasks", MAX_TASKS)
  end
end

---@param account heddle.Account
---@param request {argv: string[], count: integer, resources: table, queue: string, name: string?, priority: integer, tags: string[]}
---@return heddle.Record
function jobs.submit(account, request)
  check(request)
  local size = server.cluster:normalize(server.cluster:vector(request.resources))
  local record = apps.submit(account, {
    number = apps.new_number(),
    name = request.name or request.argv[1]:match("[^/]*$"):sub(1, 100),
    type = "HEDDLE",
    tags = request.tags,
    queue = request.queue,
    priority = request.priority,
    master_kind = C.MASTER_IN_MANAGER,
  })
  if record.finished then
    refusal.raise("%s", record.diagnostics)
  end

  local job = {
    argv = request.argv,
    size = size,
    tasks = {},
    waiting = {},
    by_container = {},
    done = 0,
    events = {},
  }
  for index = 1, request.count do
    job.tasks[index] = { index = index, tries = 0 }
  end
  for index = 1, request.count do
    job.waiting[index] = job.tasks[request.count + 1 - index]
  end
  record.job, record.driver = job, jobs
  local ok, problem = refusal.catch(ask_for, record, request.count)
  if not ok then
    apps.finish(record, "FAILED", "FAILED", problem.message)
    error(problem)
  end
  return record
end

return jobs

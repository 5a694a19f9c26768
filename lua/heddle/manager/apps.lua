--- The life of an application, from submission to the report that outlasts it.
--- What happens in between is up to its driver: manager/jobs.lua or manager/masters.lua.
local accounts = require("heddle.manager.accounts")
local C = require("heddle.native").C
local fibers = require("heddle.manager.fibers")
local ids = require("heddle.util.ids")
local keys = require("heddle.config.keys")
local log = require("heddle.util.log")
local refusal = require("heddle.util.refusal")
local runs = require("heddle.manager.runs")
local server = require("heddle.manager.server")
local text = require("heddle.util.text")

---@class heddle.Record: heddle.AppSpec
---@field id string
---@field object? any # The engine's struct app, until it ends.
---@field driver? {placed: function, ended: function}
---@field state "ACCEPTED"|"RUNNING"|"FINISHED"|"FAILED"|"KILLED"
---@field final_status string
---@field diagnostics string
---@field attempt integer
---@field submitted number
---@field launched? number
---@field finished? number
---@field memory_seconds number
---@field vcore_seconds number
---@field running table<number, heddle.Run> # What the manager itself started, by container number.
---@field runs table<string, heddle.Run> # The same, whether running or not, by id.
---@field watchers table<integer, boolean>
---@field job? heddle.Job
---@field master? heddle.Master

local apps = {}

local MAX_TEXT, MAX_TAGS = 4096, 100

---@type table<integer, heddle.Record>
local records = {}
local numbers_issued = 0

--- The numbers of the records that have ended, oldest first.
local ended = {}

---@return integer
function apps.new_number()
  numbers_issued = numbers_issued + 1
  return numbers_issued
end

---@param number integer
---@return heddle.Record?
function apps.numbered(number)
  return records[number]
end

---@param id string
---@return heddle.Record
function apps.find(id)
  local number, timestamp = ids.parse_app(id)
  local record = (timestamp or server.timestamp) == server.timestamp and records[number]
  if not record then
    refusal.raise_as("unknown", "Application with id '%s' doesn't exist in RM.", id)
  end
  return record --[[@as heddle.Record]]
end

--- Oldest first.
---@return heddle.Record[]
function apps.all()
  local all = text.sorted_keys(records)
  for index, number in ipairs(all) do
    all[index] = records[number]
  end
  return all
end

--- Stops what the manager started for the current attempt.
---@param record heddle.Record
function apps.stop_runs(record)
  local stopping = {}
  for _, run in pairs(record.running) do
    table.insert(stopping, run)
  end
  record.running = {}
  runs.stop(stopping)
end

---@param record heddle.Record
---@param state "FINISHED"|"FAILED"|"KILLED"
---@param final_status string
---@param diagnostics string
function apps.finish(record, state, final_status, diagnostics)
  if record.finished then
    return
  end
  record.state, record.final_status, record.diagnostics = state, final_status, diagnostics
  record.finished = server.now()
  if record.object then
    local app = server.cluster.facts.app.wrap(record.object)
    record.memory_seconds, record.vcore_seconds = app.memory_seconds, app.vcore_seconds
    apps.stop_runs(record)
    C.manager_remove_app(
      server.manager,
      record.object,
      diagnostics ~= "" and diagnostics or "its application finished"
    )
    record.object = nil
  end
  log.info("%s %s %s", record.id, final_status, text.printable(diagnostics))
  fibers.notify(record.watchers)

  table.insert(ended, record.number)
  -- Whoever is waiting for this one has to be able to see how it ended.
  while
    #ended
    > math.max(1, keys.read(server.config, "yarn.resourcemanager.max-completed-applications"))
  do
    records[table.remove(ended, 1)] = nil
  end
end

---@param spec heddle.AppSpec
local function check_texts(spec)
  if #spec.tags > MAX_TAGS then
    refusal.raise("an application may have at most %d tags", MAX_TAGS)
  elseif spec.queue:find("%c") or table.concat(spec.tags):find("%c") then
    refusal.raise("a queue's name and a tag may not have control characters")
  end
  for _, value in ipairs({ spec.name, spec.type, spec.queue, unpack(spec.tags) }) do
    if #value > MAX_TEXT then
      refusal.raise(
        "an application's name, type, queue and tags may have at most %d bytes each",
        MAX_TEXT
      )
    end
  end
end

--- Want of permission is raised. Any other refusal leaves a record that has FAILED, as in YARN.
---@param account heddle.Account
---@param spec table # A heddle.AppSpec without its user.
---@return heddle.Record
function apps.submit(account, spec)
  if spec.number < 1 or spec.number > numbers_issued or records[spec.number] then
    refusal.raise("the application's id was not issued for it by this manager")
  end
  check_texts(spec)
  spec.user, spec.groups = account.user, account.groups
  spec.priority =
    math.min(spec.priority, keys.read(server.config, "yarn.cluster.max-application-priority"))

  local object, decision = server.cluster:submit(spec)
  if decision.denied then
    refusal.raise_as("denied", "%s", decision.refused)
  end
  local record = spec --[[@as heddle.Record]]
  record.id, record.object = ids.app(server.timestamp, spec.number), object
  record.queue, record.priority = decision.queue or spec.queue, decision.priority or spec.priority
  record.state, record.final_status, record.diagnostics = "ACCEPTED", "UNDEFINED", ""
  record.attempt, record.submitted = 1, server.now()
  record.memory_seconds, record.vcore_seconds = 0, 0
  record.running, record.runs, record.watchers = {}, {}, {}
  records[record.number] = record
  if object then
    C.manager_adopt_app(object, account.privileged and C.PEER_ELSEWHERE or account.uid)
    log.info("%s from %s is accepted in %s", record.id, record.user, record.queue)
  else
    apps.finish(record, "FAILED", "FAILED", decision.refused)
  end
  return record
end

--- An application is in the hands of its owner, its queue's administrators and the cluster's.
---@param account heddle.Account
---@param record heddle.Record
---@param deed string
function apps.require_control(account, record, deed)
  if account.user == record.user or accounts.is_admin(account) then
    return
  end
  local caller = { user = account.user, groups = account.groups }
  local rights = server.cluster.policies:ask("may", { caller = caller, queue = record.queue })
  if not (rights and rights.administer) then
    refusal.raise_as("denied", "User %s may not %s %s", account.user, deed, record.id)
  end
end

---@param record heddle.Record
---@param by string
---@param why? string
function apps.kill(record, by, why)
  local diagnostics = ("Application %s was killed by %s"):format(record.id, by)
  apps.finish(
    record,
    "KILLED",
    "KILLED",
    why and why ~= "" and diagnostics .. ": " .. why:sub(1, MAX_TEXT) or diagnostics
  )
end

---@param record heddle.Record
---@param queue string
function apps.move(record, queue)
  if not record.object then
    refusal.raise("%s has ended, and cannot be moved", record.id)
  elseif #queue > MAX_TEXT or queue:find("%c") then
    refusal.raise("that is not the name of a queue")
  end
  local decision = server.cluster:admit(record.object, queue, record.priority)
  if decision.refused then
    refusal.raise_as(decision.denied and "denied" or "invalid", "%s", decision.refused)
  end
  record.queue, record.priority = decision.queue, decision.priority
  log.info("%s is moved to %s", record.id, record.queue)
end

--- An EVENT_PLACED. The container may be gone already, and its driver then hears of both.
---@param record heddle.Record
---@param number number
function apps.placed(record, number)
  local container = C.engine_find_container(record.object, number)
  local run = container ~= nil and runs.of(record, container) or nil
  record.running[number] = run
  if run then
    record.runs[run.id] = run
  end
  record.launched = record.launched or server.now()
  record.driver.placed(record, number, run)
end

--- An EVENT_ENDED.
---@param record heddle.Record
---@param number number
---@param exit_code integer
---@param why string
function apps.ended(record, number, exit_code, why)
  record.running[number] = nil
  record.driver.ended(record, number, exit_code, why)
end

--- The record as plain data.
---@param record heddle.Record
---@return table
function apps.report(record)
  local app = record.object and server.cluster.facts.app.wrap(record.object)
  local progress = record.job and record.job.done / #record.job.tasks
    or app and C.manager_progress(record.object)
  return {
    id = record.id,
    name = record.name,
    type = record.type,
    user = record.user,
    queue = record.queue,
    tags = record.tags,
    priority = record.priority,
    state = record.state,
    final_status = record.final_status,
    diagnostics = record.diagnostics,
    attempt = record.attempt,
    progress = record.finished and 1 or progress,
    submitted = record.submitted,
    launched = record.launched,
    finished = record.finished,
    containers = app and app.containers or 0,
    pending = app and app.pending or 0,
    memory = app and app.memory or 0,
    vcores = app and app.vcores or 0,
    memory_seconds = math.floor((app or record).memory_seconds),
    vcore_seconds = math.floor((app or record).vcore_seconds),
    exit_code = record.job and record.job.exit_code,
  }
end

return apps

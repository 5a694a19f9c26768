--- The life of an application, from submission to the report that outlasts it.
--- What happens in between is up to its driver: manager/jobs.lua, manager/masters.lua or
--- services/reconciler.lua.
local C = require("heddle.native").C
local Record = require("heddle.scheduler.apps.record")
local accounts = require("heddle.daemon.security.accounts")
local budgets = require("heddle.scheduler.budget")
local buffer = require("string.buffer")
local fibers = require("heddle.daemon.fibers")
local keys = require("heddle.config.keys")
local lifetimes = require("heddle.scheduler.apps.lifetimes")
local log = require("heddle.util.log")
local records = require("heddle.scheduler.apps.records")
local refusal = require("heddle.util.refusal")
local renewals = require("heddle.daemon.security.token_renewer")
local reservations = require("heddle.scheduler.reservations")
local runs = require("heddle.daemon.nodes.node_client")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")
local text = require("heddle.util.text")

local apps = {}

local MAX_TEXT, MAX_TAGS = 4096, 100

--- Applications that bring no more than this are limited only by their number.
local FREE_BYTES = 1024

--- Stops what the manager started for the current attempt.
---@param record heddle.Record
function apps.stop_runs(record)
  local stopping = {}
  for index, number in ipairs(text.sorted_keys(record.running)) do
    stopping[index] = record.running[number]
  end
  record.running = nil
  runs.stop(stopping)
end

--- If its containers were stopped before its end was stored, a crash would bring the application
--- back without them, and its tasks would run again.
---@param record heddle.Record
---@param object any
local function dismantle(record, object)
  store.settle()
  apps.stop_runs(record)
  local why = record.diagnostics ~= "" and record.diagnostics or "its application finished"
  C.manager_remove_app(server.manager, object, why)
  renewals.release(record)
end

--- Says how it has ended, or is about to.
---@param record heddle.Record
---@param state "FINISHED"|"FAILED"|"KILLED"
---@param final_status string
---@param diagnostics string
function apps.give_verdict(record, state, final_status, diagnostics)
  local before = record.state
  record.state, record.final_status, record.diagnostics = state, final_status, diagnostics
  records.save(record)
  record.verdict = record.verdict or { batch = store.batch(), state_before = before }
end

---@param record heddle.Record
---@param state "FINISHED"|"FAILED"|"KILLED"
---@param final_status string
---@param diagnostics string
function apps.finish(record, state, final_status, diagnostics)
  if record.finished then
    return
  end
  local object = record.object
  record.finished = server.now()
  apps.give_verdict(record, state, final_status, diagnostics)
  lifetimes.watch(record)
  store.erase(records.path(record) .. "/launch")
  record.object = nil
  Record.drop_launch(record)
  budgets.submissions:release(record)
  if object then
    fibers.spawn(dismantle, record, object)
  end
  log.info("%s %s %s", record.id, final_status, text.printable(diagnostics))
  if record.driver and record.driver.finished then
    record.driver.finished(record)
  end
  fibers.notify(record.watchers)
  records.retire(record)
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

--- What it costs its user's budget. The core has a copy of its texts, and of its log aggregation.
---@param record heddle.Record
---@return number
local function weigh(record)
  local texts, launch = Record.sizes(record)
  local aggregation = #(record.launch.log_aggregation or "")
  return 2 * (texts + #record.queue) + launch + aggregation + renewals.weigh(record) - FREE_BYTES
end

---@param record heddle.Record
local function adopt(record)
  local aggregation = record.launch.log_aggregation
  C.manager_adopt_app(record.object, record.submitter_uid)
  C.manager_describe_app(record.object, record.asks_label or "", aggregation, #(aggregation or ""))
  renewals.hold(record)
  budgets.submissions:charge(record, record.user, weigh(record))
end

--- Want of permission or of memory is raised. Any other refusal leaves a record that has FAILED, as in YARN.
---@param account heddle.Account
---@param spec table # A heddle.Record without its user and its progress.
---@return heddle.Record
function apps.submit(account, spec)
  if not records.is_free(spec.number) then
    refusal.raise("the application's id was not issued for it by this manager")
  end
  check_texts(spec)
  reservations.require_use(account, spec.queue)
  spec.user, spec.groups = account.user, account.groups
  spec.priority =
    math.min(spec.priority, keys.read(server.config, "yarn.cluster.max-application-priority"))
  spec.submitter_uid = account.privileged and C.PEER_ELSEWHERE or account.uid
  spec.submitted = server.now()
  local launch = buffer.encode(spec.launch)
  local record = Record.new(spec, launch)
  budgets.submissions:require_room(record, spec.user, weigh(record))

  local object, decision = server.cluster:submit(spec)
  if decision.denied then
    refusal.raise_as("denied", "%s", decision.refused)
  end
  record.object, record.driver = object, spec.driver
  record.queue, record.priority = decision.queue or spec.queue, decision.priority or spec.priority
  records.add(record)
  if object then
    adopt(record)
    lifetimes.set(record, spec.lifetime, decision.terms or {})
    records.save(record)
    store.put_bytes(records.path(record) .. "/launch", launch)
    log.info("%s from %s is accepted in %s", record.id, record.user, record.queue)
  else
    apps.finish(record, "FAILED", "FAILED", decision.refused)
  end
  return record
end

--- Puts a stored application back in the engine. It is not admitted a second time.
---@param record heddle.Record
function apps.restore(record)
  record.object = server.cluster:add_app(record, record --[[@as table]])
  adopt(record)
  lifetimes.watch(record)
  C.engine_accept_app(server.engine, record.object, record.queue, record.priority)
end

--- An application is in the hands of its owner, its queue's administrators and the cluster's.
--- The policy is asked about each queue once, so the function must not be kept.
---@param account heddle.Account
---@return fun(record: heddle.Record): boolean
function apps.controlled_by(account)
  local caller, is_admin =
    { user = account.user, groups = account.groups }, accounts.is_admin(account)
  local by_queue = {}
  return function(record)
    if is_admin or account.user == record.user then
      return true
    elseif not by_queue[record.queue] then
      local question = { caller = caller, queue = record.queue }
      by_queue[record.queue] = server.cluster.policies:ask("may", question) or {}
    end
    return by_queue[record.queue].administer == true
  end
end

---@param account heddle.Account
---@param record heddle.Record
---@param deed string
function apps.require_control(account, record, deed)
  if not apps.controlled_by(account)(record) then
    refusal.raise_as("denied", "User %s may not %s %s", account.user, deed, record.id)
  end
end

---@param record heddle.Record
---@param by string
---@param why? string
function apps.kill(record, by, why)
  if record.state == "FINISHED" then -- Its master has given its verdict, and is only tidying.
    return apps.finish(record, "FINISHED", record.final_status, record.diagnostics)
  end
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
---@param account? heddle.Account # Scripts have none.
function apps.move(record, queue, account)
  if not record.object then
    refusal.raise("%s has ended, and cannot be moved", record.id)
  elseif #queue > MAX_TEXT or queue:find("%c") then
    refusal.raise("that is not the name of a queue")
  elseif account then
    reservations.require_use(account, queue)
  end
  local decision = server.cluster:admit(record.object, queue, record.priority)
  if decision.refused then
    refusal.raise_as(decision.denied and "denied" or "invalid", "%s", decision.refused)
  end
  record.queue, record.priority = decision.queue, decision.priority
  records.save(record)
  log.info("%s is moved to %s", record.id, record.queue)
end

---@param record heddle.Record
---@param priority integer
function apps.prioritise(record, priority)
  refusal.check(record.object, record.id .. " has ended")
  priority = math.min(priority, keys.read(server.config, "yarn.cluster.max-application-priority"))
  local decision = server.cluster:admit(record.object, record.queue, priority)
  if decision.refused then
    refusal.raise_as(decision.denied and "denied" or "invalid", "%s", decision.refused)
  end
  record.queue, record.priority = decision.queue, decision.priority
  records.save(record)
end

---@param record heddle.Record
---@param lost {memory: number, vcores: number, seconds: number, master: boolean}
function apps.count_preemption(record, lost)
  local sums = record.preempted or {}
  record.preempted = sums
  for name, amount in pairs({
    [lost.master and "masters" or "tasks"] = 1,
    memory = lost.memory,
    vcores = lost.vcores,
    memory_seconds = lost.memory * lost.seconds,
    vcore_seconds = lost.vcores * lost.seconds,
  }) do
    sums[name] = (sums[name] or 0) + amount
  end
end

--- An EVENT_PLACED. The container may be gone already, and its driver then hears of both.
---@param record heddle.Record
---@param number number
---@param request_id integer
function apps.placed(record, number, request_id)
  local container = C.engine_find_container(record.object, number)
  local run = container ~= nil and runs.of(record, container) or nil
  if run then
    record.running[number], record.runs[run.id] = run, run
  end
  record.driver.placed(record, number, run, request_id)
end

--- An EVENT_ENDED.
---@param record heddle.Record
---@param number number
---@param exit_code integer
---@param why string
function apps.ended(record, number, exit_code, why)
  local run = record.running[number]
  record.running[number] = nil
  record.driver.ended(record, number, exit_code, why)
  if run and exit_code == C.EXIT_PREEMPTED then
    store.wait()
    runs.stop({ run })
  end
end

--- The record as plain data. Diagnostics may quote an application's output.
---@param record heddle.Record
---@param with_diagnostics boolean
---@return table
function apps.report(record, with_diagnostics)
  local app = record.object and server.cluster.facts.app.wrap(record.object)
  local progress = record.job and record.job.done / record.task_count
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
    diagnostics = with_diagnostics and record.diagnostics or "",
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
    exit_code = record.exit_code,
    label = record.label ~= "" and record.label or nil,
    expires = record.expires,
  }
end

--- The same, without a verdict that a crash could still take back.
---@param record heddle.Record
---@param with_diagnostics boolean
---@return table
function apps.stored_report(record, with_diagnostics)
  local report, verdict = apps.report(record, with_diagnostics), record.verdict
  if verdict and not store.has_stored(verdict.batch) then
    report.state, report.final_status, report.diagnostics = verdict.state_before, "UNDEFINED", ""
    report.finished, report.exit_code = nil, nil
  end
  return report
end

return apps

--- The master of every service: it compares what runs with what should, after each event and once a
--- second, and closes the gap. It is the driver of their applications, as manager/jobs.lua is of jobs.
local apps = require("heddle.scheduler.apps")
local C = require("heddle.native").C
local documents = require("heddle.drivers.service.documents")
local failures = require("heddle.drivers.service.failures")
local fibers = require("heddle.daemon.fibers")
local Instance = require("heddle.drivers.service.instance")
local log = require("heddle.util.log")
local members = require("heddle.drivers.service.members")
local placement = require("heddle.drivers.service.placement")
local ports = require("heddle.drivers.service.ports")
local probes = require("heddle.drivers.service.probes")
local records = require("heddle.scheduler.apps.records")
local runs = require("heddle.daemon.nodes.node_client")
local server = require("heddle.daemon.server")
local text = require("heddle.util.text")
local upgrade = require("heddle.drivers.service.upgrade")

local reconciler = {}

--- The first role that has yet to be ready, of those that this one comes after.
---@param instance heddle.Instance
---@param role string
---@return string?
function reconciler.awaited(instance, role)
  for _, earlier in ipairs((instance.definition.roles[role] or { after = {} }).after) do
    local awaited = not instance.opened[earlier] and earlier
      or reconciler.awaited(instance, earlier)
    if awaited then
      return awaited
    end
  end
end

--- What is done only once counts when the file system knows of it: no other manager may do it again.
---@param instance heddle.Instance
local function open_roles(instance)
  local closed = {}
  for _, member in ipairs(instance:in_order()) do
    local is_once = (instance.definition.roles[member.role] or {}).restart == "once"
    closed[member.role] = closed[member.role]
      or not (member.ready or member.leaving or member.done and not (is_once and instance.unsaved))
  end
  for _, role in ipairs(instance.definition.order) do
    if not instance.opened[role] and not closed[role] then
      instance.opened[role] = true
      instance:save()
    end
  end
end

--- Members that avoid each other ask one at a time, since each must know where the others went.
---@param instance heddle.Instance
---@param object any
local function fill_vacancies(instance, object)
  local choosy_is_asking = false
  for _, member in ipairs(instance:in_order()) do
    local is_vacant = not (member.run or member.done or member.leaving)
    local is_due = is_vacant
      and Instance.now() >= (member.retry_at or 0)
      and not reconciler.awaited(instance, member.role)
    local is_choosy = is_due and placement.is_choosy(instance, member)
    if is_due and not (is_choosy and choosy_is_asking) then
      placement.ask(instance, object, member)
      choosy_is_asking = choosy_is_asking or is_choosy
    else
      placement.withdraw(instance, object, member)
    end
  end
end

--- A role stops once those that come after it have.
---@param instance heddle.Instance
---@param record heddle.Record
local function wind_down(instance, record)
  local needed = {}
  for _, member in ipairs(instance:in_order()) do
    placement.withdraw(instance, record.object, member)
    for _, role in ipairs(member.run and member.terms.after or {}) do
      needed[role] = true
    end
  end
  for _, member in ipairs(instance:in_order()) do
    if not needed[member.role] then
      members.stop(instance, member)
    end
  end
  if not next(instance.by_container) and instance.tails_due == 0 then
    local has_failed = instance.goal == "fail"
    apps.finish(
      record,
      "FINISHED",
      has_failed and "FAILED" or "SUCCEEDED",
      instance.note or "it is frozen"
    )
  end
end

---@param instance heddle.Instance
---@param goal "freeze"|"fail"
---@param why string
function reconciler.bring_down(instance, goal, why)
  if instance.goal == "run" then
    if instance.candidate then
      upgrade.halt(instance, nil, "the service is stopping")
    end
    instance.goal, instance.note = goal, why
    instance:save()
  end
end

---@param instance heddle.Instance
---@return string?
local function reason_to_end(instance)
  local lifetime, all_done = instance.definition.lifetime, next(instance.members) ~= nil
  for _, member in pairs(instance.members) do
    all_done = all_done and member.done and instance.definition.roles[member.role].restart ~= "once"
      or false
  end
  return lifetime and Instance.now() >= instance.thawed + lifetime and "its lifetime is over"
    or all_done and "all of its containers have finished"
    or nil
end

---@param instance heddle.Instance
local function reconcile(instance)
  local record = instance.app and records.numbered(instance.app)
  if not record then
    return
  end
  for _, member in ipairs(instance:in_order()) do
    if member.leaving and member.run then
      members.stop(instance, member)
    elseif member.leaving then
      placement.withdraw(instance, record.object, member)
      instance:remove_member(member)
    end
    members.enforce_stop(member)
  end
  local why = reason_to_end(instance)
  if why then
    reconciler.bring_down(instance, "freeze", why)
  end
  if instance.goal ~= "run" then
    return wind_down(instance, record)
  elseif instance.candidate then
    upgrade.roll(instance, record.object)
  end
  failures.review(instance, record.object)
  open_roles(instance)
  fill_vacancies(instance, record.object)
end

--- Once the events that are waiting have been handled, so that a burst costs one pass.
---@param instance heddle.Instance
function reconciler.soon(instance)
  if not instance.is_due then
    instance.is_due = true
    fibers.spawn(function()
      fibers.watch({}, 0)
      instance.is_due = false
      reconcile(instance)
    end)
  end
end

function reconciler.tick()
  for _, key in ipairs(text.sorted_keys(Instance.all)) do
    local instance = Instance.all[key]
    if instance.app then
      reconciler.soon(instance)
    end
    documents.flush_soon(instance)
  end
end

--- The system's clock has been set, and every wait moves with it.
---@param seconds number
function reconciler.step_clock(seconds)
  for _, instance in pairs(Instance.all) do
    instance.thawed = instance.thawed and instance.thawed + seconds
    for _, failure in ipairs(instance.failures) do
      failure.time = failure.time + seconds
    end
    for _, member in ipairs(instance:in_order()) do
      members.step_clock(member, seconds)
      instance:save_member(member)
    end
    instance:save()
  end
end

---@param record heddle.Record
---@param run? heddle.Run
---@param request_id integer
function reconciler.placed(record, _, run, request_id)
  local instance = Instance.all[record.service]
  local member = instance.by_request[request_id]
  reconciler.soon(instance)
  if member then
    instance.by_request[request_id], member.ask = nil, nil
  end
  if run and not member then
    return runs.abandon(run, C.EXIT_ABORTED, "the service no longer wants it")
  elseif run and not record.launched then
    record.state, record.launched = "RUNNING", server.now()
    records.save(record)
  end
  if run and members.start(instance, record, member, run) then
    members.watch(instance, member, reconciler.soon)
  end
end

---@param instance heddle.Instance
---@param failure table
---@param run heddle.Run
local function fetch_tail(instance, failure, run)
  instance.tails_due = instance.tails_due + 1
  local lines = probes.tail(run)
  for index in ipairs(lines) do
    for _, secret in pairs(instance.secrets) do
      lines[index] = lines[index]:gsub(secret:gsub("%p", "%%%0"), "(hidden)")
    end
  end
  failure.tail, instance.tails_due = lines, instance.tails_due - 1
  if Instance.all[Instance.key(instance.user, instance.name)] == instance then
    instance:save()
    reconciler.soon(instance)
  end
end

---@param instance heddle.Instance
---@param record heddle.Record
---@param member heddle.ServiceMember
---@param is_hosts? boolean # It is no fault of the member's.
local function count_failure(instance, record, member, is_hosts)
  failures.note(instance, member, is_hosts)
  failures.review(instance, record.object)
  if instance.shunned[member.host] then
    member.failures, member.retry_at = nil, nil -- Another host deserves a fresh start.
  end
end

---@param instance heddle.Instance
---@param record heddle.Record
---@param member heddle.ServiceMember
---@param exit_code integer
---@param why string
local function note_failure(instance, record, member, exit_code, why)
  local run, terms = assert(member.run), member.terms
  local how = member.stopping and "was stopped"
    or exit_code < 0 and "failed"
    or ("exited with status %d"):format(exit_code)
  local summary = ("%s %s on %s%s"):format(
    member.name,
    how,
    member.host,
    why ~= "" and ": " .. text.cut(why, 1000) or ""
  )
  instance.last_failure = {
    member = member.name,
    container = run.id,
    host = member.host,
    exit_code = exit_code,
    summary = summary,
    time = Instance.now(),
  }
  log.warn("service %s of %s: %s", instance.name, instance.user, text.printable(summary))
  member.ready = nil
  fibers.spawn(fetch_tail, instance, instance.last_failure, run)
  if instance.candidate and member.revision == instance.candidate.revision then
    return upgrade.halt(instance, record.object, summary)
  end
  count_failure(instance, record, member)
  if failures.are_a_loop(instance, record.object, member.role, terms.failure_limit) then
    local verdict = "%s has failed more than %d times; the last time, %s"
    reconciler.bring_down(
      instance,
      "fail",
      verdict:format(member.role, terms.failure_limit, summary)
    )
  end
  instance:save()
end

---@param record heddle.Record
---@param number number
---@param exit_code integer
---@param why string
function reconciler.ended(record, number, exit_code, why)
  local instance = Instance.all[record.service]
  local member = instance.by_container[number]
  reconciler.soon(instance)
  if not member then
    return
  end
  local restart, fault = member.terms.restart, member.stopping and member.stopping.fault
  local was_own_doing = not member.stopping and not runs.is_blameless(exit_code)
  member.done = was_own_doing and (restart == "never" or restart ~= "always" and exit_code == 0)
    or nil
  if fault or (was_own_doing and (exit_code ~= 0 or restart == "always")) then
    note_failure(instance, record, member, exit_code, fault or text.trim(why))
  elseif not member.stopping and runs.is_failed_launch(exit_code, why) then
    count_failure(instance, record, member, true)
  elseif member.done then
    instance:note_change()
    documents.flush_soon(instance)
  end
  record.runs[member.run.id] = nil -- A service runs for ever; the history has the latest.
  members.vacate(instance, member)
  instance:save_member(member)
end

--- Its application has ended, whether by the reconciler's doing or by a kill.
---@param record heddle.Record
function reconciler.finished(record)
  local instance = Instance.all[record.service]
  if instance.candidate then
    upgrade.halt(instance, nil, "the service has stopped")
  end
  instance.has_failed, instance.note = record.final_status == "FAILED" or nil, record.diagnostics
  instance.app, instance.goal, instance.opened, instance.failures = nil, nil, {}, {}
  instance.by_request, instance.shunned = {}, {}
  for _, member in ipairs(instance:in_order()) do
    members.vacate(instance, member)
    member.ask, member.failures, member.retry_at = nil, nil, nil
    member.done = member.done
        and not member.leaving
        and instance.definition.roles[member.role].restart == "once"
      or nil
    instance[member.leaving and "remove_member" or "save_member"](instance, member)
  end
  instance:save()
  documents.flush_soon(instance)
end

---@param record heddle.Record
function reconciler.restore(record)
  if record.finished then
    return
  end
  local instance = Instance.all[record.service]
  record.driver = reconciler
  apps.restore(record)
  for _, member in ipairs(instance:in_order()) do
    local run = member.run
    if run then
      instance.by_container[run.number], record.runs[run.id] = member, run
      ports.hold(member, true)
      local problem = runs.restore(record, run, server.cluster:vector(member.terms.size))
      if problem then
        reconciler.ended(record, run.number, C.EXIT_ABORTED, problem)
      elseif member.stopping then
        members.resume_stop(instance, member)
      elseif member.started then
        fibers.spawn(members.watch, instance, member, reconciler.soon)
      end
    end
  end
end

return reconciler

--- Services as plain data.
local ids = require("heddle.util.ids")
local Instance = require("heddle.drivers.service.instance")
local json = require("heddle.util.json")
local reconciler = require("heddle.drivers.service.reconciler")
local records = require("heddle.scheduler.apps.records")
local server = require("heddle.daemon.server")
local storage = require("heddle.drivers.service.storage")
local text = require("heddle.util.text")

local reports = {}

---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@return string state
---@return string? why
local function standing_of(instance, member)
  local awaited, wait =
    reconciler.awaited(instance, member.role), (member.retry_at or 0) - Instance.now()
  if member.run then
    return member.stopping and "STOPPING" or member.ready and "READY" or "STARTING", member.obstacle
  elseif member.done or instance.goal ~= "run" or member.leaving then
    return member.done and "DONE" or "STOPPED"
  end
  return "WAITING",
    awaited and ("it starts once %s is ready"):format(awaited)
      or wait > 0 and ("it has failed, and is tried again in %d s"):format(math.ceil(wait))
      or member.obstacle
end

--- What anybody may know of it.
---@param instance heddle.Instance
---@return table
function reports.summary(instance)
  local record, ready, wanted, is_settled =
    instance.app and records.numbered(instance.app), 0, 0, true
  for _, member in pairs(instance.members) do
    wanted = wanted + ((member.done or member.leaving) and 0 or 1)
    ready = ready + (member.ready and not member.leaving and 1 or 0)
    is_settled = is_settled and not member.leaving
  end
  return {
    name = instance.name,
    user = instance.user,
    provider = instance.definition.spec.provider,
    queue = record and record.queue or instance.definition.spec.queue,
    app = instance.app and ids.app(server.timestamp, instance.app),
    revision = instance.definition.revision,
    state = not record and (instance.has_failed and "FAILED" or "FROZEN")
      or instance.goal ~= "run" and "FREEZING"
      or instance.candidate and "UPGRADING"
      or is_settled and ready == wanted and "STABLE"
      or "CONVERGING",
    ready = ready,
    wanted = wanted,
  }
end

--- Every member that has had a host, with its ports. Those of a frozen service are where it will try
--- to come back.
---@param instance heddle.Instance
---@return table[]
function reports.members(instance)
  local listed = {}
  for index, member in ipairs(instance:in_order()) do
    local state, why = standing_of(instance, member)
    listed[index] = {
      name = member.name,
      role = member.role,
      state = state,
      why = why,
      host = member.host,
      ports = json.object(member.ports),
      container = member.run and member.run.id,
      revision = member.run and member.revision,
    }
  end
  return listed
end

--- For its owner. It has no options, which may hold passwords.
---@param instance heddle.Instance
---@return table
function reports.status(instance)
  local report, record = reports.summary(instance), instance.app and records.numbered(instance.app)
  report.members, report.shunned = reports.members(instance), text.sorted_keys(instance.shunned)
  report.note, report.last_failure = instance.note, instance.last_failure
  report.unsaved, report.save_failure = instance.unsaved, instance.save_failure
  report.directory = storage.file_system() .. storage.path(instance)
  report.zookeeper_root = instance.definition.zookeeper and storage.znode(instance) or nil
  report.waiting = record
      and next(instance.by_request)
      and server.cluster:explain_app(record.object)
    or nil
  return report
end

---@return table[]
function reports.all()
  local listed = {}
  for index, key in ipairs(text.sorted_keys(Instance.all)) do
    listed[index] = reports.summary(Instance.all[key])
  end
  return listed
end

return reports

--- ApplicationClientProtocol.
local apps = require("heddle.scheduler.apps")
local audit = require("heddle.daemon.security.audit")
local changes = require("heddle.protocols.changes")
local delegation = require("heddle.daemon.security.delegation_tokens")
local ids = require("heddle.util.ids")
local lifetimes = require("heddle.scheduler.apps.lifetimes")
local masters = require("heddle.drivers.application_master")
local methods = require("heddle.protocols.yarn_rpc.methods")
local operations = require("heddle.daemon.operations")
local records = require("heddle.scheduler.apps.records")
local refusal = require("heddle.util.refusal")
local reports = require("heddle.protocols.yarn_rpc.reports")
local runs = require("heddle.daemon.nodes.node_client")
local server = require("heddle.daemon.server")
local views = require("heddle.protocols.yarn_views")

local define, survey = methods.definer(methods.clients), methods.definer(methods.clients, true)

local SIGNALS = { "OUTPUT_THREAD_DUMP", "GRACEFUL_SHUTDOWN", "FORCEFUL_SHUTDOWN" }

---@param id table
---@return heddle.Record
local function find_app(id)
  return records.find(ids.app(id.cluster_timestamp, id.number))
end

---@param items any[]
---@param report_on fun(item: any): table
---@return table
local function reply_of(items, report_on)
  for index, item in ipairs(items) do
    items[index] = report_on(item)
  end
  return { reports = items }
end

define("getNewApplication", "empty", "new_application_reply", function()
  local id = { number = changes.new_app_number(), cluster_timestamp = server.timestamp }
  return { id = id, largest = reports.resource(changes.largest_container()) }
end)

define("submitApplication", "submit_request", "empty", function(request, account)
  changes.submit(account, request.submission)
end)

define("getApplicationReport", "app_request", "app_report_reply", function(request, account)
  return { report = reports.app(find_app(request.id), account, views.app_reporter(account)) }
end)

survey("getApplications", "apps_request", "apps_reply", function(request, account)
  local report_on = views.app_reporter(account)
  return reply_of(views.find_apps(request), function(record)
    return reports.app(record, account, report_on)
  end)
end)

define("forceKillApplication", "app_request", "kill_reply", function(request, account)
  changes.to_app(
    account,
    find_app(request.id),
    "kill",
    apps.kill,
    account.user,
    request.diagnostics
  )
  return { completed = true }
end)

define("moveApplicationAcrossQueues", "move_request", "empty", function(request, account)
  changes.to_app(account, find_app(request.id), "move", apps.move, request.queue, account)
end)

define("updateApplicationPriority", "priority_request", "priority_reply", function(request, account)
  local record = find_app(request.id)
  changes.to_app(account, record, "prioritise", apps.prioritise, request.priority.value)
  return { priority = { value = record.priority } }
end)

define("updateApplicationTimeouts", "expiry_request", "expiry_reply", function(request, account)
  local record = find_app(request.id)
  changes.to_app(
    account,
    record,
    "set the lifetime of",
    lifetimes.update,
    (request.expiries[1] or {}).time
  )
  return { expiries = { { time = (lifetimes.describe(record)) } } }
end)

define("failApplicationAttempt", "attempt_request", "empty", function(request, account)
  local record = find_app(request.id.app)
  if views.attempt(record, request.id.attempt, account).finished == 0 then
    changes.to_app(account, record, "fail an attempt of", masters.fail_attempt, account.user)
  end
end)

define("getApplicationAttempts", "app_request", "attempts_reply", function(request, account)
  local record = find_app(request.id)
  return reply_of(views.attempts(record, account), function(attempt)
    return reports.attempt(record, attempt)
  end)
end)

define(
  "getApplicationAttemptReport",
  "attempt_request",
  "attempts_reply",
  function(request, account)
    local record = find_app(request.id.app)
    return {
      reports = { reports.attempt(record, views.attempt(record, request.id.attempt, account)) },
    }
  end
)

---@param account heddle.Account
---@param attempt table
---@param number? number
---@return table
local function containers_reply(account, attempt, number)
  local record = find_app(attempt.app)
  views.attempt(record, attempt.attempt, account)
  return reply_of(views.containers(record, attempt.attempt, number), function(container)
    return reports.container(record, container)
  end)
end

survey("getContainers", "attempt_request", "containers_reply", function(request, account)
  return containers_reply(account, request.id)
end)

define("getContainerReport", "container_request", "containers_reply", function(request, account)
  return containers_reply(account, request.id.attempt, request.id.number)
end)

define("signalToContainer", "container_request", "empty", function(request, account)
  local id = request.id
  changes.to_app(account, find_app(id.attempt.app), "signal a container of", function(record)
    runs.signal(
      views.containers(record, id.attempt.attempt, id.number)[1].run,
      refusal.check(SIGNALS[request.signal], "there is no such signal")
    )
  end)
end)

survey("getClusterMetrics", "empty", "cluster_metrics_reply", function()
  local counts = views.count_nodes()
  local metrics = {
    nodes = counts.RUNNING + counts.DECOMMISSIONING + counts.UNHEALTHY,
    active = counts.RUNNING,
    decommissioning = counts.DECOMMISSIONING,
    decommissioned = counts.DECOMMISSIONED,
    unhealthy = counts.UNHEALTHY,
    lost = counts.LOST,
    shut_down = counts.SHUTDOWN,
  }
  return { metrics = metrics }
end)

survey("getClusterNodes", "nodes_request", "nodes_reply", function(request)
  return reply_of(views.nodes(request.states), reports.node)
end)

survey("getQueueInfo", "queue_request", "queue_reply", function(request, account)
  return { queue = reports.queue(request, account) }
end)

survey("getQueueUserAcls", "empty", "queue_acls_reply", function(_, account)
  return { queues = server.cluster:queue_rights(account) }
end)

--- A token must not beget others, or it would never end.
---@param account heddle.Account
---@param verb string
---@param deed fun(): table?
---@return table?
local function with_ticket(account, verb, deed)
  if not account.principal then
    refusal.raise_as("denied", "it takes a Kerberos ticket to %s a delegation token", verb)
  end
  local reply = audit.attempt(account, verb .. " a delegation token", nil, deed)
  operations.acknowledge()
  return reply
end

define("getDelegationToken", "delegation_request", "delegation", function(request, account)
  return with_ticket(account, "get", function()
    return { token = delegation.issue(account, request.renewer) }
  end)
end)

define("renewDelegationToken", "delegation", "renewal", function(request, account)
  return with_ticket(account, "renew", function()
    return { expires = delegation.renew(account.user, request.token) }
  end)
end)

define("cancelDelegationToken", "delegation", "empty", function(request, account)
  return with_ticket(account, "cancel", function()
    delegation.cancel(account.user, request.token)
  end)
end)

define("getResourceTypeInfo", "empty", "resource_types_reply", function()
  return { types = reports.resource_types() }
end)

define("getResourceProfiles", "empty", "empty", function()
  refusal.raise_as("YARNFeatureNotEnabledException", "Heddle does not support resource profiles")
end)

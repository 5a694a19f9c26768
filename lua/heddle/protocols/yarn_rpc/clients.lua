--- ApplicationClientProtocol.
local ids = require("heddle.util.ids")
local refusal = require("heddle.util.refusal")
local reports = require("heddle.protocols.yarn_rpc.reports")

local methods, define, define_forked = require("heddle.protocols.yarn_rpc.methods")()

local SIGNALS = { "OUTPUT_THREAD_DUMP", "GRACEFUL_SHUTDOWN", "FORCEFUL_SHUTDOWN" }

---@param view heddle.YarnView
---@param id table
---@return heddle.AppRecord
local function find_app(view, id)
  return view.scheduler.records:find(ids.app(id.cluster_timestamp, id.number))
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

define("getNewApplication", "empty", "new_application_reply", function(view)
  local id = { number = view:new_app_number(), cluster_timestamp = view.scheduler.timestamp }
  return {
    id = id,
    largest = reports.resource(view.scheduler, view.scheduler:largest_container()),
  }
end)

define("submitApplication", "submit_request", "empty", function(view, request)
  view:submit(view.manager.masters, request.submission)
end)

define("getApplicationReport", "app_request", "app_report_reply", function(view, request)
  return {
    report = reports.app(view, find_app(view, request.id)),
  }
end)

define_forked("getApplications", "apps_request", "apps_reply", function(view, request)
  return reply_of(view:find_apps(request), function(record)
    return reports.app(view, record)
  end)
end)

define("forceKillApplication", "app_request", "kill_reply", function(view, request)
  view:kill(find_app(view, request.id), request.diagnostics)
  return { completed = true }
end)

define("moveApplicationAcrossQueues", "move_request", "empty", function(view, request)
  view:move(find_app(view, request.id), request.queue)
end)

define("updateApplicationPriority", "priority_request", "priority_reply", function(view, request)
  local record = find_app(view, request.id)
  view:prioritise(record, request.priority.value)
  return { priority = { value = record.priority } }
end)

define("updateApplicationTimeouts", "expiry_request", "expiry_reply", function(view, request)
  local record = find_app(view, request.id)
  view:set_lifetime(record, (request.expiries[1] or {}).time)
  return { expiries = { { time = (view:lifetime(record)) } } }
end)

define("failApplicationAttempt", "attempt_request", "empty", function(view, request)
  local record = find_app(view, request.id.app)
  if view:attempt(record, request.id.attempt).finished == 0 then
    view:change_app(record, "fail an attempt of", function()
      view.manager.masters:fail_attempt(record, view.account.user)
    end)
  end
end)

define("getApplicationAttempts", "app_request", "attempts_reply", function(view, request)
  local record = find_app(view, request.id)
  return reply_of(view:attempts(record), function(attempt)
    return reports.attempt(view, record, attempt)
  end)
end)

define("getApplicationAttemptReport", "attempt_request", "attempts_reply", function(view, request)
  local record = find_app(view, request.id.app)
  return {
    reports = {
      reports.attempt(view, record, view:attempt(record, request.id.attempt)),
    },
  }
end)

---@param view heddle.YarnView
---@param attempt table
---@param number? number
---@return table
local function containers_reply(view, attempt, number)
  local record = find_app(view, attempt.app)
  if not number then
    view:attempt(record, attempt.attempt)
  end
  return reply_of(view:containers(record, attempt.attempt, number), function(container)
    return reports.container(view, record, container)
  end)
end

define_forked("getContainers", "attempt_request", "containers_reply", function(view, request)
  return containers_reply(view, request.id)
end)

define("getContainerReport", "container_request", "containers_reply", function(view, request)
  return containers_reply(view, request.id.attempt, request.id.number)
end)

define("signalToContainer", "container_request", "empty", function(view, request)
  local id = request.id
  local record = find_app(view, id.attempt.app)
  view:change_app(record, "signal a container of", function()
    view.manager.node_client:signal(
      view:containers(record, id.attempt.attempt, id.number)[1].run,
      refusal.check(SIGNALS[request.signal], "there is no such signal")
    )
  end)
end)

define_forked("getClusterMetrics", "empty", "cluster_metrics_reply", function(view)
  local counts = view:count_nodes()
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

define_forked("getClusterNodes", "nodes_request", "nodes_reply", function(view, request)
  return reply_of(view:nodes(request.states), function(node)
    return reports.node(view, node)
  end)
end)

define_forked("getQueueInfo", "queue_request", "queue_reply", function(view, request)
  return { queue = reports.queue(view, request) }
end)

define_forked("getQueueUserAcls", "empty", "queue_acls_reply", function(view)
  return { queues = view.scheduler:queue_rights(view.account) }
end)

--- A token must not beget others, or it would never end.
---@param view heddle.YarnView
---@param verb string
---@param action fun(): table?
---@return table?
local function with_ticket(view, verb, action)
  if not view.account.principal then
    refusal.raise_as("denied", "it takes a Kerberos ticket to %s a delegation token", verb)
  end
  return view:change(verb .. " a delegation token", nil, action)
end

define("getDelegationToken", "delegation_request", "delegation", function(view, request)
  return with_ticket(view, "get", function()
    return { token = view.manager.delegation_tokens:issue(view.account, request.renewer) }
  end)
end)

define("renewDelegationToken", "delegation", "renewal", function(view, request)
  return with_ticket(view, "renew", function()
    return { expires = view.manager.delegation_tokens:renew(view.account.user, request.token) }
  end)
end)

define("cancelDelegationToken", "delegation", "empty", function(view, request)
  return with_ticket(view, "cancel", function()
    view.manager.delegation_tokens:cancel(view.account.user, request.token)
  end)
end)

define("getResourceTypeInfo", "empty", "resource_types_reply", function(view)
  return { types = view.scheduler:resource_types() }
end)

define("getResourceProfiles", "empty", "empty", function()
  refusal.raise_as("YARNFeatureNotEnabledException", "Heddle does not support resource profiles")
end)

return methods

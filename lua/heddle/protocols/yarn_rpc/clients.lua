--- ApplicationClientProtocol.
local changes = require("heddle.protocols.changes")
local ids = require("heddle.util.ids")
local refusal = require("heddle.util.refusal")
local reports = require("heddle.protocols.yarn_rpc.reports")
local views = require("heddle.protocols.yarn_views")

local methods, define, define_forked = require("heddle.protocols.yarn_rpc.methods")()

local SIGNALS = { "OUTPUT_THREAD_DUMP", "GRACEFUL_SHUTDOWN", "FORCEFUL_SHUTDOWN" }

---@param manager heddle.Manager
---@param id table
---@return heddle.AppRecord
local function find_app(manager, id)
  return manager.scheduler.records:find(ids.app(id.cluster_timestamp, id.number))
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

define("getNewApplication", "empty", "new_application_reply", function(manager)
  local id =
    { number = changes.new_app_number(manager), cluster_timestamp = manager.scheduler.timestamp }
  return {
    id = id,
    largest = reports.resource(manager.scheduler, manager.scheduler:largest_container()),
  }
end)

define("submitApplication", "submit_request", "empty", function(manager, request, account)
  changes.submit(manager, account, manager.masters, request.submission)
end)

define(
  "getApplicationReport",
  "app_request",
  "app_report_reply",
  function(manager, request, account)
    return {
      report = reports.app(
        manager,
        find_app(manager, request.id),
        account,
        views.app_reporter(manager, account)
      ),
    }
  end
)

define_forked("getApplications", "apps_request", "apps_reply", function(manager, request, account)
  local report_on = views.app_reporter(manager, account)
  return reply_of(views.find_apps(manager, request), function(record)
    return reports.app(manager, record, account, report_on)
  end)
end)

define("forceKillApplication", "app_request", "kill_reply", function(manager, request, account)
  changes.to_app(manager, account, find_app(manager, request.id), "kill", request.diagnostics)
  return { completed = true }
end)

define("moveApplicationAcrossQueues", "move_request", "empty", function(manager, request, account)
  changes.to_app(manager, account, find_app(manager, request.id), "move", request.queue)
end)

define(
  "updateApplicationPriority",
  "priority_request",
  "priority_reply",
  function(manager, request, account)
    local record = find_app(manager, request.id)
    changes.to_app(manager, account, record, "prioritise", request.priority.value)
    return { priority = { value = record.priority } }
  end
)

define(
  "updateApplicationTimeouts",
  "expiry_request",
  "expiry_reply",
  function(manager, request, account)
    local record = find_app(manager, request.id)
    changes.to_app(
      manager,
      account,
      record,
      "set the lifetime of",
      (request.expiries[1] or {}).time
    )
    return { expiries = { { time = (views.lifetime(manager, record)) } } }
  end
)

define("failApplicationAttempt", "attempt_request", "empty", function(manager, request, account)
  local record = find_app(manager, request.id.app)
  if views.attempt(manager, record, request.id.attempt, account).finished == 0 then
    changes.to_app(manager, account, record, "fail an attempt of")
  end
end)

define(
  "getApplicationAttempts",
  "app_request",
  "attempts_reply",
  function(manager, request, account)
    local record = find_app(manager, request.id)
    return reply_of(views.attempts(manager, record, account), function(attempt)
      return reports.attempt(manager, record, attempt)
    end)
  end
)

define(
  "getApplicationAttemptReport",
  "attempt_request",
  "attempts_reply",
  function(manager, request, account)
    local record = find_app(manager, request.id.app)
    return {
      reports = {
        reports.attempt(
          manager,
          record,
          views.attempt(manager, record, request.id.attempt, account)
        ),
      },
    }
  end
)

---@param manager heddle.Manager
---@param account heddle.Account
---@param attempt table
---@param number? number
---@return table
local function containers_reply(manager, account, attempt, number)
  local record = find_app(manager, attempt.app)
  views.attempt(manager, record, attempt.attempt, account)
  return reply_of(views.containers(manager, record, attempt.attempt, number), function(container)
    return reports.container(manager, record, container)
  end)
end

define_forked(
  "getContainers",
  "attempt_request",
  "containers_reply",
  function(manager, request, account)
    return containers_reply(manager, account, request.id)
  end
)

define(
  "getContainerReport",
  "container_request",
  "containers_reply",
  function(manager, request, account)
    return containers_reply(manager, account, request.id.attempt, request.id.number)
  end
)

define("signalToContainer", "container_request", "empty", function(manager, request, account)
  local id = request.id
  local record = find_app(manager, id.attempt.app)
  changes.to_app(manager, account, record, "signal a container of", function()
    manager.node_client:signal(
      views.containers(manager, record, id.attempt.attempt, id.number)[1].run,
      refusal.check(SIGNALS[request.signal], "there is no such signal")
    )
  end)
end)

define_forked("getClusterMetrics", "empty", "cluster_metrics_reply", function(manager)
  local counts = views.count_nodes(manager)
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

define_forked("getClusterNodes", "nodes_request", "nodes_reply", function(manager, request)
  return reply_of(views.nodes(manager, request.states), function(node)
    return reports.node(manager, node)
  end)
end)

define_forked("getQueueInfo", "queue_request", "queue_reply", function(manager, request, account)
  return { queue = reports.queue(manager, request, account) }
end)

define_forked("getQueueUserAcls", "empty", "queue_acls_reply", function(manager, _, account)
  return { queues = manager.scheduler:queue_rights(account) }
end)

--- A token must not beget others, or it would never end.
---@param manager heddle.Manager
---@param account heddle.Account
---@param verb string
---@param action fun(): table?
---@return table?
local function with_ticket(manager, account, verb, action)
  if not account.principal then
    refusal.raise_as("denied", "it takes a Kerberos ticket to %s a delegation token", verb)
  end
  return changes.make(manager, account, verb .. " a delegation token", nil, action)
end

define("getDelegationToken", "delegation_request", "delegation", function(manager, request, account)
  return with_ticket(manager, account, "get", function()
    return { token = manager.delegation_tokens:issue(account, request.renewer) }
  end)
end)

define("renewDelegationToken", "delegation", "renewal", function(manager, request, account)
  return with_ticket(manager, account, "renew", function()
    return { expires = manager.delegation_tokens:renew(account.user, request.token) }
  end)
end)

define("cancelDelegationToken", "delegation", "empty", function(manager, request, account)
  return with_ticket(manager, account, "cancel", function()
    manager.delegation_tokens:cancel(account.user, request.token)
  end)
end)

define("getResourceTypeInfo", "empty", "resource_types_reply", function(manager)
  return { types = manager.scheduler:resource_types() }
end)

define("getResourceProfiles", "empty", "empty", function()
  refusal.raise_as("YARNFeatureNotEnabledException", "Heddle does not support resource profiles")
end)

return methods

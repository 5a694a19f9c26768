--- /ws/v1/cluster/apps, and appstatistics.
local ids = require("heddle.util.ids")
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local rest = require("heddle.protocols.yarn_rest.rest")
local states = require("heddle.scheduler.states")
local submissions = require("heddle.protocols.yarn_rest.submissions")
local View = require("heddle.protocols.yarn_view")

local routes, route, forked_get = rest.new_routes()

local NONE = {}

---@param app table
---@return table
local function timeout_of(app)
  return { type = "LIFETIME", expiryTime = app.expiry, remainingTimeInSeconds = app.seconds_left }
end

---@param view heddle.YarnView
---@param record heddle.AppRecord
---@param app table
---@return table
local function usage_of(view, record, app)
  local pending, nothing = { memory = 0, vcores = 0 }, rest.resource(view.scheduler, NONE)
  for _, ask in ipairs(view.scheduler.facts.app.wrap(record.object).asks) do
    pending.memory, pending.vcores =
      pending.memory + ask.memory * ask.count, pending.vcores + ask.vcores * ask.count
  end
  local usage = {
    partitionName = app.label or "",
    used = rest.resource(view.scheduler, app),
    reserved = nothing,
    pending = rest.resource(view.scheduler, pending),
    amUsed = rest.resource(view.scheduler, app.master_run and record.launch.size or NONE),
    amLimit = nothing,
    userAmLimit = nothing,
  }
  return { resourceUsagesByPartition = { usage } }
end

--- Of one that has ended, YARN gives -1 for all that it holds.
---@param view heddle.YarnView
---@param record heddle.AppRecord
---@param app table
---@return table
local function describe(view, record, app)
  local run, ended = app.master_run, app.finished and -1
  local web, logs
  if run then
    web, logs = view:places_of(run)
  end
  return {
    id = app.id,
    user = app.user,
    name = app.name,
    queue = app.queue,
    state = app.state,
    finalStatus = app.final_status,
    progress = app.progress * 100,
    trackingUI = app.state == "ACCEPTED" and "UNASSIGNED"
      or app.state == "RUNNING" and "ApplicationMaster"
      or "History",
    trackingUrl = app.state ~= "ACCEPTED" and app.tracking_url or nil,
    diagnostics = app.diagnostics,
    clusterId = view.scheduler.timestamp,
    applicationType = app.type,
    applicationTags = table.concat(app.tags, ","),
    priority = app.priority,
    startedTime = app.submitted,
    launchTime = app.launched or 0,
    finishedTime = app.finished or 0,
    elapsedTime = (app.finished or view.scheduler:now()) - app.submitted,
    amContainerLogs = logs,
    amHostHttpAddress = web,
    amRPCAddress = app.rpc_port >= 0 and ("%s:%d"):format(app.host, app.rpc_port) or nil,
    masterNodeId = run and ("%s:%d"):format(run.host, run.port),
    allocatedMB = ended or app.memory,
    allocatedVCores = ended or app.vcores,
    reservedMB = ended or 0,
    reservedVCores = ended or 0,
    runningContainers = ended or app.containers,
    memorySeconds = app.memory_seconds,
    vcoreSeconds = app.vcore_seconds,
    queueUsagePercentage = app.queue_percent,
    clusterUsagePercentage = app.cluster_percent,
    resourceSecondsMap = { entry = { key = "vcores", value = ("%d"):format(app.vcore_seconds) } },
    preemptedResourceMB = app.preempted.memory or 0,
    preemptedResourceVCores = app.preempted.vcores or 0,
    numNonAMContainerPreempted = app.preempted.tasks or 0,
    numAMContainerPreempted = app.preempted.masters or 0,
    preemptedMemorySeconds = math.floor(app.preempted.memory_seconds or 0),
    preemptedVcoreSeconds = math.floor(app.preempted.vcore_seconds or 0),
    preemptedResourceSecondsMap = json.object({}),
    logAggregationStatus = not app.aggregates_logs and "DISABLED" or nil,
    unmanagedApplication = app.unmanaged,
    appNodeLabelExpression = record.asks_label or "",
    amNodeLabelExpression = app.label or "",
    resourceInfo = record.object and usage_of(view, record, app),
    timeouts = { timeout = { timeout_of(app) } },
  }
end

forked_get("apps", function(view, request)
  local limit = request:number("limit")
  refusal.check(not limit or limit > 0, "limit value must be greater then 0")
  local wanted = request:list("states", View.APP_STATES)
  local found = view:find_apps({
    states = wanted[1] and wanted or request:list("state", View.APP_STATES),
    final_status = request:list(
      "finalStatus",
      { "UNDEFINED", "SUCCEEDED", "FAILED", "KILLED", "ENDED" }
    )[1],
    users = { request:text("user") },
    queues = { request:text("queue") },
    types = request:list("applicationTypes"),
    tags = request:list("applicationTags"),
    name = request:text("name"),
    limit = limit,
    started_from = request:number("startedTimeBegin"),
    started_to = request:number("startedTimeEnd"),
    finished_from = request:number("finishedTimeBegin"),
    finished_to = request:number("finishedTimeEnd"),
  })
  local left_out = request:list("deSelects")
  for index, record in ipairs(found) do
    found[index] = json.deferred(function()
      local described = describe(view, record, view:app(record))
      for _, field in ipairs(left_out) do
        described[field] = nil
      end
      return described
    end)
  end
  return { apps = json.object({ app = found[1] and found }) }
end)

forked_get("appstatistics", function(view, request)
  local wanted, types, items =
    request:list("states", View.APP_STATES), request:list("applicationTypes"), {}
  refusal.check(#types <= 1, "we temporarily support at most one applicationType")
  for index, state in ipairs(wanted[1] and wanted or View.APP_STATES) do
    items[index] = {
      state = state:upper(),
      type = (types[1] or "*"):lower(),
      count = #view:find_apps({ states = { state }, types = types }),
    }
  end
  return { appStatInfo = { statItem = items } }
end)

---@param view heddle.YarnView
---@param id string
---@return string
local function address_of(view, id)
  return ("%s/ws/v1/cluster/apps/%s"):format(view:web_address(), id)
end

route("POST", "apps/new-application", function(view)
  local id = ids.app(view.scheduler.timestamp, view:new_app_number())
  return {
    ["application-id"] = id,
    ["maximum-resource-capability"] = rest.resource(
      view.scheduler,
      view.scheduler:largest_container()
    ),
  }
end)

route("POST", "apps", function(view, request)
  if not view.scheduler:setting("yarn.webapp.enable-rest-app-submissions") then
    refusal.raise_as("denied", "App submission via REST is disabled.")
  end
  view:submit(view.manager.masters, submissions.from_json(request.body))
  return nil, 202, address_of(view, request.body["application-id"])
end)

--- A route about one application.
---@param method string
---@param path string
---@param handle fun(view: heddle.YarnView, record: heddle.AppRecord, request: heddle.RestRequest, ...: string): table, integer?, string?
local function app_route(method, path, handle)
  route(method, "apps/*" .. path, function(view, request, id, ...)
    refusal.check(
      id:find("^application_%d+_%d+$"),
      "Invalid ApplicationId: it is like application_1767614400000_0007"
    )
    return handle(view, view.scheduler.records:find(id), request, ...)
  end)
end

app_route("GET", "", function(view, record)
  return { app = describe(view, record, view:app(record)) }
end)

for _, field in ipairs({ "state", "queue", "priority" }) do
  app_route("GET", "/" .. field, function(view, record)
    return { [field] = view:stored_report(record)[field] }
  end)
end

app_route("PUT", "/state", function(view, record, request)
  refusal.check(
    request.body.state == "KILLED" or request.body.state == states.published(record.state),
    "Only 'KILLED' is allowed as a target state."
  )
  if request.body.state == states.published(record.state) or record.finished then
    return { state = states.published(record.state) }
  end
  view:kill(record, request.body.diagnostics and tostring(request.body.diagnostics))
  return { state = states.published(record.state) }, 202, address_of(view, record.id) .. "/state"
end)

app_route("PUT", "/queue", function(view, record, request)
  refusal.check(type(request.body.queue) == "string", "the body must name a queue")
  view:move(record, request.body.queue)
  return { queue = record.queue }
end)

app_route("PUT", "/priority", function(view, record, request)
  view:prioritise(record, submissions.whole(request.body.priority, "priority"))
  return { priority = record.priority }
end)

app_route("GET", "/timeouts", function(view, record)
  return { timeouts = { timeout = { timeout_of(view:app(record)) } } }
end)

app_route("GET", "/timeouts/LIFETIME", function(view, record)
  return { timeout = timeout_of(view:app(record)) }
end)

app_route("PUT", "/timeout", function(view, record, request)
  local given = type(request.body.timeout) == "table" and request.body.timeout or request.body
  view:set_lifetime(record, given.expiryTime)
  return { timeout = timeout_of(view:app(record)) }
end)

app_route("GET", "/appattempts", function(view, record)
  local attempts = view:attempts(record)
  for index, attempt in ipairs(attempts) do
    local run, web, logs = attempt.run, "", ""
    if run then
      web, logs = view:places_of(run)
    end
    attempts[index] = {
      id = attempt.number,
      appAttemptId = attempt.id,
      appAttemptState = attempt.state,
      startTime = attempt.started,
      finishedTime = attempt.finished,
      containerId = run and run.id or "",
      nodeId = run and ("%s:%d"):format(run.host, run.port) or "",
      nodeHttpAddress = web,
      logsLink = logs,
      blacklistedNodes = "",
      nodesBlacklistedBySystem = "",
      exportPorts = "null",
    }
  end
  return { appAttempts = { appAttempt = attempts } }
end)

---@param id string
---@return integer
local function attempt_number(id)
  return refusal.check(
    tonumber(id:match("^appattempt_%d+_%d+_(%d%d?%d?%d?%d?%d?)$") or ""),
    "Invalid AppAttemptId"
  )
end

app_route("GET", "/appattempts/*", function(view, record, _, id)
  local attempt = view:attempt(record, attempt_number(id))
  return {
    appAttemptId = attempt.id,
    appAttemptState = attempt.state,
    host = attempt.host,
    rpcPort = ("%d"):format(attempt.rpc_port), -- On this route alone, YARN quotes its numbers.
    trackingUrl = attempt.tracking_url,
    originalTrackingUrl = attempt.original_tracking_url,
    diagnosticsInfo = attempt.diagnostics,
    amContainerId = attempt.run and attempt.run.id,
    startedTime = ("%d"):format(attempt.started),
    finishedTime = ("%d"):format(attempt.finished),
  }
end)

---@param view heddle.YarnView
---@param container table
---@return table
local function describe_container(view, container)
  local run, size = container.run, container.size
  local node, web, logs = ("%s:%d"):format(run.host, run.port), view:places_of(run)
  local entries = {
    { key = "memory-mb", value = ("%d"):format(size.memory) },
    { key = "vcores", value = ("%d"):format(size.vcores) },
  }
  return {
    containerId = run.id,
    allocatedMB = ("%d"):format(size.memory),
    allocatedVCores = ("%d"):format(size.vcores),
    allocatedResources = { entry = entries },
    assignedNodeId = node,
    nodeId = node,
    priority = ("%d"):format(container.priority),
    startedTime = ("%d"):format(run.started),
    finishedTime = "0",
    elapsedTime = ("%d"):format(view.scheduler:now() - run.started),
    logUrl = logs,
    containerExitStatus = "0",
    containerState = "RUNNING",
    nodeHttpAddress = "http://" .. web,
    exposedPorts = "",
  }
end

app_route("GET", "/appattempts/*/containers", function(view, record, _, id)
  local containers = view:containers(record, attempt_number(id))
  for index, container in ipairs(containers) do
    containers[index] = describe_container(view, container)
  end
  return { container = containers[2] and containers or containers[1] }
end)

app_route("GET", "/appattempts/*/containers/*", function(view, record, _, id, container)
  local number = refusal.check(select(3, ids.parse_container(container)), "Invalid ContainerId")
  return describe_container(view, view:containers(record, attempt_number(id), number)[1])
end)

return routes

--- Hadoop RPC's rarer methods. Each names its request and reply, as core/rpc/proto has them.
local C = require("heddle.native").C
local accounts = require("heddle.manager.accounts")
local apps = require("heddle.manager.apps")
local audit = require("heddle.manager.audit")
local ffi = require("ffi")
local fibers = require("heddle.manager.fibers")
local ids = require("heddle.util.ids")
local log = require("heddle.util.log")
local masters = require("heddle.manager.masters")
local nodes = require("heddle.manager.nodes")
local operations = require("heddle.manager.operations")
local protobuf = require("heddle.manager.protobuf")
local records = require("heddle.manager.records")
local refusal = require("heddle.util.refusal")
local reloads = require("heddle.manager.reloads")
local reports = require("heddle.manager.yarn.reports")
local server = require("heddle.manager.server")
local store = require("heddle.manager.store")
local text = require("heddle.util.text")
local yarn_reservations = require("heddle.manager.yarn.reservations")

local YARN_EXCEPTIONS = "org.apache.hadoop.yarn.exceptions."
local EXCEPTIONS = {
  invalid = "YarnException",
  fault = "YarnException",
  denied = "YarnException",
  unavailable = "YarnException",
  unknown = "YarnException",
}

--- By protocol, then by name.
local methods =
  { clients = setmetatable({}, { __index = yarn_reservations.calls }), masters = {}, admin = {} }

---@param protocol table
---@param name string
---@param request string
---@param reply string
---@param handle fun(request: table, caller: any): table?
local function define(protocol, name, request, reply, handle)
  protocol[name] = { request = request, reply = reply, handle = handle }
end

---@param id table
---@return heddle.Record
local function find_app(id)
  return records.find(ids.app(id.cluster_timestamp, id.number))
end

---@return table
local function largest_container()
  return reports.resource(server.cluster.facts:resources(C.engine_largest_container(server.engine)))
end

--- Returns a test of whether any of its arguments is wanted. An empty filter wants everything.
---@param wanted string[]
---@return fun(...: string): boolean
local function filter(wanted)
  local set = {}
  for _, value in ipairs(wanted) do
    set[value:lower()] = true
  end
  return function(...)
    for _, value in ipairs({ ... }) do
      if set[value:lower()] then
        return true
      end
    end
    return #wanted == 0
  end
end

define(methods.clients, "getNewApplication", "empty", "new_application_reply", function()
  local id = { number = records.new_number(), cluster_timestamp = server.timestamp }
  if store.settle() then
    store.require_working()
  end
  return { id = id, largest = largest_container() }
end)

define(methods.clients, "submitApplication", "submit_request", "empty", function(request, account)
  operations.acknowledge_submission(audit.attempt(account, "submit", nil, function()
    return masters.submit(account, request.submission)
  end))
end)

define(
  methods.clients,
  "getApplicationReport",
  "app_request",
  "app_report_reply",
  function(request, account)
    return { report = reports.app(find_app(request.id), account, apps.controlled_by(account)) }
  end
)

define(methods.clients, "getApplications", "apps_request", "apps_reply", function(request, account)
  local found, controls = {}, apps.controlled_by(account)
  local types, states, users = filter(request.types), filter(request.states), filter(request.users)
  local queues, tags, name = filter(request.queues), filter(request.tags), filter({ request.name })
  for _, record in ipairs(records.all()) do
    local wanted = types(record.type)
      and states(record.state)
      and users(record.user)
      and queues(record.queue, text.last_part(record.queue, "."))
      and tags(unpack(record.tags))
      and name(record.name)
    if wanted and #found < (request.limit or math.huge) then
      table.insert(found, reports.app(record, account, controls))
    end
  end
  return { reports = found }
end)

define(
  methods.clients,
  "forceKillApplication",
  "app_request",
  "kill_reply",
  function(request, account)
    local record = find_app(request.id)
    apps.require_control(account, record, "kill")
    apps.kill(record, account.user, request.diagnostics)
    audit.done(account, "kill", record.id)
    operations.acknowledge()
    return { completed = true }
  end
)

define(
  methods.clients,
  "moveApplicationAcrossQueues",
  "move_request",
  "empty",
  function(request, account)
    local record = find_app(request.id)
    apps.require_control(account, record, "move")
    audit.attempt(account, "move", record.id .. " " .. request.queue, function()
      apps.move(record, request.queue, account)
    end)
    operations.acknowledge()
  end
)

define(methods.clients, "getClusterMetrics", "empty", "cluster_metrics_reply", function()
  local counts = { RUNNING = 0, DRAINING = 0, UNHEALTHY = 0, LOST = 0, SHUTDOWN = 0, REBOOTED = 0 }
  for _, node in ipairs(nodes.reports()) do
    counts[node.state] = counts[node.state] + 1
  end
  local metrics = {
    nodes = counts.RUNNING + counts.DRAINING + counts.UNHEALTHY,
    active = counts.RUNNING,
    decommissioning = counts.DRAINING,
    unhealthy = counts.UNHEALTHY,
    lost = counts.LOST,
    shut_down = counts.SHUTDOWN,
  }
  return { metrics = metrics }
end)

define(methods.clients, "getClusterNodes", "nodes_request", "nodes_reply", function(request)
  local found, states = {}, filter(request.states)
  for _, node in ipairs(nodes.reports()) do
    local report = reports.node(node)
    found[#found + 1] = states(report.state) and report or nil
  end
  return { reports = found }
end)

define(methods.clients, "getQueueInfo", "queue_request", "queue_reply", function(request, account)
  return { queue = reports.queue(request, account) }
end)

define(methods.clients, "getQueueUserAcls", "empty", "queue_acls_reply", function(_, account)
  return { queues = server.cluster:queue_rights(account) }
end)

define(methods.clients, "getResourceTypeInfo", "empty", "resource_types_reply", function()
  return { types = reports.resource_types() }
end)

define(methods.clients, "getResourceProfiles", "empty", "empty", function()
  refusal.raise_as("YARNFeatureNotEnabledException", "Heddle does not support resource profiles")
end)

define(methods.admin, "refreshQueues", "empty", "empty", function(_, account)
  accounts.require_admin(account, "reload")
  local ok, problem = refusal.catch(audit.attempt, account, "reload", nil, function()
    reloads.reload(account.user)
  end)
  if not ok then
    refusal.raise("java.io.IOException: Failed to re-init queues : %s", problem.message)
  end
  operations.acknowledge()
end)

define(
  methods.masters,
  "registerApplicationMaster",
  "register_master_request",
  "register_master_reply",
  function(request, record)
    masters.register(record, request)
    return {
      largest = largest_container(),
      acls = record.launch.acls,
      queue = record.queue,
      counted = server.engine.settings.memory_only and { "MEMORY" } or { "MEMORY", "CPU" },
      resource_types = reports.resource_types(),
    }
  end
)

define(
  methods.masters,
  "finishApplicationMaster",
  "finish_master_request",
  "finish_master_reply",
  function(request, record)
    masters.unregister(record, request)
    -- Until this is true, a master keeps asking.
    return { unregistered = not store.settle() }
  end
)

--- The application whose master holds this token.
---@param call any
---@param method string
---@return heddle.Record
local function identify_master(call, method)
  local token = protobuf.decode(
    "master_token_identifier",
    ffi.string(call.caller.token.data, call.caller.token.len)
  )
  local record = find_app(token.attempt.app)
  if
    record.attempt ~= token.attempt.attempt
    or (record.finished and method ~= "finishApplicationMaster")
  then
    refusal.raise_as("ApplicationAttemptNotFoundException", "this attempt of %s is over", record.id)
  end
  return record
end

---@param call any
---@return heddle.Account
local function identify_user(call)
  local claimed = call.caller.claimed_user
  return accounts.identify(call.caller.peer, claimed ~= nil and ffi.string(claimed) or nil)
end

local PROTOCOLS = {
  ApplicationClientProtocolPB = { methods = methods.clients, identify = identify_user },
  ResourceManagerAdministrationProtocolPB = { methods = methods.admin, identify = identify_user },
  ApplicationMasterProtocolPB = { methods = methods.masters, identify = identify_master },
}

--- An answer waits until what it tells of is stored, so that no crash makes it untrue.
---@param call any
---@param actor heddle.Actor # Gets its user, once that is known.
local function answer(call, actor)
  local name, body = ffi.string(call.method), ffi.string(call.body.data, call.body.len)
  local protocol = PROTOCOLS[ffi.string(call.protocol):match("[^.]*$")]
  local method = protocol and protocol.methods[name]
  if method then
    local caller = protocol.identify(call, name)
    actor.user = caller.user
    fibers.work_for(call.caller.quota)
    local reply = protobuf.encode(
      method.reply,
      method.handle(protobuf.decode(method.request, body), caller) or {}
    )
    store.settle()
    C.rpc_reply_packed(call, reply, #reply)
  elseif not protocol and name == "registerNodeManager" then
    nodes.register(call, protobuf.decode("register_node_request", body))
  else
    C.rpc_fail_unknown_method(call)
  end
end

---@param problem heddle.Refusal
---@param method string
---@return string
local function exception_for(problem, method)
  local is_about_app = problem.kind == "unknown" and not method:find("Reservation")
  return is_about_app and "ApplicationNotFoundException" or EXCEPTIONS[problem.kind] or problem.kind
end

---@param call any # A struct rpc_call.
return function(call)
  local actor = { from = accounts.origin(call.caller.peer) }
  local ok, problem = refusal.catch(answer, call, actor)
  if ok then
    return
  elseif problem.kind == "throttled" then
    return C.rpc_fail(call, "org.apache.hadoop.ipc.RetriableException", "%s", problem.message)
  elseif problem.kind == "fault" then
    log.warn("%s", problem.message)
  elseif problem.kind == "denied" then
    audit.denied(actor, ffi.string(call.method), problem.message)
  end
  store.settle()
  local prefix = problem.kind == "denied" and "org.apache.hadoop.security.AccessControlException: "
    or ""
  C.rpc_fail(
    call,
    YARN_EXCEPTIONS .. exception_for(problem, ffi.string(call.method)),
    "%s",
    prefix .. problem.message
  )
end

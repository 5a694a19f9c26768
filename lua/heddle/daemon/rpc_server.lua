--- Hadoop RPC's rarer methods. Who is calling, and which exception a refusal is; and a master's coming
--- and going.
local C = require("heddle.native").C
local accounts = require("heddle.daemon.security.accounts")
local audit = require("heddle.daemon.security.audit")
local callers = require("heddle.daemon.security.kerberos")
local changes = require("heddle.protocols.changes")
local delegation = require("heddle.daemon.security.delegation_tokens")
local ffi = require("ffi")
local fibers = require("heddle.daemon.fibers")
local forks = require("heddle.daemon.forks")
local ids = require("heddle.util.ids")
local log = require("heddle.util.log")
local masters = require("heddle.drivers.application_master")
local methods = require("heddle.protocols.yarn_rpc.methods")
local nodes = require("heddle.daemon.nodes.tracker")
local protobuf = require("heddle.hadoop.protobuf")
local records = require("heddle.scheduler.apps.records")
local refusal = require("heddle.util.refusal")
local reports = require("heddle.protocols.yarn_rpc.reports")
local server = require("heddle.daemon.server")
local signing = require("heddle.daemon.security.signing")
local store = require("heddle.daemon.store")

local YARN_EXCEPTIONS = "org.apache.hadoop.yarn.exceptions."
local EXCEPTIONS = {
  invalid = "YarnException",
  fault = "YarnException",
  denied = "YarnException",
  unavailable = "YarnException",
  unknown = "YarnException",
}

require("heddle.protocols.yarn_rpc.admin")
require("heddle.protocols.yarn_rpc.clients")
require("heddle.protocols.yarn_rpc.reservations")

local define = methods.definer(methods.masters)

define(
  "registerApplicationMaster",
  "register_master_request",
  "register_master_reply",
  function(request, record)
    masters.register(record, request)
    return {
      largest = reports.resource(changes.largest_container(record.object)),
      client_key = callers.need_tickets() and signing.client_key(record) or nil,
      acls = record.launch.acls,
      queue = record.queue,
      counted = server.engine.settings.memory_only and { "MEMORY" } or { "MEMORY", "CPU" },
      resource_types = reports.resource_types(),
    }
  end
)

define(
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
  local record =
    records.find(ids.app(token.attempt.app.cluster_timestamp, token.attempt.app.number))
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
  local caller = call.caller
  local claimed = caller.claimed_user ~= nil and ffi.string(caller.claimed_user) or nil
  if caller.principal ~= nil then
    return callers.with_ticket(caller.peer, ffi.string(caller.principal), claimed)
  elseif callers.need_tickets() then
    local identifier = delegation.read(ffi.string(caller.token.data, caller.token.len))
    return callers.account_of(caller.peer, identifier.owner)
  end
  return accounts.identify(caller.peer, claimed)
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
    local function render()
      local request = protobuf.decode(method.request, body)
      return protobuf.encode(method.reply, method.handle(request, caller) or {}, true)
    end
    local reply = forks.run_for(call.caller.quota, method.surveys, render)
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

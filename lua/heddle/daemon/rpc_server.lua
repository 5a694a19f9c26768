--- Serves the calls of Hadoop RPC that C leaves to Lua: who is calling, and which exception a refusal is.
local C = require("heddle.native").C
local ffi = require("ffi")
local ids = require("heddle.util.ids")
local log = require("heddle.util.log")
local protobuf = require("heddle.hadoop.protobuf")
local PROTOCOLS = require("heddle.protocols.yarn_rpc")
local refusal = require("heddle.util.refusal")
local View = require("heddle.protocols.yarn_view")

local YARN_EXCEPTIONS = "org.apache.hadoop.yarn.exceptions."
local STANDBY_EXCEPTION = "org.apache.hadoop.ipc.StandbyException"
local EXCEPTIONS = {
  invalid = "YarnException",
  fault = "YarnException",
  denied = "YarnException",
  unavailable = "YarnException",
  unknown = "YarnException",
}

local SERVICES = {
  [PROTOCOLS.ApplicationClientProtocolPB] = "client",
  [PROTOCOLS.ResourceManagerAdministrationProtocolPB] = "admin",
  [PROTOCOLS.HAServiceProtocol] = "ha",
}

--- The application whose master holds this token.
---@param manager heddle.Manager
---@param call any
---@param method string
---@return heddle.AppRecord
local function identify_master(manager, call, method)
  local token = protobuf.decode(
    "master_token_identifier",
    ffi.string(call.caller.token.data, call.caller.token.len)
  )
  local record = manager.scheduler.records:find(
    ids.app(token.attempt.app.cluster_timestamp, token.attempt.app.number)
  )
  if
    record.attempt ~= token.attempt.attempt
    or (record.finished and method ~= "finishApplicationMaster")
  then
    refusal.raise_as("ApplicationAttemptNotFoundException", "this attempt of %s is over", record.id)
  end
  return record
end

---@param manager heddle.Manager
---@param call any
---@return heddle.Account
local function identify_user(manager, call)
  local caller = call.caller
  local claimed = caller.claimed_user ~= nil and ffi.string(caller.claimed_user) or nil
  if caller.principal ~= nil then
    return manager.kerberos:with_ticket(caller.peer, ffi.string(caller.principal), claimed)
  elseif manager.kerberos:is_on() then
    local identifier =
      manager.delegation_tokens:read(ffi.string(caller.token.data, caller.token.len))
    return manager.kerberos:account_of(caller.peer, identifier.owner)
  end
  return manager.accounts:identify(caller.peer, claimed)
end

--- An agent has no name of its own to claim, and so is judged by its account, if that is known.
---@param manager heddle.Manager
---@param call any
local function authorize_node(manager, call)
  if not manager.service_acls:are_on() then
    return
  end
  local caller, accounts, account = call.caller, manager.accounts, nil
  if caller.principal ~= nil then
    account = manager.kerberos:with_ticket(caller.peer, ffi.string(caller.principal))
  elseif caller.token.data == nil then
    local claimed = caller.claimed_user ~= nil and ffi.string(caller.claimed_user) or nil
    account = accounts:identify(
      caller.peer,
      (claimed ~= "heddle-agent" or caller.peer.uid < 0) and claimed or nil
    )
  end
  manager.service_acls:require("nodes", account, ffi.string(caller.peer.ip))
end

--- An answer waits until what it tells of is stored, so that no crash makes it untrue.
---@param manager heddle.Manager
---@param call any
---@param actor heddle.Actor # Gets its user, once that is known.
local function answer(manager, call, actor)
  local name, body = ffi.string(call.method), ffi.string(call.body.data, call.body.len)
  local protocol = PROTOCOLS[ffi.string(call.protocol):match("[^.]*$")]
  local method = protocol and protocol[name]
  if not manager.is_active and protocol ~= PROTOCOLS.HAServiceProtocol then
    refusal.raise_as(STANDBY_EXCEPTION, "%s", manager.election:describe_standby())
  elseif method then
    ---@type any
    local caller = protocol == PROTOCOLS.ApplicationMasterProtocolPB
        and identify_master(manager, call, name)
      or manager.accounts:complete(identify_user(manager, call))
    actor.user = caller.user
    if SERVICES[protocol] then
      manager.service_acls:require(SERVICES[protocol], caller, ffi.string(call.caller.peer.ip))
    end
    manager.fibers:work_for(call.caller.quota)
    local function render()
      local request = protobuf.decode(method.request, body)
      return protobuf.encode(
        method.reply,
        method.handle(View.new(manager, caller), request, caller) or {},
        true
      )
    end
    local reply = manager.forks:run_for(call.caller.quota, method.forked, render)
    manager.store:settle()
    C.rpc_reply_packed(call, reply, #reply)
  elseif not protocol and name == "registerNodeManager" then
    authorize_node(manager, call)
    local reply = manager.node_tracker:register(call, protobuf.decode("registering_node", body))
    C.rpc_reply_packed(call, reply, #reply)
  else
    C.rpc_fail_unknown_method(call)
  end
end

---@param problem heddle.Refusal
---@param method string
---@return string
local function exception_for(problem, method)
  local is_about_app = problem.kind == "unknown" and not method:find("Reservation")
  local name = is_about_app and "ApplicationNotFoundException"
    or EXCEPTIONS[problem.kind]
    or problem.kind
  return name:find(".", 1, true) and name or YARN_EXCEPTIONS .. name
end

---@param manager heddle.Manager
---@param call any # A struct rpc_call.
return function(manager, call)
  manager.reloads:await_policy()
  local actor = { from = manager.accounts.origin(call.caller.peer) }
  local ok, problem = refusal.catch(answer, manager, call, actor)
  if ok then
    return
  elseif problem.kind == "throttled" then
    return C.rpc_fail(call, "org.apache.hadoop.ipc.RetriableException", "%s", problem.message)
  elseif problem.kind == "fault" then
    log.warn("%s", problem.message)
  elseif problem.kind == "denied" then
    manager.audit:denied(actor, ffi.string(call.method), problem.message)
  end
  manager.store:settle()
  local prefix = problem.kind == "denied" and "org.apache.hadoop.security.AccessControlException: "
    or ""
  C.rpc_fail(call, exception_for(problem, ffi.string(call.method)), "%s", prefix .. problem.message)
end

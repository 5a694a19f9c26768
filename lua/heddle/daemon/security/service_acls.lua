--- Hadoop's service-level authorization: who may use each protocol at all, and from where, as
--- hadoop-policy.xml says.
local acl = require("heddle.util.acl")
local refusal = require("heddle.util.refusal")

---@alias heddle.GuardedProtocol "client"|"admin"|"ha"|"nodes"

---@class heddle.ServiceAcls
---@field private manager heddle.Manager
local ServiceAcls = {}
ServiceAcls.__index = ServiceAcls

local DEFAULTS = "security.service.authorization.default."
local PREFIXES = {
  client = "security.applicationclient.protocol.",
  admin = "security.resourcemanager-administration.protocol.",
  ha = "security.ha.service.protocol.",
  nodes = "security.resourcetracker.protocol.",
}
local EXCEPTION = "org.apache.hadoop.security.authorize.AuthorizationException"

---@param manager heddle.Manager
---@return heddle.ServiceAcls
function ServiceAcls.new(manager)
  return setmetatable({ manager = manager }, ServiceAcls)
end

---@return boolean
function ServiceAcls:are_on()
  return self.manager.scheduler:setting("hadoop.security.authorization")
end

--- Returns why the caller may not use it, if they may not. It may wait.
---@private
---@param service heddle.GuardedProtocol
---@param caller? {user: string, groups: string[]} # An agent with the cluster key is nobody.
---@param ip string
---@return string?
function ServiceAcls:objection(service, caller, ip)
  local config, prefix = self.manager.scheduler.config, PREFIXES[service]
  local function list(name, unset)
    return config:get(prefix .. name) or config:get(DEFAULTS .. name) or unset
  end
  local function names_caller(name, unset)
    return acl.names(acl.parse(list(name, unset)), assert(caller))
  end
  local function names_host(name, unset)
    return self.manager.accounts:is_among_hosts(list(name, unset), ip)
  end
  if caller and (not names_caller("acl", "*") or names_caller("acl.blocked", "")) then
    return ("User %s is not authorized for protocol: see %sacl"):format(caller.user, prefix)
  elseif not names_host("hosts", "*") or names_host("hosts.blocked", "") then
    return ("Host %s is not authorized for protocol: see %shosts"):format(ip, prefix)
  end
end

---@param service heddle.GuardedProtocol
---@param caller? {user: string, groups: string[]}
---@param ip string
function ServiceAcls:require(service, caller, ip)
  local objection = self:are_on() and self:objection(service, caller, ip)
  if objection then
    self.manager.audit:denied(
      { user = caller and caller.user, from = ip },
      service .. " protocol",
      objection
    )
    refusal.raise_as(EXCEPTION, "%s", objection)
  end
end

--- Heddle's commands and YARN's REST must not be a way round. Root and the manager's own user are
--- exempt, on its machine, so that they can reload a file that has shut everybody out.
---@param service heddle.GuardedProtocol
---@param account heddle.Account
function ServiceAcls:require_over_http(service, account)
  local is_exempt = not account.ip or (account.privileged and account.own_name)
  local objection = not is_exempt and self:are_on() and self:objection(service, account, account.ip)
  if objection then
    refusal.raise_as("denied", "%s", objection)
  end
end

return ServiceAcls

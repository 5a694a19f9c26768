--- Who a caller is under Kerberos: the user that a principal stands for, or one that it may act for.
local accounts = require("heddle.daemon.security.accounts")
local acl = require("heddle.util.acl")
local base64 = require("heddle.util.base64")
local C = require("heddle.native").C
local ffi = require("ffi")
local fibers = require("heddle.daemon.fibers")
local networks = require("heddle.util.networks")
local principals = require("heddle.config.principals")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")
local text = require("heddle.util.text")

local callers = {}

--- By configuration, so that a reload brings new rules.
local namers = setmetatable({}, { __mode = "k" })

---@return boolean
function callers.need_tickets()
  return server.settings.kerberos.keytab ~= nil
end

---@param principal string
---@return string
function callers.user_of(principal)
  namers[server.config] = namers[server.config] or principals.namer(server.config)
  return namers[server.config](principal)
end

---@return string
function callers.manager_user()
  return callers.user_of(ffi.string(server.settings.kerberos.principal))
end

---@param peer any
---@param user string
---@return heddle.Account
function callers.account_of(peer, user)
  accounts.check_name(user)
  return {
    user = user,
    groups = accounts.groups(user),
    privileged = false,
    own_name = true,
    uid = C.PEER_STRANGER,
    from = accounts.origin(peer),
  }
end

--- As in an ACL, `*` stands for every host only when it is alone.
---@param hosts string[] # Names, addresses and networks.
---@param ip string
---@return boolean
local function is_among_hosts(hosts, ip)
  if #hosts == 1 and hosts[1] == "*" then
    return true
  end
  for _, host in ipairs(hosts) do
    local network = networks.parse(host) and host or fibers.look_up(C.LOOKUP_ADDRESS, host)
    if networks.has(network or "", ip) then
      return true
    end
  end
  return false
end

---@param proxy string
---@param account heddle.Account
---@param ip string
local function require_proxy_right(proxy, account, ip)
  local function setting(list)
    return server.config:get(("hadoop.proxyuser.%s.%s"):format(proxy, list)) or ""
  end
  if not acl.names(acl.from_lists(setting("users"), setting("groups")), account) then
    refusal.raise_as("denied", "User: %s is not allowed to impersonate %s", proxy, account.user)
  elseif not is_among_hosts(text.split(setting("hosts"), ",\n"), ip) then
    refusal.raise_as("denied", "Unauthorized connection for super-user: %s from IP %s", proxy, ip)
  end
end

--- Only the manager's own user has privilege, and only under that name.
---@param peer any
---@param principal string
---@param claimed? string # Whom it acts for.
---@return heddle.Account
function callers.with_ticket(peer, principal, claimed)
  local own = callers.user_of(principal)
  local user = claimed and claimed ~= "" and callers.user_of(claimed) or own
  local account = callers.account_of(peer, user)
  account.principal, account.own_name = principal, account.user == own
  account.privileged = account.own_name and own == callers.manager_user()
  if not account.own_name then
    require_proxy_right(own, account, ffi.string(peer.ip))
  end
  return account
end

--- SPNEGO. Returns the principal, and the header with which the manager proves itself in turn.
---@param authorization string
---@return string
---@return string
function callers.negotiate(authorization)
  local token = base64.decode(authorization:match("^[Nn]egotiate +(%S+)") or "")
  if (token or "") == "" then
    refusal.raise_as("unproved", "the manager wants a Kerberos ticket; get one with kinit")
  end
  local code, answer = fibers.await(function(ticket)
    C.manager_check_ticket(server.manager, token, #token, ticket)
  end)
  if code ~= C.ANSWER_GIVEN then
    refusal.raise_as("denied", "the Kerberos ticket is refused: %s", answer)
  end
  local principal, proof = answer:match("^(%Z*)%z(.*)$")
  return principal, "Negotiate " .. base64.encode(proof)
end

return callers

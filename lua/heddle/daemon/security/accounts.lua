--- Who a caller is, which groups they are in, and whether they run the cluster.
local acl = require("heddle.util.acl")
local C = require("heddle.native").C
local ffi = require("ffi")
local fibers = require("heddle.daemon.fibers")
local keys = require("heddle.config.keys")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")
local text = require("heddle.util.text")

---@class heddle.Account: heddle.Caller, heddle.Actor
---@field privileged boolean # Root, the manager's own user, or a trusted machine.
---@field own_name boolean # It is not acting under another name.
---@field user string
---@field uid number
---@field connection? integer # Over HTTP.
---@field principal? string # If it has shown a Kerberos ticket.

local accounts = {}

local MAX_CACHED = 100000
local MISSES_CACHED_MS = 30000

local cache, cached = {}, 0

--- The system's answer, remembered for a while.
---@param what integer
---@param key string
---@return string?
local function look_up(what, key)
  local entry, cache_before = cache[what .. key], cache
  if entry and entry.expires >= server.now() then
    return entry.found
  end
  local found = fibers.look_up(what, key)
  if cache ~= cache_before then
    return found -- A refresh came meanwhile, and this answer may be from before it.
  elseif cached >= MAX_CACHED then
    accounts.forget()
  end
  local lifetime = keys.read(server.config, "hadoop.security.groups.cache.secs") * 1000
  cache[what .. key], cached =
    {
      found = found,
      expires = server.now() + (found and lifetime or math.min(lifetime, MISSES_CACHED_MS)),
    }, cached + 1
  return found
end

function accounts.forget()
  cache, cached = {}, 0
end

---@param user string
---@return string[]
function accounts.groups(user)
  local mapping = keys.read(server.config, "hadoop.user.group.static.mapping.overrides") or ""
  for _, entry in ipairs(text.split(mapping, ";")) do
    local name, groups = entry:match("^(.-)%s*=(.*)$")
    if (name or entry) == user then
      return text.split(groups or "", ",")
    end
  end
  return text.split(look_up(C.LOOKUP_GROUPS, user) or "", "\n")
end

--- A stock NodeManager makes a directory of the name.
---@param name string
function accounts.check_name(name)
  if #name > 255 or name:find("[%c/]") or name:find("^[.-]") then
    refusal.raise("a user's name has at most 255 bytes, no slash, and no dot or dash at its start")
  end
end

--- Where a call comes from, for the audit log.
---@param peer any # A struct peer.
---@return string
function accounts.origin(peer)
  return peer.uid >= 0 and ("uid %d"):format(tonumber(peer.uid)) or ffi.string(peer.ip)
end

--- A token stands for its own user alone.
---@param peer any
---@param token heddle.Token
---@param claimed? string
---@return heddle.Account
function accounts.of_token(peer, token, claimed)
  if (claimed or "") ~= "" and claimed ~= token.user then
    refusal.raise_as("denied", "the token is %s's, and may not act as %s", token.user, claimed)
  end
  return {
    user = token.user,
    groups = accounts.groups(token.user),
    privileged = token.privileged,
    own_name = true,
    uid = token.uid,
    from = accounts.origin(peer),
    token = token.id,
  }
end

---@param peer any
---@param claimed? string
---@return heddle.Account
function accounts.identify(peer, claimed)
  local uid, privileged = tonumber(peer.uid), C.peer_is_privileged(peer)
  if uid == C.PEER_STRANGER then
    local complaint = "%s is not in heddle.trusted-networks, and has shown no token"
    refusal.raise_as("denied", complaint, ffi.string(peer.ip))
  end
  local actual = uid ~= C.PEER_ELSEWHERE
    and (look_up(C.LOOKUP_USER, ("%d"):format(uid)) or ("uid%d"):format(uid))
  local user = claimed ~= "" and claimed or actual
  if not user then
    refusal.raise_as("denied", "a caller from another machine has to give a user name")
  elseif user ~= actual and not privileged then
    local complaint =
      "%s may not act as %s: only root and the manager's own user may use another name"
    refusal.raise_as("denied", complaint, actual, user)
  end
  ---@cast user string
  accounts.check_name(user)
  return {
    user = user,
    groups = accounts.groups(user),
    privileged = privileged,
    own_name = user == actual,
    uid = uid,
    from = accounts.origin(peer),
  }
end

--- Browsers and scrapers give no name. On a trusted machine they may look, as Hadoop's static user.
---@param peer any
---@param claimed? string
---@return heddle.Account?
function accounts.onlooker(peer, claimed)
  if peer.uid == C.PEER_ELSEWHERE and (claimed or "") == "" then
    local account = accounts.identify(peer, keys.read(server.config, "hadoop.http.staticuser.user"))
    account.privileged = false
    return account
  end
end

---@param account heddle.Account
---@param group string?
---@return boolean
function accounts.is_in(account, group)
  for _, own in ipairs(account.groups) do
    if own == group then
      return true
    end
  end
  return false
end

--- Those with privilege run the cluster, until yarn.admin.acl says who does.
---@param account heddle.Account
---@return boolean
function accounts.is_admin(account)
  local admins = server.config:get("yarn.admin.acl")
  if not admins or (account.privileged and account.own_name) then
    return account.privileged
  end
  return acl.names(acl.parse(admins), account)
end

---@param account heddle.Account
---@param deed string
function accounts.require_admin(account, deed)
  if not accounts.is_admin(account) then
    refusal.raise_as("denied", "User %s may not %s: see yarn.admin.acl", account.user, deed)
  end
end

return accounts

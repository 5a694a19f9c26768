--- The manager's delegation tokens, with which a job calls it as its user without a ticket. One holds
--- only while it has a row, which says when it expires.
local callers = require("heddle.daemon.security.kerberos")
local keys = require("heddle.config.keys")
local protobuf = require("heddle.hadoop.protobuf")
local refusal = require("heddle.util.refusal")
local secrets = require("heddle.util.secrets")
local server = require("heddle.daemon.server")
local signing = require("heddle.daemon.security.signing")
local store = require("heddle.daemon.store")

local delegation = {}

delegation.KIND = "RM_DELEGATION_TOKEN"

local MAX_TOKENS, MAX_TOKENS_EACH = 200000, 50000
local SWEEP_EVERY_MS = 60000

---@type table<string, {user: string, expires: number}>
local by_number = {}
local issued, next_sweep = 0, 0
local counts = { all = 0, by_user = {} }

---@param rows table<string, any>
function delegation.restore(rows)
  by_number, issued = store.within(rows, "delegation"), rows.delegations or 0
end

---@param number string
local function erase(number)
  by_number[number] = nil
  store.erase("delegation/" .. number)
end

---@param user string
local function count(user)
  counts.all, counts.by_user[user] = counts.all + 1, (counts.by_user[user] or 0) + 1
end

--- Between sweeps, those that have gone still count.
---@param user string
local function make_room(user)
  if server.now() >= next_sweep then
    next_sweep, counts = server.now() + SWEEP_EVERY_MS, { all = 0, by_user = {} }
    for number, row in pairs(by_number) do
      if row.expires <= server.now() then
        erase(number)
      else
        count(row.user)
      end
    end
  end
  if counts.all >= MAX_TOKENS or (counts.by_user[user] or 0) >= MAX_TOKENS_EACH then
    refusal.raise(
      "there may be at most %d delegation tokens, and %d for a user",
      MAX_TOKENS,
      MAX_TOKENS_EACH
    )
  end
  count(user)
end

---@param identifier table
---@return number
local function extend(identifier)
  local interval = keys.read(server.config, "yarn.resourcemanager.delegation.token.renew-interval")
  local row =
    { user = identifier.owner, expires = math.min(server.now() + interval, identifier.last_expiry) }
  by_number[tostring(identifier.number)] = row
  store.put("delegation/" .. identifier.number, row)
  return row.expires
end

---@param identifier string
---@return heddle.HadoopToken
local function sign(identifier)
  return signing.token(server.settings.delegation_key, delegation.KIND, identifier)
end

---@param account heddle.Account
---@param renewer string
---@return heddle.HadoopToken
function delegation.issue(account, renewer)
  refusal.check(#renewer <= 255, "a renewer's name has at most 255 bytes")
  renewer = renewer ~= "" and callers.user_of(renewer) or ""
  store.require_working()
  make_room(account.user)
  issued = issued % (2 ^ 31 - 1) + 1
  store.put("delegations", issued)
  local identifier = {
    owner = account.user,
    renewer = renewer,
    real_user = account.own_name and "" or account.principal,
    issued = server.now(),
    last_expiry = server.now()
      + keys.read(server.config, "yarn.resourcemanager.delegation.token.max-lifetime"),
    number = issued,
    key_id = server.settings.delegation_key.id,
  }
  extend(identifier)
  return sign(protobuf.encode("delegation_identifier", identifier))
end

--- What an identifier says, if its token still holds. Its password must have been checked.
---@param packed string
---@return table
function delegation.read(packed)
  local identifier = protobuf.decode("delegation_identifier", packed)
  local row = by_number[tostring(identifier.number)]
  if not row or row.expires <= server.now() then
    refusal.raise_as(
      "denied",
      "delegation token %d has expired, or has been cancelled",
      identifier.number
    )
  end
  return identifier
end

--- Comparing digests tells a guesser nothing by its time.
---@param token heddle.HadoopToken
---@return table
local function verify(token)
  if secrets.digest(token.password) ~= secrets.digest(sign(token.identifier).password) then
    refusal.raise_as("denied", "the delegation token is not valid here")
  end
  return delegation.read(token.identifier)
end

--- The manager's own user may stand in for any renewer.
---@param user string
---@param identifier table
---@return boolean
local function is_renewer(user, identifier)
  return identifier.renewer ~= "" and (user == identifier.renewer or user == callers.manager_user())
end

---@param user string
---@param token heddle.HadoopToken
---@return number expires
function delegation.renew(user, token)
  local identifier = verify(token)
  if not is_renewer(user, identifier) then
    refusal.raise_as(
      "denied",
      "%s is not the renewer of delegation token %d",
      user,
      identifier.number
    )
  end
  return extend(identifier)
end

---@param user string
---@param token heddle.HadoopToken
function delegation.cancel(user, token)
  local identifier = verify(token)
  if user ~= identifier.owner and not is_renewer(user, identifier) then
    refusal.raise_as("denied", "%s may not cancel delegation token %d", user, identifier.number)
  end
  erase(tostring(identifier.number))
end

return delegation

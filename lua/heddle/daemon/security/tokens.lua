--- People's own tokens, with which they call from any machine over HTTPS. Only a digest is kept.
local audit = require("heddle.daemon.security.audit")
local C = require("heddle.native").C
local refusal = require("heddle.util.refusal")
local secrets = require("heddle.util.secrets")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")
local text = require("heddle.util.text")

---@class heddle.Token
---@field id string
---@field digest string
---@field user string
---@field uid number # Of its user, if they made it themselves on this machine.
---@field privileged boolean
---@field name string
---@field created number
---@field expires number

local tokens = {}

local MAX_TOKENS, MAX_TOKENS_EACH, MAX_NAME = 100000, 100, 100
local MAX_DAYS = 366
local ID_DIGITS = 12

---@type table<string, heddle.Token>
local by_id = {}

--- How many of them there are, in all and by user, expired or not.
local count, counts = 0, {}

---@param token heddle.Token
---@param change integer
local function tally(token, change)
  local own = (counts[token.user] or 0) + change
  count, counts[token.user] = count + change, own > 0 and own or nil
end

---@param rows table<string, any>
function tokens.restore(rows)
  by_id = store.within(rows, "token")
  for _, token in pairs(by_id) do
    tally(token, 1)
  end
end

---@param token heddle.Token
local function erase(token)
  by_id[token.id] = nil
  tally(token, -1)
  store.erase("token/" .. token.id)
end

---@param token heddle.Token
---@return table
local function report(token)
  return {
    id = token.id,
    user = token.user,
    name = token.name,
    created = token.created,
    expires = token.expires,
  }
end

--- Those that have not expired, oldest first.
---@param user? string # Else everybody's.
---@return table[]
function tokens.list(user)
  local listed = {}
  for _, token in pairs(by_id) do
    if token.expires > server.now() and token.user == (user or token.user) then
      table.insert(listed, report(token))
    end
  end
  table.sort(listed, function(a, b)
    return a.created < b.created or (a.created == b.created and a.id < b.id)
  end)
  return listed
end

---@param user string
local function make_room(user)
  local function is_full()
    return count >= MAX_TOKENS or (counts[user] or 0) >= MAX_TOKENS_EACH
  end
  for _, token in pairs(is_full() and by_id or {}) do
    if token.expires <= server.now() then
      erase(token)
    end
  end
  if is_full() then
    refusal.raise("there may be at most %d tokens, and %d for a user", MAX_TOKENS, MAX_TOKENS_EACH)
  end
end

--- The report has the token's text, which is never shown again.
---@param account heddle.Account
---@param name string
---@param lifetime string
---@return table
function tokens.create(account, name, lifetime)
  local readable, seconds = pcall(text.seconds, lifetime)
  if account.token then
    refusal.raise_as("denied", "a token cannot make tokens; ask on the manager's machine")
  elseif not readable or seconds <= 0 or seconds > MAX_DAYS * 86400 then
    refusal.raise("a token lasts for a time such as 12h or 30d, and at most %dd", MAX_DAYS)
  elseif #name > MAX_NAME or name:find("%c") then
    refusal.raise("a token's name is one line of at most %d bytes", MAX_NAME)
  end
  store.require_working()
  make_room(account.user)
  local id = secrets.random():sub(1, ID_DIGITS)
  local secret = ("heddle_%s_%s"):format(id, secrets.random())
  by_id[id] = {
    id = id,
    digest = secrets.digest(secret),
    user = account.user,
    uid = account.own_name and account.uid or C.PEER_STRANGER,
    privileged = account.privileged and account.own_name,
    name = name,
    created = server.now(),
    expires = server.now() + math.floor(seconds * 1000),
  }
  tally(by_id[id], 1)
  store.put("token/" .. id, by_id[id])
  local created = report(by_id[id])
  created.token = secret
  return created
end

--- The message leaves the id out, in case it is a whole token that was given by mistake.
---@param id string
---@param user? string # Whose it has to be.
---@return table
function tokens.revoke(id, user)
  local token = by_id[id]
  if not token or token.user ~= (user or token.user) then
    refusal.raise_as("unknown", "you have no token with that id; see heddle token list")
  end
  erase(token)
  return report(token)
end

--- One that came in the clear may have been overheard, and so is revoked.
---@param secret string
---@param secure boolean
---@return heddle.Token
function tokens.check(secret, secure)
  local token = by_id[secret:match("^heddle_(%x+)_")]
  if not token or token.digest ~= secrets.digest(secret) then
    refusal.raise_as("denied", "the token is not valid here, or has been revoked")
  elseif token.expires <= server.now() then
    refusal.raise_as("denied", "the token expired at %s", text.timestamp(token.expires / 1000))
  elseif not secure then
    erase(token)
    audit.done({ user = "the manager" }, "revoke a token that came without HTTPS", token.id)
    refusal.raise_as("denied", "the token came without HTTPS, and has been revoked")
  end
  return token
end

return tokens

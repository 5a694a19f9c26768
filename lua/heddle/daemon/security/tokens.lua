--- People's own tokens, with which they call from any machine over HTTPS. Only a digest is kept.
local C = require("heddle.native").C
local refusal = require("heddle.util.refusal")
local secrets = require("heddle.util.secrets")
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

---@class heddle.Tokens
---@field private by_id table<string, heddle.Token>
---@field private count integer # Expired or not.
---@field private counts table<string, integer> # The same, by user.
---@field private manager heddle.Manager
---@field private scheduler heddle.HostScheduler
local Tokens = {}
Tokens.__index = Tokens

local MAX_TOKENS, MAX_TOKENS_EACH, MAX_NAME = 100000, 100, 100
local MAX_DAYS = 366
local ID_DIGITS = 12

---@param manager heddle.Manager
---@return heddle.Tokens
function Tokens.new(manager)
  return setmetatable(
    { manager = manager, scheduler = manager.scheduler, by_id = {}, count = 0, counts = {} },
    Tokens
  )
end

---@param token heddle.Token
---@param change integer
function Tokens:tally(token, change)
  local own = (self.counts[token.user] or 0) + change
  self.count, self.counts[token.user] = self.count + change, own > 0 and own or nil
end

---@param rows heddle.Rows
function Tokens:restore(rows)
  self.by_id = rows:within("token")
  for _, token in pairs(self.by_id) do
    self:tally(token, 1)
  end
end

---@param token heddle.Token
function Tokens:erase(token)
  self.by_id[token.id] = nil
  self:tally(token, -1)
  self.manager.store:erase("token/" .. token.id)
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
function Tokens:list(user)
  local listed = {}
  for _, token in pairs(self.by_id) do
    if token.expires > self.scheduler:now() and token.user == (user or token.user) then
      table.insert(listed, report(token))
    end
  end
  table.sort(listed, function(a, b)
    return a.created < b.created or (a.created == b.created and a.id < b.id)
  end)
  return listed
end

---@param user string
function Tokens:make_room(user)
  local function is_full()
    return self.count >= MAX_TOKENS or (self.counts[user] or 0) >= MAX_TOKENS_EACH
  end
  for _, token in pairs(is_full() and self.by_id or {}) do
    if token.expires <= self.scheduler:now() then
      self:erase(token)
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
function Tokens:create(account, name, lifetime)
  local readable, seconds = pcall(text.seconds, lifetime)
  if account.token then
    refusal.raise_as("denied", "a token cannot make tokens; ask on the manager's machine")
  elseif not readable or seconds <= 0 or seconds > MAX_DAYS * 86400 then
    refusal.raise("a token lasts for a time such as 12h or 30d, and at most %dd", MAX_DAYS)
  elseif #name > MAX_NAME or name:find("%c") then
    refusal.raise("a token's name is one line of at most %d bytes", MAX_NAME)
  end
  self.manager.store:require_working()
  self:make_room(account.user)
  local id = secrets.random():sub(1, ID_DIGITS)
  local secret = ("heddle_%s_%s"):format(id, secrets.random())
  self.by_id[id] = {
    id = id,
    digest = secrets.digest(secret),
    user = account.user,
    uid = account.own_name and account.uid or C.PEER_STRANGER,
    privileged = account.privileged and account.own_name,
    name = name,
    created = self.scheduler:now(),
    expires = self.scheduler:now() + math.floor(seconds * 1000),
  }
  self:tally(self.by_id[id], 1)
  self.manager.store:put("token/" .. id, self.by_id[id])
  local created = report(self.by_id[id])
  created.token = secret
  return created
end

--- The message leaves the id out, in case it is a whole token that was given by mistake.
---@param id string
---@param user? string # Whose it has to be.
---@return table
function Tokens:revoke(id, user)
  local token = self.by_id[id]
  if not token or token.user ~= (user or token.user) then
    refusal.raise_as("unknown", "you have no token with that id; see heddle token list")
  end
  self:erase(token)
  return report(token)
end

--- One that came in the clear may have been overheard, and so is revoked.
---@param secret string
---@param secure boolean
---@return heddle.Token
function Tokens:check(secret, secure)
  local token = self.by_id[secret:match("^heddle_(%x+)_")]
  if not token or token.digest ~= secrets.digest(secret) then
    refusal.raise_as("denied", "the token is not valid here, or has been revoked")
  elseif token.expires <= self.scheduler:now() then
    refusal.raise_as("denied", "the token expired at %s", text.timestamp(token.expires / 1000))
  elseif not secure then
    self:erase(token)
    self.manager.audit:done(
      { user = "the manager" },
      "revoke a token that came without HTTPS",
      token.id
    )
    refusal.raise_as("denied", "the token came without HTTPS, and has been revoked")
  end
  return token
end

return Tokens

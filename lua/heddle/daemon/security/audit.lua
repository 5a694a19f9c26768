--- The audit log: a line of JSON for each change that somebody asked for, and for each denial.
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

---@class heddle.Audit
---@field private second number # In which the failures below were counted.
---@field private failures integer
---@field private failures_by_caller table<string, integer>
---@field private left_out integer
---@field private manager heddle.Manager
local Audit = {}
Audit.__index = Audit

local MAX_TEXT = 500

--- Anybody can be denied or refused, and must not be able to push the other lines out that way.
local FAILURES_A_SECOND, FAILURES_A_SECOND_EACH = 100, 10

---@param manager heddle.Manager
---@return heddle.Audit
function Audit.new(manager)
  return setmetatable(
    { manager = manager, second = 0, failures = 0, failures_by_caller = {}, left_out = 0 },
    Audit
  )
end

--- An account, or just the name of a script or a signal.
---@class heddle.Actor
---@field user? string
---@field from? string # "uid 1000", or an address.
---@field token? string # Its id.

--- People paste a token where an id or a name belongs.
---@param value string
---@return string
local function tokenless(value)
  return (value:sub(1, 2 * MAX_TEXT):gsub("(heddle_%x+_)%x+", "%1(hidden)"))
end

---@param actor heddle.Actor
---@param line table
function Audit:write(actor, line)
  local now = self.manager.scheduler:now()
  line.time = ("%s.%03dZ"):format(os.date("!%FT%T", math.floor(now / 1000)), now % 1000)
  line.user, line.from, line.token = actor.user, actor.from, actor.token
  for name, value in pairs(line) do
    line[name] = type(value) == "string" and text.cut(tokenless(value), MAX_TEXT) or value
  end
  self.manager.store:audit(json.encode(line))
end

---@param actor heddle.Actor
---@param action string
---@param subject? string
function Audit:done(actor, action, subject)
  self:write(actor, { action = action, subject = subject, outcome = "done" })
end

---@param actor heddle.Actor
---@param line table
function Audit:write_failure(actor, line)
  local this_second, caller = math.floor(self.manager.scheduler:now() / 1000), actor.from or ""
  if this_second ~= self.second then
    self.second, self.failures, self.failures_by_caller = this_second, 0, {}
  end
  local own = self.failures_by_caller[caller] or 0
  if own == FAILURES_A_SECOND_EACH or self.failures == FAILURES_A_SECOND then
    self.left_out = self.left_out + 1
    return
  end
  self.failures, self.failures_by_caller[caller] = self.failures + 1, own + 1
  line.left_out, self.left_out = self.left_out > 0 and self.left_out or nil, 0
  self:write(actor, line)
end

---@param actor heddle.Actor
---@param action string
---@param why string
function Audit:denied(actor, action, why)
  self:write_failure(actor, { action = action, outcome = "denied", why = why })
end

--- Does something, notes how it went, and passes on its result or its refusal. A denial is left for
--- the interface to note, like those of questions.
---@generic T
---@param actor heddle.Actor
---@param action string
---@param subject? string # By default, the id of the result.
---@param perform fun(): T?
---@return T
function Audit:attempt(actor, action, subject, perform)
  local ok, result = refusal.catch(perform)
  if ok then
    self:done(actor, action, subject or type(result) == "table" and result.id or nil)
    return result
  elseif result.kind ~= "denied" and result.kind ~= "unavailable" then
    self:write_failure(
      actor,
      { action = action, subject = subject, outcome = "refused", why = result.message }
    )
  end
  error(result)
end

return Audit

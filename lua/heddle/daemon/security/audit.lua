--- The audit log: a line of JSON for each change that somebody asked for, and for each denial.
local C = require("heddle.native").C
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")
local text = require("heddle.util.text")

local audit = {}

local MAX_TEXT = 500

--- Anybody can be denied or refused, and must not be able to push the other lines out that way.
local FAILURES_A_SECOND, FAILURES_A_SECOND_EACH = 100, 10

local second, failures, failures_by_caller, left_out = 0, 0, {}, 0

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
local function write(actor, line)
  local now = server.now()
  line.time = ("%s.%03dZ"):format(os.date("!%FT%T", math.floor(now / 1000)), now % 1000)
  line.user, line.from, line.token = actor.user, actor.from, actor.token
  for name, value in pairs(line) do
    line[name] = type(value) == "string" and text.cut(tokenless(value), MAX_TEXT) or value
  end
  C.journal_audit(server.journal, json.encode(line))
end

---@param actor heddle.Actor
---@param action string
---@param subject? string
function audit.done(actor, action, subject)
  write(actor, { action = action, subject = subject, outcome = "done" })
end

---@param actor heddle.Actor
---@param line table
local function write_failure(actor, line)
  local this_second, caller = math.floor(server.now() / 1000), actor.from or ""
  if this_second ~= second then
    second, failures, failures_by_caller = this_second, 0, {}
  end
  local own = failures_by_caller[caller] or 0
  if own == FAILURES_A_SECOND_EACH or failures == FAILURES_A_SECOND then
    left_out = left_out + 1
    return
  end
  failures, failures_by_caller[caller] = failures + 1, own + 1
  line.left_out, left_out = left_out > 0 and left_out or nil, 0
  write(actor, line)
end

---@param actor heddle.Actor
---@param action string
---@param why string
function audit.denied(actor, action, why)
  write_failure(actor, { action = action, outcome = "denied", why = why })
end

--- Does a deed, notes how it went, and passes on its result or its refusal. A denial is left for
--- the interface to note, like those of questions.
---@generic T
---@param actor heddle.Actor
---@param action string
---@param subject? string # By default, the id of the result.
---@param deed fun(): T?
---@return T
function audit.attempt(actor, action, subject, deed)
  local ok, result = refusal.catch(deed)
  if ok then
    audit.done(actor, action, subject or type(result) == "table" and result.id or nil)
    return result
  elseif result.kind ~= "denied" and result.kind ~= "unavailable" then
    write_failure(
      actor,
      { action = action, subject = subject, outcome = "refused", why = result.message }
    )
  end
  error(result)
end

return audit

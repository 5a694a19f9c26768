--- The audit log: a line of JSON for each change that somebody asked for, and for each denial.
local C = require("heddle.native").C
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local server = require("heddle.manager.server")

local audit = {}

local MAX_TEXT = 500

--- Anybody can be denied, and must not be able to push the other lines out that way.
local DENIALS_A_SECOND = 10

local second, denials, denials_left_out = 0, 0, 0

--- An account, or just the name of a script or a signal.
---@class heddle.Actor
---@field user? string
---@field from? string # "uid 1000", or an address.
---@field token? string # Its id.

---@param actor heddle.Actor
---@param line table
local function write(actor, line)
  local now = server.now()
  line.time = ("%s.%03dZ"):format(os.date("!%FT%T", math.floor(now / 1000)), now % 1000)
  line.user, line.from, line.token = actor.user, actor.from, actor.token
  for name, value in pairs(line) do
    line[name] = type(value) == "string" and value:sub(1, MAX_TEXT) or value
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
---@param action string
---@param why string
function audit.denied(actor, action, why)
  local this_second = math.floor(server.now() / 1000)
  second, denials = this_second, this_second == second and denials + 1 or 1
  if denials > DENIALS_A_SECOND then
    denials_left_out = denials_left_out + 1
    return
  end
  local left_out = denials_left_out > 0 and denials_left_out or nil
  denials_left_out = 0
  write(actor, { action = action, outcome = "denied", why = why, denials_left_out = left_out })
end

--- Does a deed, notes how it went, and passes on its result or its refusal. A denial is left for
--- the interface to note, like those of questions.
---@generic T
---@param actor heddle.Actor
---@param action string
---@param subject? string # By default, the id of the result.
---@param deed fun(): T
---@return T
function audit.attempt(actor, action, subject, deed)
  local ok, result = refusal.catch(deed)
  if ok then
    audit.done(actor, action, subject or type(result) == "table" and result.id or nil)
    return result
  elseif result.kind ~= "denied" and result.kind ~= "unavailable" then
    write(actor, { action = action, subject = subject, outcome = "refused", why = result.message })
  end
  error(result)
end

return audit

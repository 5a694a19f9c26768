--- Decides a submission or a move. The scheduler's script turns the queue's name into a path; each
--- other script may refuse or rewrite; and the scheduler's script has the last word, so that no
--- rewrite gets past an ACL.
local hooks = require("heddle.policy.hooks")
local runtime = require("heddle.policy.runtime")
local terms = require("heddle.policy.terms")
local text = require("heddle.util.text")

---@class heddle.Admission
---@field queue? string
---@field priority? integer
---@field terms? heddle.Terms
---@field refused? string
---@field denied? boolean # The refusal is for want of permission.

local MAX_PRIORITY = 2 ^ 31 - 1

---@param changes table
---@return string? problem
local function check_changes(changes)
  for key, value in pairs(changes) do
    if key == "queue" then
      if type(value) ~= "string" or #value > 1000 or value:find("%c") then
        return "queue must be a queue's name"
      end
    elseif key == "priority" then
      if type(value) ~= "number" or value % 1 ~= 0 or math.abs(value) > MAX_PRIORITY then
        return "priority must be a whole number"
      end
    else
      return ("it cannot change '%s'; %s"):format(key, text.suggest(key, { "priority", "queue" }))
    end
  end
end

--- Returns a reason if the queue's name leads nowhere.
---@param app heddle.App
---@param proposal table
---@return string?
local function route(app, proposal)
  if not runtime.scheduler.policy.route then
    return nil
  end
  local ok, path, reason = hooks.call(runtime.scheduler, "route", app, proposal.is_first)
  proposal.is_first = false
  if ok and type(path) == "string" then
    proposal.queue = path
    return nil
  end
  return tostring(ok and reason or runtime.scheduler.last_error)
end

---@param script heddle.Script
---@param app heddle.App
---@param proposal table
---@return heddle.Admission? refusal
local function consult(script, app, proposal)
  local verdict, reason, kind = hooks.verdict(script, "admit", app, app)
  local problem = type(verdict) == "table" and check_changes(verdict)
  if problem then
    hooks.note_error(script, "admit", problem)
    verdict, reason = script.policy.on_error ~= "refuse" or script.observing, script.last_error
  end
  if not verdict then
    reason = tostring(reason or "refused"):sub(1, hooks.MAX_REASON)
    if script ~= runtime.scheduler then
      reason = ("%s (%s)"):format(reason, script.file)
    end
    return { refused = reason, denied = kind == "denied" }
  elseif type(verdict) == "table" and hooks.objects(script, "admit") then
    proposal.queue = verdict.queue or proposal.queue
    proposal.priority = verdict.priority or proposal.priority
  end
end

---@param app heddle.App
---@param proposal table
---@return heddle.Admission
local function decide(app, proposal)
  local scheduler = runtime.scheduler
  local nowhere = route(app, proposal)
  for _, script in ipairs(runtime.by_hook.admit) do
    local queue = proposal.queue
    local refusal = script ~= scheduler and consult(script, app, proposal)
    if refusal then
      return refusal
    elseif proposal.queue ~= queue then
      nowhere = route(app, proposal)
    end
  end
  if nowhere then
    return { refused = nowhere }
  end
  local refusal = scheduler.policy.admit and consult(scheduler, app, proposal)
  return refusal or { queue = proposal.queue, priority = proposal.priority }
end

---@param app heddle.App
---@param queue string
---@param priority integer
---@return heddle.Admission
return function(app, queue, priority)
  local facts = runtime.facts
  local object = facts.app.resolve(app)
  facts.proposal = {
    slot = object.pooled.slot,
    queue = queue,
    priority = priority,
    is_first = not object.accepted,
  }
  local decision = decide(app, facts.proposal)
  facts.proposal = nil
  decision.terms = decision.queue and terms.of(decision.queue)
  local is_entering = decision.terms and (not object.accepted or decision.queue ~= app.queue)
  local objection = is_entering and terms.objection(app, decision.queue, decision.terms)
  return objection and { refused = objection } or decision
end

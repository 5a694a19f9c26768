--- Asks `allow` and `accepts` about a container that comes after others which have not started yet:
--- a gang's, or those that preemption has planned.
local C = require("heddle.native").C
local hooks = require("heddle.policy.hooks")
local runtime = require("heddle.policy.runtime")

local objections = {}

---@param ask heddle.Ask
---@param node? heddle.Node # Without one, it asks `allow`.
---@param count integer
---@param here? integer
---@return heddle.Script?
---@return string? reason
local function objector(ask, node, count, here)
  local facts, app = runtime.facts, ask.app
  local outer = facts.assumption
  facts.assumption = { ask = facts.ask.resolve(ask), count = count, here = here }
  local script, reason = hooks.objector(node and "accepts" or "allow", app, node or app, ask)
  facts.assumption = outer
  return script, reason
end

--- The tasks that come before the one in question.
---@param ask heddle.Ask
---@return integer
function objections.gathered(ask)
  local object = runtime.facts.ask.resolve(ask)
  return object.gang and math.min(object.claim_count, tonumber(object.count) - 1) or 0
end

--- The first script that holds the ask. A gang whose last task would be held gathers nothing.
---@param ask heddle.Ask
---@return heddle.Script?
---@return string? reason
function objections.allow(ask)
  local before = objections.gathered(ask)
  local script, reason = objector(ask, nil, before)
  if not script and ask.gang and before == 0 and ask.count > 1 then
    return objector(ask, nil, ask.count - 1)
  end
  return script, reason
end

--- The first script that keeps the ask off the node.
---@param ask heddle.Ask
---@param node heddle.Node
---@return heddle.Script?
---@return string? reason
function objections.accepts(ask, node)
  return objector(ask, node, objections.gathered(ask))
end

---@param ask heddle.Ask
---@param node? heddle.Node
---@param planned? {all: integer, here: integer?}
---@return boolean
local function is_permitted(ask, node, planned)
  local facts = runtime.facts
  local object = facts.ask.resolve(ask)
  local is_possible
  if node then
    local host = facts.node.resolve(node)
    is_possible = host.open
      and host.partition == object.usage.partition
      and C.engine_would_go(facts.engine, object, host)
  else
    is_possible = C.engine_fit_count_when_empty(object) >= (object.gang and object.count or 1)
  end
  if not (is_possible and runtime.by_hook[node and "accepts" or "allow"][1]) then
    return is_possible
  elseif planned then
    return not objector(ask, node, planned.all, planned.here)
  end
  return not (node and objections.accepts(ask, node) or not node and objections.allow(ask))
end

--- `heddle.permits`: asks the other scripts without its counting as a decision.
---@param ask heddle.Ask
---@param node? heddle.Node
---@param planned? {all: integer, here: integer?}
---@return boolean
---@return boolean depends_on_scripts
function objections.permits(ask, node, planned)
  return hooks.quietly(is_permitted, ask, node, planned), runtime.by_hook.accepts[1] ~= nil
end

---@param ask heddle.Ask
---@return boolean
local function may_start(ask)
  local scheduler, app =
    runtime.scheduler, runtime.facts.ask.fields.app(runtime.facts.ask.resolve(ask))
  if scheduler.policy.explain then
    local ok, limit = hooks.call(scheduler, "explain", app, ask)
    if limit or not ok then
      return false
    end
  end
  return not objections.allow(ask)
end

--- `heddle.may_start`: whether all that the ask lacks is room.
---@param ask heddle.Ask
---@return boolean
function objections.may_start(ask)
  return (hooks.quietly(may_start, ask))
end

return objections

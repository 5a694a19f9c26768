--- The hooks that say where a container goes: `score`, `candidates`, `place_gang` and `device`.
local devices = require("heddle.facts.devices")
local hooks = require("heddle.policy.hooks")
local native = require("heddle.native")
local objections = require("heddle.policy.objections")
local runtime = require("heddle.policy.runtime")

local C = native.C

local placement = {}

local ANY = -1
local MOST_CANDIDATES = 1000

---@param script heddle.Script
---@param ask heddle.Ask
---@param list any
local function add_scores(script, ask, list)
  local wrap = runtime.facts.node.wrap
  for index = 0, list.count - 1 do
    local score = hooks.term(script, "score", wrap(list.nodes[index]), ask)
    list.scores[index] = list.scores[index] + score
  end
end

--- Scripts see a gang's gathered tasks as started, as they do in `accepts`.
---@param ask heddle.Ask
---@param list any # A struct shortlist.
function placement.score(ask, list)
  local facts, app = runtime.facts, ask.app
  local outer = facts.assumption
  if ask.gang then
    facts.assumption = { ask = facts.ask.resolve(ask), count = objections.gathered(ask) }
  end
  for _, script in ipairs(runtime.by_hook.score) do
    if hooks.covers(script, app) then
      add_scores(script, ask, list)
    end
  end
  facts.assumption = outer
end

---@param places any
---@param ask any
---@param list any
---@return boolean is_sound
local function shortlist(places, ask, list)
  for index = 1, type(places) == "table" and math.min(#places, MOST_CANDIDATES) or 0 do
    local name = rawget(places, index)
    if type(name) ~= "string" then
      return false
    end
    C.engine_shortlist_place(runtime.facts.engine, ask, name, list)
  end
  return type(places) == "table"
end

---@param ask heddle.Ask
---@param list any # A struct shortlist.
function placement.candidates(ask, list)
  for _, script in ipairs(runtime.by_hook.candidates) do
    if hooks.covers(script, ask.app) and not script.observing then
      local ok, places = hooks.call(script, "candidates", ask)
      if ok and places ~= nil and not shortlist(places, runtime.facts.ask.resolve(ask), list) then
        hooks.note_error(script, "candidates", "it must return a list of hosts' or racks' names")
      end
    end
  end
end

---@param nodes any
---@param count integer
---@return boolean
local function has_node_for_each(nodes, count)
  local kind = runtime.facts.node
  if type(nodes) ~= "table" or #nodes ~= count then
    return false
  end
  for index = 1, count do
    if not (kind.is(rawget(nodes, index)) and kind.is_live(rawget(nodes, index))) then
      return false
    end
  end
  return true
end

--- The last script that has a view decides. With no view, it returns nothing.
---@param ask heddle.Ask
---@return heddle.Script?
---@return {nodes: heddle.Node[]?, reason: any}? # Without nodes, the gang has to wait.
function placement.plan_gang(ask)
  local scripts = ask.gang and runtime.by_hook.place_gang or {}
  for position = #scripts, 1, -1 do
    local script = scripts[position]
    local verdict, reason = hooks.verdict(script, "place_gang", ask.app, ask)
    if verdict and verdict ~= true and not has_node_for_each(verdict, ask.count) then
      hooks.note_error(script, "place_gang", "it must return a node for each of the gang's tasks")
      verdict, reason = script.policy.on_error ~= "refuse" or script.observing, script.last_error
    end
    if not verdict then
      return script, { reason = reason }
    elseif verdict ~= true and hooks.objects(script, "place_gang") then
      return script, { nodes = verdict }
    end
  end
end

---@param ask heddle.Ask
---@param nodes any # An array of struct node *, to fill in.
---@return integer # An enum gang_verdict.
function placement.place_gang(ask, nodes)
  local _, plan = placement.plan_gang(ask)
  if not (plan and plan.nodes) then
    return plan and C.GANG_WAITS or C.GANG_ANYWHERE
  end
  for index = 1, ask.count do
    nodes[index - 1] = runtime.facts.node.resolve(rawget(plan.nodes, index))
  end
  return C.GANG_PLACED
end

---@param container any
---@return integer # The index of one of its node's idle GPUs.
function placement.device(container)
  local idle, indexes = C.engine_idle_devices(container.node), {}
  local function offer()
    return devices.indexes(idle)
  end
  for _, index in ipairs(offer()) do
    indexes[index] = index
  end
  return hooks.choose("device", runtime.facts.container.wrap(container), offer, indexes) or ANY
end

return placement

--- Gives handles their methods that act. A script only proposes: the manager takes each action
--- once the script has returned.

---@class heddle.Action
---@field verb string # The method's name.
---@field target string # An id, a script's name or a queue's path.
---@field detail? any
---@field or_kill? string # Of a move: why, if it is refused.
---@field nodes? integer[] # Of a claim or a loan: a slot and a serial number for each.
---@field label? string # Of a loan from any of its nodes,
---@field count? integer # and of how many containers. A backfill has one too,
---@field gatherer? string # and the id of the ask whose room it uses.
---@field time? number # When a claim or a warning runs out.
---@field allocation? heddle.Span[] # Of a reservation that is planned anew.
---@field by? string
---@field script? string # The name of the one that a warning or a claim belongs to.
---@field idle? boolean # It turned out to change nothing.

local MAX_TEXT, MAX_COUNT = 1000, 2 ^ 31 - 1

---@param action heddle.Action
---@param why any
local function with_reason(action, why)
  action.detail = why and tostring(why):sub(1, MAX_TEXT)
end

---@param action heddle.Action
---@param queue any
---@param or_kill any
local function with_queue(action, queue, or_kill)
  if type(queue) ~= "string" then
    error("move needs the name of a queue", 3)
  end
  action.detail, action.or_kill =
    queue:sub(1, MAX_TEXT), or_kill and tostring(or_kill):sub(1, MAX_TEXT)
end

---@param action heddle.Action
---@param time any
local function with_time(action, time)
  if time ~= nil and not (type(time) == "number" and time > 0 and time < 2 ^ 40) then
    error(action.verb .. " needs a time, in seconds since 1970", 3)
  end
  action.time = time
end

---@param action heddle.Action
---@param count any
local function with_count(action, count)
  if not (type(count) == "number" and count >= 0 and count <= MAX_COUNT) then
    error(action.verb .. " needs a number of containers", 4)
  end
  action.count = count
end

---@param facts heddle.Facts
---@param propose fun(action: heddle.Action)
return function(facts, propose)
  --- `complete` puts the method's arguments in the action.
  local function method(kind, verb, complete)
    kind.methods[verb] = function(handle, ...)
      local action = { verb = verb, target = kind.fields.id(kind.resolve(handle)) }
      complete(action, ...)
      propose(action)
    end
  end
  method(facts.node, "drain", with_reason)
  method(facts.node, "resume", with_reason)
  method(facts.app, "kill", with_reason)
  method(facts.app, "move", with_queue)
  method(facts.container, "stop", with_reason)
  method(facts.container, "preempt", with_reason)
  method(facts.container, "warn", with_time)
  local function add_node(action, node)
    local pooled, count = facts.node.resolve(node).pooled, #action.nodes
    action.nodes[count + 1], action.nodes[count + 2] = pooled.slot, pooled.serial
  end
  method(facts.ask, "borrow", function(action, from, count)
    action.nodes = {}
    if type(from) ~= "string" then
      add_node(action, from)
    else
      action.label = from:sub(1, MAX_TEXT)
      with_count(action, count or 1)
    end
  end)
  method(facts.ask, "backfill", function(action, gatherer, count)
    action.gatherer = facts.ask.fields.id(facts.ask.resolve(gatherer))
    with_count(action, count or MAX_COUNT)
  end)
  method(facts.ask, "claim", function(action, nodes, time)
    if type(nodes) ~= "table" or (nodes[1] and not time) then
      error("claim needs a list of nodes, and a time", 3)
    end
    action.nodes = {}
    for _, node in ipairs(nodes) do
      add_node(action, node)
    end
    with_time(action, time)
  end)
end

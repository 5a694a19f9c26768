--- The actions of scripts that are the same in the manager and in the simulator. Whatever one
--- concerns may have gone since it was proposed, and it is then `idle`.
local ffi = require("ffi")
local ids = require("heddle.util.ids")
local native = require("heddle.native")

local C = native.C
local Node = ffi.typeof("struct node *")

--- Whose the warnings and claims are that come from the REPL.
local OPERATOR = ""

---@type table<string, fun(cluster: heddle.Cluster, action: heddle.Action): table?>
local deeds = {}

---@param cluster heddle.Cluster
---@param id string
---@return any
local function find_container(cluster, id)
  local app_number, attempt, number = ids.parse_container(id)
  local app = C.engine_find_app(cluster.engine, app_number)
  local container = app ~= nil and app.attempt == attempt and C.engine_find_container(app, number)
    or nil
  return container ~= nil and container or nil
end

--- The deed returns what the container had been.
---@param exit_code integer
---@param word string
---@return fun(cluster: heddle.Cluster, action: heddle.Action): table?
local function ending(exit_code, word)
  return function(cluster, action)
    local container = find_container(cluster, action.target)
    local why = ("Container %s by %s%s"):format(
      word,
      action.by,
      action.detail and ": " .. action.detail or ""
    )
    action.idle = not container
    if container then
      local handle = cluster.facts.container.wrap(container)
      local loss = {
        memory = handle.memory,
        vcores = handle.vcores,
        master = handle.master,
        seconds = cluster.facts:now() - handle.started,
      }
      C.engine_end_container(cluster.engine, container, exit_code, why)
      return loss
    end
  end
end

deeds.stop = ending(C.EXIT_ABORTED, "stopped")
deeds.preempt = ending(C.EXIT_PREEMPTED, "preempted")

-- Warnings and claims are renewed at every round, which is not worth a line in any log.
function deeds.warn(cluster, action)
  local container = find_container(cluster, action.target)
  action.idle = true
  if container then
    C.engine_warn(
      cluster.engine,
      container,
      action.script or OPERATOR,
      math.floor((action.time or 0) * 1000 + 0.5)
    )
  end
end

--- Returns the ask, if it still waits, and the nodes that are still there.
---@param cluster heddle.Cluster
---@param action heddle.Action
---@return any
---@return any[]
local function ask_and_nodes(cluster, action)
  local number, priority, request_id = action.target:match("_(%d+)/(.*)/(.*)$")
  local app, nodes = C.engine_find_app(cluster.engine, tonumber(number)), {}
  local ask = app ~= nil and C.engine_find_ask(app, tonumber(priority), tonumber(request_id)) or nil
  for index = 1, #action.nodes, 2 do
    local node = native.cast(Node, C.pool_at(cluster.engine.node_pool, action.nodes[index]))
    nodes[#nodes + 1] = node ~= nil and node.pooled.serial == action.nodes[index + 1] and node
      or nil
  end
  action.idle = true
  return ask ~= nil and ask or nil, nodes
end

function deeds.claim(cluster, action)
  local ask, nodes = ask_and_nodes(cluster, action)
  if ask then
    local until_ms = math.floor((action.time or 0) * 1000 + 0.5)
    C.engine_claim(
      cluster.engine,
      ask,
      action.script or OPERATOR,
      native.new("struct node *[?]", #nodes, nodes),
      #nodes,
      until_ms
    )
  end
end

function deeds.borrow(cluster, action)
  local ask, nodes = ask_and_nodes(cluster, action)
  local lender = action.label and C.engine_find_partition(cluster.engine, action.label) or nil
  if ask and nodes[1] then
    C.engine_borrow(cluster.engine, ask, nodes[1])
  elseif ask and lender ~= nil then
    C.engine_borrow_from(cluster.engine, ask, lender, action.count)
  end
end

function deeds.replan(cluster, action)
  cluster.policies.bookings:act(action)
  action.idle = action.verb == "archive"
end
deeds.displace, deeds.archive = deeds.replan, deeds.replan

return deeds

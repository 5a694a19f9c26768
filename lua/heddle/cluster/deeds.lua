--- The actions of scripts that are the same in the manager and in the simulator. Whatever one
--- concerns may have gone since it was proposed, and it is then `idle`.
local ids = require("heddle.util.ids")
local native = require("heddle.native")

local C = native.C

---@type table<string, fun(cluster: heddle.Cluster, action: heddle.Action)>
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

---@param exit_code integer
---@param word string
---@return fun(cluster: heddle.Cluster, action: heddle.Action)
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
      C.engine_end_container(cluster.engine, container, exit_code, why)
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
    C.engine_warn(cluster.engine, container, math.floor((action.time or 0) * 1000 + 0.5))
  end
end

function deeds.claim(cluster, action)
  local number, priority, request_id = action.target:match("_(%d+)/(.*)/(.*)$")
  local app = C.engine_find_app(cluster.engine, tonumber(number))
  local ask = app ~= nil and C.engine_find_ask(app, tonumber(priority), tonumber(request_id)) or nil
  local nodes, count = native.new("struct node *[?]", #action.nodes), 0
  for _, id in ipairs(action.nodes) do
    local host, port = id:match("^(.*):(%d+)$")
    nodes[count] = C.engine_find_node(cluster.engine, host, tonumber(port))
    count = count + (nodes[count] ~= nil and 1 or 0)
  end
  action.idle = true
  if ask ~= nil then
    C.engine_claim(cluster.engine, ask, nodes, count, math.floor((action.time or 0) * 1000 + 0.5))
  end
end

function deeds.replan(cluster, action)
  cluster.policies.bookings:act(action)
  action.idle = action.verb == "archive"
end
deeds.displace, deeds.archive = deeds.replan, deeds.replan

return deeds

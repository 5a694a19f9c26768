-- Keeps each gang within one rack. If none has room now, it gathers room in one that is large enough.
local policy = {}

local function first_rack(ask, once_cleared)
  local by_rack = {}
  for _, node in ipairs(cluster.nodes) do
    local nodes = by_rack[node.rack] or {}
    by_rack[node.rack] = nodes
    for _ = 1, math.min(node:room_for(ask, once_cleared), ask.count - #nodes) do
      table.insert(nodes, node)
    end
    if #nodes == ask.count then
      return nodes
    end
  end
end

function policy.place_gang(ask)
  return first_rack(ask, false) or first_rack(ask, true) or false, "no rack is large enough"
end

return policy

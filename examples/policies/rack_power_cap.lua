-- Starts nothing in a rack that would then draw more than its cap. Each agent reports the attribute
-- watts. A container that is too new to show in that is reckoned by its vcores.
local policy = {}

local CAP, WATTS_PER_VCORE, SECONDS_TO_SHOW = 10000, 15, 30
local racks = {}

function policy.tick()
  racks = {}
  for _, node in ipairs(cluster.nodes) do
    racks[node.rack] = racks[node.rack] or {}
    table.insert(racks[node.rack], node)
  end
end

function policy.accepts(node, ask)
  local watts, lately = ask.vcores * WATTS_PER_VCORE, heddle.now() - SECONDS_TO_SHOW
  for _, each in ipairs(racks[node.rack] or {}) do
    watts = watts + (heddle.exists(each) and tonumber(each.attributes.watts) or 0)
    for _, container in ipairs(heddle.exists(each) and each.running or {}) do
      watts = watts + (container.started > lately and container.vcores * WATTS_PER_VCORE or 0)
    end
  end
  return racks[node.rack] ~= nil and watts <= CAP, "its rack is at its power cap"
end

return policy

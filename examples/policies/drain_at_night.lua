--- Drains a rack at 02:00 for maintenance, and brings it back at 04:00.
--- It acts only at those two moments, so an operator may overrule it in between.
---@type heddle.Policy
local policy = {}

local RACK = heddle.setting("heddle.script.maintenance-rack") or "/r17"

function policy.tick()
  local hour = heddle.date().hour
  local due = hour >= 2 and hour < 4
  if due ~= (heddle.state.drained or false) then
    local rack = cluster.nodes:where({ rack = RACK })
    if due then
      rack:drain()
    else
      rack:resume()
    end
    heddle.state.drained = due
  end
end

return policy

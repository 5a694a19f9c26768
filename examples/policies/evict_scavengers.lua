-- The queue root.scavenger uses idle room, and gives it up to whatever else has waited ten seconds.
local evict = require("lib.preemption.evict")

local policy = {}

local function is_scavenger(each)
  return each.app.queue == "root.scavenger"
end

function policy.tick(now)
  local asks = cluster.asks:where(function(ask)
    return not is_scavenger(ask) and now - ask.waiting_since >= 10
  end)
  local candidates = asks[1] and cluster.containers:where(is_scavenger):sort("started") or {}
  evict(asks, candidates, { wait = 15, reason = "scavengers give way" })
end

-- The shipped preemption takes them first, too.
function policy.victim(container)
  return is_scavenger(container) and 1 or 0
end

return policy

--- At most four executors of one Spark application on a node, so that losing a node costs it little.
---@type heddle.Policy
local policy = {}

local MOST = 4

function policy.accepts(node, ask)
  if ask.app.type == "SPARK" and not ask.master and node:count(ask.app) >= MOST then
    return false, ("it has %d of this application's containers already"):format(MOST)
  end
end

return policy

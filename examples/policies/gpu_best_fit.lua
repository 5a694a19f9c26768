-- Gives GPU work the node that it leaves with the fewest idle GPUs, so that whole nodes stay free
-- for large jobs. Other work goes to nodes that have no GPU, if it can.
local GPU = "yarn.io/gpu"

-- On a large cluster, the nodes that are scored are then those whose GPUs are fullest.
local policy = { packing = -10, packing_resource = GPU }

function policy.score(node, ask)
  return ask.resources[GPU] - node.free[GPU]
end

return policy

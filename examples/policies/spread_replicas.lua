-- Spreads the containers of a job that has --param spread=yes over racks, and then over nodes.
-- Unlike accepts, a score never makes one wait: with too few nodes, they share.
local policy = {}

function policy.score(node, ask)
  local app, score = ask.app, 0
  if app.params.spread == "yes" then
    for _, container in ipairs(app.running) do
      score = score - (container.node.rack == node.rack and 1 or 0)
    end
    return score - 10 * node:count(app)
  end
end

return policy

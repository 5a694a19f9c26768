--- A broken node fails each task at once, and so is always free to take the next. This drains one
--- that has failed five in a row, of more than one application: a single job may just be broken.
---@type heddle.Policy
local policy = {}

local ENOUGH = 5

local streaks = heddle.state

function policy.finished(container)
  local node, app = container.node, container.app.id
  if container.exit_code == 0 then
    streaks[node.id] = nil
  elseif container.exit_code > 0 then
    local streak = streaks[node.id] or { failures = 0, first_app = app }
    streak.failures = streak.failures + 1
    streaks[node.id] = streak
    if streak.failures >= ENOUGH and app ~= streak.first_app then
      heddle.log(("%s has failed %d tasks in a row"):format(node.id, streak.failures))
      node:drain()
      streaks[node.id] = nil
    end
  end
end

return policy

--- Plain first come, first served, with no queues and no limits.
--- Save it as policies/capacity.lua, and it takes the place of the capacity scheduler.
---@type heddle.Scheduler
local policy = {}

--- The waiting applications of each partition, oldest first.
---@type table<string, heddle.Line>
local lines = {}

function policy.waiting(app, needs, label)
  lines[label] = lines[label] or heddle.line()
  lines[label]:put(app, needs, app.number)
end

function policy.next(fit_mask, label)
  return lines[label] and lines[label]:first(fit_mask)
end

return policy

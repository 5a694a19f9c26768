--- Holds rendering to two containers, so that the artists' simulations get the rest.
--- `make run` loads this under running jobs.
---@type heddle.Policy
local policy = { queues = { "render" } }

function policy.allow(app)
  if app.containers >= 2 then
    return false, "rendering gets two containers during the day shift"
  end
end

return policy

--- The nightly pipeline is due at 06:00. From 05:00, whatever is left of it goes first in its queue.
---@type heddle.Policy
local policy = {}

function policy.rank(app)
  local hour = heddle.date().hour
  for _, tag in ipairs(app.tags) do
    if tag == "nightly" and hour >= 5 and hour < 18 then
      return 100
    end
  end
end

return policy

--- How much of a queue one user may hold: minimum-user-limit-percent and user-limit-factor.
--- Busy users share the queue evenly, but nobody's share shrinks below the percentage, so users
--- beyond that many wait. The capacity policy applies each user's weight to the answer.
local settings = require("shipped.settings")

---@type heddle.Policy
local policy = {}

local UNLIMITED = -1

---@param standing heddle.Standing
---@return number
function policy.user_limit(standing)
  local step = standing.step
  local guarantee = math.max(standing.guarantee, step)

  -- A queue that has outgrown its guarantee is as large as it is, plus the next container.
  local size = standing.used < guarantee and guarantee or standing.used + step
  local even_share = (standing.used_by_busy + step) / standing.busy_weight
  local least_share = size * standing.minimum_percent / 100
  local share = math.max(even_share, least_share)

  local cap = math.floor(guarantee * standing.factor + 1e-6)
  if standing.factor == UNLIMITED or standing.guarantee == 0 then
    cap = standing.maximum
  end
  return math.ceil(math.min(share, cap) / step) * step
end

return settings.scheduler() == "capacity" and policy or {}

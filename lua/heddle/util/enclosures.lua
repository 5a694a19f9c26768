--- Small files travel with a job. The manager sends a copy with each task that it starts.
local enclosures = {}

local MOST_BYTES, MOST_IN_FLIGHT, MOST_STARTS_AT_ONCE = 2 * 2 ^ 20, 256 * 2 ^ 20, 10000

--- How many bytes of files a job of so many tasks may carry.
---@param count integer
---@return integer
function enclosures.limit(count)
  return math.min(MOST_BYTES, math.floor(MOST_IN_FLIGHT / math.min(count, MOST_STARTS_AT_ONCE)))
end

return enclosures

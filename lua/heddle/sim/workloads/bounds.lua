--- What the readers of workloads keep within, so that the simulator can play all that they accept.
local bounds = {}

bounds.MAX_FILE_MB = 1024

--- In one ask.
bounds.MAX_TASKS = 10000000

--- Enough for any date, and few enough for the simulator to step through.
bounds.MAX_SECONDS = 10 ^ 10

--- The simulator's clock counts whole milliseconds.
---@param milliseconds number
---@return number
function bounds.to_seconds(milliseconds)
  return math.floor(milliseconds + 0.5) / 1000
end

return bounds

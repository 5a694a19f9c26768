--- Paces the host's garbage collector. By default it lets the heap double, and grow by half again
--- during a cycle, which would be most of what a waiting application costs.
local collector = {}

local SLACK_KB, LEAST_SLACK_PERCENT = 4096, 15

--- The work of a step, as a percentage of what was allocated since the last. Steps stay short.
local STEP_PERCENT = 1000

--- Call it as the heap grows. A small one keeps the default pause, and so is not collected often.
function collector.pace()
  local slack = math.floor(100 * SLACK_KB / collectgarbage("count"))
  collectgarbage("setpause", 100 + math.min(math.max(slack, LEAST_SLACK_PERCENT), 100))
  collectgarbage("setstepmul", STEP_PERCENT)
end

return collector

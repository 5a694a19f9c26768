--- Paces the host's garbage collector. By default it lets the heap double, and grow by half again
--- during a cycle, which would be most of what a waiting application costs.
local collector = {}

local SLACK_KB, LEAST_SLACK_PERCENT = 16384, 15
local MOST_UNCOLLECTED_KB = 65536

--- The work of a step, as a percentage of what was allocated since the last. Steps stay short.
local STEP_PERCENT = 1000

--- Call it as the heap grows. A small one keeps the default pause, and so is not collected often.
function collector.pace()
  local heap_kb = collectgarbage("count")
  local slack = math.floor(100 * SLACK_KB / heap_kb)
  collectgarbage("setpause", 100 + math.min(math.max(slack, LEAST_SLACK_PERCENT), 100))
  collectgarbage("setstepmul", STEP_PERCENT)
  if heap_kb > MOST_UNCOLLECTED_KB then
    collector.resume()
  end
end

--- For work that everybody is waiting for. A heap that grows large is collected nonetheless.
function collector.suspend()
  collectgarbage("stop")
end

function collector.resume()
  ---@diagnostic disable-next-line: param-type-mismatch # LuaJIT has it from Lua 5.2.
  if not collectgarbage("isrunning") then
    collectgarbage("restart")
  end
end

return collector

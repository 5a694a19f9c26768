-- Jobs from end to end, on an idle cluster of one manager and one agent, with default timings.
package.path = "./?.lua;" .. package.path

local live = require("spec.support.live")
local spread = require("spec.bench.spread")
local uv = require("luv")

local SINGLES, BATCHES, TASKS = 21, 3, 2000

local cluster = live.cluster({
  site = { ["yarn.resourcemanager.nodemanagers.heartbeat-interval-ms"] = 1000 },
})

local function seconds_for(arguments)
  local started = uv.hrtime()
  cluster:heddle(arguments)
  return (uv.hrtime() - started) / 1e9
end

local times, rates = {}, {}
for run = 1, SINGLES do
  times[run] = seconds_for({ "run", "--", "true" }) * 1000
end
for run = 1, BATCHES do
  rates[run] = TASKS / seconds_for({ "run", "-n", tostring(TASKS), "--", "true" })
end
cluster:stop()

print(("heddle run -- true takes %s ms"):format(spread(times)))
print(("heddle run -n %d -- true runs %s tasks a second"):format(TASKS, spread(rates)))

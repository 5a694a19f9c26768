-- Jobs from end to end, on an idle cluster of one manager and one agent, with default timings.
package.path = "./?.lua;" .. package.path

local live = require("spec.support.live")
local spread = require("spec.bench.spread")
local uv = require("luv")

local SINGLES, BATCHES, TASKS = 21, 5, 2000

local cluster = live.cluster({
  site = {
    ["yarn.resourcemanager.nodemanagers.heartbeat-interval-ms"] = 1000,
    ["yarn.nodemanager.resource.memory-mb"] = 65536,
  },
})

local function seconds_for(action)
  local started = uv.hrtime()
  action()
  return (uv.hrtime() - started) / 1e9
end

local function run_single()
  cluster:heddle({ "run", "--", "true" })
end

local function run_detached()
  local id = cluster:detach({ "-n", tostring(TASKS), "--", "true" })
  cluster.manager:wait_for(id .. " SUCCEEDED", 300)
end

local function run_followed()
  assert(cluster:start({ "run", "-n", tostring(TASKS), "--", "true" }):wait(300).status == 0)
end

local times, detached, followed = {}, {}, {}
for run = 1, SINGLES do
  times[run] = seconds_for(run_single) * 1000
end
for run = 1, BATCHES do
  detached[run], followed[run] =
    TASKS / seconds_for(run_detached), TASKS / seconds_for(run_followed)
end
cluster:stop()

print(("heddle run -- true takes %s ms"):format(spread(times)))
print(("one agent runs %s tasks a second"):format(spread(detached)))
print(("or %s, while the command reads the output of each"):format(spread(followed)))

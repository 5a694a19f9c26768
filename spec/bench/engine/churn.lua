-- One workload. Usage: heddle lua spec/bench/engine/churn.lua [NAME=NUMBER]..., as in workload.lua.
package.path = "./?.lua;" .. package.path

local measure = require("spec.bench.engine.measure")
local spread = require("spec.bench.spread")

local scale = {}
for _, argument in ipairs(arg) do
  local name, value = argument:match("^(%a+)=([%d.]+)$")
  scale[assert(name, "unknown argument " .. argument)] = tonumber(value)
end

local workload = measure.workload(scale)
local rates = measure.rates(workload)
local size = "%d nodes, %d leaf queues, %d users; %d containers, %.1f%% full; %d applications wait"
print(
  size:format(
    scale.nodes,
    scale.queues,
    scale.users,
    workload.cluster.engine.container_pool.count,
    workload.fullness() * 100,
    workload.waiting_apps()
  )
)
print(("%s placements a second, in waves of up to %d"):format(spread(rates), scale.wave))
print(("%.0f MB of memory at the peak"):format(measure.memory_mb("VmHWM")))
print(("a reload pauses scheduling for at most %.0f ms"):format((measure.reload_ms(workload))))

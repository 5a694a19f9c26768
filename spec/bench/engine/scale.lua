-- What a placement costs as each count changes alone, beside the standard workload.
-- Usage: heddle lua spec/bench/engine/scale.lua [PLOT.svg]
package.path = "./?.lua;" .. package.path

local files = require("heddle.util.files")
local measure = require("spec.bench.engine.measure")
local plot = require("spec.bench.engine.plot")
local spread = require("spec.bench.spread")

-- Every user has an application, so there can be no more users than those.
local SERIES = {
  { key = "nodes", title = "nodes", counts = { 1000, 10000, 100000 } },
  { key = "queues", title = "leaf queues", counts = { 100, 1000, 10000 } },
  { key = "users", title = "users", counts = { 1000, 5000, 10000 } },
  { key = "blocked", title = "blocked applications", counts = { 500, 5000, 50000 } },
}

local standard = measure.workload()
for _, series in ipairs(SERIES) do
  series.costs = {}
  for index, count in ipairs(series.counts) do
    local variant = measure.workload({ [series.key] = count })
    local costs, memory = measure.beside(standard, variant), measure.memory_mb("VmRSS")
    local containers = variant.cluster.engine.container_pool.count
    variant.cluster:close()
    local line = "%d %s: %s%% of the cost; %d containers; %.0f MB for the engine and the policy"
    print(
      line:format(
        count,
        series.title,
        spread(costs),
        containers,
        memory - measure.memory_mb("VmRSS")
      )
    )
    series.costs[index] = costs
  end
end
if arg[1] then
  files.write(arg[1], plot(SERIES))
end

-- How much memory the simulator takes for 100,000 nodes and a million running containers.
package.path = "./?.lua;" .. package.path

local measure = require("spec.bench.engine.measure")
local sim = require("heddle.sim")

local RACKS, NODES_PER_RACK, APPS, CONTAINERS_PER_APP = 2500, 40, 10000, 100

local cluster = sim.cluster({ queues = { ["root.default.user-limit-factor"] = -1 } })
for rack = 1, RACKS do
  cluster:add_nodes({ count = NODES_PER_RACK, rack = "/rack" .. rack, memory = 65536, vcores = 32 })
end
cluster:advance(1)
for app = 1, APPS do
  local submitted = assert(cluster:submit({ user = "user" .. app % 1000 }))
  submitted:ask({ count = CONTAINERS_PER_APP, memory = 4096, seconds = 3600 + app })
end
cluster:advance(60)
cluster:check_books()

local engine = cluster.engine
local summary = "the simulator has %d nodes and %d containers in %.0f MB, after %.1f s"
print(
  summary:format(
    engine.node_pool.count,
    engine.container_pool.count,
    measure.memory_mb("VmHWM"),
    os.clock()
  )
)

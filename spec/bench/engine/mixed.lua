-- The cluster with every feature on, beside the plain one; and then at ten times each of its sizes.
-- Usage: heddle lua spec/bench/engine/mixed.lua [standard|queues|labels|blocked|node_size]...
package.path = "./?.lua;" .. package.path

local measure = require("spec.bench.engine.measure")
local spread = require("spec.bench.spread")

local VARIANTS = {
  standard = { "every feature on", {} },
  queues = { "ten times the queues", { queues = 10000 } },
  labels = { "ten times the labels", { labels = 200 } },
  blocked = { "ten times the waiting applications", { blocked = 50000 } },
  node_size = { "ten times the containers", { node_size = 10 } },
}

local function seconds_for(action)
  local started = os.clock()
  action()
  return os.clock() - started
end

local function report(plain, title, scale)
  local workload = assert(loadfile("spec/bench/engine/mixed_workload.lua"))(scale)
  local cluster, policies = workload.cluster, workload.cluster.scheduler.policies
  local costs, rates = measure.beside(plain, workload)
  local size = "%s: %d queues, %d applications, %d containers; %d preempted and %d lent meanwhile"
  print(
    size:format(
      title,
      #policies:queues(true),
      cluster.engine.app_pool.count,
      cluster.engine.container_pool.count,
      workload.preempted,
      workload.borrowed
    )
  )
  local speed =
    "  %s placements a second, at %s%% of the plain cluster's cost; longest turn %.0f ms"
  print(speed:format(spread(rates), spread(costs), workload.longest_turn * 1000))

  local memory = measure.memory_mb("VmRSS")
  local pause, total = measure.reload_ms(workload)
  workload.longest_turn = 0
  workload.run(2)
  local reload = "  a reload takes %.0f ms, %.0f at most at a time; longest turn after it %.0f ms"
  print(reload:format(total, pause, workload.longest_turn * 1000))

  local start = seconds_for(function()
    policies:close()
    policies:resume()
  end)
  workload.run(1)
  workload.check()
  local with_new_policy = measure.memory_mb("VmRSS")
  cluster:close()
  local used = math.max(memory, with_new_policy) - measure.memory_mb("VmRSS")
  print(("  the policy's start takes %.0f ms; %.0f MB in all"):format(start * 1000, used))
end

local plain = measure.workload()
for _, name in ipairs(arg[1] and arg or { "standard", "queues", "labels", "blocked", "node_size" }) do
  report(plain, unpack((assert(VARIANTS[name], "unknown argument " .. name))))
end

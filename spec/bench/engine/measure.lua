-- Ways to measure workloads.
local measure = {}

local TURNS = 5

function measure.workload(scale)
  return assert(loadfile("spec/bench/engine/workload.lua"))(scale)
end

function measure.memory_mb(field)
  return assert(io.open("/proc/self/status")):read("*a"):match(field .. ":%s*(%d+)") / 1024
end

-- The rates of five seconds, one by one.
function measure.rates(workload)
  local rates = {}
  for turn = 1, TURNS do
    rates[turn] = workload.run(1)
  end
  workload.check()
  return rates
end

-- A shared machine's speed wanders, so the two take turns. Returns what a placement costs in the
-- second as a percentage of the first, for each turn, and the second's rates.
function measure.beside(standard, variant)
  local costs, rates = {}, {}
  for turn = 1, TURNS do
    local standard_rate = standard.run(1)
    rates[turn] = variant.run(1)
    costs[turn] = 100 * standard_rate / rates[turn]
  end
  variant.check()
  return costs, rates
end

-- As in a manager, scheduling goes on between the slices of a reload. Returns the longest of them,
-- and their sum.
function measure.reload_ms(workload)
  local policies, longest, total, resumed = workload.cluster.scheduler.policies, 0, 0, os.clock()
  local function pause()
    longest, total = math.max(longest, os.clock() - resumed), total + os.clock() - resumed
    workload.churn(100)
    resumed = os.clock()
  end
  policies:load(policies:current().bundle, pause)
  pause()
  workload.check()
  return longest * 1000, total * 1000
end

return measure

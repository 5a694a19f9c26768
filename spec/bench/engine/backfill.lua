-- What backfill costs. First on the cluster that has every feature on, where every application has a
-- time limit, and each second a large gang arrives on the next exclusive label. Then where it does
-- most of the work: one queue of gangs, on 10,000 nodes that they keep full.
package.path = "./?.lua;" .. package.path

local measure = require("spec.bench.engine.measure")
local Replay = require("heddle.sim.replay")
local sim = require("heddle.sim")
local spread = require("spec.bench.spread")

local function workload_with(backfills)
  local scale = { has_time_limits = true, backfills = backfills }
  local workload = assert(loadfile("spec/bench/engine/mixed_workload.lua"))(scale)
  local run, gangs = workload.run, 0
  function workload.run(seconds)
    gangs = gangs + 1
    workload.add_large_gang(2 * gangs - 1)
    return run(seconds)
  end
  return workload
end

local without, with = workload_with(false), workload_with(true)
local costs, rates = measure.beside(without, with)
local report = "with backfill: %s placements a second, at %s%% of the cost without; %d backfilled; "
  .. "longest turn %.0f ms, and %.0f without"
local turns = { with.longest_turn * 1000, without.longest_turn * 1000 }
print(report:format(spread(rates), spread(costs), with.backfilled, unpack(turns)))
without.cluster:close()
with.cluster:close()

local JOBS, LARGEST, SECONDS_APART = 300, 20000, 20

-- Returns the placements for each second of processor time, and the jobs' mean wait in minutes.
local function replay_gangs(backfills)
  local cluster = sim.cluster({
    settings = { ["heddle.backfill.enabled"] = backfills },
    queues = { ["root.default.user-limit-factor"] = -1 },
    nodes = { count = 10000 },
  })
  local replay, waited = Replay.new(cluster), 0
  math.randomseed(1)
  for number = 1, JOBS do
    local task = { count = math.floor(LARGEST ^ math.random()), seconds = math.random(60, 3600) }
    local job =
      { user = "user" .. number % 50, gang = true, time_limit = 2 * task.seconds, tasks = { task } }
    cluster:after(number * SECONDS_APART, function()
      replay:submit(job)
    end)
  end
  local started = os.clock()
  replay:run(60, function() end)
  local rate = tonumber(cluster.engine.placements) / (os.clock() - started)
  for _, outcome in ipairs(replay.outcomes) do
    waited = waited + outcome.started - outcome.submitted
  end
  cluster:close()
  return rate, waited / JOBS / 60
end

local plain_rate, plain_wait = replay_gangs(false)
local rate, wait = replay_gangs(true)
local gangs = "a queue of gangs: %.0f placements a second, at %.0f%% of the cost without; "
  .. "a mean wait of %.0f minutes, and %.0f without"
print(gangs:format(rate, 100 * plain_rate / rate, wait, plain_wait))

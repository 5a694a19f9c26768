-- Kills the manager and the agents with SIGKILL, at random and under load, and then checks that
-- nothing was lost, repeated or left behind. Usage: heddle lua spec/soak/kills.lua [rounds=N] [seed=N]
-- The seed decides the victims and the pauses; what those interrupt is up to the machine.
package.path = "./?.lua;" .. package.path

local live = require("spec.support.live")
local Load = require("spec.soak.load")
local options = require("spec.soak.options")({ ... })
local uv = require("luv")
local verdict = require("spec.soak.verdict")

local AGENTS = 2
local LONGEST_CALM_MS, LONGEST_OUTAGE_MS = 1000, 150
local SHARE_OF_DOUBLE_KILLS, SHARE_OF_HASTY_ROUNDS = 0.2, 0.2

-- All is drawn beforehand, since the load draws as often as timing lets it. Daemon 0 is the manager.
local function plan_rounds()
  local rounds = {}
  for index = 1, options.rounds do
    local victims = { math.random() < 0.5 and 0 or math.random(AGENTS) }
    if math.random() < SHARE_OF_DOUBLE_KILLS then
      victims[2] = (victims[1] + math.random(AGENTS)) % (AGENTS + 1)
    end
    rounds[index] = {
      victims = victims,
      calm_ms = math.random(0, LONGEST_CALM_MS),
      outage_ms = math.random(0, LONGEST_OUTAGE_MS),
      hasty = math.random() < SHARE_OF_HASTY_ROUNDS,
    }
  end
  return rounds
end

math.randomseed(options.seed)
local rounds, started = plan_rounds(), uv.hrtime()
local cluster = live.cluster({
  agents = AGENTS,
  site = { ["yarn.resourcemanager.max-completed-applications"] = 1000000 },
})
local timestamp = tonumber(cluster:detach({ "--name", "first", "--", "true" }):match("%d+"))
local load = Load.new(cluster)
local tally = { manager_kills = 0, agent_kills = 0, early_kills = 0, busy_rounds = 0 }

local function under_load_until(condition)
  cluster:wait_until(function()
    load:advance()
    return condition()
  end)
end

local function under_load_for(milliseconds)
  local timer, over = uv.new_timer(), false
  timer:start(milliseconds, 0, function()
    over = true
  end)
  under_load_until(function()
    return over
  end)
  timer:close()
end

local function daemon(index)
  return index == 0 and cluster.manager or cluster.agents[index]
end

local function is_in_service(index)
  assert(not daemon(index).status, "a daemon has ended by itself:\n" .. daemon(index).stderr)
  return daemon(index).stderr:find(index == 0 and "is listening" or "is registered") ~= nil
end

local function all_in_service()
  for index = 0, AGENTS do
    if not is_in_service(index) then
      return false
    end
  end
  return true
end

local function kill(index)
  local count = index == 0 and "manager_kills" or "agent_kills"
  tally[count] = tally[count] + 1
  tally.early_kills = tally.early_kills + (is_in_service(index) and 0 or 1)
  daemon(index):signal("sigkill")
end

local function revive(index)
  daemon(index):wait()
  if index == 0 then
    cluster.manager = cluster:start({ "manager" })
  else
    cluster:replace_agent(index)
  end
end

-- A hasty round strikes while the daemons of the round before may still be starting.
local function play(round)
  if not round.hasty then
    under_load_until(all_in_service)
  end
  under_load_for(round.hasty and round.calm_ms % 50 or round.calm_ms)
  for _, victim in ipairs(round.victims) do
    kill(victim)
  end
  tally.busy_rounds = tally.busy_rounds + math.min(#verdict.processes_of(timestamp), 1)
  under_load_for(round.outage_ms)
  for _, victim in ipairs(round.victims) do
    revive(victim)
  end
end

local function soak()
  for _, round in ipairs(rounds) do
    play(round)
  end
  under_load_until(all_in_service)
  return verdict.conclude(load, timestamp)
end

local function report(complaints, tasks_run)
  local kinds, rode_through = { waiting = 0, detached = 0, killed = 0 }, 0
  for _, job in ipairs(load.jobs) do
    kinds[job.kind] = kinds[job.kind] + 1
    rode_through = rode_through + (job.client.stderr:find("heddle: waiting") and 1 or 0)
  end
  for _, row in ipairs({
    { "seed", options.seed },
    { "rounds", options.rounds },
    { "rounds with containers running", tally.busy_rounds },
    { "kills of the manager", tally.manager_kills },
    { "kills of an agent", tally.agent_kills },
    { "kills of a daemon that was starting", tally.early_kills },
    { "jobs waited for", kinds.waiting },
    { "jobs detached", kinds.detached },
    { "jobs killed", kinds.killed },
    { "clients that rode through", rode_through },
    { "tasks run", tasks_run },
    { "seconds", (uv.hrtime() - started) / 1e9 },
    { "faults", #complaints },
  }) do
    print(("%-36s %6d"):format(unpack(row)))
  end
  for _, complaint in ipairs(complaints) do
    print(complaint)
  end
end

local finished, complaints, tasks_run = xpcall(soak, debug.traceback)
if finished then
  report(complaints, tasks_run)
else
  print(complaints)
end
cluster:stop()
return finished and #complaints == 0 and 0 or 1

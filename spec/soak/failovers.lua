-- Takes the active manager away, in one way after another and under load, and then checks that nothing
-- was lost, repeated or left behind. Usage: tools/isolated.sh heddle lua spec/soak/failovers.lua [rounds=N] [seed=N]
package.path = "./?.lua;" .. package.path

local live = require("spec.support.live")
local Load = require("spec.soak.load")
local Managers = require("spec.interop.managers")
local options = require("spec.soak.options")({ ... })
local text = require("heddle.util.text")
local uv = require("luv")
local verdict = require("spec.soak.verdict")

local AGENTS, SESSION_MS, LONGEST_CALM_MS = 2, 2000, 1000

local cluster =
  live.configure({ site = { ["yarn.resourcemanager.max-completed-applications"] = 1000000 } })
local managers =
  Managers.configure(cluster, { count = 3, session_ms = SESSION_MS, has_own_cables = true })

local function restart(id)
  managers[id].process:wait()
  managers:start(id)
end

-- Each has a fault, and how to undo it once another manager is active.
local WAYS = {
  ["heddle failover"] = {
    function()
      cluster:start({ "failover" })
    end,
    function() end,
  },
  ["SIGTERM"] = {
    function(id)
      managers[id].process:signal("sigterm")
    end,
    restart,
  },
  ["SIGKILL"] = {
    function(id)
      managers[id].process:signal("sigkill")
    end,
    restart,
  },
  ["a lost machine"] = {
    function(id)
      managers:lose_machine(id)
    end,
    restart,
  },
  ["a freeze"] = {
    function(id)
      managers[id].process:signal("sigstop")
    end,
    function(id)
      managers[id].process:signal("sigcont")
    end,
  },
  ["a cut cable to ZooKeeper"] = {
    function(id)
      managers.ensemble:cut(managers[id].cable)
    end,
    function(id)
      managers.ensemble:mend(managers[id].cable)
    end,
  },
}

-- All is drawn beforehand, since the load draws as often as timing lets it.
local function plan_rounds()
  local names, rounds = text.sorted_keys(WAYS), {}
  math.randomseed(options.seed)
  for index = 1, options.rounds do
    rounds[index] = { way = names[math.random(#names)], calm_ms = math.random(0, LONGEST_CALM_MS) }
  end
  return rounds
end

local function play(round)
  local calm_until, happen, undo = uv.hrtime() + round.calm_ms * 1e6, unpack(WAYS[round.way])
  managers:wait_until(function()
    return uv.hrtime() >= calm_until
  end)
  local active = managers:settle()
  happen(active)
  managers:active(active)
  undo(active)
end

local function soak()
  local rounds, started, tally, timer = plan_rounds(), uv.hrtime(), {}, uv.new_timer()
  managers:start_all()
  for _ = 1, AGENTS do
    cluster:start_agent()
  end
  local timestamp = tonumber(cluster:detach({ "--name", "first", "--", "true" }):match("%d+"))
  local load = Load.new(cluster)
  timer:start(0, 20, function()
    load:advance()
  end)
  for _, round in ipairs(rounds) do
    play(round)
    tally["failovers by " .. round.way] = (tally["failovers by " .. round.way] or 0) + 1
  end
  timer:close()
  managers:settle()
  local complaints, tasks_run = verdict.conclude(load, timestamp)
  tally["jobs"], tally["tasks run"] = #load.jobs, tasks_run
  tally["seconds"] = (uv.hrtime() - started) / 1e9
  for _, name in ipairs(text.sorted_keys(tally)) do
    print(("%-40s %6d"):format(name, tally[name]))
  end
  print(("%-40s %6d"):format("faults", #complaints))
  return complaints
end

local finished, complaints = xpcall(soak, debug.traceback)
print(finished and table.concat(complaints, "\n") or complaints)
managers:stop()
return finished and #complaints == 0 and 0 or 1

-- What a waiting application costs, as the growth of a real manager's resident memory.
-- Usage: heddle lua spec/bench/waiting.lua [APPLICATIONS] [POLICY]
--
-- They are 100 users', and each has its own name and command. A policy's file takes the place of
-- the shipped scheduler.
package.path = "./?.lua;" .. package.path

local files = require("heddle.util.files")
local flood = require("spec.support.flood")
local live = require("spec.support.live")
local secrets = require("heddle.util.secrets")
local uv = require("luv")

local COUNT, POLICY, USERS, PATIENCE_SECONDS = tonumber(arg[1]) or 100000, arg[2], 100, 600

local function submit_jobs(cluster, count)
  return flood.post(cluster, count, function(index)
    local argv = { "process", ("part-%07d"):format(index) }
    local job = flood.job({ argv = argv, count = 100000, key = secrets.random() })
    return "run", job, "user" .. index % USERS
  end)
end

local function submit_to_yarn(cluster, count)
  local taken = 0
  for user = 1, USERS do
    local own, refusal = flood.submit(cluster, "user" .. user, count / USERS, function(index)
      return ("master %d %d"):format(user, index)
    end)
    assert(not refusal, refusal)
    taken = taken + own
  end
  return taken
end

local function seconds_since(started)
  return (uv.hrtime() - started) / 1e9
end

local function measure(kind, submit)
  local cluster = live.configure({
    queues = {
      ["maximum-applications"] = 1000000,
      ["root.queues"] = "default",
      ["root.default.capacity"] = 100,
    },
    files = { ["policies/capacity.lua"] = POLICY and files.read(POLICY, 1) },
  })
  flood.start_manager(cluster)
  local empty, started = flood.resident(cluster.manager), uv.hrtime()
  local taken, refusal = submit(cluster, COUNT)
  assert(taken == COUNT, refusal)
  local rate = COUNT / seconds_since(started)
  local running = (flood.resident(cluster.manager) - empty) / COUNT

  cluster.manager:crash()
  started = uv.hrtime()
  flood.start_manager(cluster)
  local line = "  %-22s %d bytes each, at %d a second; a restart takes %.1f s, and at most %d each"
  local restarted = (flood.resident(cluster.manager, "VmHWM") - empty) / COUNT
  print(line:format(kind, running, rate, seconds_since(started), restarted))
  cluster.manager:signal("sigterm"):wait(PATIENCE_SECONDS)
  cluster:stop()
end

print(("%d waiting applications:"):format(COUNT))
measure("jobs of 100,000 tasks", submit_jobs)
measure("Hadoop's submissions", submit_to_yarn)

-- What the cases have in common: a manager that is taken to a limit, reloaded and restarted there.
local flood = require("spec.support.flood")
local live = require("spec.support.live")
local process = require("spec.support.process")
local secure = require("spec.support.secure")
local socket = require("spec.support.socket")
local uv = require("luv")

local trial = {}

trial.KB, trial.MB, trial.PATIENCE_SECONDS = 2 ^ 10, 2 ^ 20, 900

local DAY_MS = 86400000

-- Pretend nodes and masters send no heartbeats.
local SITE = {
  ["yarn.am.liveness-monitor.expiry-interval-ms"] = DAY_MS,
  ["yarn.nm.liveness-monitor.expiry-interval-ms"] = DAY_MS,
  ["yarn.resourcemanager.rm.container-allocation.expiry-interval-ms"] = DAY_MS,
}

local cluster, began

-- Takes the options of live.configure. Every other setting has its default.
function trial.start(options)
  options = options or {}
  options.site = options.site or {}
  for key, value in pairs(SITE) do
    options.site[key] = value
  end
  cluster, began = live.configure(options), uv.hrtime()
  flood.start_manager(cluster)
  return cluster
end

function trial.finish()
  socket.close_all()
  if cluster then
    local ending = cluster
    cluster = nil
    -- These may take longer than the cluster itself would wait.
    for index = #ending.processes, 1, -1 do
      ending.processes[index]:signal("sigterm"):wait(trial.PATIENCE_SECONDS)
    end
    process.start({ "rm", "-rf", ending.conf.path }):wait(trial.PATIENCE_SECONDS)
    ending:stop()
  end
  collectgarbage()
end

-- One queue, with these settings besides.
function trial.queues(more)
  local queues = { ["root.queues"] = "default", ["root.default.capacity"] = 100 }
  for key, value in pairs(more) do
    queues[key] = value
  end
  return queues
end

-- A list of what `make` returns for each number up to the count.
function trial.list(count, make)
  local list = {}
  for index = 1, count do
    list[index] = make(index)
  end
  return list
end

function trial.call(route, body, user)
  return flood.call(cluster, route, body or "{}", user)
end

-- Returns the complaint about a request that must be refused.
function trial.refused(route, body, user)
  local reply, refusal = trial.call(route, body, user)
  assert(not reply, route .. " was not refused")
  return refusal
end

-- The value of a line of the REPL.
function trial.eval(expression)
  return cluster:eval(expression)
end

local function require_health()
  local ready = secure.curl(cluster, "/readyz")
  assert(ready:find(" 200$"), ready)
  local info = assert(trial.call("info"))
  assert(not info.policy_failure, info.policy_failure)
end

local function seconds_for(action)
  local started = uv.hrtime()
  action()
  return (uv.hrtime() - started) / 1e9
end

local function reload()
  assert(trial.call("reload"))
end

-- Has `check` see that the limit still holds, before and after a reload and a crash. `resume` does
-- what nodes and masters do when the manager is back. Prints what it all took.
function trial.survive(check, resume)
  local filling = (uv.hrtime() - began) / 1e9
  check()
  require_health()
  local reloading = seconds_for(reload)
  check()
  require_health()

  local peak = flood.resident(cluster.manager, "VmHWM")
  cluster.manager:crash()
  local restarting = seconds_for(function()
    flood.start_manager(cluster)
  end)
  if resume then
    resume()
  end
  check()
  require_health()
  local line = "# reached in %.1f s, reloaded in %.1f s, restarted in %.1f s; %d MB, and then %d MB"
  local later_peak = flood.resident(cluster.manager, "VmHWM")
  print(line:format(filling, reloading, restarting, peak / trial.MB, later_peak / trial.MB))
end

function trial.wait_until(condition)
  return process.wait_until(condition, function()
    return cluster.manager:output()
  end, trial.PATIENCE_SECONDS)
end

return trial

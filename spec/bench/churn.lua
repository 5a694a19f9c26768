-- Steady churn through the production engine and the shipped scripts, on one core.
-- Usage: heddle lua spec/bench/churn.lua [nodes=N] [queues=N] [users=N] [apps=N] [seconds=N] [allow=1]
--
-- The cluster is 95% full. Half the applications are blocked: they belong to users at their limit
-- or to queues at their maximum, and keep asking. At each step one running container of any
-- application ends, and unblocked applications ask for more until the cluster is 95% full again.
-- After every event the scheduler runs until it has nothing more to place.
-- A placement and its release count as one.
local native = require("heddle.native")
local sim = require("heddle.sim")

local C = native.C

local scale = { nodes = 10000, queues = 1000, users = 5000, apps = 10000, seconds = 5, allow = 0 }
for _, argument in ipairs(arg) do
  local name, value = argument:match("^(%a+)=(%d+)$")
  assert(scale[name], "unknown argument " .. argument)
  scale[name] = tonumber(value)
end

local NODE = { memory = 65536, vcores = 32 }
local SIZES = { { 1024, 1 }, { 2048, 1 }, { 4096, 1 }, { 4096, 2 }, { 6144, 3 }, { 8192, 4 } }
local FULLNESS = 0.95
local FANOUT = 10
local BLOCKED_APPETITE = 1000000

local ALLOW_SCRIPT = [[
  return { allow = function(app, ask) return app.user ~= "nobody" or ask.memory < 65536 end }
]]

-- A tree three deep. Odd leaves are elastic. Even ones hold their applications back: alternately
-- by the user limit and by the queue's maximum.
local function queue_settings()
  local settings, leaves = { ["resource-calculator"] = "DominantResourceCalculator" }, {}
  settings["maximum-applications"] = 10 * scale.apps * scale.queues
  local function branch(path, fanouts, depth)
    local names = {}
    for index = 1, fanouts[depth] do
      local child = ("%s.q%d"):format(path, index)
      names[index] = "q" .. index
      settings[child .. ".capacity"] = 100 / fanouts[depth]
      if fanouts[depth + 1] then
        branch(child, fanouts, depth + 1)
      else
        leaves[#leaves + 1] = child
      end
    end
    settings[path .. ".queues"] = table.concat(names, ",")
  end
  branch("root", { FANOUT, FANOUT, scale.queues / FANOUT ^ 2 }, 1)

  local users_per_leaf = math.max(1, scale.users / scale.queues)
  for index, leaf in ipairs(leaves) do
    settings[leaf .. ".user-limit-factor"] = index % 4 == 0 and 0.8 / users_per_leaf or 10
    if index % 4 == 2 then
      settings[leaf .. ".maximum-capacity"] = 80 / scale.queues
    end
  end
  return settings, leaves
end

local queues, leaves = queue_settings()
local cluster = sim.cluster({
  queues = queues,
  settings = { ["heddle.policy.memory-limit-mb"] = 2048 },
  policies = { ["allow.lua"] = scale.allow > 0 and ALLOW_SCRIPT or nil },
})
local engine, recorder = cluster.engine, cluster.recorder
local partition = engine.partitions[0]
for rack = 1, math.ceil(scale.nodes / 40) do
  local count = math.min(40, scale.nodes - (rack - 1) * 40)
  cluster:add_nodes({ count = count, rack = "/rack" .. rack, memory = NODE.memory, vcores = NODE.vcores })
end
cluster:advance(1)

math.randomseed(1)
local apps, running, placed = {}, {}, 0

local function ask(app, count)
  app.request.count = count
  assert(C.engine_request(engine, app.object, app.request, native.err) == 0)
end

local function schedule()
  C.engine_schedule(engine, 2 ^ 30)
  for index = 0, recorder.count - 1 do
    local entry = recorder.entries[index]
    if not entry.ended then
      local app = apps[entry.app]
      app.pending = app.pending - 1
      running[#running + 1] = tonumber(entry.container) * 2 ^ 20 + entry.app
      placed = placed + 1
    end
  end
  recorder.count = 0
end

local function ask_for_more(app, count)
  app.pending = app.pending + count
  ask(app, app.pending)
  schedule()
end

local function fullness()
  local used, total = partition.used.of, partition.total.of
  return math.max(tonumber(used[0]) / tonumber(total[0]), tonumber(used[1]) / tonumber(total[1]))
end

local free = {}
for number = 1, scale.apps do
  local user = (number - 1) % math.max(scale.users, scale.queues)
  local leaf = user % #leaves + 1
  local size = SIZES[math.random(#SIZES)]
  local object = assert(cluster:submit({ user = "user" .. user % scale.users, queue = leaves[leaf] })).object
  local request = native.new("struct request", { place = "*", label = "", relax = true })
  request.size.of[0], request.size.of[1] = size[1], size[2]
  apps[number] = { object = object, request = request, pending = 0, blocked = leaf % 2 == 0 }
  free[#free + 1] = not apps[number].blocked and apps[number] or nil
end
for _, app in ipairs(apps) do
  app.pending = app.blocked and BLOCKED_APPETITE or 0
  ask(app, app.pending)
end
schedule()

local function top_up()
  while fullness() < FULLNESS do
    local before = placed
    ask_for_more(free[math.random(#free)], 1)
    if placed == before then
      return
    end
  end
end
for _ = 1, scale.apps do
  top_up()
end

local function churn()
  local index = math.random(#running)
  local entry = running[index]
  running[index] = running[#running]
  running[#running] = nil
  local app = apps[entry % 2 ^ 20]
  C.engine_end_container(engine, C.engine_find_container(app.object, math.floor(entry / 2 ^ 20)), 0, "")
  schedule()
  top_up()
end

-- The engine's clock keeps up with the real one, so that its ticks are paid for.
local function run(seconds)
  local started, start_ms, before = os.clock(), engine.now, placed
  repeat
    for _ = 1, 1000 do
      churn()
    end
    C.engine_advance(engine, start_ms + math.floor((os.clock() - started) * 1000))
  until os.clock() - started >= seconds
  return (placed - before) / (os.clock() - started)
end

run(1)
local rate = run(scale.seconds)
assert(not cluster.core.policies:recover(), cluster.core.policies.last_failure)
cluster:check_books()

local waiting = 0
for _, app in ipairs(apps) do
  waiting = waiting + (app.pending > 0 and 1 or 0)
end
local peak_kb = assert(io.open("/proc/self/status")):read("*a"):match("VmHWM:%s*(%d+)")
local reload_started = os.clock()
assert(cluster:reload())
local reload_ms = (os.clock() - reload_started) * 1000
cluster:check_books()

print(("%d nodes, %d leaf queues, %d users, %d applications"):format(scale.nodes, #leaves, scale.users, #apps))
print(("%d containers running, %.1f%% full, %d applications blocked"):format(#running, fullness() * 100, waiting))
print(("%.0f placements a second, each with its release; the books balance"):format(rate))
print(("%.0f MB of memory at the peak; a reload takes %.0f ms"):format(peak_kb / 1024, reload_ms))

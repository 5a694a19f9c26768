-- Steady churn through the production engine and the shipped scripts, on one core.
-- Usage: heddle lua spec/bench/churn.lua [NAME=NUMBER]..., with the names of `scale` below.
--
-- The cluster is 95% full. Half the applications are blocked: they belong to users at their limit
-- or to queues at their maximum, keep asking, and get back whatever they release. At each step
-- a wave of one application's containers ends. Then others ask for a wave each, until the cluster is
-- 95% full again. After every wave the scheduler runs until it has nothing more to place.
-- A wave is from 1 to `wave` containers. A placement and its release count as one.
local native = require("heddle.native")
local sim = require("heddle.sim")

local C = native.C
local Container = require("ffi").typeof("struct container *")

local scale =
  { nodes = 10000, queues = 1000, users = 5000, apps = 10000, wave = 10, seconds = 5, allow = 0 }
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
  cluster:add_nodes({
    count = count,
    rack = "/rack" .. rack,
    memory = NODE.memory,
    vcores = NODE.vcores,
  })
end
cluster:advance(1)

math.randomseed(1)
-- The harness keeps its own books in flat arrays, so as to take little of the time that it measures.
local objects = native.new("struct app *[?]", scale.apps + 1)
local pending = native.new("int32_t[?]", scale.apps + 1)
local size_of = native.new("uint8_t[?]", scale.apps + 1)
local requests, placed = {}, 0
for index, size in ipairs(SIZES) do
  requests[index] = native.new("struct request", { place = "*", label = "", relax = true })
  requests[index].size.of[0], requests[index].size.of[1] = size[1], size[2]
end

local function ask_for_more(app, count)
  local request = requests[size_of[app]]
  pending[app] = pending[app] + count
  request.count = pending[app]
  assert(C.engine_request(engine, objects[app], request, native.err) == 0)
end

local function schedule()
  C.engine_schedule(engine, 2 ^ 30)
  for index = 0, recorder.count - 1 do
    local entry = recorder.entries[index]
    if not entry.ended then
      pending[entry.app] = pending[entry.app] - 1
      placed = placed + 1
    end
  end
  recorder.count = 0
end

local function fullness()
  local used, total = partition.used.of, partition.total.of
  return math.max(tonumber(used[0]) / tonumber(total[0]), tonumber(used[1]) / tonumber(total[1]))
end

local free, blocked = {}, {}
for app = 1, scale.apps do
  local user = (app - 1) % math.max(scale.users, scale.queues)
  local leaf = user % #leaves + 1
  objects[app] =
    assert(cluster:submit({ user = "user" .. user % scale.users, queue = leaves[leaf] })).object
  size_of[app] = math.random(#SIZES)
  table.insert(leaf % 2 == 0 and blocked or free, app)
end
for _, app in ipairs(blocked) do
  ask_for_more(app, BLOCKED_APPETITE)
end
schedule()

local free_count = #free
local function top_up()
  while fullness() < FULLNESS do
    local before = placed
    ask_for_more(free[math.random(free_count)], math.random(scale.wave))
    schedule()
    if placed == before then
      return
    end
  end
end
for _ = 1, scale.apps do
  top_up()
end

-- An application is chosen in proportion to what it holds, and its oldest containers end.
local function end_wave()
  local chosen = C.pool_at(engine.container_pool, math.random(engine.container_pool.slots) - 1)
  local app = chosen ~= nil and native.cast(Container, chosen).stake.app
  for _ = 1, app and math.min(math.random(scale.wave), app.by_number.count) or 0 do
    C.engine_end_container(engine, C.engine_find_container(app, app.containers.number), 0, "")
  end
end

local function churn()
  end_wave()
  schedule()
  top_up()
end

-- The engine's clock keeps up with the real one, so that its ticks are paid for.
local function run(seconds)
  local started, start_ms, before = os.clock(), engine.now, placed
  repeat
    for _ = 1, 200 do
      churn()
    end
    C.engine_advance(engine, start_ms + math.floor((os.clock() - started) * 1000))
  until os.clock() - started >= seconds
  return (placed - before) / (os.clock() - started)
end

run(2)
local rates = {}
for second = 1, scale.seconds do
  rates[second] = run(1)
end
table.sort(rates)
assert(not cluster.core.policies:recover(), cluster.core.policies.last_failure)
cluster:check_books()

local waiting = 0
for app = 1, scale.apps do
  waiting = waiting + (pending[app] > 0 and 1 or 0)
end
local peak_kb = assert(io.open("/proc/self/status")):read("*a"):match("VmHWM:%s*(%d+)")

-- As in a manager, scheduling goes on between the slices of a reload.
local policies, longest_pause, resumed = cluster.core.policies, 0, os.clock()
local function breathe()
  longest_pause = math.max(longest_pause, os.clock() - resumed)
  for _ = 1, 100 do
    churn()
  end
  resumed = os.clock()
end
policies:load(policies:current().bundle, breathe)
breathe()
cluster:check_books()

print(
  ("%d nodes, %d leaf queues, %d users, %d applications"):format(
    scale.nodes,
    #leaves,
    scale.users,
    scale.apps
  )
)
print(
  ("%d containers running, %.1f%% full, %d applications blocked"):format(
    engine.container_pool.count,
    fullness() * 100,
    waiting
  )
)
local speed =
  "%.0f placements a second in waves of up to %d (median; from %.0f to %.0f); the books balance"
print(speed:format(rates[math.ceil(#rates / 2)], scale.wave, rates[1], rates[#rates]))
print(("%.0f MB of memory at the peak"):format(peak_kb / 1024))
print(("a reload pauses scheduling for at most %.0f ms at a time"):format(longest_pause * 1000))

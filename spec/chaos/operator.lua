-- An operator who drains, overrides, reloads, swaps schedulers and rolls back, and checks that it all stays done.
-- What was never acknowledged may or may not have been done, and is expected no more.
local base64 = require("heddle.util.base64")
local buffer = require("string.buffer")
local files = require("heddle.util.files")
local ledger = require("spec.chaos.ledger")
local manager = require("spec.chaos.manager")
local network = require("spec.chaos.network")
local world = require("spec.chaos.world")

local operator = {}

local HARMLESS = {
  "return {}",
  "return { rank = function(app) return #app.user end }",
  "return { weigh = function(node) return node.containers * 10 end }",
  "return { allow = function(app) return app.user ~= 'bob', 'not now' end }",
  "return { accepts = function(node) return node.port % 2 == 0 end }",
  "return { allow = function() error('a slip') end, tick = function() return nil + 1 end }",
  "return { score = function(node, ask) return -node:count(ask.app) * heddle.data('price', 1) end }",
  "return { victim = function(container) return container.app.user ~= 'ann' and container.started end }",
  "return { device = function(_, idle) return idle[#idle] end, ended = function() heddle.emit('end') end }",
  "local price = heddle.data('price', 1) return { launch = function() return { env = { P = price } } end }",
  files.read("examples/policies/gang_in_rack.lua", 1),
  files.read("examples/policies/spread_replicas.lua", 1),
  "return { this is not Lua",
}

-- Each is stopped, and goes back to an earlier version or is set aside.
local RUNAWAY = {
  "return { allow = function() while true do end end }",
  "return { finished = function() local s = 'x' while true do s = s .. s end end }",
  "return { launch = function() while true do end end }",
  "return { admit = function() local function f() return 1 + f() end while true do pcall(f) end end }",
}

local drains, maximum, generation, price = {}, nil, nil, nil
local harmless_generations, files_are_loaded = { true }, true

local function ask(route, parameters)
  return network.http("", route, parameters or {}, true)
end

local function set_drain(machine, draining)
  drains[machine.address] = nil
  local request = { node = machine.address, move_services = draining and world.chance(0.5) or nil }
  if ask(draining and "drain" or "resume", request) then
    drains[machine.address] = draining
    return true
  end
end

local function override(percent)
  local source = ("cluster.queues['root.a']:override{maximum = %d}"):format(percent)
  maximum = nil
  local answer = ask("evaluate", { source = source, write = true, json = true })
  maximum = answer and answer.done[1] and percent or nil
  return maximum
end

function operator.choose_scheduler(conf)
  local class = world.chance(world.fairness) and "FairScheduler" or "CapacityScheduler"
  world.site["yarn.resourcemanager.scheduler.class"] = class
  conf:write_xml("yarn-site.xml", world.site)
end

local function reload(conf, script, harmless)
  operator.choose_scheduler(conf)
  conf:write("policies/experiment.lua", script)
  generation, files_are_loaded = nil, false
  local report = ask("reload")
  if report then
    world.count("reloads")
    if table.concat(report.changes):find("scheduler.class", 1, true) then
      world.count("swaps of the scheduler")
    end
    harmless_generations[report.generation], files_are_loaded = harmless, true
    generation = report.generation
  end
  return report
end

local function roll_back()
  generation = nil
  local report = ask("rollback")
  generation = report and report.generation
end

local function set_price(digits)
  price = nil
  price = ask("set-data", { name = "price", content = base64.encode(digits) }) and digits
end

local function check()
  local data = price and ask("data")
  world.expect(not data or (data[1] and data[1].bytes == #price), "the data that was set is gone")
  for _, node in ipairs(ask("nodes") or {}) do
    local expected = drains[node.id]
    if expected ~= nil and (node.state == "RUNNING" or node.state == "DRAINING") then
      world.expect((node.state == "DRAINING") == expected, "%s is wrongly %s", node.id, node.state)
    end
  end
  for _, queue in ipairs(maximum and ask("queues") or {}) do
    local holds = queue.path ~= "root.a" or math.abs(queue.absolute_maximum - maximum) < 0.01
    world.expect(holds, "the override of root.a is gone")
  end
  local info = files_are_loaded and harmless_generations[generation] and ask("info")
  world.expect(
    not info or info.generation == generation,
    "generation %s is no longer active",
    generation
  )
end

function operator.label(machine)
  local label = { name = "x", exclusivity = world.chance(0.5) }
  local _, added = ask("/ws/v1/cluster/add-node-labels", { nodeLabelInfo = { label } })
  local assignment = { nodeId = machine.address, labels = { "x" } }
  local _, assigned =
    ask("/ws/v1/cluster/replace-node-to-labels", { nodeToLabels = { assignment } })
  world.expect(added.status == 200 and assigned.status == 200, "a node cannot be labelled")
end

function operator.act(conf, machines)
  local choice = math.random(10)
  if choice <= 3 then
    set_drain(world.pick(machines), choice == 1)
  elseif choice == 4 then
    override(math.random(60, 100))
  elseif choice <= 7 then
    reload(conf, world.pick(HARMLESS), true)
  elseif choice == 8 and world.chance(0.3) then
    reload(conf, world.pick(RUNAWAY), false)
  elseif choice == 9 then
    roll_back()
  else
    set_price(("1"):rep(math.random(9)))
  end
  check()
end

-- Undoes whatever could keep work from finishing.
function operator.tidy(conf, machines)
  check()
  while not reload(conf, "return {}", true) do
    world.sleep(500)
  end
  for _, machine in ipairs(machines) do
    while not set_drain(machine, false) do
      world.sleep(500)
    end
  end
end

-- policies/counter.lua counts admissions in its state.
function operator.check_state()
  local state = manager.scheduler().policies.states.counter
  local admitted = state and buffer.decode(state).admitted or 0
  world.expect(admitted >= ledger.accepted, "a script's state has lost admissions")
end

return operator

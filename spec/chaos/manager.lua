-- The manager's machine. Each start loads the manager's modules afresh.
local Config = require("heddle.config")
local Daemon = require("spec.chaos.daemon")
local Scheduling = require("spec.chaos.scheduling")
local bugs = require("spec.chaos.bugs")
local deeds = require("heddle.scheduler.actions")
local ledger = require("spec.chaos.ledger")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local world = require("spec.chaos.world")

local manager = {}

local function forget_modules()
  for name in pairs(package.loaded) do
    local is_managers = name:find("^heddle%.d[ar]")
      or name:find("^heddle%.protocols")
      or name:find("^heddle%.scheduler") and name ~= "heddle.scheduler.actions"
    if is_managers then
      package.loaded[name] = nil
    end
  end
end

-- The delay lets several things happen in one turn of the loop.
local function settle(daemon)
  if daemon.settling then
    return
  end
  daemon.settling = true
  world.after(math.random(0, 2), function()
    daemon.settling = false
    if not daemon.dead then
      daemon:enter(function()
        while daemon.code.handle_event() do
          manager.check_books()
        end
      end)
    end
  end)
end

local preempt = deeds.preempt
function deeds.preempt(cluster, action)
  ledger.note_preempted(action.target)
  return preempt(cluster, action)
end

-- Returns false if the disk will not let it.
function manager.start(conf)
  forget_modules()
  bugs.plant()
  local daemon = Daemon.new("manager", manager, { settle = settle })
  daemon.code, daemon.server = require("heddle.daemon"), require("heddle.daemon.server")
  daemon.nodes, daemon.scheduling = {}, Scheduling.new()
  manager.daemon = daemon
  daemon:enter(function()
    local started, problem = refusal.catch(daemon.code.start, Config.load(conf.path, {}))
    if not started then
      world.expect(problem.message:find("cannot be written"), "no start: %s", problem.message)
      manager.crash()
    end
  end)
  if not daemon.dead then
    ledger.note_start(tonumber(daemon.server.settings.starts), daemon.skew)
    settle(daemon)
  end
  return not daemon.dead
end

function manager.is_up()
  return not manager.daemon.dead
end

function manager.crash()
  local cluster = manager.daemon.server.cluster
  manager.daemon:die()
  if cluster then
    cluster.policies:close()
  end
end

-- The engine is watched, since masters may hear of a loss before the manager's Lua does. A node
-- also loses its containers by being unhealthy, or by shedding them.
function manager.note_lost_nodes(machines)
  local daemon = manager.daemon
  for _, machine in ipairs(manager.is_up() and machines or {}) do
    local host, port = machine.settings.host, machine.settings.listen.port
    local node = native.C.engine_find_node(daemon.server.engine, host, port)
    local is_gone = node == nil and daemon.nodes[machine]
    if is_gone or (node ~= nil and (not node.healthy or (world.sheds and node.share == 0))) then
      ledger.note_lost(machine.address)
    end
    daemon.nodes[machine] = node ~= nil
  end
end

function manager.check_books()
  if
    manager.is_up() and native.C.engine_check_books(manager.daemon.server.engine, native.err) < 0
  then
    world.expect(false, "the books are wrong: %s", native.failure())
  end
end

function manager.check_scheduling()
  if manager.is_up() then
    manager.daemon.scheduling:check(manager.daemon.server.cluster)
  end
end

return manager

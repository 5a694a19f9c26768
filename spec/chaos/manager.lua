-- The manager's machine. Each start makes a new manager, in this one process.
local actions = require("heddle.scheduler.actions")
local Config = require("heddle.config")
local Daemon = require("spec.chaos.daemon")
local ledger = require("spec.chaos.ledger")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local Scheduling = require("spec.chaos.scheduling")
local world = require("spec.chaos.world")

local manager = {}

-- The delay lets several things happen in one turn of the loop.
local function settle(daemon)
  if daemon.settling then
    return
  end
  daemon.settling = true
  world.after(world.is_punctual and 0 or math.random(0, 2), function()
    daemon.settling = false
    if not daemon.dead then
      daemon:enter(function()
        while daemon.manager:handle_event() do
          manager.check_books()
        end
      end)
    end
  end)
end

local preempt = actions.preempt
function actions.preempt(scheduler, action)
  ledger.note_preempted(action.target)
  return preempt(scheduler, action)
end

-- Returns false if the disk will not let it.
function manager.start(conf)
  local daemon = Daemon.new("manager", manager, { settle = settle })
  daemon.nodes, daemon.scheduling = {}, Scheduling.new()
  manager.daemon = daemon
  daemon:enter(function()
    local started, problem = refusal.catch(function()
      daemon.manager = require("heddle.daemon").new(Config.load(conf.path, {}))
      daemon.manager:start()
    end)
    if not started then
      world.expect(problem.message:find("cannot be written"), "no start: %s", problem.message)
      manager.crash()
    end
  end)
  if not daemon.dead then
    ledger.note_start(tonumber(daemon.manager.settings.starts), daemon.skew)
    settle(daemon)
  end
  return not daemon.dead
end

function manager.scheduler()
  return manager.daemon.manager.scheduler
end

function manager.is_up()
  return not manager.daemon.dead
end

function manager.crash()
  manager.daemon:die()
  manager.scheduler().policies:close()
end

-- The engine is watched, since masters may hear of a loss before the manager's Lua does. A node
-- also loses its containers by being unhealthy, or by shedding them.
function manager.note_lost_nodes(machines)
  local daemon = manager.daemon
  for _, machine in ipairs(manager.is_up() and machines or {}) do
    local host, port = machine.settings.host, machine.settings.listen.port
    local node = native.C.engine_find_node(manager.scheduler().engine, host, port)
    local is_gone = node == nil and daemon.nodes[machine]
    if is_gone or (node ~= nil and (not node.healthy or (world.sheds and node.share == 0))) then
      ledger.note_lost(machine.address)
    end
    daemon.nodes[machine] = node ~= nil
  end
end

function manager.check_books()
  if
    manager.is_up() and native.C.engine_check_books(manager.scheduler().engine, native.err) < 0
  then
    world.expect(false, "the books are wrong: %s", native.failure())
  end
end

function manager.check_scheduling()
  if manager.is_up() then
    manager.daemon.scheduling:check(manager.scheduler())
  end
end

return manager

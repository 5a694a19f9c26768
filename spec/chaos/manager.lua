-- The managers' machines: one, or with HA two or three. Each start makes a new manager, in this one
-- process. `manager.daemon` is the one that last became active.
local actions = require("heddle.scheduler.actions")
local Config = require("heddle.config")
local Daemon = require("spec.chaos.daemon")
local ledger = require("spec.chaos.ledger")
local native = require("heddle.native")
local network = require("spec.chaos.network")
local refusal = require("heddle.util.refusal")
local Scheduling = require("spec.chaos.scheduling")
local world = require("spec.chaos.world")

local C = native.C

local PORTS = {
  ["address"] = 8032,
  ["scheduler.address"] = 8030,
  ["resource-tracker.address"] = 8031,
  ["admin.address"] = 8033,
  ["webapp.address"] = 8088,
}

local manager = { places = { { number = 1 } } }

local handlers = {}

-- Returns the settings that give a cluster this many managers.
function manager.enable_ha(count)
  local prefix, ids = "yarn.resourcemanager.", {}
  local site = {
    [prefix .. "ha.enabled"] = "true",
    [prefix .. "cluster-id"] = "chaos",
    [prefix .. "zk-max-znode-size.bytes"] = 65536, -- So that the log is often compacted.
    ["hadoop.zk.address"] = "127.0.0.1:2181",
    ["hadoop.zk.timeout-ms"] = world.pick({ 4000, 10000 }),
  }
  for number = 1, count do
    ids[number], manager.places[number] = "rm" .. number, { number = number, id = "rm" .. number }
    for name, port in pairs(PORTS) do
      local key = ("%s%s.%s"):format(prefix, name, ids[number])
      site[key] = "127.0.0.1:" .. network.port_of(number, port)
    end
  end
  site[prefix .. "ha.rm-ids"], network.managers = table.concat(ids, ","), count
  C.seam_ensemble().seed = math.random(2 ^ 30)
  return site
end

local function note_if_active(daemon)
  if daemon.manager.is_active and not daemon.was_active then
    manager.daemon, daemon.was_active = daemon, true
    ledger.note_start(tonumber(daemon.manager.settings.starts), daemon.skew)
    world.count(daemon.place.id and "takeovers" or "starts")
  end
end

-- A real one would first store its last changes, which nobody has been promised.
local function start_afresh(daemon)
  world.count(daemon.manager.ending and "handovers" or "demotions")
  daemon:enter(function()
    C.manager_resign(daemon.manager.core, daemon.manager.successor)
  end)
  manager.crash(daemon.place, true)
  manager.start(daemon.conf, daemon.place)
end

-- The delay lets several things happen in one turn of the loop.
function handlers.settle(daemon)
  if daemon.settling then
    return
  end
  daemon.settling = true
  world.after(world.is_punctual and 0 or math.random(0, 2), function()
    local ending
    daemon.settling = false
    if not daemon.dead then
      daemon:enter(function()
        repeat
          ending = daemon.manager:handle_event()
          note_if_active(daemon)
          manager.check_books()
        until ending
      end)
    end
    if ending == "demotion" then
      start_afresh(daemon)
    end
  end)
end

function handlers.zookeeper(daemon, effect)
  daemon.zookeeper = effect.subject
  C.seam_cut_off_from_zookeeper(daemon.zookeeper, daemon.place.lacks_zookeeper == true)
end

function handlers.write(_, effect)
  world.count(effect.name:find("/log/") and "znodes of the log" or "znodes of snapshots")
end

-- Never two masters: once another has won, a manager stores nothing, calls no node, and agrees to nothing.
function handlers.inspect(daemon, effect)
  local is_consent = effect.kind == "answer" and effect.name == "" and effect.number <= 200
  local is_act = is_consent or effect.kind == "call" or effect.kind == "write"
  if is_act and daemon.was_active and daemon.zookeeper then
    local complaint = "%s is deposed, and has not been fenced: %s %s"
    world.expect(
      daemon.zookeeper == C.seam_last_winner(),
      complaint,
      daemon.name,
      effect.kind,
      effect.name
    )
  end
end

local preempt = actions.preempt
function actions.preempt(scheduler, action)
  ledger.note_preempted(action.target)
  return preempt(scheduler, action)
end

-- Returns false if the disk will not let it.
function manager.start(conf, place)
  place = place or manager.places[1]
  local daemon = Daemon.new(place.id or "manager", place, handlers)
  daemon.conf, daemon.nodes, daemon.scheduling = conf, {}, Scheduling.new()
  place.daemon = daemon
  daemon:enter(function()
    local started, problem = refusal.catch(function()
      local config = Config.load(conf.path, { ["yarn.resourcemanager.ha.id"] = place.id })
      daemon.manager = require("heddle.daemon").new(config)
      daemon.manager:start()
    end)
    if not started then
      world.expect(problem.message:find("cannot be written"), "no start: %s", problem.message)
      manager.crash(place)
    end
  end)
  if not daemon.dead then
    note_if_active(daemon)
    handlers.settle(daemon)
  end
  return not daemon.dead
end

function manager.scheduler()
  return manager.daemon.manager.scheduler
end

-- One that has lost its lease does nothing more, so nothing is asked of it.
function manager.is_up()
  local daemon = manager.daemon
  return daemon
    and not daemon.dead
    and (not daemon.zookeeper or daemon.zookeeper == C.seam_last_winner())
end

-- Mostly that of the active manager.
function manager.pick_place()
  local is_any = not manager.daemon or (manager.places[2] and world.chance(0.25))
  return is_any and world.pick(manager.places) or manager.daemon.place
end

-- If only its process dies, its session is closed for it.
function manager.crash(place, closes_session)
  local daemon = place.daemon
  daemon:die()
  daemon.manager.scheduler.policies:close()
  local can_close = not (place.lacks_zookeeper or C.seam_ensemble().has_no_quorum)
  if daemon.zookeeper and closes_session and can_close then
    C.seam_close_session(daemon.zookeeper)
  end
end

function manager.cut_off_from_zookeeper(place, is_cut_off)
  place.lacks_zookeeper = is_cut_off
  C.seam_cut_off_from_zookeeper(place.daemon.zookeeper, is_cut_off)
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

-- What goes wrong. Each fault is an actor, which returns once it has passed.
local C = require("heddle.native").C
local manager = require("spec.chaos.manager")
local network = require("spec.chaos.network")
local world = require("spec.chaos.world")

local function restart_agent(machine, longest_ms)
  while not machine.daemon.dead do
    world.sleep(100)
  end
  world.sleep(world.duration(longest_ms))
  machine:start_agent()
end

local function freeze(daemon)
  daemon.frozen_until = math.max(daemon.frozen_until, world.now + world.duration(25000))
  world.sleep(daemon.frozen_until - world.now)
end

-- Faults with the same `of` take turns, or take turns on each machine.
return {
  {
    name = "manager crashes",
    of = "manager",
    happen = function(_, conf)
      local place = manager.pick_place()
      manager.crash(place, world.chance(0.5))
      world.sleep(world.duration(8000))
      while not manager.start(conf, place) do
        world.sleep(500)
      end
    end,
  },
  {
    name = "manager freezes",
    of = "manager",
    happen = function()
      freeze(manager.pick_place().daemon)
    end,
  },
  {
    name = "managers that freeze as they write",
    of = "manager",
    needs_ha = true,
    happen = function()
      local daemon = manager.pick_place().daemon
      daemon.next_work_freezes_ms = math.random(15000)
      world.sleep(daemon.next_work_freezes_ms)
    end,
  },
  {
    name = "managers cut off from ZooKeeper",
    of = "zookeeper's clients",
    needs_ha = true,
    happen = function()
      local place = manager.pick_place()
      manager.cut_off_from_zookeeper(place, true)
      world.sleep(math.random(20000))
      manager.cut_off_from_zookeeper(place, false)
    end,
  },
  {
    name = "elections among ZooKeeper's servers",
    of = "zookeeper",
    needs_ha = true,
    happen = function()
      C.seam_ensemble().lost_percent = math.random(40)
      world.sleep(math.random(8000))
      C.seam_ensemble().lost_percent = 0
    end,
  },
  {
    name = "lost quorums",
    of = "zookeeper",
    needs_ha = true,
    happen = function()
      C.seam_ensemble().has_no_quorum = true
      world.sleep(world.duration(20000))
      C.seam_ensemble().has_no_quorum = false
    end,
  },
  {
    name = "requests to fail over",
    of = "operator",
    needs_ha = true,
    happen = function()
      network.http("", "failover", {}, true)
    end,
  },
  {
    name = "store failures",
    of = "store",
    happen = function()
      C.seam_set_store(world.pick({ C.STORE_IS_FULL, C.STORE_WRITES_BUT_FAILS }))
      world.sleep(world.duration(10000))
      C.seam_set_store(C.STORE_WORKS)
    end,
  },
  {
    name = "slow stores",
    of = "store",
    happen = function()
      local daemon = manager.pick_place().daemon
      daemon.slowest_work_ms = 15000
      world.sleep(world.duration(20000))
      daemon.slowest_work_ms = nil
    end,
  },
  {
    name = "bad networks",
    of = "network",
    happen = function()
      network.mishaps = math.random() * 0.15
      world.sleep(math.random(20000))
      network.mishaps = 0
    end,
  },
  {
    name = "partitions",
    happen = function(machine)
      machine.cut_off = true
      world.sleep(math.random(30000))
      machine.cut_off = false
    end,
  },
  {
    name = "agent crashes",
    happen = function(machine)
      machine:crash_agent()
      restart_agent(machine, 40000)
    end,
  },
  {
    name = "agent freezes",
    happen = function(machine)
      freeze(machine.daemon)
    end,
  },
  {
    name = "agent stops",
    happen = function(machine)
      machine:stop_agent()
      restart_agent(machine, 5000)
    end,
  },
  {
    name = "hot spells",
    happen = function(machine)
      for _ = 1, math.random(5) do
        C.seam_set_hardware(machine.sensors, math.random(70, 130))
        world.sleep(math.random(5000))
      end
      C.seam_set_hardware(machine.sensors, 50)
    end,
  },
  {
    name = "bad disks on nodes",
    happen = function(machine)
      local disk = world.pick(machine.disks)
      C.seam_set_hardware(disk, math.random(C.DISK_FULL, C.DISK_FAILING))
      world.sleep(math.random(20000))
      C.seam_set_hardware(disk, C.DISK_GOOD)
    end,
  },
  {
    name = "power cuts",
    happen = function(machine)
      machine:lose_power()
      restart_agent(machine, 30000)
    end,
  },
}

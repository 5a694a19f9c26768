-- A node: its agent, and the supervisors and records that outlast that.
local app_master = require("spec.chaos.app_master")
local C = require("heddle.native").C
local Config = require("heddle.config")
local Daemon = require("spec.chaos.daemon")
local daemon_settings = require("heddle.config.daemon_settings")
local ledger = require("spec.chaos.ledger")
local native = require("heddle.native")
local protobuf = require("heddle.hadoop.protobuf")
local text = require("heddle.util.text")
local world = require("spec.chaos.world")

local Machine = {}
Machine.__index = Machine

function Machine.new(conf, number)
  local address = ("127.0.0.%d:%d"):format(number, 9000 + number)
  local sensors, disks = "/sys" .. number, {}
  for index = 1, math.random(4) do
    disks[index] = ("/node%d/disk%d"):format(number, index)
  end
  local config = Config.load(conf.path, {
    ["yarn.nodemanager.address"] = address,
    ["yarn.nodemanager.local-dirs"] = table.concat(disks, ","),
    ["heddle.agent.sysfs-root"] = sensors,
    ["heddle.agent.cgroups"] = "off",
  })
  return setmetatable({
    address = address,
    sensors = sensors,
    disks = disks,
    settings = daemon_settings.agent(config),
    records = {}, -- By container: the process, running or ended.
  }, Machine)
end

local function end_process(process, exit_code)
  if process.ended then
    return
  end
  process.ended, process.exit_code = true, exit_code
  world.note("%s ends with %d", process.name, exit_code)
  local task = process.task
  process.agent:later(world.duration(5), function()
    C.seam_end_task(task, exit_code)
  end)
end

-- A supervisor stops its container when the lease runs out.
local function watch_lease(process)
  if process.ended then
    return
  elseif world.now >= process.lease_ends then
    world.count("fenced containers")
    ledger.note_lost(process.machine.address)
    return end_process(process, C.EXIT_ABORTED)
  end
  world.after(process.lease_ends - world.now, function()
    watch_lease(process)
  end)
end

local function check_devices(process)
  local own = process.grant.devices or 0
  for _, other in pairs(own ~= 0 and process.machine.records or {}) do
    local is_shared = other ~= process
      and not other.ended
      and bit.band(other.grant.devices or 0, own) ~= 0
    world.expect(not is_shared, "%s has a GPU that %s still uses", process.name, other.name)
  end
  local wanted, given = process.environment.GPUS, process.environment.CUDA_VISIBLE_DEVICES or ""
  local count = select(2, given:gsub("%d+", ""))
  world.expect(count == tonumber(wanted or count), "%s has the GPUs '%s'", process.name, given)
  world.count(own ~= 0 and "containers with GPUs" or "containers without GPUs")
end

local handlers = {}

-- A command is "task MILLISECONDS EXIT_CODE", "master", or "wait", which runs until it is ended. Any
-- other is a service's.
function handlers.start(agent, effect)
  local machine, orders = agent.place, protobuf.decode("orders", effect.bytes)
  local process = { name = effect.name, agent = agent, task = effect.subject, environment = {} }
  process.machine, process.packed_grant = machine, orders.grant
  process.grant = protobuf.decode("container_token_identifier", orders.grant)
  for _, variable in ipairs(orders.environment) do
    process.environment[variable.name] = variable.value
  end
  machine.records[process.name] = process
  world.note("%s starts on %s: %s", process.name, machine.address, table.concat(orders.argv, " "))
  ledger.note_process(process)
  check_devices(process)
  process.lease_ends = world.now + orders.lease_ms
  watch_lease(process)
  for index, disk in ipairs(process.grant.disks) do
    local is_there = text.starts_with(orders.directories[index].path, disk .. "/")
    world.expect(is_there, "%s is not on the disk that it was granted", process.name)
  end
  if orders.argv[1] == "master" then
    world.spawn(function()
      end_process(process, app_master.run(process, orders.credentials))
    end, process)
  elseif orders.argv[1] == "wait" then
    return
  elseif orders.argv[1] ~= "task" then
    process.is_service = true
    world.after(world.chance(0.3) and world.duration(10000) or 2 ^ 40, function()
      end_process(process, 1)
    end)
  else
    process.is_task = true
    world.after(world.duration(tonumber(orders.argv[2])), function()
      process.completed = not process.ended
      end_process(process, tonumber(orders.argv[3]))
    end)
  end
end

function handlers.stop(agent, effect)
  local process = agent.place.records[effect.name]
  world.after(world.duration(300), function()
    end_process(process, effect.number)
  end)
end

function handlers.renew(agent, effect)
  agent.place.records[effect.name].lease_ends = world.now + effect.number
end

function handlers.erase(agent, effect)
  agent:later(world.duration(50), function()
    agent.place.records[effect.name] = nil
  end)
end

function handlers.adopt(agent, effect)
  local records = agent.place.records
  for _, name in ipairs(text.sorted_keys(records)) do
    local process = records[name]
    process.agent = agent
    process.task = C.seam_adopt_task(effect.subject, process.packed_grant, #process.packed_grant)
    if process.ended then
      C.seam_end_task(process.task, process.exit_code)
    end
  end
end

function Machine:start_agent()
  self.daemon = Daemon.new("agent " .. self.address, self, handlers)
  self.daemon:enter(function()
    self.agent = native.check(C.agent_start(self.settings, native.err))
  end)
end

function Machine:end_process(name, exit_code)
  end_process(self.records[name], exit_code)
end

function Machine:lose_processes()
  for _, name in ipairs(text.sorted_keys(self.records)) do
    end_process(self.records[name], C.EXIT_ABORTED)
  end
  ledger.note_lost(self.address)
end

function Machine:crash_agent()
  self.daemon:die()
end

function Machine:stop_agent()
  self.daemon:later(0, function()
    ledger.note_lost(self.address)
    C.agent_stop(self.agent)
  end)
end

-- Records are not synced.
function Machine:lose_power()
  self.daemon:die()
  self:lose_processes()
  self.records = world.chance(0.5) and self.records or {}
end

return Machine

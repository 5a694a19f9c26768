--- What nodes measure, as fields of nodes and containers. core/engine/readings.h has the facts.
local ffi = require("ffi")
local native = require("heddle.native")

local C = native.C

local readings = {}

--- By their numbers in C, plus one.
readings.SENSOR_STATES = { "used", "spare", "irrelevant", "unreadable", "absurd", "stale" }
readings.DISK_STATES = { "good", "full", "read-only", "vanished", "hung", "failing" }

---@param value number
---@return number?
local function known(value)
  return value == value and value or nil
end

---@param sensor any
---@return heddle.Sensor
local function describe_sensor(sensor)
  return {
    name = ffi.string(sensor.name),
    state = readings.SENSOR_STATES[tonumber(sensor.state) + 1],
    temperature = known(sensor.celsius),
    max = known(sensor.max),
    critical = known(sensor.critical),
  }
end

---@param disk any
---@param into table
---@return heddle.Disk
function readings.describe_disk(disk, into)
  into.path, into.state = ffi.string(disk.path), readings.DISK_STATES[tonumber(disk.state) + 1]
  into.total, into.free = tonumber(disk.total_mb), tonumber(disk.free_mb)
  into.load, into.containers = disk.load, disk.containers
  return into
end

---@param facts heddle.Facts
local function define_heat(facts)
  local fields, heat = facts.node.fields, native.new("struct heat")
  function fields.temperature(node)
    return node.readings ~= nil and known(node.readings.hottest.celsius) or nil
  end
  function fields.max_temperature(node)
    return node.readings ~= nil and known(node.readings.hottest.max) or nil
  end
  function fields.critical_temperature(node)
    return node.readings ~= nil and known(node.readings.hottest.critical) or nil
  end
  function fields.rack_temperature(node)
    return node.rack.thermometers > 0 and node.rack.degrees / node.rack.thermometers or nil
  end
  function fields.cpu_load(node)
    return node.readings ~= nil and known(node.readings.cpu_load) or nil
  end
  function fields.memory_load(node)
    return node.readings ~= nil and known(node.readings.memory_load) or nil
  end
  function fields.sensors(node)
    local sensors = {}
    for index = 1, node.readings ~= nil and node.readings.sensor_count or 0 do
      sensors[index] = describe_sensor(node.readings.sensors[index - 1])
    end
    return sensors
  end

  function facts.node.methods.heat(handle, seconds, ago)
    if type(seconds) ~= "number" or not (seconds >= 0.001 and seconds + (ago or 0) <= 86400) then
      error("heat needs a number of seconds, up to a day's", 2)
    end
    local to = facts.engine.now - (ago or 0) * 1000
    C.engine_recent_heat(facts.node.resolve(handle), to - seconds * 1000, to, heat)
    return known(heat.mean), known(heat.peak)
  end
end

---@param facts heddle.Facts
local function define_disks(facts)
  local paths = native.new("char *[?]", C.MAX_DISKS)
  function facts.node.fields.disks(node)
    local disks = {}
    for index = 0, node.disk_count - 1 do
      if node.disks[index].state ~= C.DISK_UNREPORTED then
        table.insert(disks, readings.describe_disk(node.disks[index], {}))
      end
    end
    return disks
  end
  function facts.container.fields.disk(container)
    return container.disks ~= 0 and ffi.string(container.node.disks[container.first_disk].path)
      or nil
  end
  function facts.container.fields.disks(container)
    local listed = {}
    for index = 1, tonumber(C.engine_disks_of(container, paths)) do
      listed[index] = ffi.string(paths[index - 1])
    end
    return listed
  end
end

---@param facts heddle.Facts
function readings.define(facts)
  define_heat(facts)
  define_disks(facts)
end

return readings

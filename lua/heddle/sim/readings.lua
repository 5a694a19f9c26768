--- Gives a simulated node the readings that an agent would send.
local native = require("heddle.native")
local readings = require("heddle.facts.readings")
local text = require("heddle.util.text")

local C = native.C

local UNKNOWN = 0 / 0
local DEFAULT_DISK_MB = 1024 * 1024
local DISK_OPTIONS = { "path", "state", "total", "free", "load", "containers" }

---@param names string[]
---@param state? string
---@return integer
local function number_of(names, state)
  for index, name in ipairs(names) do
    if name == (state or names[1]) then
      return index - 1
    end
  end
  error(("there is no state '%s'; %s"):format(state, text.suggest(state, names)), 0)
end

---@param writer heddle.EngineWriter
---@param node any
---@param disks table[]|integer
local function set_disks(writer, node, disks)
  local listed = type(disks) == "table" and disks or {}
  local count = type(disks) == "table" and #disks or disks
  assert(count <= C.MAX_DISKS, "a node may have at most " .. C.MAX_DISKS .. " disks")
  local array, paths = native.new("struct disk[?]", count), {}
  for index = 1, count do
    local disk, given = array[index - 1], listed[index] or {}
    text.check_options(given, DISK_OPTIONS, "a disk")
    paths[index] = given.path or ("/disk" .. index)
    disk.path = native.cast("char *", paths[index])
    disk.state, disk.load = number_of(readings.DISK_STATES, given.state), given.load or 0
    disk.total_mb = given.total or DEFAULT_DISK_MB
    disk.free_mb = given.free or disk.total_mb
  end
  writer:set_disks(node, array, #paths)
end

---@param writer heddle.EngineWriter
---@param node any
---@param report table
local function set_sensors(writer, node, report)
  local sensors = report.sensors or { report.temperature and { temperature = report.temperature } }
  local array = native.new("struct sensor[?]", #sensors)
  for index, given in ipairs(sensors) do
    local sensor = array[index - 1]
    sensor.name = (given.name or "cpu"):sub(1, C.SENSOR_NAME_SIZE - 1)
    sensor.state = number_of(readings.SENSOR_STATES, given.state)
    sensor.celsius = given.temperature or UNKNOWN
    sensor.max, sensor.critical = given.max or UNKNOWN, given.critical or UNKNOWN
  end
  local cpu_load, memory_load = report.cpu_load or UNKNOWN, report.memory_load or UNKNOWN
  writer:set_readings(node, array, #sensors, cpu_load, memory_load)
end

--- Sensors and loads come together, and replace the last.
---@param writer heddle.EngineWriter
---@param node any
---@param report {temperature: number?, sensors: table[]?, cpu_load: number?, memory_load: number?, disks: table[]|integer|nil}
return function(writer, node, report)
  if report.disks then
    set_disks(writer, node, report.disks)
  end
  if report.sensors or report.temperature or report.cpu_load or report.memory_load then
    set_sensors(writer, node, report)
  end
end

--- The starts and ends of a job's tasks. All else about its progress follows from these, so they
--- are all that is stored of it. They are seldom read, and are kept serialized.
local buffer = require("string.buffer")
local ids = require("heddle.util.ids")
local text = require("heddle.util.text")

--- A task's start, which has a run, or its end.
---@class heddle.JobEvent
---@field task integer
---@field number integer # Counts the job's containers.
---@field run? heddle.Run
---@field exit_code? integer
---@field why? string
---@field again? boolean
---@field restarts? boolean # All of its gang does, because of it.

---@class heddle.TaskEvents
---@field packed string[]
---@field starts table<number, integer> # Indexes in `packed`, by the number in a container's id.
---@field bytes number

local task_events = {}

--- What an event costs beyond its bytes: a string's header, and its places in tables.
local OVERHEAD = 100

local FIELDS =
  "task number run exit_code why again id app attempt user host port started disks devices url"
local codec = buffer.new(0, { dict = text.split(FIELDS, " "), metatable = {} })

---@param record heddle.JobRecord
---@return integer
function task_events.count(record)
  return record.events and #record.events.packed or 0
end

---@param record heddle.JobRecord
---@param index integer
---@return heddle.JobEvent
function task_events.get(record, index)
  return codec:set(record.events.packed[index]):decode() --[[@as heddle.JobEvent]]
end

---@param record heddle.JobRecord
---@param index integer
---@return string
function task_events.path(record, index)
  return ("app/%d/event/%d"):format(record.number, index)
end

---@param record heddle.JobRecord
---@param event heddle.JobEvent
function task_events.add(record, event)
  local events = record.events or { packed = {}, starts = {}, bytes = 0 }
  local packed = codec:reset():encode(event):get()
  record.events = events
  table.insert(events.packed, packed)
  if event.run then
    events.starts[event.run.number] = #events.packed
  end
  events.bytes = events.bytes + #packed + OVERHEAD
end

---@param record heddle.JobRecord
---@param rows heddle.Rows
function task_events.restore(record, rows)
  local event = rows:take(task_events.path(record, 1))
  while event do
    task_events.add(record, event)
    event = rows:take(task_events.path(record, task_events.count(record) + 1))
  end
end

--- Where one of the job's containers ran.
---@param record heddle.JobRecord
---@param id string # Of a container.
---@return heddle.Run?
function task_events.run(record, id)
  local _, _, number = ids.parse_container(id)
  local index = record.events and record.events.starts[number]
  local run = index and task_events.get(record, index).run
  return run and run.id == id and run or nil
end

--- Adds where each of them ran, by id.
---@param record heddle.JobRecord
---@param found table<string, heddle.Run>
function task_events.add_runs(record, found)
  for _, index in pairs(record.events and record.events.starts or {}) do
    local run = task_events.get(record, index).run --[[@as heddle.Run]]
    found[run.id] = run
  end
end

--- An event as `heddle run` follows it.
---@param event heddle.JobEvent
---@return table
function task_events.describe(event)
  local run = event.run or {}
  return {
    task = event.task,
    number = event.number,
    container = run.id,
    host = run.host,
    url = run.url,
    disk = run.disks and run.disks[1],
    exit_code = event.exit_code,
    why = event.why,
    again = event.again,
  }
end

return task_events

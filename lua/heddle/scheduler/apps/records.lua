--- The applications that the manager knows of, whether running or not, and their rows in the store.
local Fifo = require("heddle.util.fifo")
local PagedTable = require("heddle.util.paged_table")
local Record = require("heddle.scheduler.apps.record")
local budgets = require("heddle.scheduler.budget")
local collector = require("heddle.util.collector")
local ids = require("heddle.util.ids")
local keys = require("heddle.config.keys")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")

local records = {}

local METERS_SAVED_EVERY_MS, METERS_SAVED_A_TICK = 60000, 500

--- A limit that has been lowered is reached by degrees.
local MOST_FORGOTTEN_AT_ONCE = 1000

local by_number = PagedTable.new()
local numbers_issued = 0

--- By the ends of their keys, so that no one table is large, and then by user and key.
---@type table<string, table<string, heddle.Record>>
local by_key = {}

--- Those that have ended, oldest first, each with its size; and the sum of those.
local ended, ended_bytes = Fifo.new(), 0

--- The records that are to be saved though nothing happens to them, the soonest first.
local unsaved = Fifo.new()

--- The number must be stored before anybody hears of it.
---@return integer
function records.new_number()
  numbers_issued = numbers_issued + 1
  store.put("issued", numbers_issued)
  return numbers_issued
end

---@param number integer
---@return boolean
function records.is_free(number)
  return number >= 1 and number <= numbers_issued and not by_number:get(number)
end

---@param number integer
---@return heddle.Record?
function records.numbered(number)
  return by_number:get(number)
end

---@param user string
---@param key string
---@return heddle.Record?
function records.keyed(user, key)
  local alike = by_key[key:sub(-2)]
  return alike and alike[user .. "/" .. key]
end

---@param id string
---@return heddle.Record
function records.find(id)
  local number, timestamp = ids.parse_app(id)
  local is_ours = number and (timestamp or server.timestamp) == server.timestamp
  local record = is_ours and by_number:get(number --[[@as integer]])
  if not record then
    refusal.raise_as("unknown", "Application with id '%s' doesn't exist in RM.", id)
  end
  return record --[[@as heddle.Record]]
end

--- Oldest first.
---@return heddle.Record[]
function records.all()
  return by_number:values()
end

--- Its key in the store. Its driver keeps more beneath that.
---@param record heddle.Record
---@return string
function records.path(record)
  return "app/" .. record.number
end

---@param record heddle.Record
function records.read_meters(record)
  if record.object then
    local app = server.cluster.facts.app.wrap(record.object)
    record.memory_seconds, record.vcore_seconds = app.memory_seconds, app.vcore_seconds
  end
end

--- Has it saved within a minute, or as soon after that as its turn comes.
---@param record heddle.Record
function records.save_later(record)
  if not record.save_due then
    record.save_due = server.now() + METERS_SAVED_EVERY_MS
    unsaved:push(record.number)
  end
end

--- Meters run without any event, so that a crash would otherwise set them back to the last.
---@param record heddle.Record
local function follow_meters(record)
  if record.launched and not record.finished then
    records.save_later(record)
  end
end

---@param record heddle.Record
function records.save(record)
  records.read_meters(record)
  store.put(records.path(record), Record.row(record))
  follow_meters(record)
end

---@param most integer
---@param due_by number
local function save_unsaved(most, due_by)
  for _ = 1, math.min(most, unsaved.length) do
    local record = by_number:get(unsaved:first())
    local due = record and record.save_due
    if due and due > due_by then
      return
    end
    unsaved:pop()
    if due and record.object then
      record.save_due = nil
      records.save(record)
    end
  end
end

--- Call it at each tick.
function records.save_meters()
  save_unsaved(METERS_SAVED_A_TICK, server.now())
end

--- Saves all that the store is behind on, as the manager stops.
function records.save_all_meters()
  save_unsaved(math.huge, math.huge)
end

---@param record heddle.Record
---@param entry? heddle.Record
local function index(record, entry)
  local key = record.key
  by_number:set(record.number, entry)
  if key then
    local alike = by_key[key:sub(-2)] or {}
    by_key[key:sub(-2)], alike[record.user .. "/" .. key] = alike, entry
  end
end

---@param record heddle.Record
function records.add(record)
  index(record, record)
  follow_meters(record)
  collector.pace()
end

--- What its user had a say in. Any record costs a little more, which their number limits.
---@param record heddle.Record
---@return number
local function size_when_ended(record)
  local events = record.events and record.events.bytes or 0
  return Record.sizes(record) + #record.diagnostics + events + budgets.weigh(record.master)
end

--- Notes that it has ended, and forgets the oldest that have. The latest always stays: whoever is
--- waiting for it has to be able to see how it ended.
---@param record heddle.Record
function records.retire(record)
  local most = keys.read(server.config, "yarn.resourcemanager.max-completed-applications")
  local most_bytes = keys.read(server.config, "heddle.limits.finished-applications-mb") * 2 ^ 20
  local bytes = size_when_ended(record) + #record.queue
  ended:push({ record = record, bytes = bytes })
  ended_bytes = ended_bytes + bytes
  for _ = 1, math.min(MOST_FORGOTTEN_AT_ONCE, ended.length - 1) do
    if ended.length <= most and ended_bytes <= most_bytes then
      return
    end
    local oldest = ended:pop()
    ended_bytes = ended_bytes - oldest.bytes
    index(oldest.record, nil)
    store.erase(records.path(oldest.record))
  end
end

--- Takes in the stored records, for their drivers to restore.
---@param rows table<string, any>
---@return heddle.Record[] finished # In the order that they ended.
---@return heddle.Record[] unfinished # Oldest first.
function records.restore(rows)
  local finished, unfinished = {}, {}
  numbers_issued = rows.issued or 0
  for path in pairs(rows.app) do
    if not path:find("/", #"app/" + 1, true) then
      local record = Record.new(store.take(rows, path), store.take_bytes(rows, path .. "/launch"))
      record.acknowledged = true
      records.add(record)
    end
  end
  for _, record in ipairs(records.all()) do
    table.insert(record.finished and finished or unfinished, record)
  end
  table.sort(finished, function(a, b)
    return a.finished < b.finished or (a.finished == b.finished and a.number < b.number)
  end)
  return finished, unfinished
end

return records

--- The applications that the manager knows of, whether running or not, and their rows in the store.
local Budget = require("heddle.manager.budget")
local ids = require("heddle.util.ids")
local keys = require("heddle.config.keys")
local refusal = require("heddle.util.refusal")
local server = require("heddle.manager.server")
local store = require("heddle.manager.store")
local text = require("heddle.util.text")

---@class heddle.Record: heddle.AppSpec
---@field id string
---@field key? string # Its submitter's own name for the submission.
---@field submitter_uid number
---@field acknowledged? boolean # Its submitter has been told that it is stored.
---@field object? any # The engine's struct app, until it ends.
---@field driver? {placed: function, ended: function, finished: function?}
---@field state "ACCEPTED"|"RUNNING"|"FINISHED"|"FAILED"|"KILLED"
---@field final_status string
---@field diagnostics string
---@field attempt integer
---@field submitted number
---@field launched? number
---@field finished? number
---@field verdict? {batch: any, state_before: string} # If this manager gave it.
---@field memory_seconds number
---@field vcore_seconds number
---@field running table<number, heddle.Run> # What the manager itself started, by container number.
---@field runs table<string, heddle.Run> # The same, whether running or not, by id.
---@field watchers table<integer, boolean>
---@field launch? table # How its driver starts it, until it ends. It never changes.
---@field leases? heddle.Lease[] # On its delegation tokens.
---@field job? heddle.Job
---@field events? heddle.TaskEvents
---@field master? heddle.Master
---@field asks_label? string # Of the asks that name none.
---@field lifetime? number # In seconds, as submitted.
---@field expires? number
---@field preempted? table<string, number>
---@field service? string # Its key.
---@field task_count? integer # Of a job.
---@field exit_code? integer # The same.

local records = {}

records.budgets = { task_events = Budget.new() }

local STORED_FIELDS = text.split(
  "number name type user groups tags queue priority master_kind key submitter_uid state final_status"
    .. " diagnostics attempt submitted launched finished memory_seconds vcore_seconds master"
    .. " task_count exit_code gang service label asks_label expires preempted",
  " "
)

--- Of finished jobs. Each costs about a kilobyte.
local MAX_TASKS_KEPT = 200000

local METERS_SAVED_EVERY_MS, METERS_SAVED_A_TICK = 60000, 500

---@type table<integer, heddle.Record>
local by_number = {}
---@type table<string, heddle.Record>
local by_key = {}
local numbers_issued = 0

--- Oldest first.
---@type heddle.Record[]
local ended = {}
local tasks_kept = 0

--- A queue of running applications, and of when their meters are next to be saved.
local metered = { first = 1, last = 0 }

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
  return number >= 1 and number <= numbers_issued and not by_number[number]
end

---@param number integer
---@return heddle.Record?
function records.numbered(number)
  return by_number[number]
end

---@param user string
---@param key string
---@return heddle.Record?
function records.keyed(user, key)
  return by_key[user .. "/" .. key]
end

---@param id string
---@return heddle.Record
function records.find(id)
  local number, timestamp = ids.parse_app(id)
  local record = (timestamp or server.timestamp) == server.timestamp and by_number[number]
  if not record then
    refusal.raise_as("unknown", "Application with id '%s' doesn't exist in RM.", id)
  end
  return record --[[@as heddle.Record]]
end

--- Oldest first.
---@return heddle.Record[]
function records.all()
  local all = text.sorted_keys(by_number)
  for index, number in ipairs(all) do
    all[index] = by_number[number]
  end
  return all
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

---@param record heddle.Record
function records.save(record)
  local row = {}
  records.read_meters(record)
  for _, field in ipairs(STORED_FIELDS) do
    row[field] = record[field]
  end
  store.put(records.path(record), row)
end

---@param record heddle.Record
local function meter_later(record)
  metered.last = metered.last + 1
  metered[metered.last] = { number = record.number, due = server.now() + METERS_SAVED_EVERY_MS }
end

--- Meters run without any event, so that a crash would otherwise set them back to the last.
function records.save_meters()
  for _ = 1, METERS_SAVED_A_TICK do
    local entry = metered[metered.first]
    if not entry or entry.due > server.now() then
      return
    end
    metered[metered.first], metered.first = nil, metered.first + 1
    local record = by_number[entry.number]
    if record and record.object then
      records.save(record)
      meter_later(record)
    end
  end
end

--- Takes a table of the stored fields, and makes it a record.
---@param record heddle.Record
function records.add(record)
  record.id = ids.app(server.timestamp, record.number)
  record.running, record.runs, record.watchers = {}, {}, {}
  by_number[record.number] = record
  if record.key then
    by_key[record.user .. "/" .. record.key] = record
  end
  if not record.finished then
    meter_later(record)
  end
end

---@param record heddle.Record
local function forget(record)
  by_number[record.number] = nil
  if record.key then
    by_key[record.user .. "/" .. record.key] = nil
  end
  tasks_kept = tasks_kept - (record.task_count or 0)
  store.erase(records.path(record))
end

--- Notes that it has ended, and forgets the oldest that have. The latest always stays: whoever is
--- waiting for it has to be able to see how it ended.
---@param record heddle.Record
function records.retire(record)
  local most = keys.read(server.config, "yarn.resourcemanager.max-completed-applications")
  table.insert(ended, record)
  tasks_kept = tasks_kept + (record.task_count or 0)
  while #ended > 1 and (#ended > most or tasks_kept > MAX_TASKS_KEPT) do
    forget(table.remove(ended, 1))
  end
end

--- Takes in the stored records. Those that have not ended are not in the engine yet.
---@param rows table<string, any>
function records.restore(rows)
  local finished = {}
  numbers_issued = rows.issued or 0
  for _, record in pairs(store.within(rows, "app")) do
    record.acknowledged = true
    by_number[record.number] = record
  end
  for _, record in ipairs(records.all()) do
    records.add(record)
    finished[#finished + 1] = record.finished and record or nil
  end
  table.sort(finished, function(a, b)
    return a.finished < b.finished or (a.finished == b.finished and a.number < b.number)
  end)
  for _, record in ipairs(finished) do
    records.retire(record)
  end
end

return records

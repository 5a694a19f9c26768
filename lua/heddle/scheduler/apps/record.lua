--- An application as the manager keeps it. A million may be waiting, so although it is read and
--- written as any table is, it holds little: what was submitted stays serialized, a field that has
--- its first value is left out, and tables are made when they are first used.
local buffer = require("string.buffer")
local ids = require("heddle.util.ids")
local new_table = require("table.new")
local server = require("heddle.daemon.server")
local text = require("heddle.util.text")

--- `tags`, `groups` and `launch` are copies, which must not be changed.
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
---@field save_due? number # While it waits in the queue of those to be saved.
---@field running table<number, heddle.Run> # What the manager itself started, by container number.
---@field runs table<string, heddle.Run> # The same, and a master's earlier ones, by id.
---@field watchers table<integer, boolean>
---@field launch? table # How its driver starts it, until it ends. It never changes.
---@field leases? heddle.Lease[] # On its delegation tokens.
---@field job? heddle.Job
---@field events? heddle.TaskEvents
---@field master? heddle.Master
---@field asks_label? string # Of the asks that name none.
---@field expires? number
---@field preempted? table<string, number>
---@field service? string # Its key.
---@field task_count? integer # Of a job.
---@field exit_code? integer # The same.

local Record = {}

--- Places in the table's array, which cost a third of what named fields do.
local SUBMISSION, GROUPS, LAUNCH, LAST_SLOT = 1, 2, 3, 9
local SLOTS = { number = 4, object = 5, driver = 6, queue = 7, master = 8, acknowledged = 9 }

local SUBMITTED_FIELDS = text.split(
  "name type user tags master_kind key submitter_uid submitted task_count gang service label asks_label",
  " "
)
local CHANGING_FIELDS = text.split(
  "number queue priority state final_status diagnostics attempt launched finished memory_seconds"
    .. " vcore_seconds master exit_code expires preempted",
  " "
)

local FIRST_VALUES = {
  state = "ACCEPTED",
  final_status = "UNDEFINED",
  diagnostics = "",
  attempt = 1,
  priority = 0,
  memory_seconds = 0,
  vcore_seconds = 0,
}

local codec = buffer.new(0, { dict = SUBMITTED_FIELDS, metatable = {} })

--- Makes a reader of one slot. It remembers its last answer, since fields are read several at a time.
---@param slot integer
---@param decode fun(bytes: string): any
---@return fun(record: heddle.Record): any
local function unpacker(slot, decode)
  local last_bytes, last_value
  return function(record)
    local bytes = rawget(record, slot)
    if bytes ~= last_bytes then
      last_bytes, last_value = bytes, bytes and decode(bytes)
    end
    return last_value
  end
end

local submission_of = unpacker(SUBMISSION, function(bytes)
  return codec:set(bytes):decode()
end)

--- How to get each field that the table does not hold by name.
---@type table<string, fun(record: heddle.Record): any>
local getters = {
  groups = unpacker(GROUPS, buffer.decode),
  launch = unpacker(LAUNCH, buffer.decode),
}

function getters.id(record)
  return ids.app(server.timestamp, record.number)
end

function getters.master_size(record)
  return record.master and record.launch and server.cluster:vector(record.launch.size)
end

function getters.disks_wanted(record)
  return record.launch and record.launch.disks
end

for _, name in ipairs(SUBMITTED_FIELDS) do
  getters[name] = function(record)
    return submission_of(record)[name]
  end
end

for _, name in ipairs({ "running", "runs", "watchers" }) do
  getters[name] = function(record)
    rawset(record, name, {})
    return rawget(record, name)
  end
end

local access = {}

function access.__index(record, name)
  if SLOTS[name] then
    return rawget(record, SLOTS[name])
  elseif getters[name] then
    return getters[name](record)
  end
  return FIRST_VALUES[name]
end

function access.__newindex(record, name, value)
  if SLOTS[name] or value ~= FIRST_VALUES[name] then
    rawset(record, SLOTS[name] or name, value)
  end
end

--- Equal strings are one string, so a user's groups are kept once, and so is a launch that repeats.
---@param fields table # A row of the store, or the same of a new application.
---@param launch? string # Serialized, as the store has it.
---@return heddle.Record
function Record.new(fields, launch)
  local record, submission = new_table(LAST_SLOT, 0), new_table(0, #SUBMITTED_FIELDS)
  for _, name in ipairs(SUBMITTED_FIELDS) do
    submission[name] = fields[name]
  end
  record[SUBMISSION] = codec:reset():encode(submission):get()
  record[GROUPS], record[LAUNCH] = buffer.encode(fields.groups), launch
  setmetatable(record, access)
  for _, name in ipairs(CHANGING_FIELDS) do
    if fields[name] ~= nil then
      record[name] = fields[name]
    end
  end
  return record
end

--- What the store has of it.
---@param record heddle.Record
---@return table
function Record.row(record)
  local row = new_table(0, #SUBMITTED_FIELDS + #CHANGING_FIELDS + 1)
  row.groups = record.groups
  for _, names in ipairs({ SUBMITTED_FIELDS, CHANGING_FIELDS }) do
    for _, name in ipairs(names) do
      row[name] = record[name]
    end
  end
  return row
end

---@param record heddle.Record
---@return integer submission # Its name, tags and the like.
---@return integer launch
function Record.sizes(record)
  return #rawget(record, SUBMISSION), #(rawget(record, LAUNCH) or "")
end

---@param record heddle.Record
function Record.drop_launch(record)
  rawset(record, LAUNCH, nil)
end

return Record

--- What outlasts the manager: plain values by key, in LuaJIT's serialization. docs/restarts.md lists
--- the keys. Whatever one event puts without waiting is stored together, or not at all.
local buffer = require("string.buffer")
local collector = require("heddle.util.collector")
local ffi = require("ffi")
local log = require("heddle.util.log")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")
local text = require("heddle.util.text")

local C = native.C

local store = {}

---@class heddle.Waiter
---@field fiber thread
---@field batch any
---@field patient boolean # It waits through failures.

--- Oldest first, and so in the order of their batches.
---@type heddle.Waiter[]
local waiters = {}
local logged_failure

--- Takes the store for this process alone, and returns all that it holds. Applications' rows would
--- be several times their size as tables, so they are left serialized, in `app`, for `store.take`.
---@param state_directory string
---@return table<string, any>
function store.open(state_directory)
  local opened = native.check(C.sqlite_store_open(state_directory .. "/store", native.err))
  local entries, rows = native.new("struct entry *[1]"), { app = {} }
  server.journal = C.journal_create(opened, state_directory .. "/audit.log")
  native.check(opened.read(opened, entries, native.err))
  while entries[0] ~= nil do
    local entry = entries[0]
    local key, bytes = ffi.string(entry.key), ffi.string(entry.value, entry.size)
    if text.starts_with(key, "app/") then
      rows.app[key] = bytes
    else
      rows[key] = buffer.decode(bytes)
    end
    C.entry_remove(entries, entry)
    collector.pace()
  end
  return rows
end

--- Removes one of an application's rows, and returns it serialized.
---@param rows table<string, any>
---@param key string
---@return string?
function store.take_bytes(rows, key)
  local bytes = rows.app[key]
  if bytes then
    rows.app[key] = nil
  end
  return bytes
end

--- The same, as a value.
---@param rows table<string, any>
---@param key string
---@return any
function store.take(rows, key)
  local bytes = store.take_bytes(rows, key)
  return bytes and buffer.decode(bytes)
end

--- The rows whose keys are this folder and one more name, by that name.
---@param rows table<string, any>
---@param folder string
---@return table<string, any>
function store.within(rows, folder)
  local found, pattern = {}, "^" .. folder .. "/([^/]+)$"
  for key, value in pairs(rows) do
    local name = key:match(pattern)
    if name then
      found[name] = value
    end
  end
  return found
end

---@param key string
---@param bytes string # A serialized value.
function store.put_bytes(key, bytes)
  C.journal_put(server.journal, key, bytes, #bytes)
end

---@param key string
---@param value any
function store.put(key, value)
  store.put_bytes(key, buffer.encode(value))
end

--- Erases a key, and every key beneath it.
---@param key string
function store.erase(key)
  C.journal_put(server.journal, key, nil, 0)
end

--- Why nothing is being stored, or nil while all is well.
---@return string?
function store.failure()
  local failure = C.journal_failure(server.journal)
  return failure ~= nil and ffi.string(failure) or nil
end

--- Stands for all that has been put so far.
---@return any
function store.batch()
  return C.journal_last_batch(server.journal)
end

---@param batch any
---@return boolean
function store.has_stored(batch)
  return C.journal_has_stored(server.journal, batch)
end

---@param patient boolean
---@return string? failure
local function wait(patient)
  local batch = store.batch()
  if store.has_stored(batch) then
    return nil
  elseif not patient and store.failure() then
    return store.failure()
  end
  table.insert(waiters, { fiber = coroutine.running(), batch = batch, patient = patient })
  return coroutine.yield()
end

--- Waits until all that has been put is stored, however long that takes.
function store.wait()
  wait(true)
end

--- The same, but gives up if the store fails, and returns why.
---@return string? failure
function store.settle()
  return wait(false)
end

--- Refuses to begin what could not be stored.
function store.require_working()
  if store.failure() then
    refusal.raise_as("unavailable", "%s; nothing new is accepted until it can be", store.failure())
  end
end

--- An EVENT_STORED.
function store.wake()
  local failure, woken, all = store.failure(), {}, waiters
  if failure ~= logged_failure then
    log.warn("%s", failure or "the store works again")
    logged_failure = failure
  end
  waiters = {}
  for _, waiter in ipairs(all) do
    local stored = store.has_stored(waiter.batch)
    table.insert((stored or failure and not waiter.patient) and woken or waiters, waiter)
  end
  for _, waiter in ipairs(woken) do
    local stored = store.has_stored(waiter.batch)
    assert(coroutine.resume(waiter.fiber, not stored and failure or nil))
  end
end

return store

--- What outlasts the manager: plain values by key, in LuaJIT's serialization. docs/restarts.md lists
--- the keys. Whatever one event puts without waiting is stored together, or not at all.
local buffer = require("string.buffer")
local ffi = require("ffi")
local log = require("heddle.util.log")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local Rows = require("heddle.daemon.rows")

local C = native.C

---@class heddle.Waiter
---@field fiber thread
---@field batch any
---@field patient boolean # It waits through failures.

---@class heddle.Store
---@field journal any
---@field keeps_nothing? boolean # It is a simulation's, so rows need not even be made.
---@field private backend any # The struct store.
---@field private waiters heddle.Waiter[] # Oldest first, and so in the order of their batches.
---@field private logged_failure? string
local Store = {}
Store.__index = Store

--- Takes a store for this manager alone.
---@param state_directory string
---@param election? heddle.Election # Whose store it is. Without one, it is SQLite's.
---@return heddle.Store
function Store.open(state_directory, election)
  local backend = election and C.election_store(election.handle)
    or native.check(C.sqlite_store_open(state_directory .. "/store", native.err))
  local journal = C.journal_create(backend, state_directory .. "/audit.log")
  return setmetatable({ backend = backend, journal = journal, waiters = {} }, Store)
end

--- Brings the rows up to date with what it holds. SQLite's is read once; neither is read after a put.
---@param rows? heddle.Rows
---@return heddle.Rows
function Store:read(rows)
  local entries = native.new("struct entry *[1]")
  rows = rows or Rows.new()
  native.check(self.backend.read(self.backend, entries, native.err))
  while entries[0] ~= nil do
    local entry = entries[0]
    rows:apply(
      ffi.string(entry.key),
      entry.value ~= nil and ffi.string(entry.value, entry.size) or nil
    )
    C.entry_remove(entries, entry)
  end
  return rows
end

--- Blocks until all is stored, and so is only for when nobody is being served.
function Store:flush_now()
  native.check(C.journal_store_now(self.journal, native.err))
end

function Store:close()
  C.journal_close(self.journal)
end

--- The audit log's lines go with the batch that they were written in.
---@param line string
function Store:audit(line)
  C.journal_audit(self.journal, line)
end

---@param key string
---@param bytes string # A serialized value.
function Store:put_bytes(key, bytes)
  C.journal_put(self.journal, key, bytes, #bytes)
end

---@param key string
---@param value any
function Store:put(key, value)
  self:put_bytes(key, buffer.encode(value))
end

--- Erases a key, and every key beneath it.
---@param key string
function Store:erase(key)
  C.journal_put(self.journal, key, nil, 0)
end

--- Why nothing is being stored, or nil while all is well.
---@return string?
function Store:failure()
  local failure = C.journal_failure(self.journal)
  return failure ~= nil and ffi.string(failure) or nil
end

--- Stands for all that has been put so far.
---@return any
function Store:batch()
  return C.journal_last_batch(self.journal)
end

---@param batch any
---@return boolean
function Store:has_stored(batch)
  return C.journal_has_stored(self.journal, batch)
end

---@param patient boolean
---@return string? failure
function Store:await_batch(patient)
  local batch = self:batch()
  if self:has_stored(batch) then
    return nil
  elseif not patient and self:failure() then
    return self:failure()
  end
  table.insert(self.waiters, { fiber = coroutine.running(), batch = batch, patient = patient })
  return coroutine.yield()
end

--- Waits until all that has been put is stored, however long that takes.
function Store:wait()
  self:await_batch(true)
end

--- The same, but gives up if the store fails, and returns why.
---@return string? failure
function Store:settle()
  return self:await_batch(false)
end

--- Refuses to begin what could not be stored.
function Store:require_working()
  if self:failure() then
    refusal.raise_as("unavailable", "%s; nothing new is accepted until it can be", self:failure())
  end
end

--- Comes before handing out an id, which a crash must not hand out again.
function Store:require_stored()
  if self:settle() then
    self:require_working()
  end
end

--- A batch has been stored, or the failure has changed.
function Store:wake()
  local failure, woken, all = self:failure(), {}, self.waiters
  if failure ~= self.logged_failure then
    log.warn("%s", failure or "the store works again")
    self.logged_failure = failure
  end
  self.waiters = {}
  for _, waiter in ipairs(all) do
    local stored = self:has_stored(waiter.batch)
    table.insert((stored or failure and not waiter.patient) and woken or self.waiters, waiter)
  end
  for _, waiter in ipairs(woken) do
    local stored = self:has_stored(waiter.batch)
    assert(coroutine.resume(waiter.fiber, not stored and failure or nil))
  end
end

return Store

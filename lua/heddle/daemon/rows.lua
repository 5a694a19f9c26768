--- All that a store held when it was opened. Applications' rows would be several times their size as
--- tables, so they stay serialized until they are taken.
local buffer = require("string.buffer")
local collector = require("heddle.daemon.collector")
local text = require("heddle.util.text")

---@class heddle.Rows
---@field values table<string, any> # But for those in `folders` and `serialized`.
---@field protected folders table<string, table<string, any>> # Those whose keys are a folder and a name.
---@field protected serialized table<string, string>
---@field protected records table<string, heddle.AppRecord> # That a standby has made of its rows.
local Rows = {}
Rows.__index = Rows

---@return heddle.Rows
function Rows.new()
  return setmetatable({ values = {}, folders = {}, serialized = {}, records = {} }, Rows)
end

--- Takes an entry of the store.
---@param key string
---@param bytes? string # Without them, this row alone is removed.
function Rows:apply(key, bytes)
  if text.starts_with(key, "app/") then
    self.serialized[key] = bytes
  else
    local folder, name = key:match("^([^/]+)/([^/]+)$")
    local holder = folder and self:within(folder) or self.values
    holder[name or key] = bytes and buffer.decode(bytes)
  end
  collector.pace()
end

---@param key string
---@return any
function Rows:get(key)
  local folder, name = key:match("^([^/]+)/([^/]+)$")
  return (folder and self:within(folder) or self.values)[name or key]
end

--- The rows whose keys are this folder and one more name, by that name.
---@param folder string
---@return table<string, any>
function Rows:within(folder)
  self.folders[folder] = self.folders[folder] or {}
  return self.folders[folder]
end

--- Gives the key of each application, and not those beneath it. Rows may be taken meanwhile.
---@return fun(): string?
function Rows:applications()
  local key
  return function()
    repeat
      key = next(self.serialized, key)
    until not key or not key:find("/", #"app/" + 1, true)
    return key
  end
end

--- Removes one of an application's rows, and returns it serialized.
---@param key string
---@return string?
function Rows:take_bytes(key)
  local bytes = self.serialized[key]
  if bytes then
    self.serialized[key] = nil
  end
  return bytes
end

--- The same, as a value.
---@param key string
---@return any
function Rows:take(key)
  local bytes = self:take_bytes(key)
  return bytes and buffer.decode(bytes)
end

--- Removes an application's own row, and returns its record.
---@param key string
---@param apps heddle.Apps
---@return heddle.AppRecord
function Rows:take_record(key, apps)
  local bytes = self:take_bytes(key)
  return self.records[key] or apps:record_of(buffer.decode(bytes --[[@as string]]))
end

return Rows

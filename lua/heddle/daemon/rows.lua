--- All that a store held when it was opened. Applications' rows would be several times their size as
--- tables, so they stay serialized until they are taken.
local buffer = require("string.buffer")
local collector = require("heddle.daemon.collector")
local text = require("heddle.util.text")

---@class heddle.Rows
---@field values table<string, any>
---@field private serialized table<string, string>
local Rows = {}
Rows.__index = Rows

---@return heddle.Rows
function Rows.new()
  return setmetatable({ values = {}, serialized = {} }, Rows)
end

---@param key string
---@param bytes string
function Rows:add(key, bytes)
  if text.starts_with(key, "app/") then
    self.serialized[key] = bytes
  else
    self.values[key] = buffer.decode(bytes)
  end
  collector.pace()
end

---@param key string
---@return any
function Rows:get(key)
  return self.values[key]
end

--- The rows whose keys are this folder and one more name, by that name.
---@param folder string
---@return table<string, any>
function Rows:within(folder)
  local found, pattern = {}, "^" .. folder .. "/([^/]+)$"
  for key, value in pairs(self.values) do
    local name = key:match(pattern)
    if name then
      found[name] = value
    end
  end
  return found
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

return Rows

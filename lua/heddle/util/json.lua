--- JSON, by dkjson.
local dkjson = require("dkjson")

local json = {}

local OBJECT = { __jsontype = "object" }

---@param value any
---@param indent? boolean
---@return string
function json.encode(value, indent)
  return dkjson.encode(value, { indent = indent }) --[[@as string]]
end

--- Returns the value that starts at `start` and where it ends, or nil and the cause, with its line.
---@param source string
---@param start integer
---@return any value
---@return any position
function json.decode_next(source, start)
  local ok, value, position, problem = pcall(dkjson.decode, source, start, nil, nil, nil)
  if not ok or problem then
    return nil, ok and problem or "nested too deeply"
  end
  return value, position
end

--- Returns nil and the cause, with its line, if the text is not one JSON value.
---@param source string
---@return any value
---@return string? problem
function json.decode(source)
  local value, position = json.decode_next(source, 1)
  if type(position) == "string" then
    return nil, position
  elseif source:find("%S", position) then
    local _, newlines = source:sub(1, (source:find("%S", position))):gsub("\n", "")
    return nil, ("more text after the value at line %d"):format(newlines + 1)
  end
  return value
end

--- Marks a table that must be written as an object even when it is empty.
---@generic T: table
---@param map T
---@return T
function json.object(map)
  return setmetatable(map, OBJECT)
end

return json

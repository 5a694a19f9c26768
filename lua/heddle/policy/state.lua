--- heddle.state: on its way out of a VM, and into the next.
local buffer = require("string.buffer")
local hooks = require("heddle.policy.hooks")

local state = {}

local MAX_STATE_MB = 4

---@param value any
---@param depth integer
local function check_plain(value, depth)
  local kind = type(value)
  if kind == "table" then
    assert(depth < 32, "it is nested more than 32 deep, or contains itself")
    for key, inner in pairs(value) do
      check_plain(key, depth + 1)
      check_plain(inner, depth + 1)
    end
  elseif kind ~= "string" and kind ~= "number" and kind ~= "boolean" then
    error(kind == "cdata" and "it holds a handle; keep the id instead" or "it holds a " .. kind, 0)
  end
end

--- Returns nil, and notes the error, if the state cannot be kept.
---@param script heddle.Script
---@return string?
function state.encode(script)
  local ok, result = pcall(check_plain, script.state, 0)
  if ok then
    result = buffer.encode(script.state)
    if #result <= MAX_STATE_MB * 2 ^ 20 then
      return result
    end
    result = ("it is larger than %d MB"):format(MAX_STATE_MB)
  end
  hooks.note_error(script, "state", "heddle.state was not saved: " .. result)
end

---@param encoded? string
---@return table
function state.decode(encoded)
  return encoded and buffer.decode(encoded) --[[@as table]] or {}
end

--- Makes in `target` the changes that led from `before` to `after`. Its tables stay the same
--- tables, since the script may be holding them.
---@param target table
---@param before table
---@param after table
function state.amend(target, before, after)
  for key in pairs(before) do
    if after[key] == nil then
      target[key] = nil
    end
  end
  for key, value in pairs(after) do
    local old, own = before[key], rawget(target, key)
    if type(value) == "table" and type(own) == "table" then
      state.amend(own, type(old) == "table" and old or {}, value)
    elseif value ~= old and not (type(value) == "table" and type(old) == "table") then
      target[key] = value
    end
  end
end

return state

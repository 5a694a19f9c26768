--- The types of value that a key may have, each with a default and, for numbers, a range.
local value = {}

--- The upper limit of a whole number that has none of its own, as in Java.
value.LARGEST = 2 ^ 31 - 1

---@class heddle.Key
---@field type "text"|"boolean"|"integer"|"number"
---@field default any
---@field low? number
---@field high? number
---@field choices? string[]
---@field takes_unit? boolean
---@field pattern? string
---@field form? string # The pattern, in words.

---@param default? string
---@return heddle.Key
function value.text(default)
  return { type = "text", default = default }
end

---@param pattern string
---@param form string
---@return heddle.Key
function value.matching(pattern, form)
  return { type = "text", pattern = pattern, form = form }
end

--- The first is the default.
---@param ... string
---@return heddle.Key
function value.choice(...)
  return { type = "text", default = ..., choices = { ... } }
end

---@param default? boolean
---@return heddle.Key
function value.boolean(default)
  return { type = "boolean", default = default }
end

---@param default? integer
---@param low integer
---@param high? integer
---@return heddle.Key
function value.integer(default, low, high)
  return { type = "integer", default = default, low = low, high = high or value.LARGEST }
end

--- In milliseconds, unless it has one of the units that Hadoop's getTimeDuration knows.
---@param default integer
---@return heddle.Key
function value.duration(default)
  return { type = "integer", default = default, low = 1, high = value.LARGEST, takes_unit = true }
end

---@param default? number
---@param low number
---@param high number
---@return heddle.Key
function value.number(default, low, high)
  return { type = "number", default = default, low = low, high = high }
end

return value

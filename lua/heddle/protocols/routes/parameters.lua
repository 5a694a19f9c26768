--- The parameters of an HTTP request: reading them within bounds, and checking their types.
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local parameters = {}

local MAX_DEPTH, MAX_MARKUP_KB = 32, 256

---@param value any
---@return boolean
local function is_text(value)
  return type(value) == "string" and not value:find("%z")
end

local CHECKS = {
  string = is_text,
  boolean = function(value)
    return type(value) == "boolean"
  end,
  integer = function(value)
    return type(value) == "number" and value % 1 == 0 and math.abs(value) <= 2 ^ 53
  end,
  table = function(value)
    return type(value) == "table"
  end,
  strings = function(value)
    if type(value) ~= "table" then
      return false
    end
    local count = 0
    for key, element in pairs(value) do
      count = count + (type(key) == "number" and is_text(element) and 1 or math.huge)
    end
    return count == #value
  end,
}

--- Everybody waits while a body is decoded.
---@param body string
local function check_cost(body)
  local markup, depth = json.measure(body)
  if not markup then
    refusal.raise("the body must be a JSON object, without comments")
  elseif depth > MAX_DEPTH then
    refusal.raise("the body is nested too deeply: more than %d levels", MAX_DEPTH)
  elseif markup > MAX_MARKUP_KB * 1024 then
    refusal.raise(
      "a body may have at most %d KB of escapes, numbers and punctuation",
      MAX_MARKUP_KB
    )
  end
end

---@param body string
---@return table
function parameters.decode(body)
  check_cost(body)
  local values, problem = json.decode(body ~= "" and body or "{}")
  if type(values) ~= "table" then
    refusal.raise("the body must be a JSON object%s", problem and ": " .. problem or "")
  end
  return values
end

---@param values table
---@param declared table<string, string>
---@return table
function parameters.check(values, declared)
  for name in pairs(values) do
    if not declared[name] then
      refusal.raise(
        "there is no parameter '%s'; %s",
        name,
        text.suggest(name, text.sorted_keys(declared))
      )
    end
  end
  for name, wanted in pairs(declared) do
    local kind, optional = wanted:match("^(%a+)(%??)$")
    if not (CHECKS[kind](values[name]) or (values[name] == nil and optional == "?")) then
      refusal.raise("the parameter '%s' must be given as %s", name, kind)
    end
  end
  return values
end

--- A GET may give strings and integers in its query instead.
---@param values table
---@param declared table<string, string>
---@param query fun(name: string): string?
function parameters.add_query(values, declared, query)
  for name, wanted in pairs(declared) do
    local value = query(name)
    if value and values[name] == nil then
      values[name] = wanted:find("^integer") and tonumber(value) or value
    end
  end
end

return parameters

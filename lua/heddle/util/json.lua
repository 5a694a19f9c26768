--- JSON, by dkjson. Comments, and a comma after the last item, are accepted.
--- dkjson has no limit on nesting, and takes commas and colons as hints, so that {"a": 1,5} would
--- be read as a = 1. The punctuation is therefore checked first.
local dkjson = require("dkjson")
local refusal = require("heddle.util.refusal")

local json = {}

local OBJECT = { __jsontype = "object" }
local MAX_DEPTH = 1000
local CLOSING = { ["{"] = "}", ["["] = "]" }

---@param value any
---@param indent? boolean
---@return string
function json.encode(value, indent)
  return dkjson.encode(value, { indent = indent }) --[[@as string]]
end

--- The number of the line that a position is on.
---@param source string
---@param position integer
---@return integer
function json.line_at(source, position)
  local _, newlines = source:sub(1, position - 1):gsub("\n", "")
  return newlines + 1
end

--- The first position from `start` on that is neither space nor a comment; it may be past the end.
---@param source string
---@param start integer
---@return integer
function json.skip_space(source, start)
  local position = source:match("^%s*()", start)
  while source:find("^[/\239]", position) do
    local after = source:match("^//[^\r\n]*%s*()", position)
      or source:match("^/%*.-%*/%s*()", position)
      or source:match("^\239\187\191%s*()", position) -- Joined files keep their byte order marks.
    if not after then
      break
    end
    position = after
  end
  return position
end

---@param source string
---@param position integer
---@param cause string
local function refuse(source, position, cause)
  refusal.raise("%s at line %d", cause, json.line_at(source, position))
end

---@param source string
---@param start integer
---@return string character # Empty at the end.
---@return integer position
local function next_token(source, start)
  local position = json.skip_space(source, start)
  return source:sub(position, position), position
end

---@param source string
---@param start integer # Of the opening quote.
---@return integer after
local function skip_string(source, start)
  local position = source:find('["\\]', start + 1)
  while position and source:sub(position, position) == "\\" do
    local after_escape = source:match('^["\\/bfnrt]()', position + 1)
      or source:match("^u%x%x%x%x()", position + 1)
    if not after_escape then
      refuse(source, position, "a backslash that starts no escape must be doubled")
    end
    position = source:find('["\\]', after_escape)
  end
  if not position then
    refuse(source, start, "unterminated string")
  end
  return position + 1
end

--- Skips a member's name and its colon.
---@param source string
---@param start integer
---@return integer after
local function skip_name(source, start)
  if source:sub(start, start) ~= '"' then
    refuse(source, start, "expected a name in double quotes")
  end
  local token, position = next_token(source, skip_string(source, start))
  if token ~= ":" then
    refuse(source, position, "expected ':' after the name")
  end
  return position + 1
end

---@param source string
---@param start integer
---@param depth integer # How many lists and objects are open.
---@return integer after
local function skip_value(source, start, depth)
  local opening, first = next_token(source, start)
  local closing = CLOSING[opening]
  if opening == '"' then
    return skip_string(source, first)
  elseif not closing then
    return source:match("^[%w.+-]+()", first) or refuse(source, first, "no valid JSON value")
  elseif depth == MAX_DEPTH then
    refuse(source, first, ("nested too deeply (more than %d levels)"):format(MAX_DEPTH))
  end

  local token, position = next_token(source, first + 1)
  while token ~= closing do
    if token == "" then
      refuse(source, first, ("nothing closes the '%s'"):format(opening))
    end
    local value_start = opening == "{" and skip_name(source, position) or position
    token, position = next_token(source, skip_value(source, value_start, depth + 1))
    if token == "," then
      token, position = next_token(source, position + 1)
    elseif token ~= closing and token ~= "" then
      refuse(source, position, ("expected ',' or '%s'"):format(closing))
    end
  end
  return position + 1
end

--- Returns the value that starts at `start` and where the next would start, or nil and the cause,
--- with its line.
---@param source string
---@param start integer
---@return any value
---@return any position
function json.decode_next(source, start)
  local well_formed, mistake = refusal.catch(skip_value, source, start, 0)
  if not well_formed and mistake.kind == "fault" then
    error(mistake)
  elseif not well_formed then
    return nil, mistake.message
  end
  local value, position, problem = dkjson.decode(source, start, nil, nil, nil)
  if problem then
    return nil, problem
  end
  return value, json.skip_space(source, position --[[@as integer]])
end

--- Returns nil and the cause, with its line, if the text is not one JSON value, or if its lists and
--- objects nest more than 1000 levels deep.
---@param source string
---@return any value
---@return string? problem
function json.decode(source)
  local value, position = json.decode_next(source, 1)
  if type(position) == "string" then
    return nil, position
  elseif position <= #source then
    return nil, ("more text after the value at line %d"):format(json.line_at(source, position))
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

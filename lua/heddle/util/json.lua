--- JSON, by dkjson. Comments, and a comma after the last item, are accepted.
--- dkjson takes commas, colons and backslashes as hints: it reads {"a": 1,5} as a = 1, [1 000] as
--- two numbers and "C:\data" as C:data. So those are checked in the text that it has accepted.
local dkjson = require("dkjson")
local utf8 = require("heddle.util.utf8")

local json = {}

local OBJECT = { __jsontype = "object" }

--- What may start space, a comment or a byte order mark. Unlike a pattern, a lookup is compiled.
local SKIPPED = {}
for character in (" \t\n\v\f\r/\239"):gmatch(".") do
  SKIPPED[character] = true
end

--- The places within a list or an object. Each says where a comma, a colon, a string or any other
--- value leads, if it may come there, and whether the closing bracket may.
local PLACES = {
  item = { string = "after_item", other = "after_item", closes = true, wants = "a value" },
  after_item = { comma = "item", closes = true, wants = "',' or ']'" },
  name = { string = "after_name", closes = true, wants = "a name in double quotes" },
  after_name = { colon = "member", wants = "':' after the name" },
  member = { string = "after_member", other = "after_member", wants = "a value" },
  after_member = { comma = "name", closes = true, wants = "',' or '}'" },
}
local FIRST_PLACE = { ["["] = "item", ["{"] = "name" }
local KINDS =
  { [","] = "comma", [":"] = "colon", ['"'] = "string", ["]"] = "closes", ["}"] = "closes" }

--- Keeps bytes that are not UTF-8, which only `json.decode` is sure to read. It is for what Heddle
--- reads back itself, such as a command, which has to run as it was given.
---@param value any
---@param indent? boolean
---@return string
function json.encode_bytes(value, indent)
  return dkjson.encode(value, { indent = indent }) --[[@as string]]
end

--- The result is UTF-8, whatever the strings hold.
---@param value any
---@param indent? boolean
---@return string
function json.encode(value, indent)
  return utf8.repair(json.encode_bytes(value, indent))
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
  local position = start
  while SKIPPED[source:sub(position, position)] do
    local after = source:match("^%s+()", position)
      or source:match("^//[^\r\n]*()", position)
      or source:match("^/%*.-%*/()", position)
      or source:match("^\239\187\191()", position) -- Joined files keep their byte order marks.
    if not after then
      break
    end
    position = after
  end
  return position
end

--- Returns the position of the closing quote, or else of a backslash that starts no escape.
---@param source string
---@param start integer # Of the opening quote.
---@return integer
local function end_of_string(source, start)
  local position, unread = start, start + 1
  while unread do
    position = source:match('^[^"\\]*()', unread)
    unread = source:match('^\\["\\/bfnrt]()', position) or source:match("^\\u%x%x%x%x()", position)
  end
  return position
end

--- Checks a value that dkjson has read, whose brackets and quotes are therefore paired.
---@param source string
---@param start integer
---@return string? mistake
---@return integer? position
local function check_punctuation(source, start)
  local position, place, outer_places = start, "item", {}
  repeat
    position = json.skip_space(source, position)
    local character = source:sub(position, position)
    local kind = KINDS[character] or "other"
    if not PLACES[place][kind] then
      return "expected " .. PLACES[place].wants, position
    end
    place = kind == "closes" and table.remove(outer_places) or PLACES[place][kind]

    local after = position + 1
    if FIRST_PLACE[character] then
      table.insert(outer_places, place)
      place = FIRST_PLACE[character]
    elseif kind == "string" then
      local last = end_of_string(source, position)
      if source:sub(last, last) ~= '"' then
        return "a backslash that starts no escape must be doubled", last
      end
      after = last + 1
    elseif kind == "other" then
      after = source:match("^-?[%d.]+[eE]?[+-]?%d*()", position) or source:match("^%a+()", position)
    end
    position = after
  until #outer_places == 0
end

--- Returns the value that starts at `start` and where the next would start, or nil and the cause,
--- with its line.
---@param source string
---@param start integer
---@return any value
---@return any position
function json.decode_next(source, start)
  local ok, value, after, problem = pcall(dkjson.decode, source, start, nil, nil, nil)
  if not ok and tostring(value):find("stack overflow") then
    return nil, ("nested too deeply in the value at line %d"):format(json.line_at(source, start))
  elseif not ok then
    error(value, 0) -- A script's time or memory ran out, which is no fault of the text.
  elseif problem then
    local names_line = problem:find("line %d")
    return nil,
      names_line and problem or ("%s at line %d"):format(problem, json.line_at(source, #source))
  end
  local mistake, position = check_punctuation(source, start)
  if mistake then
    return nil, ("%s at line %d"):format(mistake, json.line_at(source, position --[[@as integer]]))
  end
  return value, json.skip_space(source, after --[[@as integer]])
end

--- Returns nil and the cause, with its line, if the text is not one JSON value.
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

local QUOTE, BACKSLASH, SLASH = ('"\\/'):byte(1, 3)
local DEPTH_CHANGES =
  { [("["):byte()] = 1, [("{"):byte()] = 1, [("]"):byte()] = -1, [("}"):byte()] = -1 }

--- Says quickly what decoding would cost, which goes by the markup: escapes, and the bytes outside
--- strings. Returns nothing if there are comments, in which a quote could hide the rest.
---@param source string
---@return integer? markup
---@return integer? depth
function json.measure(source)
  local markup, depth, deepest, in_string, escaped = 0, 0, 0, false, false
  for position = 1, #source do
    local byte = source:byte(position)
    if escaped then
      markup, escaped = markup + 1, false
    elseif in_string then
      in_string, escaped = byte ~= QUOTE, byte == BACKSLASH
    elseif byte == SLASH then
      return
    else
      markup, depth, in_string = markup + 1, depth + (DEPTH_CHANGES[byte] or 0), byte == QUOTE
      deepest = math.max(deepest, depth)
    end
  end
  return markup, deepest
end

--- Stands for a value that is made only as it is written, so that a long list is never all in memory.
---@param make fun(): any
---@return table
function json.deferred(make)
  return setmetatable({}, {
    __tojson = function()
      return json.encode_bytes(make())
    end,
  })
end

--- Marks a table that must be written as an object even when it is empty.
---@generic T: table
---@param map T
---@return T
function json.object(map)
  return setmetatable(map, OBJECT)
end

return json

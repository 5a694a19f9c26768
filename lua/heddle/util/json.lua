--- JSON, by jansson (bindings/json.c). Reading also accepts comments, a comma after the last item,
--- byte order marks and strings that are not UTF-8. Writing sorts the keys.
local bridge = require("heddle.json_bridge")
local buffer = require("string.buffer")
local utf8 = require("heddle.util.utf8")

local json = {}

local OBJECT = { __jsonobject = true }

--- For the messages of jansson's that do not point to the usual mistake.
local CAUSES = {
  ["'}' expected"] = "expected ',' or '}'",
  ["']' expected"] = "expected ',' or ']'",
  ["string or '}' expected"] = "expected a name in double quotes",
  ["invalid escape"] = "a backslash that starts no escape must be doubled",
  ["maximum parsing depth reached"] = "nested too deeply",
}

--- Keeps bytes that are not UTF-8, which only `json.decode` is sure to read. It is for what Heddle
--- reads back itself, such as a command, which has to run as it was given.
--- A table whose metatable has `__tojson` is written as the text which that returns.
---@param value any
---@param indent? boolean
---@return string
function json.encode_bytes(value, indent)
  local outline, custom = bridge.encode(value, indent)
  if not custom[1] then
    return outline
  end
  local text, copied = buffer.new(), 1
  for _ = 1, #custom do
    local start = outline:find('"\1', copied, true)
    local index, after = outline:match('^(%d+)"()', start + 2)
    local item = custom[tonumber(index)]
    text:put(outline:sub(copied, start - 1), debug.getmetatable(item).__tojson(item))
    copied = after
  end
  local whole = text:put(outline:sub(copied)):tostring()
  text:free()
  return whole
end

--- The result is UTF-8, whatever the strings hold, and is safe to print on a terminal.
---@param value any
---@param indent? boolean
---@return string
function json.encode(value, indent)
  return utf8.escape_controls(utf8.repair(json.encode_bytes(value, indent)))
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
---@type fun(source: string, start: integer): integer
json.skip_space = bridge.skip_space

--- Returns the value that starts at `start` and where the next would start, or nil and the cause,
--- with its line.
---@param source string
---@param start integer
---@return any value
---@return any position
function json.decode_next(source, start)
  local value, after, lines_below = bridge.decode(source, start)
  if not lines_below then
    return value, after
  end
  -- Callers take the first "line N", so it goes before any quotation of the text.
  local cause, near = after:match("^(.-)( near .*)$")
  local line = json.line_at(source, json.skip_space(source, start)) + lines_below
  return nil, ("%s at line %d%s"):format(CAUSES[cause or after] or cause or after, line, near or "")
end

---@param source string
---@return any value
---@return string? problem
local function decode_whole(source)
  local value, position = json.decode_next(source, 1)
  if type(position) == "string" then
    return nil, position
  elseif position <= #source then
    return nil, ("more text after the value at line %d"):format(json.line_at(source, position))
  end
  return value
end

--- Like `json.decode`, but takes the leading tables out of one list, and visits each as it is read.
--- What is left stays in the result. jansson's tree of a whole list is much larger than Lua's.
---@param source string
---@param start integer # Just after the list's opening bracket.
---@param visit fun(item: any)
---@return any rest
---@return string? problem
function json.decode_streaming(source, start, visit)
  local position = start
  local item, after = bridge.decode(source, position)
  while type(item) == "table" and source:sub(after, after) == "," do
    visit(item)
    position = after + 1
    item, after = bridge.decode(source, position)
  end
  local rest, problem = decode_whole(source:sub(1, start - 1) .. source:sub(position))
  if problem then
    return decode_whole(source) -- For the right line.
  end
  return rest
end

--- Returns nil and the cause, with its line, if the text is not one JSON value.
---@param source string
---@return any value
---@return string? problem
function json.decode(source)
  local start, items = source:match("^%s*%[()%s*{"), {}
  if not start then
    return decode_whole(source)
  end
  local rest, problem = json.decode_streaming(source, start, function(item)
    items[#items + 1] = item
  end)
  if not rest then
    return nil, problem
  end
  return table.move(rest, 1, table.maxn(rest), #items + 1, items)
end

local QUOTE, BACKSLASH, SLASH, SPACE = ('"\\/ '):byte(1, 4)
local DEPTH_CHANGES =
  { [("["):byte()] = 1, [("{"):byte()] = 1, [("]"):byte()] = -1, [("}"):byte()] = -1 }

--- Says quickly what decoding would cost, which goes by the markup: escapes, numbers, words and
--- punctuation. Returns nothing if there are comments, in which a quote could hide the rest.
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
    elseif byte > SPACE then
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

--- Small things to do with strings.
local text = {}

local MOST_NAMES_COMPARED = 2000

---@param value string
---@return string
function text.trim(value)
  return value:match("^%s*(.*%S)") or ""
end

---@param value string
---@param prefix string
---@return boolean
function text.starts_with(value, prefix)
  return value:sub(1, #prefix) == prefix
end

---@param value string
---@param patterns string[]
---@return boolean
function text.matches_any(value, patterns)
  for _, pattern in ipairs(patterns) do
    if value:find(pattern) then
      return true
    end
  end
  return false
end

--- Splits at a character, trims the parts and drops the empty ones.
---@param value string
---@param separator string
---@return string[]
function text.split(value, separator)
  local parts = {}
  for part in value:gmatch("[^" .. separator .. "]+") do
    if part:find("%S") then
      parts[#parts + 1] = text.trim(part)
    end
  end
  return parts
end

--- What follows the last separator. The pattern "[^/]*$" would take quadratic time.
---@param value string
---@param separator string # A punctuation mark.
---@return string
function text.last_part(value, separator)
  return value:match("^.*%" .. separator .. "(.*)$") or value
end

---@param map table
---@return any[]
function text.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

--- The edits that turn one string into the other; swapping neighbours counts as one.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local older, previous = {}, {}
  for column = 0, #b do
    previous[column] = column
  end
  for row = 1, #a do
    local current = { [0] = row }
    for column = 1, #b do
      local cost = a:byte(row) == b:byte(column) and 0 or 1
      local best = math.min(previous[column], current[column - 1]) + 1
      best = math.min(best, previous[column - 1] + cost)
      local swapped = a:byte(row) == b:byte(column - 1) and a:byte(row - 1) == b:byte(column)
      if row > 1 and column > 1 and swapped then
        best = math.min(best, older[column - 2] + 1)
      end
      current[column] = best
    end
    older, previous = previous, current
  end
  return previous[#b]
end

--- The name that `word` is probably a misspelling of. Case, and dashes for dots, count for nothing.
---@param word string
---@param names string[]
---@return string?
function text.nearest(word, names)
  local function plain(name)
    return (name:lower():gsub("[_.]", "-"))
  end
  local best, allowed = nil, #word < 5 and 1 or 2
  for _, name in ipairs(names) do
    local edits = math.abs(#name - #word) <= allowed and distance(plain(word), plain(name))
    if edits and edits <= allowed then
      best, allowed = name, edits - 1
    end
  end
  return best
end

--- The end of a complaint about `word`, where the names are too many to list.
---@param word string
---@param names string[]
---@return string
function text.hint(word, names)
  local nearest = #names <= MOST_NAMES_COMPARED and text.nearest(word, names)
  return nearest and ("; did you mean '%s'?"):format(nearest) or ""
end

--- What to add to a complaint about `word`: the likely spelling, or else the choices.
---@param word any
---@param names string[]
---@return string
function text.suggest(word, names)
  local nearest = text.nearest(tostring(word), names)
  if nearest then
    return ("did you mean '%s'?"):format(nearest)
  end
  return "there are: " .. table.concat(names, ", ")
end

--- Raises an error that names the first key of `options` that is not among `names`.
---@param options table
---@param names string[]
---@param what string
function text.check_options(options, names, what)
  if type(options) ~= "table" then
    error(("%s takes a table, not a %s"):format(what, type(options)), 3)
  end
  local known = {}
  for _, name in ipairs(names) do
    known[name] = true
  end
  for key in pairs(options) do
    if not known[key] then
      error(("%s has no option '%s'; %s"):format(what, key, text.suggest(key, names)), 3)
    end
  end
end

--- "1 node", "2 nodes".
---@param number number
---@param noun string
---@return string
function text.count(number, noun)
  return ("%d %s%s"):format(number, noun, number == 1 and "" or "s")
end

--- A time in seconds since 1970, as the local date and time.
---@param time number
---@return string
function text.timestamp(time)
  return os.date("%Y-%m-%d %H:%M:%S", math.floor(time)) --[[@as string]]
end

--- Words as shell text that stands for exactly those words.
---@param words string[]
---@return string
function text.shell_words(words)
  local quoted = {}
  for index, word in ipairs(words) do
    quoted[index] = "'" .. word:gsub("'", "'\\''") .. "'"
  end
  return table.concat(quoted, " ")
end

--- Text that stands for itself in a URL.
---@param value string
---@param spared? string # Punctuation to leave as it is.
---@return string
function text.url_escaped(value, spared)
  return (
    value:gsub("[^%w._~" .. (spared or "") .. "-]", function(byte)
      return ("%%%02X"):format(byte:byte())
    end)
  )
end

--- Text that cannot move a terminal's cursor or start a line.
---@param value string
---@return string
function text.printable(value)
  return (value:gsub("%c", " "):gsub("\194[\128-\159]", " "))
end

--- At most so many bytes, and no half of a character.
---@param value string
---@param size integer
---@return string
function text.cut(value, size)
  if #value <= size then
    return value
  end
  local last = value:sub(1, size + 1):match("^.*()[^\128-\191]") or 1
  return value:sub(1, last - 1)
end

--- The start of a bad value, to quote in a complaint.
---@param value string
---@return string
function text.excerpt(value)
  return text.printable(value:sub(1, 40))
end

local SIZE_UNITS = { "M", "G", "T", "P" }

--- "512M", "1.5G".
---@param megabytes number
---@return string
function text.size(megabytes)
  local amount, unit = megabytes, 1
  while amount >= 1024 and unit < #SIZE_UNITS do
    amount, unit = amount / 1024, unit + 1
  end
  return ("%.1f"):format(amount):gsub("%.0$", "") .. SIZE_UNITS[unit]
end

--- Reads "4G", "1.5GiB", "512m" or a number of megabytes.
---@param size string
---@return integer? megabytes
function text.megabytes(size)
  local digits, unit = size:upper():match("^([%d.]+) ?(%a?)I?B?$")
  for index, name in ipairs(SIZE_UNITS) do
    if unit == name or (unit == "" and not size:find("%D")) then
      local amount = tonumber(digits)
      return amount and math.ceil(amount * 1024 ^ (index - 1))
    end
  end
end

local SECONDS = { [""] = 1, s = 1, m = 60, h = 3600, d = 86400 }

--- Reads "90s", "10m", "1h30m", "1d" or a number of seconds.
---@param duration string|number
---@return number seconds
function text.seconds(duration)
  local seconds, rest = 0, tostring(duration)
  repeat
    local amount, unit, after = rest:match("^([%d.]+)%s*(%a?)%s*(.*)$")
    local is_whole = rest == tostring(duration) and after == ""
    if not (tonumber(amount or "") and SECONDS[unit] and (unit ~= "" or is_whole)) then
      error(("'%s' is not a duration such as 90s, 10m, 2h or 1d"):format(duration), 3)
    end
    seconds, rest = seconds + tonumber(amount) * SECONDS[unit], after
  until rest == ""
  return seconds
end

return text

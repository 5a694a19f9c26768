--- Lists: Lua arrays with query methods, which a name or an id also indexes.
local text = require("heddle.util.text")

local list = {}

--- lua/heddle/api/library.lua documents them.
---@type table<string, function>
local methods = {}

local List = {}

--- Reads a field, or a path of fields such as "app.user". The last may have dots of its own, as
--- in "resources.yarn.io/gpu".
---@param item any
---@param field string|function
---@return any
local function read(item, field)
  if type(field) == "function" then
    return field(item)
  end
  local path = tostring(field)
  local start = 1
  for name, dots in path:gmatch("([^.]+)(%.*)") do
    if item == nil then
      break
    elseif start > 1 and type(item) == "table" and rawget(item, path:sub(start)) ~= nil then
      return item[path:sub(start)]
    end
    item = item[name]
    start = start + #name + #dots
  end
  return item
end
list.read = read

--- Whether a list's item goes by this name.
---@param item any
---@param name string
---@return boolean
local function is_called(item, name)
  if type(item) == "table" then
    return rawget(item, "id") == name
      or rawget(item, "path") == name
      or rawget(item, "name") == name
  end
  if type(item) ~= "cdata" then
    return false
  end
  local id = item.id
  return id == name or id:match("^(.*):%d+$") == name
end

function List.__index(self, key)
  if methods[key] or type(key) ~= "string" then
    return methods[key]
  end
  for _, item in ipairs(self) do
    if is_called(item, key) then
      return item
    end
  end
end

List.__metatable = "list"

---@param items any[]
---@return heddle.List
function list.of(items)
  return setmetatable(items, List)
end

---@param value any
---@return boolean
function list.is(value)
  return getmetatable(value) == "list"
end

---@param item any
---@param conditions table
---@return boolean
local function matches(item, conditions)
  for field, wanted in pairs(conditions) do
    local value = read(item, field)
    if type(wanted) == "function" then
      if not wanted(value) then
        return false
      end
    elseif value ~= wanted and (type(value) ~= "cdata" or tostring(value) ~= wanted) then
      return false
    end
  end
  return true
end

--- Keeps the items that a function likes, or whose fields are as a table says.
---@param condition table|function
---@return heddle.List
function methods:where(condition)
  local kept = {}
  for _, item in ipairs(self) do
    local wanted
    if type(condition) == "function" then
      wanted = condition(item)
    else
      wanted = matches(item, condition)
    end
    if wanted then
      kept[#kept + 1] = item
    end
  end
  return list.of(kept)
end

---@param field string|function
---@return heddle.List
function methods:map(field)
  local values = {}
  for _, item in ipairs(self) do
    values[#values + 1] = read(item, field)
  end
  return list.of(values)
end

---@param field string|function
---@return number
function methods:sum(field)
  local sum = 0
  for _, item in ipairs(self) do
    sum = sum + (read(item, field) or 0)
  end
  return sum
end

---@return integer
function methods:count()
  return #self
end

---@param count integer
---@return heddle.List
function methods:first(count)
  return list.of(table.move(self, 1, math.min(count or 1, #self), 1, {}))
end

--- Sorts by a field, largest first if its name starts with a minus. Items that lack it come last.
---@param field string|function
---@return heddle.List
function methods:sort(field)
  local descending = type(field) == "string" and text.starts_with(field, "-")
  local order, keys = {}, {}
  for index, item in ipairs(self) do
    local key = read(item, descending and tostring(field):sub(2) or field)
    order[index] = index
    keys[index] = (key == nil or type(key) == "number") and key or key and tostring(key) or nil
  end
  table.sort(order, function(a, b)
    if keys[a] == keys[b] then
      return a < b
    elseif keys[a] == nil or keys[b] == nil then
      return keys[b] == nil
    end
    return (keys[a] < keys[b]) ~= descending
  end)
  for position, index in ipairs(order) do
    order[position] = self[index]
  end
  return list.of(order)
end

---@param count integer
---@param field string
---@return heddle.List
function methods:top(count, field)
  return self:sort("-" .. field):first(count)
end

--- One row for each value of a field, with a count and the sums of any other fields named.
--- The largest group comes first.
---@param field string|function
---@param ... string
---@return heddle.List
function methods:group(field, ...)
  local rows, by_name = {}, {}
  for _, item in ipairs(self) do
    local name = tostring(read(item, field))
    local row = by_name[name] or { name = name, count = 0 }
    if row.count == 0 then
      by_name[name], rows[#rows + 1] = row, row
    end
    row.count = row.count + 1
    for _, summed in ipairs({ ... }) do
      row[summed] = (row[summed] or 0) + (read(item, summed) or 0)
    end
  end
  return list.of(rows):sort("-" .. (... or "count"))
end

--- When something happened to an item: it ended, was submitted or started.
---@param item any
---@return number
local function time_of(item)
  for _, field in ipairs({ "ended", "submitted", "started" }) do
    local known, time = pcall(read, item, field)
    if known and time then
      return time
    end
  end
  error("since needs finished containers, applications or containers", 0)
end

--- The clock that `since` reads. Whoever makes the lists sets it.
---@type fun(): number
list.now = os.time

---@param duration string|number
---@return heddle.List
function methods:since(duration)
  local start = list.now() - text.seconds(duration)
  return self:where(function(item)
    return time_of(item) >= start
  end)
end

for verb in ("drain resume kill move stop preempt enable disable override"):gmatch("%S+") do
  methods[verb] = function(self, detail)
    for _, item in ipairs(self) do
      item[verb](item, detail)
    end
  end
end

list.method_names = text.sorted_keys(methods)

return list

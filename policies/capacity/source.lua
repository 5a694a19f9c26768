--- Where the queues' settings come from. Keys here lack the "yarn.scheduler.capacity." prefix.
local source = {}

local PREFIX = "yarn.scheduler.capacity."

--- What an operator's override may change, and the key that it stands for.
local OVERRIDES = {
  maximum = "maximum-capacity",
  state = "state",
  user_limit_factor = "user-limit-factor",
  minimum_user_limit_percent = "minimum-user-limit-percent",
  maximum_applications = "maximum-applications",
}

---@class capacity.Source
---@field lookup fun(key: string): string?, string?
---@field keys string[] # As the files have them, for spotting mistakes.
---@field overridden table<string, string>
---@field labels table<string, string[]> # That have capacities, by the path of a queue or a template.
---@field master_labels table<string, string[]> # The same for those that have a limit on masters.
---@field weight_keys table<string, table<string, string>> # By a queue's path, and then by user.
---@field templates table<string, {prefixes: string[], defaults: table<string, string>}> # By the path of a queue that is not in the files.
local Source = {}
Source.__index = Source

--- The value as written, and the file and line that it is on.
---@param key string
---@return string?
---@return string?
function Source:text(key)
  if self.overridden[key] then
    return self.overridden[key], "the override"
  end
  local value, origin = self.lookup(key)
  for dot in (not value and next(self.templates) and key or ""):gmatch("()%.") do
    if not value and self.templates[key:sub(1, dot - 1)] then
      value, origin = self:from_template(key:sub(1, dot - 1), key:sub(dot + 1))
    end
  end
  return value, origin
end

---@param path string
---@param name string
---@return string?
---@return string?
function Source:from_template(path, name)
  local template = self.templates[path]
  for _, prefix in ipairs(template.prefixes) do
    local value, origin = self.lookup(prefix .. "." .. name)
    if value then
      return value, origin
    end
  end
  return template.defaults[name]
end

--- "", and the labels on which a queue or its template sets a capacity. Some may come twice.
---@param path string
---@param index? table<string, string[]> # Of labels that have something else set.
---@return string[]
function Source:labels_of(path, index)
  local labels, template = { "" }, self.templates[path]
  for _, prefix in ipairs({ path, unpack(template and template.prefixes or {}) }) do
    for _, label in ipairs((index or self.labels)[prefix] or {}) do
      table.insert(labels, label)
    end
  end
  return labels
end

--- Notes the keys that have a label's or a user's name in them.
function Source:index_keys()
  for _, key in ipairs(self.keys) do
    local path, label, name = key:match("^(.*)%.accessible%-node%-labels%.([^.]+)%.([%a-]*)$")
    local index = name == "maximum-am-resource-percent" and self.master_labels
      or name and name:find("capacity$") and self.labels
    local queue, user = key:match("^(.-)%.user%-settings%.(.+)%.weight$")
    if index then
      index[path] = index[path] or {}
      table.insert(index[path], label)
    elseif queue then
      self.weight_keys[queue] = self.weight_keys[queue] or {}
      self.weight_keys[queue][user] = key
    end
    heddle.yield(2)
  end
end

--- The value without the space around it; nil if that leaves nothing.
---@param key string
---@return string?
function Source:word(key)
  return (self:text(key) or ""):match("^%s*(.*%S)")
end

--- A message that starts with where `key` is set.
---@param key string
---@param format string
---@return string
function Source:about(key, format, ...)
  local _, origin = self:text(key)
  return ("%s: %s"):format(origin or "capacity-scheduler.xml", format:format(...))
end

---@param key string
---@param format string
function Source:refuse(key, format, ...)
  error(self:about(key, format, ...), 0)
end

--- A number from `low` to `high`, or -1, which YARN uses for "no limit".
---@param key string
---@param low number
---@param high number
---@return number?
function Source:number(key, low, high)
  local word = self:word(key)
  local number = word and word:find("^[-+%d.]") and tonumber((word:gsub("^([%d.]+)[fFdD]$", "%1")))
  if word and not (number and (number == -1 or (number >= low and number <= high))) then
    local range = high == math.huge and ("at least %g"):format(low)
      or ("from %g to %g"):format(low, high)
    self:refuse(key, "%s must be a number, %s, not '%s'", PREFIX .. key, range, word)
  end
  return number or nil
end

--- A count, where -1 and Java's largest stand for no limit.
---@param key string
---@return number?
function Source:limit(key)
  local most = self:number(key, 0, math.huge)
  return most and ((most == -1 or most >= 2 ^ 31 - 1) and math.huge or math.floor(most))
end

---@param key string
---@param default boolean
---@return boolean
function Source:flag(key, default)
  local word = (self:word(key) or tostring(default)):lower()
  if word ~= "true" and word ~= "false" then
    self:refuse(key, "%s must be true or false, not '%s'", PREFIX .. key, self:word(key))
  end
  return word == "true"
end

---@param lookup fun(key: string): string?, string?
---@param keys string[]
---@return capacity.Source
local function new(lookup, keys)
  local overridden = {}
  for path, changes in pairs(heddle.overrides()) do
    for name, value in pairs(changes) do
      if not OVERRIDES[name] then
        local choices = table.concat(require("capacity.keys").names(OVERRIDES), ", ")
        error(("'%s' cannot be overridden; these can: %s"):format(name, choices), 0)
      end
      overridden[path .. "." .. OVERRIDES[name]] = tostring(value)
    end
  end
  local created = setmetatable({
    lookup = lookup,
    keys = keys,
    overridden = overridden,
    labels = {},
    master_labels = {},
    weight_keys = {},
    templates = {},
  }, Source)
  created:index_keys()
  return created
end

---@param key string
---@return string?, string?
local function setting(key)
  return heddle.setting(PREFIX .. key)
end

---@return capacity.Source
function source.from_settings()
  local keys = heddle.setting_keys(PREFIX)
  for index, key in ipairs(keys) do
    keys[index] = key:sub(#PREFIX + 1)
  end
  return new(setting, keys)
end

--- Queues come from `values`, and whatever concerns the whole scheduler still from the settings.
---@param values table<string, string>
---@param origin string
---@return capacity.Source
function source.from_table(values, origin)
  local keys = {}
  for key in pairs(values) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return new(function(key)
    if key:find("^root%.") then
      return values[key], origin
    end
    return setting(key)
  end, keys)
end

return source

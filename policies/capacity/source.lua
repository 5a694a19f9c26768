--- Where the queues' settings come from. Keys here lack the "yarn.scheduler.capacity." prefix.
local source = {}

local PREFIX = "yarn.scheduler.capacity."

local BY_LABEL = { capacity = true, ["maximum-capacity"] = true }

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
---@field label string # Capacities are those of this label.
---@field templates table<string, {prefixes: string[], defaults: table<string, string>}> # By the path of a queue that is not in the files.
local Source = {}
Source.__index = Source

--- The value as written, and the file and line that it is on.
---@param key string
---@return string?
---@return string?
function Source:text(key)
  local path, name = key:match("^(root.*)%.([^.]*)$")
  if self.label ~= "" and BY_LABEL[name] then
    return self:of_queue(path, ("accessible-node-labels.%s.%s"):format(self.label, name), name)
  elseif self.overridden[key] then
    return self.overridden[key], "the override"
  elseif self.label ~= "" and name == "reservable" then
    return nil
  end
  local value, origin = self.lookup(key)
  for dot in (not value and next(self.templates) and key or ""):gmatch("()%.") do
    if not value and self.templates[key:sub(1, dot - 1)] then
      value, origin = self:of_queue(key:sub(1, dot - 1), key:sub(dot + 1), key:sub(dot + 1))
    end
  end
  return value, origin
end

--- A queue's own setting, or else its template's.
---@param path string
---@param name string
---@param plain_name string # Without any label.
---@return string?
---@return string?
function Source:of_queue(path, name, plain_name)
  local template, value, origin = self.templates[path], self.lookup(path .. "." .. name)
  for _, prefix in ipairs(template and template.prefixes or {}) do
    if not value then
      value, origin = self.lookup(prefix .. "." .. name)
    end
  end
  return value or template and template.defaults[plain_name], origin
end

--- The same settings, as another label has them.
---@param label string
---@return capacity.Source
function Source:for_label(label)
  local fields = {
    lookup = self.lookup,
    keys = self.keys,
    overridden = self.overridden,
    label = label,
    templates = {},
  }
  return setmetatable(fields, Source)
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
  return setmetatable(
    { lookup = lookup, keys = keys, overridden = overridden, label = "", templates = {} },
    Source
  )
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

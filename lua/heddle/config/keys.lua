--- Reads and checks the keys that heddle.config.known declares. The capacity policy checks its own.
local sections = require("heddle.config.known")
local text = require("heddle.util.text")
local unread = require("heddle.config.known.unread")

local keys = {}

local MILLISECONDS_IN = { ns = 1e-6, us = 1e-3, ms = 1, s = 1e3, m = 6e4, h = 36e5, d = 864e5 }

local AMOUNT = require("heddle.config.known.value").integer(0, 0)

---@type table<string, heddle.Key>
keys.KNOWN = {}
for _, section in ipairs(sections) do
  for _, key in ipairs(section.keys) do
    keys.KNOWN[key.name] = key.value
  end
end

--- With HA, each of these is read with a manager's id after it.
local PER_MANAGER = {}
for _, name in ipairs({
  "hostname",
  "address",
  "scheduler.address",
  "resource-tracker.address",
  "admin.address",
  "webapp.address",
  "webapp.https.address",
}) do
  table.insert(PER_MANAGER, "yarn.resourcemanager." .. name .. ".")
end

---@param name string
---@return string?
local function manager_id_in(name)
  for _, prefix in ipairs(PER_MANAGER) do
    if text.starts_with(name, prefix) then
      return name:sub(#prefix + 1)
    end
  end
end

local FIXED = {}
for _, section in ipairs(sections) do
  for _, key in ipairs(section.keys) do
    local is_managers = table.concat(key.read_by or section.read_by, " "):find("manager")
    FIXED[key.name] = is_managers and (key.applies or section.applies) == "restart"
  end
end

--- Whether a manager reads it only as it starts.
---@param name string
---@return boolean
function keys.is_fixed(name)
  return FIXED[name] or manager_id_in(name) ~= nil
end

--- The fixed keys that differ between two configurations.
---@param before heddle.Config
---@param after heddle.Config
---@return string[]
function keys.needing_restart(before, after)
  local differing = {}
  for _, config in ipairs({ before, after }) do
    for name in pairs(config.values) do
      differing[name] = before.values[name] ~= after.values[name] and keys.is_fixed(name) or nil
    end
  end
  return text.sorted_keys(differing)
end

--- The value of a known key, of its type. Space around it is dropped, and a blank is unset.
---@param config heddle.Config
---@param name string
---@return any
function keys.read(config, name)
  local key = keys.KNOWN[name]
  local value = text.trim(config:get(name, key.type == "text" and key.default or nil) or "")
  if value == "" then
    return key.default
  elseif key.choices then
    if text.nearest(value, key.choices) ~= value:lower() then
      config:refuse(name, "cannot be '%s'; %s", value, text.suggest(value, key.choices))
    end
    return value:lower()
  elseif key.pattern and not value:find(key.pattern) then
    config:refuse(name, "must be %s", key.form)
  elseif key.type == "text" then
    return value
  elseif key.type == "boolean" then
    local truth = ({ ["true"] = true, ["false"] = false })[value:lower()]
    if truth == nil then
      config:refuse(name, "must be true or false, not '%s'", value)
    end
    return truth
  end
  return keys.number(config, name, value, key)
end

---@param config heddle.Config
---@param name string
---@param value string
---@param key heddle.Key
---@return number
function keys.number(config, name, value, key)
  local as_in_java = key.type == "number" and value:match("^([%d.]+)[fFdD]$")
  local parsed = tonumber(as_in_java or value) or math.huge
  local amount, unit = value:lower():match("^(%d+)%s*(%a+)$")
  if key.takes_unit and MILLISECONDS_IN[unit] then
    parsed = math.floor(amount * MILLISECONDS_IN[unit])
  end
  if
    not (parsed >= key.low and parsed <= key.high and (key.type == "number" or parsed % 1 == 0))
  then
    local what = key.type == "integer" and "a whole number" or "a number"
    config:refuse(name, "must be %s from %d to %d, not '%s'", what, key.low, key.high, value)
  end
  return parsed
end

---@param config heddle.Config
---@param name string
---@param value string
---@param default_port integer
---@return heddle.Address
function keys.address(config, name, value, default_port)
  local host, port = value:match("^([%w._-]+):(%d+)$")
  host, port = host or value:match("^[%w._-]+$"), tonumber(port or default_port)
  if not host or port > 65535 then
    config:refuse(name, "must be host:port, with a name or an IPv4 address, not '%s'", value)
  end
  return { host = host, port = port, key = name }
end

--- A count that a key of a custom resource holds.
---@param config heddle.Config
---@param name string
---@param default integer
---@return integer
function keys.amount(config, name, default)
  local value = text.trim(config:get(name) or "")
  return value == "" and default or keys.number(config, name, value, AMOUNT)
end

--- Keys here are for the manager, so one that is not known is not honoured. Other keys may well be
--- meant for HDFS, MapReduce or a stock NodeManager.
local OURS =
  { "^yarn%.resourcemanager%.", "^yarn%.scheduler%.", "^yarn%.node%-labels%.", "^heddle%." }

local OFF =
  { [""] = true, ["false"] = true, ["0"] = true, ["-1"] = true, none = true, disabled = true }

---@param groups heddle.UnreadKeys[]
---@return table<string, string> # Why, by name.
local function reasons_of(groups)
  local reasons = {}
  for _, group in ipairs(groups) do
    for name in group.names:gmatch("%S+") do
      reasons[group.prefix .. name] = group.why:gsub("%[(.-)%]%b()", "%1")
    end
  end
  return reasons
end

local NEEDLESS, UNSUPPORTED = reasons_of(unread.NEEDLESS), reasons_of(unread.UNSUPPORTED)

---@param name string
---@return heddle.GuardingKey?
function keys.guarding(name)
  for _, key in ipairs(unread.GUARDING) do
    if name == key.name or (key.is_prefix and text.starts_with(name, key.name)) then
      return key
    end
  end
end

--- Returns nil for a key that Heddle knows nothing of.
---@param name string
---@return "honoured"|"guarding"|"unsupported"|"needless"|nil
function keys.standing(name)
  if keys.KNOWN[name] then
    return "honoured"
  elseif keys.guarding(name) or UNSUPPORTED[name] then
    return UNSUPPORTED[name] and "unsupported" or "guarding"
  end
  while name and not NEEDLESS[name] do
    name = name:match("^(.*)%.")
  end
  return name and "needless"
end

--- Keys that somebody else checks: the schedulers, resource types, Hadoop's clients, and users'
--- own scripts.
local ELSEWHERE = {
  "^yarn%.scheduler%.capacity%.",
  "^yarn%.scheduler%.fair%.am%.preemption%.",
  "^yarn%.resource%-types%.",
  "^yarn%.resourcemanager%.connect%.retry%-interval%.ms$",
  "^heddle%.script%.",
}

--- Hadoop has thousands of keys, and some differ from ours as a slip would. But they differ by whole
--- words: one more, such as a manager's id, or another abbreviation, such as vmem for pmem.
---@param name string
---@param known string
---@return boolean
local function is_another_key(name, known)
  local words, known_words =
    text.split(name:gsub("[_-]", "."), "."), text.split(known:gsub("[_-]", "."), ".")
  local matched = 0
  for index, each in ipairs(words) do
    local other = known_words[matched + 1] or ""
    local is_abbreviation = #each <= 4 and index < #words
    if
      each ~= other
      and is_abbreviation
      and each:lower() ~= other:lower()
      and each:sub(2) == other:sub(2)
    then
      return true
    end
    matched = matched + (each == other and 1 or 0)
  end
  return matched == #known_words and #words > matched
end

--- What was probably meant, if the key is misspelt.
---@param name string
---@param names string[]
---@return string?
local function correct(name, names)
  local nearest = text.nearest(name, names)
  if nearest and (text.starts_with(name, "heddle.") or not is_another_key(name, nearest)) then
    return nearest
  end
  local prefix, rest = name:match("^([^.]*%.[^.]*%.[^.]*)(.*)$")
  local right_prefix = prefix and text.nearest(prefix, { "yarn.scheduler.capacity" })
  return right_prefix and right_prefix .. rest
end

---@param config heddle.Config
---@param name string
local function warn_unless_of_a_manager(config, name)
  local ids_key, id = "yarn.resourcemanager.ha.rm-ids", manager_id_in(name)
  if not keys.read(config, "yarn.resourcemanager.ha.enabled") then
    return config:warn(name, "does nothing, since yarn.resourcemanager.ha.enabled is not true")
  end
  for _, known in ipairs(text.split(keys.read(config, ids_key) or "", ",")) do
    if known == id then
      return
    end
  end
  config:warn(name, "does nothing, since %s does not name %s", ids_key, id)
end

---@param config heddle.Config
---@param name string
---@param names string[]
local function warn_unless_needless(config, name, names)
  local spelling = correct(name, names)
  if spelling then
    config:warn(name, "is not a setting; did you mean %s?", spelling)
  elseif
    not keys.standing(name)
    and text.matches_any(name, OURS)
    and text.trim(config.values[name]) ~= "false"
  then
    config:warn(name, "is not supported, and does nothing")
  end
end

--- Checks every known key, and warns of those that would be ignored.
---@param config heddle.Config
function keys.check(config)
  local names = text.sorted_keys(keys.KNOWN)
  for _, name in ipairs(text.sorted_keys(config.values)) do
    if keys.KNOWN[name] then
      keys.read(config, name)
    elseif manager_id_in(name) then
      warn_unless_of_a_manager(config, name)
    elseif UNSUPPORTED[name] and not OFF[text.trim(config.values[name]):lower()] then
      config:warn(name, "is not supported, and does nothing: %s", UNSUPPORTED[name])
    elseif not text.matches_any(name, ELSEWHERE) then
      warn_unless_needless(config, name, names)
    end
  end
  if keys.read(config, "yarn.node-labels.configuration-type") == "delegated-centralized" then
    config:warn(
      "yarn.node-labels.configuration-type",
      "is not supported: labels are as rmadmin gives them"
    )
  end
end

return keys

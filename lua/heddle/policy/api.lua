--- Builds the `heddle` table that each script gets. lua/heddle/api/ documents it.
local acl = require("heddle.util.acl")
local add_scheduling = require("heddle.policy.scheduler_api")
local json = require("heddle.util.json")
local log = require("heddle.util.log")
local native = require("heddle.native")
local reservations = require("heddle.policy.reservations")
local runtime = require("heddle.policy.runtime")
local text = require("heddle.util.text")

local LOG_LINES_PER_SECOND = 20
local MAX_METRICS = 1000
local EVENTS_PER_SECOND, MAX_EVENT_KB = 100, 16

--- The functions that are the same for every script.
---@param api table
local function add_facts(api)
  local facts = runtime.facts

  api.parse_acl = acl.parse
  api.acl_names = acl.names
  api.nearest = text.nearest
  api.split = text.split
  api.minimum_allocation = facts:resources(facts.engine.settings.minimum)
  api.resources = table.move(facts.resource_names, 1, #facts.resource_names, 1, {})
  api.memory_only = facts.engine.settings.memory_only

  function api.now()
    return facts:now()
  end

  function api.date(time)
    return os.date("*t", math.floor(time or facts:now()))
  end

  function api.json(value)
    return json.encode(value, true)
  end

  function api.overrides()
    return runtime.overrides
  end
end

---@param api table
---@param bundle heddle.Bundle
local function add_configuration(api, bundle)
  local decoded, sources = {}, {}

  function api.setting(key)
    return bundle.settings[key], bundle.origins[key]
  end

  function api.setting_keys(prefix)
    local keys = {}
    for key in pairs(bundle.settings) do
      if text.starts_with(key, prefix) then
        keys[#keys + 1] = key
      end
    end
    table.sort(keys)
    return keys
  end

  function api.allocations()
    local file = bundle.allocations or {}
    return file.root, file.path
  end

  function api.data(name, default)
    local source = runtime.data[name] or bundle.data[name]
    if not runtime.by_hook.tick and type(name) == "string" then -- Hooks are listed after loading.
      runtime.data_read_by_loading[name] = true
    end
    if not source and default == nil then
      error(("there is no data/%s.json, and heddle data set has given none"):format(name), 2)
    elseif not source then
      return default
    elseif sources[name] ~= source then
      decoded[name], sources[name] = json.decode(source), source
    end
    return decoded[name]
  end
end

---@param api table
---@param script heddle.Script
local function add_events(api, script)
  local second, events = 0, 0

  function api.emit(name, fields)
    if type(name) ~= "string" or #name > 100 or not name:find("^[%w_.-]+$") then
      error("an event's name has up to 100 letters, digits and _.-", 2)
    elseif fields ~= nil and type(fields) ~= "table" then
      error("an event's fields are a table", 2)
    elseif runtime.quiet then
      return false
    end
    local encoded, now = fields and next(fields) and json.encode(fields) or "{}", api.now()
    if #encoded > MAX_EVENT_KB * 1024 then
      error(("an event may have at most %d KB of JSON"):format(MAX_EVENT_KB), 2)
    end
    events, second = math.floor(now) == second and events + 1 or 1, math.floor(now)
    if events <= EVENTS_PER_SECOND then
      local action = { verb = "emit", target = name, detail = encoded, by = script.file }
      runtime.actions[#runtime.actions + 1], runtime.shared.has_output = action, true
    elseif events == EVENTS_PER_SECOND + 1 and not runtime.silent then
      log.warn("%s: more than %d events a second; dropping the rest", script.file, events - 1)
    end
    return events <= EVENTS_PER_SECOND
  end
end

---@param api table
---@param script heddle.Script
local function add_output(api, script)
  local second, lines, metrics = 0, 0, 0

  function api.log(...)
    if runtime.quiet or runtime.silent then
      return
    end
    local now = math.floor(runtime.facts:now())
    lines = now == second and lines + 1 or 1
    second = now
    if lines <= LOG_LINES_PER_SECOND then
      local words = {}
      for index = 1, select("#", ...) do
        words[index] = tostring((select(index, ...)))
      end
      native.C.log_line("INFO", "%s: %s", script.file, table.concat(words, " "))
    elseif lines == LOG_LINES_PER_SECOND + 1 then
      log.warn("%s: more than %d lines a second; dropping the rest", script.file, lines - 1)
    end
  end

  function api.warn(warning)
    if runtime.warnings then
      table.insert(runtime.warnings, tostring(warning))
    else
      api.log(warning)
    end
  end

  function api.gauge(name, value)
    if type(name) ~= "string" or type(value) ~= "number" then
      error("a metric has a name and a number", 2)
    elseif not script.metrics[name] then
      if metrics == MAX_METRICS then
        error(("a script may have at most %d metrics"):format(MAX_METRICS), 2)
      end
      metrics = metrics + 1
    end
    if not runtime.quiet then
      script.metrics[name] = value
    end
  end

  function api.count(name, amount)
    api.gauge(name, (script.metrics[name] or 0) + (amount or 1))
  end
end

---@param script heddle.Script
---@param bundle heddle.Bundle
---@param make_require fun(): fun(name: string): any
---@return table
return function(script, bundle, make_require)
  local api = {}
  add_facts(api)
  add_configuration(api, bundle)
  add_output(api, script)
  add_events(api, script)
  add_scheduling(api, script)
  reservations.add_actions(api)
  api.fresh_require = make_require
  api.parse_json = json.decode
  local names = text.sorted_keys(api)
  table.insert(names, "state")
  return setmetatable(api, {
    __metatable = "heddle",
    __index = function(_, name)
      if name ~= "state" then
        error(("heddle has no '%s'; %s"):format(name, text.suggest(name, names)), 2)
      end
      -- Only a script that has looked at its state pays for committing it.
      script.uses_state = true
      return script.state
    end,
    __newindex = function(_, name)
      error(("heddle.%s cannot be assigned; keep things inside heddle.state"):format(name), 2)
    end,
  })
end

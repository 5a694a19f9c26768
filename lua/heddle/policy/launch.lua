--- The `launch` hook: what scripts add to a container's start. Later scripts' variables win, and
--- their wrappers run inside earlier ones'.
local hooks = require("heddle.policy.hooks")
local runtime = require("heddle.policy.runtime")
local text = require("heddle.util.text")

---@class heddle.LaunchAdditions
---@field environment {name: string, value: string}[]
---@field wrapper string[]
---@field refused? string

local MAX_KB = 64

---@param value any
---@return boolean
local function is_word(value)
  return type(value) == "number" or type(value) == "string" and not value:find("%z")
end

--- Returns a plain copy, or nil and what is wrong.
---@param given any
---@return {env: table<string, string>, wrapper: string[]}?
---@return string?
local function read(given)
  local copy, bytes = { env = {}, wrapper = {} }, 0
  if type(given) ~= "table" then
    return nil, "it must return a table with env, wrapper or both"
  end
  for field, entries in pairs(given) do
    if not copy[field] or type(entries) ~= "table" then
      return nil, ("it may return the tables env and wrapper, and not '%s'"):format(field)
    end
    for key, value in pairs(entries) do
      local is_name = type(key) == "string" and key:find("^[%a_][%w_]*$")
      local is_position = type(key) == "number" and (key == 1 or rawget(entries, key - 1) ~= nil)
      if
        not (is_word(value) and (field == "env" and is_name or field ~= "env" and is_position))
      then
        return nil, "env must have strings by variables' names, and wrapper a list of strings"
      end
      copy[field][key], bytes = tostring(value), bytes + #tostring(key) + #tostring(value)
    end
  end
  if bytes > MAX_KB * 1024 then
    return nil, ("it may add at most %d KB"):format(MAX_KB)
  end
  return copy
end

---@param container heddle.Container
---@return heddle.LaunchAdditions
return function(container)
  local additions = { environment = {}, wrapper = {} }
  for _, script in ipairs(runtime.by_hook.launch) do
    local verdict, reason = hooks.verdict(script, "launch", container.app, container)
    local given, problem = read(type(verdict) == "boolean" and {} or verdict)
    if problem then
      hooks.note_error(script, "launch", problem)
      verdict, reason = script.policy.on_error ~= "refuse" or script.observing, script.last_error
    end
    if not verdict then
      reason = tostring(reason or "refused"):sub(1, hooks.MAX_REASON)
      additions.refused = ("%s (%s)"):format(reason, script.file)
      break
    elseif given and not script.observing then
      for _, name in ipairs(text.sorted_keys(given.env)) do
        table.insert(additions.environment, { name = name, value = given.env[name] })
      end
      table.move(given.wrapper, 1, #given.wrapper, #additions.wrapper + 1, additions.wrapper)
    end
  end
  return additions
end

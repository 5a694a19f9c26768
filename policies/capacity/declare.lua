--- The capacity policy, with its queues declared in Lua. Put this in policies/capacity.lua:
---
---     return require("capacity.declare")({
---       { name = "etl", capacity = 70, user_limit_factor = 2 },
---       { name = "adhoc", capacity = 30, { name = "small", capacity = 100 } },
---     })
---
--- A queue's list holds its children. Its other keys are those of the XML file, with underscores
--- for dashes; `user_weights` is a table of weights by user.
local keys = require("capacity.keys")
local source = require("capacity.source")

local ORIGIN = "the declared queues"

---@param values table<string, string>
---@param path string
---@param key string
---@param value any
local function set(values, path, key, value)
  if key == "user_weights" then
    for user, weight in pairs(value) do
      values[("%s.user-settings.%s.weight"):format(path, user)] = tostring(weight)
    end
    return
  end
  local name = keys.OF_QUEUE[key] and key or key:gsub("_", "-")
  if not keys.OF_QUEUE[name] or name == "queues" then
    local nearest = heddle.nearest(key, keys.names(keys.OF_QUEUE))
    local advice = nearest and ("; did you mean '%s'?"):format((nearest:gsub("-", "_"))) or ""
    error(("%s: %s has no option '%s'%s"):format(ORIGIN, path, key, advice), 0)
  end
  values[path .. "." .. name] = tostring(value)
end

---@param values table<string, string>
---@param path string
---@param declaration table
local function flatten(values, path, declaration)
  local children = {}
  for key, value in pairs(declaration) do
    if type(key) == "string" and key ~= "name" then
      set(values, path, key, value)
    end
  end
  for index, child in ipairs(declaration) do
    if type(child) ~= "table" or type(child.name) ~= "string" then
      error(("%s: child %d of %s needs a name"):format(ORIGIN, index, path), 0)
    end
    children[index] = child.name
    flatten(values, path .. "." .. child.name, child)
  end
  values[path .. ".queues"] = children[1] and table.concat(children, ",")
end

---@param root table
---@return heddle.Policy
return function(root)
  local values = {}
  flatten(values, "root", root)
  return require("capacity.policy")(source.from_table(values, ORIGIN))
end

--- Access control lists, read as Hadoop's AccessControlList reads them. Pure Lua, so that the host
--- and the policy sandbox share one parser.
local text = require("heddle.util.text")

local acl = {}

---@class heddle.Acl
---@field text string # As it was written.
---@field everyone boolean
---@field users table<string, boolean> # Empty if everyone is named.
---@field groups table<string, boolean> # Likewise.

--- A line break divides names as a comma does.
---@param list string
---@return table<string, boolean>
local function name_set(list)
  local names = {}
  for _, name in ipairs(text.split(list, ",\n")) do
    names[name] = true
  end
  return names
end

--- From two lists, such as a proxy user's keys. Only a list that is `*` and nothing else names
--- everyone: beside other names, `*` is a name like them.
---@param users string
---@param groups string
---@return heddle.Acl
function acl.from_lists(users, groups)
  local everyone = text.trim(users) == "*" or text.trim(groups) == "*"
  return {
    text = users .. " " .. groups,
    everyone = everyone,
    users = everyone and {} or name_set(users),
    groups = everyone and {} or name_set(groups),
  }
end

--- Reads "user,user group,group". The first space divides them, so a lone space names nobody.
---@param value string
---@return heddle.Acl
function acl.parse(value)
  local parsed = acl.from_lists(value:match("^([^ ]*) ?(.*)$"))
  parsed.text = value
  return parsed
end

---@param parsed heddle.Acl
---@param caller {user: string, groups: string[]}
---@return boolean
function acl.names(parsed, caller)
  if parsed.everyone or parsed.users[caller.user] then
    return true
  end
  for _, group in ipairs(caller.groups) do
    if parsed.groups[group] then
      return true
    end
  end
  return false
end

--- Whether it has a `*` that its author probably took for everyone, and that is not.
---@param parsed heddle.Acl
---@return boolean
function acl.has_stray_wildcard(parsed)
  return parsed.users["*"] or parsed.groups["*"] or false
end

return acl

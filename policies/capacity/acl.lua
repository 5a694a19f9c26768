--- Who may submit to a queue, and who may administer it. A grant by any ancestor is enough.
local acl = {}

local exact = heddle.setting("heddle.yarn-exact") == "true"
local switch = (heddle.setting("yarn.acl.enable") or ""):lower():match("%a+")

--- YARN ignores ACLs until it is told not to. Heddle believes the file.
acl.enforced = switch == "true" or (switch ~= "false" and not exact)

---@class capacity.Acl
---@field text string
---@field everyone? boolean
---@field users table<string, boolean>
---@field groups table<string, boolean>

--- Reads "user,user group,group". The first space divides them, so a lone space means nobody.
---@param text string
---@return capacity.Acl
function acl.parse(text)
  local parsed = { text = text, users = {}, groups = {} }
  local users, groups = text:match("^([^ ]*) ?(.*)$")
  for _, user in ipairs(heddle.split(users, ",")) do
    parsed.users[user] = true
  end
  for _, group in ipairs(heddle.split(groups, ",")) do
    parsed.groups[group] = true
  end
  parsed.everyone = users:find("^%s*%*%s*$") ~= nil or groups:find("^%s*%*%s*$") ~= nil
  return parsed
end

---@param list capacity.Acl
---@param caller heddle.Caller
---@return boolean
function acl.names(list, caller)
  if list.everyone or list.users[caller.user] then
    return true
  end
  for _, group in ipairs(caller.groups) do
    if list.groups[group] then
      return true
    end
  end
  return false
end

--- What the ACLs say, whether or not they are enforced.
---@param queue? capacity.Queue
---@param right "submit"|"administer"
---@param caller heddle.Caller
---@return boolean
function acl.grants(queue, right, caller)
  return queue ~= nil
    and (acl.names(queue.acls[right], caller) or acl.grants(queue.parent, right, caller))
end

--- Administering implies submitting, unless it comes only from root's unset ACL: in YARN that
--- default quietly opens every queue to everyone.
---@param queue? capacity.Queue
---@param caller heddle.Caller
---@return boolean
function acl.may_submit(queue, caller)
  if not acl.enforced or acl.grants(queue, "submit", caller) then
    return true
  end
  while queue do
    local counts = exact or not queue.administered_by_default
    if counts and acl.names(queue.acls.administer, caller) then
      return true
    end
    queue = queue.parent
  end
  return false
end

---@param queue capacity.Queue
---@param caller heddle.Caller
---@return boolean
function acl.may_administer(queue, caller)
  return not acl.enforced or acl.grants(queue, "administer", caller)
end

--- Says who may submit, if under YARN everybody could.
---@param queue capacity.Queue
---@return string?
function acl.narrowing(queue)
  local stranger, named, above = { user = "", groups = {} }, {}, queue
  if
    acl.may_submit(queue, stranger)
    or (switch == "true" and not acl.grants(queue, "administer", stranger))
  then
    return nil
  end
  while above do
    for _, list in ipairs({
      above.acls.submit,
      not above.administered_by_default and above.acls.administer or nil,
    }) do
      local users, groups = list.text:match("^([^ ]*) ?%s*(.*)$")
      named[#named + 1] = users ~= "" and "the users " .. users or nil
      named[#named + 1] = groups ~= "" and "the groups " .. groups or nil
    end
    above = above.parent
  end
  return named[1] and "everybody but " .. table.concat(named, " and ") or "everybody"
end

return acl

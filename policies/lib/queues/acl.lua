--- Who may submit to a queue, and who may administer it. A grant by any ancestor is enough.
local acl = {}

local exact = heddle.setting("heddle.yarn-exact") == "true"
local switch = (heddle.setting("yarn.acl.enable") or ""):lower():match("%a+")

--- YARN ignores ACLs until it is told not to. Heddle believes the file.
acl.enforced = switch == "true" or (switch ~= "false" and not exact)

acl.parse, acl.names = heddle.parse_acl, heddle.acl_names

--- What the ACLs say, whether or not they are enforced.
---@param queue? queues.Queue
---@param right "submit"|"administer"
---@param caller heddle.Caller
---@return boolean
function acl.grants(queue, right, caller)
  if not queue then
    return false
  end
  return queue.acls ~= nil and acl.names(queue.acls[right], caller)
    or acl.grants(queue.parent, right, caller)
end

--- Administering implies submitting, unless it comes only from root's unset ACL: in YARN that
--- default quietly opens every queue to everyone.
---@param queue? queues.Queue
---@param caller heddle.Caller
---@return boolean
function acl.may_submit(queue, caller)
  if
    not (acl.enforced or queue and queue.always_checks_submitters)
    or acl.grants(queue, "submit", caller)
  then
    return true
  end
  while queue do
    local counts = exact or not queue.administered_by_default
    if counts and queue.acls and acl.names(queue.acls.administer, caller) then
      return true
    end
    queue = queue.parent
  end
  return false
end

---@param queue queues.Queue
---@param caller heddle.Caller
---@return boolean
function acl.may_administer(queue, caller)
  return not acl.enforced or acl.grants(queue, "administer", caller)
end

---@param names table<string, boolean>
---@param kind string
---@return string?
local function listed(names, kind)
  local sorted = {}
  for name in pairs(names) do
    table.insert(sorted, name)
  end
  table.sort(sorted)
  return sorted[1] and ("the %s %s"):format(kind, table.concat(sorted, ",")) or nil
end

--- Says who may submit, if under YARN everybody could.
---@param queue queues.Queue
---@return string?
function acl.narrowing(queue)
  local stranger, named, above = { user = "", groups = {} }, { users = {}, groups = {} }, queue
  local is_checked_by_yarn = switch == "true" or queue.always_checks_submitters
  if
    acl.may_submit(queue, stranger)
    or (is_checked_by_yarn and not acl.grants(queue, "administer", stranger))
  then
    return nil
  end
  while above do
    for _, list in ipairs({
      above.acls.submit,
      not above.administered_by_default and above.acls.administer or nil,
    }) do
      for kind, names in pairs(named) do
        for name in pairs(list[kind]) do
          names[name] = true
        end
      end
    end
    above = above.parent
  end
  local parts = { listed(named.users, "users") }
  parts[#parts + 1] = listed(named.groups, "groups")
  return parts[1] and "everybody but " .. table.concat(parts, " and ") or "everybody"
end

return acl

--- How every protocol makes a change: it is checked, audited, and stored before it is answered.
local refusal = require("heddle.util.refusal")

local changes = {}

--- Comes before telling anybody that a change has been made.
---@param manager heddle.Manager
function changes.acknowledge(manager)
  local failure = manager:store_changes()
  if failure then
    local complaint = "%s. The change is in force, but a crash would undo it until it is stored"
    refusal.raise_as("unavailable", complaint, failure)
  end
end

---@generic T
---@param manager heddle.Manager
---@param account heddle.Account
---@param verb string # For the audit log,
---@param subject? string # as this is.
---@param change fun(): T?
---@return T
function changes.make(manager, account, verb, subject, change)
  local result = manager.audit:attempt(account, verb, subject, change)
  changes.acknowledge(manager)
  return result
end

--- Calls a method of one of the manager's parts, for an administrator.
---@param manager heddle.Manager
---@param account heddle.Account
---@param verb string
---@param part table
---@param method string
function changes.to_cluster(manager, account, verb, part, method, ...)
  local first, second = ...
  manager.accounts:require_admin(account, verb)
  changes.make(manager, account, verb, nil, function()
    part[method](part, first, second)
  end)
end

--- What YARN's clients may do to an application, by the verb that the audit log has.
---@type table<string, fun(manager: heddle.Manager, account: heddle.Account, record: any, value: any)>
local APP_CHANGES = {
  kill = function(manager, account, record, why)
    manager.scheduler.apps:kill(record, account.user, why)
  end,
  move = function(manager, account, record, queue)
    manager.scheduler.apps:move(record, queue, account)
  end,
  prioritise = function(manager, _, record, priority)
    manager.scheduler.apps:prioritise(record, priority)
  end,
  ["set the lifetime of"] = function(manager, _, record, expiry)
    manager.scheduler.lifetimes:update(record, expiry)
  end,
  ["fail an attempt of"] = function(manager, account, record)
    manager.masters:fail_attempt(record, account.user)
  end,
  ["signal a container of"] = function(_, _, _, signal)
    signal()
  end,
}

---@param manager heddle.Manager
---@param account heddle.Account
---@param record heddle.AppRecord
---@param verb string
---@param value? any
function changes.to_app(manager, account, record, verb, value)
  manager.scheduler.apps:require_control(account, record, verb)
  local subject = verb == "move" and record.id .. " " .. value or record.id
  changes.make(manager, account, verb, subject, function()
    APP_CHANGES[verb](manager, account, record, value)
  end)
end

local RESERVATION_VERBS =
  { submit = "reserve", update = "update-reservation", delete = "delete-reservation" }

---@param manager heddle.Manager
---@param account heddle.Account
---@param method "submit"|"update"|"delete" # Of the scheduler's reservations.
---@param id any
---@return table report
function changes.to_reservation(manager, account, method, id, ...)
  refusal.check(type(id) == "string", "Missing reservation id. Please specify a reservation id.")
  local reservations, first, second = manager.scheduler.reservations, ...
  return changes.make(manager, account, RESERVATION_VERBS[method], id, function()
    return reservations[method](reservations, account, id, first, second)
  end)
end

---@param manager heddle.Manager
---@return integer
function changes.new_app_number(manager)
  local number = manager.scheduler.records:new_number()
  manager.store:require_stored()
  return number
end

--- A submission is withdrawn if it cannot be stored.
---@param manager heddle.Manager
---@param account heddle.Account
---@param driver heddle.Jobs|heddle.ApplicationMasters
---@param request table
---@param on_accepted? fun(record: heddle.AppRecord) # Before it is stored, and so before it starts.
function changes.submit(manager, account, driver, request, on_accepted)
  local record = manager.audit:attempt(account, "submit", nil, function()
    return driver:submit(account, request)
  end)
  if on_accepted then
    on_accepted(record)
  end
  local failure = manager:store_changes()
  if failure and not record.acknowledged then
    manager.scheduler.apps:fail(record, "it is not accepted, because " .. failure)
    refusal.raise_as("unavailable", "%s", record.diagnostics)
  end
  record.acknowledged = true
end

return changes

--- Changes that YARN's RPC and REST interfaces both make: each is checked, audited, and stored before
--- it is answered.
local accounts = require("heddle.daemon.security.accounts")
local apps = require("heddle.scheduler.apps")
local audit = require("heddle.daemon.security.audit")
local C = require("heddle.native").C
local masters = require("heddle.drivers.application_master")
local operations = require("heddle.daemon.operations")
local records = require("heddle.scheduler.apps.records")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")

local changes = {}

---@return integer
function changes.new_app_number()
  local number = records.new_number()
  if store.settle() then
    store.require_working()
  end
  return number
end

---@param app? any # Whose queue may allow less.
---@return heddle.Resources
function changes.largest_container(app)
  local largest = C.engine_largest_container(server.engine)
  for kind = 0, app and app.terms ~= nil and server.engine.settings.kinds - 1 or -1 do
    local own = app.terms.largest.of[kind]
    if own > 0 and own < largest.of[kind] then
      largest.of[kind] = own
    end
  end
  return server.cluster.facts:resources(largest)
end

---@param account heddle.Account
---@param submission table
function changes.submit(account, submission)
  operations.acknowledge_submission(audit.attempt(account, "submit", nil, function()
    return masters.submit(account, submission)
  end))
end

---@param account heddle.Account
---@param record heddle.Record
---@param verb string
---@param deed fun(record: heddle.Record, first: any, second: any)
---@param first? any
---@param second? any
function changes.to_app(account, record, verb, deed, first, second)
  apps.require_control(account, record, verb)
  audit.attempt(account, verb, verb == "move" and record.id .. " " .. first or record.id, function()
    deed(record, first, second)
  end)
  operations.acknowledge()
end

---@param account heddle.Account
---@param verb string
---@param deed fun(first: any, second: any)
---@param first? any
---@param second? any
function changes.to_cluster(account, verb, deed, first, second)
  accounts.require_admin(account, verb)
  audit.attempt(account, verb, nil, function()
    deed(first, second)
  end)
  operations.acknowledge()
end

return changes

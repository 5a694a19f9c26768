--- /heddle/v1/service/VERB.
local audit = require("heddle.daemon.security.audit")
local documents = require("heddle.drivers.service.documents")
local Instance = require("heddle.drivers.service.instance")
local json = require("heddle.util.json")
local lifecycle = require("heddle.drivers.service.lifecycle")
local operations = require("heddle.daemon.operations")
local providers = require("heddle.drivers.service.providers")
local refusal = require("heddle.util.refusal")
local reports = require("heddle.drivers.service.reports")
local storage = require("heddle.drivers.service.storage")

---@type table<string, heddle.Route>
local routes = {}

local SPEC = {
  service = "string",
  provider = "string?",
  queue = "string?",
  resources = "table?",
  template = "table?",
  yarnfile = "table?",
  options = "table?",
  home = "string?",
  image = "table?",
  base = "table?",
}

local CHANGES = {
  create = SPEC,
  build = SPEC,
  upgrade = SPEC,
  thaw = { service = "string", queue = "string?" },
  freeze = { service = "string" },
  flex = { service = "string", components = "table?", remove = "strings?" },
  destroy = { service = "string", force = "boolean?" },
}

for verb, parameters in pairs(CHANGES) do
  local function handle(request, account)
    local service = lifecycle.identify(account, request.service)
    local function change()
      local instance, warnings = lifecycle[verb](account, service, request)
      local report = verb == "destroy" and { name = instance.name, state = "DESTROYED" }
        or reports.status(instance)
      report.warnings = warnings
      return report
    end
    local report = audit.attempt(
      account,
      verb .. "-service",
      service.user .. "/" .. service.name,
      function()
        return documents.exclusively(service, change)
      end
    )
    operations.acknowledge()
    return report
  end
  routes["service/" .. verb] = { parameters = parameters, acts = true, handle = handle }
end

--- It waits for its turn only if it has to read the file system.
---@param account heddle.Account
---@param name string
---@return heddle.Instance
local function find(account, name)
  local service = lifecycle.identify(account, name)
  return Instance.all[Instance.key(service.user, service.name)]
    or documents.exclusively(service, function()
      return lifecycle.find(service)
    end)
end

routes["service/status"] = {
  parameters = { service = "string" },
  handle = function(request, account)
    return reports.status(find(account, request.service))
  end,
}

routes["service/config"] = {
  parameters = { service = "string" },
  handle = function(request, account)
    local instance = find(account, request.service)
    return { files = json.object(providers.publish(instance)), members = reports.members(instance) }
  end,
}

--- The caller may have services that only the file system knows of.
routes["service/list"] = {
  parameters = {},
  handle = function(_, account)
    local has_listed, names = refusal.catch(storage.names, account.user)
    local services = reports.all()
    for _, name in ipairs(has_listed and names or {}) do
      local is_known = Instance.all[Instance.key(account.user, name)]
      services[#services + 1] = not is_known
          and { name = name, user = account.user, state = "FROZEN" }
        or nil
    end
    return { services = services, warnings = { not has_listed and names.message or nil } }
  end,
}

return routes

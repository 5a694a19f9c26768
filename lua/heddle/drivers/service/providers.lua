--- The manager's side of the providers' sandbox. It is built again for each generation, and after
--- a provider has run away, so a provider can cost the scheduler nothing but one call's time.
local bundles = require("heddle.scheduler.policies.bundle")
local ProviderVm = require("heddle.provider.vm")
local server = require("heddle.daemon.server")
local specs = require("heddle.drivers.service.specs")
local storage = require("heddle.drivers.service.storage")
local text = require("heddle.util.text")

local providers = {}

--- What a client of HDFS needs of the manager's configuration.
local CLIENT_KEYS = {
  "^dfs%.nameservices$",
  "^dfs%.ha%.namenodes%.",
  "^dfs%.namenode%.rpc%-address",
  "^dfs%.client%.",
  "^dfs%.replication$",
}

---@type heddle.ProviderVm?
local vm

---@return heddle.ProviderVm
local function current()
  local generation = server.cluster.policies:current()
  if vm and (vm.bundle ~= generation.bundle or vm:has_ended()) then
    vm:destroy()
    vm = nil
  end
  vm = vm or ProviderVm.load(generation.bundle)
  return vm
end

---@param name string
---@return boolean
function providers.exists(name)
  return current().bundle.modules["providers." .. name] ~= nil
end

--- A provider's roles, and what else it needs.
---@param spec heddle.ServiceSpec
---@param overrides heddle.Settings
---@return {roles: table<string, heddle.Role>, secrets: string[], zookeeper: boolean}
function providers.outline(spec, overrides)
  local named = {}
  for _, settings in ipairs({ spec.resources, spec.template, overrides }) do
    for name in pairs(settings.components) do
      named[name] = true
    end
  end
  local request = { provider = spec.provider, components = text.sorted_keys(named) }
  return (current():ask("outline", request))
end

---@return table<string, string>
local function hadoop_settings()
  local settings = { ["fs.defaultFS"] = storage.file_system():gsub("^file:.*", "file:///") }
  for key in pairs(server.config.values) do
    for _, pattern in ipairs(bundles.may_be_secret(key) and {} or CLIENT_KEYS) do
      settings[key] = key:find(pattern) and server.config:get(key) or settings[key]
    end
  end
  return settings
end

--- A heddle.Service, with its tokens still to be expanded.
---@param instance heddle.Instance
---@param definition heddle.Definition
---@return table
local function describe(instance, definition)
  local spec, members, roles = definition.spec, {}, {}
  for _, member in ipairs(instance:in_order()) do
    members[#members + 1] = member.host
        and not member.leaving
        and { name = member.name, role = member.role, host = member.host, ports = member.ports }
      or nil
  end
  for name, terms in pairs(definition.roles) do
    roles[name] = { instances = terms.instances, aliases = terms.aliases, ports = terms.ports }
  end
  return {
    provider = spec.provider,
    name = instance.name,
    user = instance.user,
    options = specs.options(spec),
    base = spec.base,
    is_installed = (spec.home or spec.image) ~= nil,
    secrets = instance.secrets,
    data = storage.file_system() .. storage.path(instance) .. "/data",
    hadoop = hadoop_settings(),
    zookeeper = storage.quorum(),
    zookeeper_root = storage.znode(instance),
    roles = roles,
    members = members,
  }
end

---@param instance heddle.Instance
---@param definition heddle.Definition
---@param member {name: string, role: string, index: integer, host: string, ports: table}
---@return heddle.Start
---@return string[] warnings
function providers.launch(instance, definition, member)
  local size = definition.roles[member.role].size
  local task = {
    service = describe(instance, definition),
    options = specs.options(definition.spec, member.role),
    name = member.name,
    role = member.role,
    index = member.index,
    host = member.host,
    ports = member.ports,
    memory = size.memory,
    vcores = size.vcores,
  }
  return current():ask("launch", task)
end

--- Its client configuration, by file name.
---@param instance heddle.Instance
---@return table<string, string>
function providers.publish(instance)
  return (current():ask("publish", describe(instance, instance.definition)))
end

--- What it has in ZooKeeper outside its own root.
---@param instance heddle.Instance
---@return heddle.Znode[]
function providers.other_znodes(instance)
  local provider = instance.definition.spec.provider
  local folder = provider
    and providers.exists(provider)
    and current():ask("outline", { provider = provider, components = {} }).identity_folder
  if not folder then
    return {}
  end
  local names = storage.list_data(instance, folder)
  return (
    current():ask(
      "other_znodes",
      { service = describe(instance, instance.definition), names = names }
    )
  )
end

--- Tries each role once, so that a fault in the options is found before anything is changed.
---@param instance heddle.Instance
---@param definition heddle.Definition
---@param warnings string[] # It adds to these.
function providers.rehearse(instance, definition, warnings)
  local seen = {}
  for _, role in ipairs(definition.order) do
    local terms, ports = definition.roles[role], {}
    for _, name in ipairs(terms.ports) do
      ports[name] = 0
    end
    local member =
      { name = role .. "-0", role = role, index = 0, host = "localhost", ports = ports }
    for _, warning in ipairs(select(2, providers.launch(instance, definition, member))) do
      warnings[#warnings + 1], seen[warning] = not seen[warning] and warning or nil, true
    end
  end
end

return providers

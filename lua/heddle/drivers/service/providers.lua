--- The manager's side of the providers' sandbox. It is built again for each generation, and after
--- a provider has run away, so a provider can cost the scheduler nothing but one call's time.
local bundles = require("heddle.scheduler.policies.bundle")
local ProviderVm = require("heddle.provider.vm")
local specs = require("heddle.drivers.service.specs")
local text = require("heddle.util.text")

---@class heddle.ServiceProviders
---@field private vm? heddle.ProviderVm
---@field private manager heddle.Manager
local Providers = {}
Providers.__index = Providers

--- What a client of HDFS needs of the manager's configuration.
local CLIENT_KEYS = {
  "^dfs%.nameservices$",
  "^dfs%.ha%.namenodes%.",
  "^dfs%.namenode%.rpc%-address",
  "^dfs%.client%.",
  "^dfs%.replication$",
}

---@param manager heddle.Manager
---@return heddle.ServiceProviders
function Providers.new(manager)
  return setmetatable({ manager = manager }, Providers)
end

---@return heddle.ProviderVm
function Providers:current()
  local generation = self.manager.scheduler.policies:current()
  if self.vm and (self.vm.bundle ~= generation.bundle or self.vm:has_ended()) then
    self.vm:destroy()
    self.vm = nil
  end
  self.vm = self.vm or ProviderVm.load(generation.bundle)
  return self.vm
end

---@param name string
---@return boolean
function Providers:exists(name)
  return self:current().bundle.modules["providers." .. name] ~= nil
end

--- A provider's roles, and what else it needs.
---@param spec heddle.ServiceSpec
---@param overrides heddle.Settings
---@return {roles: table<string, heddle.Role>, secrets: string[], zookeeper: boolean, needs_data: boolean?}
function Providers:outline(spec, overrides)
  local named = {}
  for _, settings in ipairs({ spec.resources, spec.template, overrides }) do
    for name in pairs(settings.components) do
      named[name] = true
    end
  end
  local request = { provider = spec.provider, components = text.sorted_keys(named) }
  return (self:current():ask("outline", request))
end

---@return table<string, string>
function Providers:hadoop_settings()
  local settings =
    { ["fs.defaultFS"] = self.manager.services.storage:file_system():gsub("^file:.*", "file:///") }
  for key in pairs(self.manager.scheduler.config.values) do
    for _, pattern in ipairs(bundles.may_be_secret(key) and {} or CLIENT_KEYS) do
      settings[key] = key:find(pattern) and self.manager.scheduler.config:get(key) or settings[key]
    end
  end
  return settings
end

--- A heddle.Service, with its tokens still to be expanded.
---@param instance heddle.Instance
---@param definition heddle.Definition
---@return table
function Providers:describe(instance, definition)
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
    data = self.manager.services.storage:file_system() .. self.manager.services.storage.path(
      instance
    ) .. "/data",
    hadoop = self:hadoop_settings(),
    zookeeper = self.manager.services.storage:quorum(),
    zookeeper_root = self.manager.services.storage.znode(instance),
    roles = roles,
    members = members,
  }
end

---@param instance heddle.Instance
---@param definition heddle.Definition
---@param member {name: string, role: string, index: integer, host: string, ports: table}
---@return heddle.Start
---@return string[] warnings
function Providers:launch(instance, definition, member)
  local size = definition.roles[member.role].size
  local task = {
    service = self:describe(instance, definition),
    options = specs.options(definition.spec, member.role),
    name = member.name,
    role = member.role,
    index = member.index,
    host = member.host,
    ports = member.ports,
    memory = size.memory,
    vcores = size.vcores,
  }
  return self:current():ask("launch", task)
end

--- What the provider makes of the reply to a role's health probe.
---@param instance heddle.Instance
---@param role string
---@param reply string
---@return {reason: string?}
function Providers:judge(instance, role, reply)
  local request = { provider = instance.definition.spec.provider, role = role, reply = reply }
  return (self:current():ask("judge", request))
end

--- Its client configuration, by file name.
---@param instance heddle.Instance
---@return table<string, string>
function Providers:publish(instance)
  return (self:current():ask("publish", self:describe(instance, instance.definition)))
end

--- What it has in ZooKeeper outside its own root.
---@param instance heddle.Instance
---@return heddle.Znode[]
function Providers:other_znodes(instance)
  local provider = instance.definition.spec.provider
  local folder = provider
    and self:exists(provider)
    and self:current():ask("outline", { provider = provider, components = {} }).identity_folder
  if not folder then
    return {}
  end
  local names = self.manager.services.storage:list_data(instance, folder)
  return (
    self
      :current()
      :ask(
        "other_znodes",
        { service = self:describe(instance, instance.definition), names = names }
      )
  )
end

--- Tries each role once, so that a fault in the options is found before anything is changed.
---@param instance heddle.Instance
---@param definition heddle.Definition
---@param warnings string[] # It adds to these.
function Providers:rehearse(instance, definition, warnings)
  local seen = {}
  for _, role in ipairs(definition.order) do
    local terms, ports = definition.roles[role], {}
    for _, name in ipairs(terms.ports) do
      ports[name] = 0
    end
    local member =
      { name = role .. "-0", role = role, index = 0, host = "localhost", ports = ports }
    for _, warning in ipairs(select(2, self:launch(instance, definition, member))) do
      warnings[#warnings + 1], seen[warning] = not seen[warning] and warning or nil, true
    end
  end
end

return Providers

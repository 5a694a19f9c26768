--- What users do to services. A change is on the file system before it takes effect.
local buffer = require("string.buffer")
local Instance = require("heddle.drivers.service.instance")
local log = require("heddle.util.log")
local reconciler = require("heddle.drivers.service.reconciler")
local Record = require("heddle.scheduler.apps.record")
local refusal = require("heddle.util.refusal")
local roles = require("heddle.drivers.service.roles")
local secrets = require("heddle.util.secrets")
local specs = require("heddle.drivers.service.specs")
local text = require("heddle.util.text")
local upgrade = require("heddle.drivers.service.upgrade")

local lifecycle = {}

local MAX_SERVICES, MAX_OF_A_USER = 10000, 1000

--- Reads NAME, or USER/NAME from an administrator.
---@param services heddle.Services
---@param account heddle.Account
---@param given string
---@return heddle.ServiceName
function lifecycle.identify(services, account, given)
  local user, name = given:match("^(.+)/(.*)$")
  if user and user ~= account.user then
    services.manager.accounts:require_admin(
      account,
      "deal with the services of " .. text.excerpt(user)
    )
    services.manager.accounts.check_name(user)
  end
  return { user = user or account.user, name = specs.check_name(name or given, "a service's name") }
end

---@param services heddle.Services
---@param user string
local function require_room(services, user)
  local all, own = 0, 0
  for _, instance in pairs(services.instances) do
    all, own = all + 1, own + (instance.user == user and 1 or 0)
  end
  if all >= MAX_SERVICES or own >= MAX_OF_A_USER then
    refusal.raise("a cluster has at most %d services, and a user %d", MAX_SERVICES, MAX_OF_A_USER)
  end
end

--- One that this manager has not heard of may be on the file system. Call it in the service's turn.
---@param services heddle.Services
---@param service heddle.ServiceName
---@param afresh? boolean # A frozen one is read again.
---@param is_doomed? boolean # It is to be destroyed, which needs no room in its user's budget.
---@return heddle.Instance
function lifecycle.find(services, service, afresh, is_doomed)
  local instance = services:find(service)
  if instance and (instance.app or not afresh) then
    return instance
  elseif instance and instance.unsaved then
    services.documents:flush(instance)
  elseif not instance then
    require_room(services, service.user)
  end
  local loaded = services.documents:load(service)
  if not loaded then
    refusal.raise_as("unknown", "%s has no service called %s", service.user, service.name)
  end
  ---@cast loaded heddle.Instance
  if not is_doomed then
    loaded:require_room(loaded.definition)
  end
  loaded:enter()
  return loaded
end

--- Has the secrets and the places that a definition needs made, and checks that it could start.
---@param services heddle.Services
---@param instance heddle.Instance
---@param definition heddle.Definition
---@param warnings string[]
local function prepare(services, instance, definition, warnings)
  for _, name in ipairs(definition.secrets) do
    instance.secrets[name] = instance.secrets[name] or secrets.random()
  end
  refusal.check(
    services.storage:quorum() or not definition.zookeeper,
    "this service needs ZooKeeper: set hadoop.zk.address"
  )
  services.providers:rehearse(instance, definition, warnings)
  services.manager.store:require_working()
  services.storage:make_data_directory(instance)
  if definition.secrets[1] then -- An earlier try may have made them, and failed to write them.
    services.documents:write_secrets(instance)
  end
end

---@param services heddle.Services
---@param account heddle.Account
---@param instance heddle.Instance
---@param queue string
local function start(services, account, instance, queue)
  local owner = setmetatable(
    { user = instance.user, groups = services.manager.accounts:groups(instance.user) },
    { __index = account }
  )
  if instance.definition.zookeeper then
    services.storage:change_znode({ path = services.storage.znode(instance) })
  end
  services.manager.store:require_working()
  local record =
    services.scheduler.apps:submit(services.manager.accounts:complete(owner), services, {
      number = services.scheduler.records:new_number(),
      name = instance.name,
      type = "HEDDLE-SERVICE",
      tags = { instance.definition.spec.provider },
      queue = queue,
      priority = 0,
      master_kind = Record.MASTER_IN_MANAGER,
      service = Instance.key(instance),
      launch = {},
    })
  refusal.check(not record.finished, record.diagnostics)
  instance.app, instance.goal, instance.thawed = record.number, "run", instance:now()
  instance.note, instance.has_failed, instance.last_failure = nil, nil, nil
  instance:save()
  reconciler.soon(instance)
end

---@param services heddle.Services
---@param instance heddle.Instance
local function erase(services, instance)
  if instance.definition.zookeeper then
    for _, znode in ipairs(services.providers:other_znodes(instance)) do
      services.storage:change_znode({
        path = znode.path,
        login = znode.login,
        holding = znode.holding,
        removes = true,
      })
    end
    services.storage:change_znode({ path = services.storage.znode(instance), removes = true })
  end
  services.storage:remove(instance)
  instance:forget()
end

---@param services heddle.Services
---@param service heddle.ServiceName
---@param request table
---@return heddle.Instance
---@return string[] warnings
function lifecycle.build(services, _, service, request)
  local definition, warnings = roles.define(services.manager, specs.amend({}, request))
  require_room(services, service.user)
  warnings[#warnings + 1] = services.storage:warning()
  if services:find(service) or services.storage:read_document(service, "service.json") then
    refusal.raise(
      "%s has a service called %s already; thaw, upgrade or destroy it",
      service.user,
      service.name
    )
  end
  local instance =
    Instance.new(services, { user = service.user, name = service.name, definition = definition })
  definition.revision = 1
  local lineup = instance:lineup(definition)
  instance:adopt(definition, lineup)
  instance:require_room(definition)
  prepare(services, instance, definition, warnings)
  services.documents:write_spec(instance, definition, lineup)
  instance:enter()
  instance:note_change()
  return instance, warnings
end

--- If its queue will not have it, nothing is left of it.
---@param services heddle.Services
---@param account heddle.Account
---@param service heddle.ServiceName
---@param request table
---@return heddle.Instance
---@return string[] warnings
function lifecycle.create(services, account, service, request)
  local instance, warnings = lifecycle.build(services, account, service, request)
  local ok, problem =
    refusal.catch(start, services, account, instance, instance.definition.spec.queue)
  if not ok then
    if refusal.catch(services.storage.remove, services.storage, instance) then
      instance:forget()
    end
    error(problem)
  end
  return instance, warnings
end

---@param services heddle.Services
---@param account heddle.Account
---@param service heddle.ServiceName
---@param request {queue: string?}
---@return heddle.Instance
---@return string[] warnings
function lifecycle.thaw(services, account, service, request)
  local instance, warnings = lifecycle.find(services, service, true), {}
  refusal.check(instance.goal == "run" or not instance.app, service.name .. " is still stopping")
  if not instance.app then
    prepare(services, instance, instance.definition, warnings)
    instance:save_definitions()
    start(services, account, instance, request.queue or instance.definition.spec.queue)
  end
  return instance, warnings
end

--- It needs nothing of the file system, so that a service can always be stopped.
---@param services heddle.Services
---@param account heddle.Account
---@param service heddle.ServiceName
---@return heddle.Instance
function lifecycle.freeze(services, account, service)
  local instance = lifecycle.find(services, service)
  reconciler.bring_down(instance, "freeze", "it was frozen by " .. account.user)
  reconciler.soon(instance)
  return instance
end

---@param services heddle.Services
---@param instance heddle.Instance
---@param definition heddle.Definition
---@param unwanted? table<string, boolean>
local function replace(services, instance, definition, unwanted)
  local lineup = instance:lineup(definition, unwanted)
  services.documents:write_spec(instance, definition, lineup)
  instance:adopt(definition, lineup)
  instance:enter()
  instance:note_change()
  reconciler.soon(instance)
end

--- Returns how many members each role is to have, where that changes.
---@param instance heddle.Instance
---@param request {components: table<string, any>?, remove: string[]?}
---@return table<string, integer>
---@return table<string, boolean> unwanted
local function read_flex(instance, request)
  local all, counts, unwanted = instance.definition.roles, {}, {}
  for _, name in ipairs(request.remove or {}) do
    local member = instance.members[name]
    if not member or member.leaving then
      refusal.raise(
        "%s has no member '%s'; %s",
        instance.name,
        text.excerpt(name),
        text.suggest(name, text.sorted_keys(instance.members))
      )
    elseif not unwanted[name] then
      unwanted[name], counts[member.role] =
        true, (counts[member.role] or all[member.role].instances) - 1
    end
  end
  for name, given in pairs(request.components or {}) do
    local role, sign, number =
      roles.resolve(all, tostring(name)), tostring(given):match("^([+-]?)(%d+)$")
    refusal.check(
      sign,
      ("'%s' is not a count such as 3, +1 or -1"):format(text.excerpt(tostring(given)))
    )
    counts[role] =
      math.max(sign == "" and tonumber(number) or all[role].instances + tonumber(sign .. number), 0)
  end
  refusal.check(next(counts), "say what to change, with --component ROLE N or --remove MEMBER")
  return counts, unwanted
end

--- Only the counts change, whatever the provider has become since.
---@param services heddle.Services
---@param service heddle.ServiceName
---@param request table
---@return heddle.Instance
function lifecycle.flex(services, _, service, request)
  local instance = lifecycle.find(services, service)
  refusal.check(
    not instance.candidate,
    service.name .. " is being upgraded; wait for that, or freeze it"
  )
  local counts, unwanted = read_flex(instance, request)
  local definition, total =
    buffer.decode(buffer.encode(instance.definition)), --[[@as heddle.Definition]]
    0
  for role, terms in pairs(definition.roles) do
    if counts[role] then
      refusal.check(not terms.fixed, ("the role %s may not be flexed"):format(role))
      terms.instances = counts[role]
      specs.set(definition.spec, role, specs.INSTANCES, ("%d"):format(counts[role]))
    end
    total = total + terms.instances
  end
  refusal.check(
    total <= roles.MAX_MEMBERS,
    ("a service has at most %d containers"):format(roles.MAX_MEMBERS)
  )
  services.manager.store:require_working()
  instance:require_room(definition)
  replace(services, instance, definition, unwanted)
  return instance
end

---@param services heddle.Services
---@param instance heddle.Instance
---@param spec heddle.ServiceSpec
---@param overrides heddle.Settings
---@return heddle.Instance
---@return string[] warnings
local function upgrade_to(services, instance, spec, overrides)
  local earlier = instance.definition
  local candidate, warnings = roles.define(services.manager, spec, overrides)
  candidate.previous = earlier.spec
  refusal.check(
    candidate.spec.provider == earlier.spec.provider,
    "an upgrade cannot change a service's provider"
  )
  candidate.revision = earlier.revision + 1
  for _, member in pairs(instance.members) do -- An upgrade that stopped has left its number on some.
    candidate.revision = math.max(candidate.revision, (member.revision or 0) + 1)
  end
  instance:require_room(candidate, true)
  prepare(services, instance, candidate, warnings)
  services.storage:write_document(
    instance,
    "upgrade.json",
    { spec = candidate.spec, revision = candidate.revision }
  )
  instance.note = instance.goal ~= "run" and instance.note or nil
  if instance.goal == "run" then
    instance.candidate = candidate
    instance:enter()
    reconciler.soon(instance)
  else
    replace(services, instance, candidate)
  end
  return instance, warnings
end

---@param instance heddle.Instance
---@param spec heddle.ServiceSpec
---@param request {unset: string[]?, unset_for: table?}
local function unset_options(instance, spec, request)
  local function unset(role, key)
    local where = role and "the role " .. role or "the whole service"
    refusal.check(
      type(key) == "string" and specs.unset(spec, role, key),
      ("%s has no option '%s'"):format(where, text.excerpt(tostring(key)))
    )
  end
  for _, key in ipairs(request.unset or {}) do
    unset(nil, key)
  end
  for role, keys in pairs(request.unset_for or {}) do
    for _, key in ipairs(type(keys) == "table" and keys or { keys }) do
      unset(roles.resolve(instance.definition.roles, tostring(role)), key)
    end
  end
end

---@param services heddle.Services
---@param service heddle.ServiceName
---@param request table
---@return heddle.Instance
---@return string[] warnings
function lifecycle.upgrade(services, _, service, request)
  local instance = lifecycle.find(services, service)
  refusal.check(not instance.candidate, service.name .. " is being upgraded already")
  local spec, overrides = specs.amend(instance.definition.spec, request)
  unset_options(instance, spec, request)
  return upgrade_to(services, instance, spec, overrides)
end

--- Undoes an upgrade that is under way, or else upgrades to the spec from before the last. Roles keep
--- the sizes that they have now.
---@param services heddle.Services
---@param account heddle.Account
---@param service heddle.ServiceName
---@return heddle.Instance
---@return string[]? warnings
function lifecycle.rollback(services, account, service)
  local instance = lifecycle.find(services, service)
  local definition = instance.definition
  if instance.candidate then
    upgrade.halt(
      instance,
      assert(instance:record()).object,
      "it was rolled back by " .. account.user
    )
    reconciler.soon(instance)
    return instance
  end
  local spec =
    specs.check(refusal.check(definition.previous, service.name .. " has had no upgrade to undo"))
  local no_overrides = { global = {}, components = {} }
  local had = services.providers:outline(spec, no_overrides).roles
  for role, terms in pairs(definition.roles) do
    if had[role] then
      specs.set(spec, role, specs.INSTANCES, ("%d"):format(terms.instances))
    end
  end
  return upgrade_to(services, instance, spec, no_overrides)
end

--- One whose spec no longer makes sense can still be destroyed.
---@param services heddle.Services
---@param service heddle.ServiceName
---@return heddle.Instance
local function find_remains(services, service)
  local ok, result = refusal.catch(lifecycle.find, services, service, false, true)
  if ok or result.kind == "unknown" or result.kind == "unavailable" then
    return ok and result or error(result)
  end
  local _, document =
    refusal.catch(services.storage.read_document, services.storage, service, "service.json")
  local definition = { spec = {}, roles = {}, order = {}, zookeeper = document.zookeeper == true }
  return Instance.new(
    services,
    { user = service.user, name = service.name, definition = definition }
  )
end

---@param services heddle.Services
---@param account heddle.Account
---@param service heddle.ServiceName
---@param request {force: boolean?}
---@return heddle.Instance
function lifecycle.destroy(services, account, service, request)
  local instance = find_remains(services, service)
  refusal.check(not instance.app, service.name .. " is running; freeze it first")
  refusal.check(
    request.force,
    ("this deletes all the data of %s, for good; add --force"):format(service.name)
  )
  services.manager.store:require_working()
  erase(services, instance)
  log.info("service %s of %s is destroyed by %s", service.name, service.user, account.user)
  return instance
end

return lifecycle

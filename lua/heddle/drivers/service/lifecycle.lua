--- What users do to services. A change is on the file system before it takes effect.
local C = require("heddle.native").C
local Instance = require("heddle.drivers.service.instance")
local accounts = require("heddle.daemon.security.accounts")
local apps = require("heddle.scheduler.apps")
local buffer = require("string.buffer")
local documents = require("heddle.drivers.service.documents")
local log = require("heddle.util.log")
local providers = require("heddle.drivers.service.providers")
local reconciler = require("heddle.drivers.service.reconciler")
local records = require("heddle.scheduler.apps.records")
local refusal = require("heddle.util.refusal")
local roles = require("heddle.drivers.service.roles")
local secrets = require("heddle.util.secrets")
local specs = require("heddle.drivers.service.specs")
local storage = require("heddle.drivers.service.storage")
local store = require("heddle.daemon.store")
local text = require("heddle.util.text")

local lifecycle = {}

local MAX_SERVICES, MAX_OF_A_USER = 10000, 1000

--- Reads NAME, or USER/NAME from an administrator.
---@param account heddle.Account
---@param given string
---@return heddle.ServiceName
function lifecycle.identify(account, given)
  local user, name = given:match("^(.+)/(.*)$")
  if user and user ~= account.user then
    accounts.require_admin(account, "deal with the services of " .. text.excerpt(user))
    accounts.check_name(user)
  end
  return { user = user or account.user, name = specs.check_name(name or given, "a service's name") }
end

---@param service heddle.ServiceName
---@return heddle.Instance?
local function known(service)
  return Instance.all[Instance.key(service.user, service.name)]
end

---@param user string
local function require_room(user)
  local all, own = 0, 0
  for _, instance in pairs(Instance.all) do
    all, own = all + 1, own + (instance.user == user and 1 or 0)
  end
  if all >= MAX_SERVICES or own >= MAX_OF_A_USER then
    refusal.raise("a cluster has at most %d services, and a user %d", MAX_SERVICES, MAX_OF_A_USER)
  end
end

--- One that this manager has not heard of may be on the file system. Call it in the service's turn.
---@param service heddle.ServiceName
---@param afresh? boolean # A frozen one is read again.
---@param is_doomed? boolean # It is to be destroyed, which needs no room in its user's budget.
---@return heddle.Instance
function lifecycle.find(service, afresh, is_doomed)
  local instance = known(service)
  if instance and (instance.app or not afresh) then
    return instance
  elseif instance and instance.unsaved then
    documents.flush(instance)
  elseif not instance then
    require_room(service.user)
  end
  local loaded = documents.load(service)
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
---@param instance heddle.Instance
---@param definition heddle.Definition
---@param warnings string[]
local function prepare(instance, definition, warnings)
  for _, name in ipairs(definition.secrets) do
    instance.secrets[name] = instance.secrets[name] or secrets.random()
  end
  refusal.check(
    storage.quorum() or not definition.zookeeper,
    "this service needs ZooKeeper: set hadoop.zk.address"
  )
  providers.rehearse(instance, definition, warnings)
  store.require_working()
  storage.make_data_directory(instance)
  if definition.secrets[1] then -- An earlier try may have made them, and failed to write them.
    documents.write_secrets(instance)
  end
end

---@param account heddle.Account
---@param instance heddle.Instance
---@param queue string
local function start(account, instance, queue)
  local owner = setmetatable(
    { user = instance.user, groups = accounts.groups(instance.user) },
    { __index = account }
  )
  if instance.definition.zookeeper then
    storage.change_znode({ path = storage.znode(instance) })
  end
  store.require_working()
  local record = apps.submit(owner, {
    number = records.new_number(),
    name = instance.name,
    type = "HEDDLE-SERVICE",
    tags = { instance.definition.spec.provider },
    queue = queue,
    priority = 0,
    master_kind = C.MASTER_IN_MANAGER,
    service = Instance.key(instance.user, instance.name),
    launch = {},
  })
  refusal.check(not record.finished, record.diagnostics)
  record.driver = reconciler
  instance.app, instance.goal, instance.thawed = record.number, "run", Instance.now()
  instance.note, instance.has_failed, instance.last_failure = nil, nil, nil
  instance:save()
  reconciler.soon(instance)
end

---@param instance heddle.Instance
local function erase(instance)
  if instance.definition.zookeeper then
    for _, znode in ipairs(providers.other_znodes(instance)) do
      storage.change_znode({
        path = znode.path,
        login = znode.login,
        holding = znode.holding,
        removes = true,
      })
    end
    storage.change_znode({ path = storage.znode(instance), removes = true })
  end
  storage.remove(instance)
  instance:forget()
end

---@param service heddle.ServiceName
---@param request table
---@return heddle.Instance
---@return string[] warnings
function lifecycle.build(_, service, request)
  local definition, warnings = roles.define(specs.amend({}, request))
  require_room(service.user)
  if known(service) or storage.read_document(service, "service.json") then
    refusal.raise(
      "%s has a service called %s already; thaw, upgrade or destroy it",
      service.user,
      service.name
    )
  end
  local instance =
    Instance.new({ user = service.user, name = service.name, definition = definition })
  definition.revision = 1
  local lineup = instance:lineup(definition)
  instance:adopt(definition, lineup)
  instance:require_room(definition)
  prepare(instance, definition, warnings)
  documents.write_spec(instance, definition, lineup)
  instance:enter()
  instance:note_change()
  return instance, warnings
end

--- If its queue will not have it, nothing is left of it.
---@param account heddle.Account
---@param service heddle.ServiceName
---@param request table
---@return heddle.Instance
---@return string[] warnings
function lifecycle.create(account, service, request)
  local instance, warnings = lifecycle.build(account, service, request)
  local ok, problem = refusal.catch(start, account, instance, instance.definition.spec.queue)
  if not ok then
    if refusal.catch(storage.remove, instance) then
      instance:forget()
    end
    error(problem)
  end
  return instance, warnings
end

---@param account heddle.Account
---@param service heddle.ServiceName
---@param request {queue: string?}
---@return heddle.Instance
---@return string[] warnings
function lifecycle.thaw(account, service, request)
  local instance, warnings = lifecycle.find(service, true), {}
  refusal.check(instance.goal == "run" or not instance.app, service.name .. " is still stopping")
  if not instance.app then
    prepare(instance, instance.definition, warnings)
    instance:save_definitions()
    start(account, instance, request.queue or instance.definition.spec.queue)
  end
  return instance, warnings
end

--- It needs nothing of the file system, so that a service can always be stopped.
---@param account heddle.Account
---@param service heddle.ServiceName
---@return heddle.Instance
function lifecycle.freeze(account, service)
  local instance = lifecycle.find(service)
  reconciler.bring_down(instance, "freeze", "it was frozen by " .. account.user)
  reconciler.soon(instance)
  return instance
end

---@param instance heddle.Instance
---@param definition heddle.Definition
---@param unwanted? table<string, boolean>
local function replace(instance, definition, unwanted)
  local lineup = instance:lineup(definition, unwanted)
  documents.write_spec(instance, definition, lineup)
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
---@param service heddle.ServiceName
---@param request table
---@return heddle.Instance
function lifecycle.flex(_, service, request)
  local instance = lifecycle.find(service)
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
  store.require_working()
  instance:require_room(definition)
  replace(instance, definition, unwanted)
  return instance
end

---@param service heddle.ServiceName
---@param request table
---@return heddle.Instance
---@return string[] warnings
function lifecycle.upgrade(_, service, request)
  local instance = lifecycle.find(service)
  local earlier = instance.definition
  refusal.check(not instance.candidate, service.name .. " is being upgraded already")
  local candidate, warnings = roles.define(specs.amend(earlier.spec, request))
  refusal.check(
    candidate.spec.provider == earlier.spec.provider,
    "an upgrade cannot change a service's provider"
  )
  candidate.revision = earlier.revision + 1
  for _, member in pairs(instance.members) do -- An upgrade that stopped has left its number on some.
    candidate.revision = math.max(candidate.revision, (member.revision or 0) + 1)
  end
  instance:require_room(candidate, true)
  prepare(instance, candidate, warnings)
  storage.write_document(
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
    replace(instance, candidate)
  end
  return instance, warnings
end

--- One whose spec no longer makes sense can still be destroyed.
---@param service heddle.ServiceName
---@return heddle.Instance
local function find_remains(service)
  local ok, result = refusal.catch(lifecycle.find, service, false, true)
  if ok or result.kind == "unknown" or result.kind == "unavailable" then
    return ok and result or error(result)
  end
  local _, document = refusal.catch(storage.read_document, service, "service.json")
  local definition = { spec = {}, roles = {}, order = {}, zookeeper = document.zookeeper == true }
  return Instance.new({ user = service.user, name = service.name, definition = definition })
end

---@param account heddle.Account
---@param service heddle.ServiceName
---@param request {force: boolean?}
---@return heddle.Instance
function lifecycle.destroy(account, service, request)
  local instance = find_remains(service)
  refusal.check(not instance.app, service.name .. " is running; freeze it first")
  refusal.check(
    request.force,
    ("this deletes all the data of %s, for good; add --force"):format(service.name)
  )
  store.require_working()
  erase(instance)
  log.info("service %s of %s is destroyed by %s", service.name, service.user, account.user)
  return instance
end

return lifecycle

--- What a service keeps on the file system, from which any manager can thaw it:
--- service.json, secrets.json, history.json, and its client configuration in generated/.
local Instance = require("heddle.drivers.service.instance")
local json = require("heddle.util.json")
local log = require("heddle.util.log")
local refusal = require("heddle.util.refusal")
local roles = require("heddle.drivers.service.roles")
local specs = require("heddle.drivers.service.specs")
local text = require("heddle.util.text")

---@class heddle.ServiceDocuments
---@field private turns table<string, table<integer, boolean>> # By key: those who wait for their turn.
---@field private storage heddle.ServiceStorage
---@field private manager heddle.Manager
local Documents = {}
Documents.__index = Documents

local RETRY_MS = 5000

---@param manager heddle.Manager
---@param storage heddle.ServiceStorage
---@return heddle.ServiceDocuments
function Documents.new(manager, storage)
  return setmetatable({ manager = manager, storage = storage, turns = {} }, Documents)
end

--- Changes to one service wait for HDFS, and so have to take turns.
---@generic T
---@param service heddle.ServiceName
---@param change fun(): T
---@return T
function Documents:exclusively(service, change)
  local key = Instance.key(service)
  while self.turns[key] do
    self.manager.fibers:watch(self.turns[key], 1000)
  end
  local waiting = {}
  self.turns[key] = waiting
  local ok, result = refusal.catch(change)
  self.turns[key] = nil
  self.manager.fibers:notify(waiting)
  if not ok then
    error(result)
  end
  return result
end

---@param instance heddle.Instance
---@param definition heddle.Definition
---@param lineup table<string, any> # By the names of its members.
function Documents:write_spec(instance, definition, lineup)
  local document = {
    spec = definition.spec,
    previous = definition.previous,
    revision = definition.revision,
    members = text.sorted_keys(lineup),
    zookeeper = definition.zookeeper,
  }
  self.storage:write_document(instance, "service.json", document)
end

---@param instance heddle.Instance
function Documents:write_secrets(instance)
  self.storage:write_document(instance, "secrets.json", { secrets = json.object(instance.secrets) })
end

--- Brings them all up to date, in its turn. An upgrade may conclude while this waits, so the
--- definition is taken along with its members.
---@param instance heddle.Instance
function Documents:flush(instance)
  local changes, definition, history, lineup = instance.changes, instance.definition, {}, {}
  for name, member in pairs(instance.members) do
    lineup[name] = not member.leaving or nil
    local is_over = member.done and (definition.roles[member.role] or {}).restart == "once"
    history[name] = { host = member.host, ports = json.object(member.ports), done = is_over or nil }
  end
  self.storage:write_document(instance, "history.json", { members = json.object(history) })
  self:write_spec(instance, definition, lineup)
  local providers = self.manager.services.providers
  local has_published, files = refusal.catch(providers.publish, providers, instance)
  for _, name in ipairs(has_published and text.sorted_keys(files) or {}) do
    self.storage:write(instance, "generated/" .. name, files[name])
  end
  instance.unsaved, instance.save_failure = instance.changes ~= changes or nil, nil
  instance:save()
end

--- The same, unless that is under way. A running service does not depend on it.
---@param instance heddle.Instance
function Documents:flush_soon(instance)
  if not instance.unsaved or instance.is_saving then
    return
  end
  instance.is_saving = true
  self.manager.fibers:spawn(function()
    local ok, problem = refusal.catch(self.exclusively, self, instance, function()
      if instance.unsaved and instance:is_entered() then
        self:flush(instance)
      end
    end)
    if not ok and not instance.save_failure then
      log.warn(
        "the documents of service %s of %s are behind: %s",
        instance.name,
        instance.user,
        problem.message
      )
    end
    if not ok then
      instance.save_failure = problem.message
      self.manager.fibers:sleep(RETRY_MS)
    end
    instance.is_saving = false
  end)
end

---@param value any
---@return table
local function table_or_empty(value)
  return type(value) == "table" and value or {}
end

---@param name any
---@param past table
---@return table?
local function member_from(name, past)
  local role, index = tostring(name):match("^(%a[%w_-]*)%-(%d%d?%d?%d?%d?%d?)$")
  local member = {
    name = name,
    role = role,
    index = tonumber(index or ""),
    ports = {},
    done = past.done == true or nil,
  }
  member.host = type(past.host) == "string" and past.host:match("^[%w._-]+$") or nil
  for port_name, port in pairs(table_or_empty(past.ports)) do
    member.ports[port_name] = type(port) == "number"
        and port % 1 == 0
        and port > 0
        and port < 65536
        and port
      or nil
  end
  return role and member
end

--- A frozen instance, which is not entered yet; or nil if there is none.
---@param service heddle.ServiceName
---@return heddle.Instance?
function Documents:load(service)
  local document = self.storage:read_document(service, "service.json")
  if not document then
    return nil
  end
  local definition =
    roles.define(self.manager, specs.check(document.spec), { global = {}, components = {} })
  definition.previous = document.previous and specs.check(document.previous)
  definition.revision = math.floor(tonumber(document.revision) or 1)
  local instance = Instance.new(
    self.manager.services,
    { user = service.user, name = service.name, definition = definition }
  )
  local history =
    table_or_empty((self.storage:read_document(service, "history.json") or {}).members)
  local secrets =
    table_or_empty((self.storage:read_document(service, "secrets.json") or {}).secrets)
  for name, secret in pairs(secrets) do
    instance.secrets[name] = type(secret) == "string" and secret:match("^%g+$") or nil
  end
  for _, name in ipairs({ unpack(table_or_empty(document.members), 1, roles.MAX_MEMBERS) }) do
    instance.members[tostring(name)] = member_from(name, table_or_empty(history[name]))
  end
  instance:adopt(definition, instance:lineup(definition))
  return instance
end

return Documents

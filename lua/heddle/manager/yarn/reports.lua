--- Applications, nodes and queues, in the shapes of YARN's client protocol.
local apps = require("heddle.manager.apps")
local ffi = require("ffi")
local masters = require("heddle.manager.masters")
local records = require("heddle.manager.records")
local server = require("heddle.manager.server")

local reports = {}

local NOTHING = { memory = 0, vcores = 0 }

---@return table[]
function reports.resource_types()
  local types, settings = {}, server.engine.settings
  for kind = 0, settings.kinds - 1 do
    types[kind + 1] =
      { name = ffi.string(settings.kind[kind].name), units = ffi.string(settings.kind[kind].units) }
  end
  return types
end

---@param amounts heddle.Resources
---@return table
function reports.resource(amounts)
  local resource = { memory = amounts.memory, vcores = amounts.vcores, amounts = {} }
  for _, custom in
    ipairs(server.engine.settings.kinds > 2 and { unpack(reports.resource_types(), 3) } or {})
  do
    custom.value = amounts[custom.name]
    table.insert(resource.amounts, custom)
  end
  return resource
end

---@param record heddle.Record
---@param account heddle.Account
---@param controls fun(record: heddle.Record): boolean # From apps.controlled_by.
---@return table
function reports.app(record, account, controls)
  local app, master = apps.stored_report(record, controls(record)), record.master or {}
  local id = { number = record.number, cluster_timestamp = server.timestamp }
  local unmanaged = masters.is_unmanaged(record)
  local used = { memory = app.memory, vcores = app.vcores }
  return {
    id = id,
    user = app.user,
    queue = app.queue,
    name = app.name,
    type = app.type,
    tags = app.tags,
    state = app.state,
    final_status = app.final_status,
    diagnostics = app.diagnostics,
    progress = app.progress,
    priority = { value = app.priority },
    attempt = { app = id, attempt = app.attempt },
    host = master.host or "N/A",
    rpc_port = master.rpc_port or -1,
    tracking_url = master.tracking_url or "N/A",
    original_tracking_url = master.tracking_url or "N/A",
    submitted = app.submitted,
    started = app.submitted,
    launched = app.launched,
    finished = app.finished,
    unmanaged = unmanaged,
    master_token = unmanaged and record.object and account.user == record.user and masters.token(
      record
    ) or nil,
    usage = {
      containers = app.containers,
      used = used,
      needed = used,
      reserved = NOTHING,
      memory_seconds = app.memory_seconds,
      vcore_seconds = app.vcore_seconds,
    },
  }
end

---@param node table # One of nodes.reports().
---@return table
function reports.node(node)
  return {
    node = node,
    http_address = ("%s:%d"):format(node.host, node.http_port),
    rack = node.rack,
    used = reports.resource(node.used),
    total = reports.resource(node.total),
    containers = node.containers,
    state = node.state == "DRAINING" and "DECOMMISSIONING" or node.state,
    health_report = node.health,
    last_heard = node.last_heard,
  }
end

--- Finds a queue by its path, or by a name that no other has.
---@param queues heddle.Queue[]
---@param name string
---@return heddle.Queue?
local function find_queue(queues, name)
  local named = {}
  for _, queue in ipairs(queues) do
    if queue.path == name then
      return queue
    end
    named[#named + 1] = queue.name == name and queue or nil
  end
  return #named == 1 and named[1] or nil
end

--- Returns nil for a queue that does not exist.
---@param request table
---@param account heddle.Account
---@return table?
function reports.queue(request, account)
  local queues, infos = server.cluster.policies:ask("describe") or {}, {}
  local wanted = find_queue(queues, request.name)
  if not wanted then
    return nil
  end
  for _, queue in ipairs(queues) do
    infos[queue.path] = {
      name = queue.name,
      path = queue.path,
      capacity = queue.capacity / 100,
      maximum = queue.maximum / 100,
      used = queue.used_capacity / 100,
      state = queue.state,
      preemption_disabled = not queue.preemptable,
      intra_queue_preemption_disabled = not queue.preemptable_within,
      labels = { "*" },
      children = {},
      apps = {},
    }
    if
      queue.parent
      and not queue.hidden
      and request.with_children
      and (request.recursive or queue.parent == wanted.path)
    then
      table.insert(infos[queue.parent].children, infos[queue.path])
    end
  end
  local controls = apps.controlled_by(account)
  for _, record in ipairs(request.with_apps and records.all() or {}) do
    if record.object and (record.queue .. "."):sub(1, #wanted.path + 1) == wanted.path .. "." then
      table.insert(infos[wanted.path].apps, reports.app(record, account, controls))
    end
  end
  return infos[wanted.path]
end

return reports

--- Applications, nodes and queues, in the shapes of YARN's client protocol.
local callers = require("heddle.daemon.security.kerberos")
local ffi = require("ffi")
local masters = require("heddle.drivers.application_master")
local records = require("heddle.scheduler.apps.records")
local server = require("heddle.daemon.server")
local signing = require("heddle.daemon.security.signing")
local views = require("heddle.protocols.yarn_views")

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
---@param attempt? integer
---@param container? number
---@return table # Of the application, the attempt or the container.
function reports.id(record, attempt, container)
  local app = { number = record.number, cluster_timestamp = server.timestamp }
  local of_attempt = attempt and { app = app, attempt = attempt }
  return container and { attempt = of_attempt, number = container } or of_attempt or app
end

local LOGS_DISABLED = 1

---@param record heddle.Record
---@param account heddle.Account
---@param report_on fun(record: heddle.Record): table # From views.app_reporter.
---@return table
function reports.app(record, account, report_on)
  local app = report_on(record)
  local used = { memory = app.memory, vcores = app.vcores }
  app.usage = {
    containers = app.containers,
    used = used,
    needed = used,
    reserved = NOTHING,
    memory_seconds = app.memory_seconds,
    vcore_seconds = app.vcore_seconds,
    queue_percent = app.queue_percent,
    cluster_percent = app.cluster_percent,
    seconds = {
      { name = "memory-mb", value = app.memory_seconds },
      { name = "vcores", value = app.vcore_seconds },
    },
  }
  app.id, app.priority = reports.id(record), { value = app.priority }
  app.attempt = reports.id(record, app.attempt --[[@as integer]])
  app.started, app.log_aggregation = app.submitted, not app.aggregates_logs and LOGS_DISABLED or nil
  app.label, app.master_label =
    (record.asks_label or ""):match(".+") or "<Not set>", app.label or "<DEFAULT_PARTITION>"
  app.expiries = { { expiry = { time = app.expiry, seconds_left = app.seconds_left } } }
  if callers.need_tickets() and app.rpc_port ~= -1 then
    -- Hadoop's clients call any master whose host they are told, and fail without a token.
    app.client_token = app.is_controlled and signing.client_token(record, account.user) or nil
    app.host = app.client_token and app.host or "N/A"
  end
  app.master_token = app.unmanaged
      and record.object
      and account.user == record.user
      and masters.token(record)
    or nil
  return app
end

---@param record heddle.Record
---@param attempt table # One of views.attempts.
---@return table
function reports.attempt(record, attempt)
  attempt.id = reports.id(record, attempt.number)
  attempt.container = attempt.run and reports.id(record, attempt.number, attempt.run.number)
  return attempt
end

---@param record heddle.Record
---@param container table # One of views.containers.
---@return table
function reports.container(record, container)
  local run = container.run
  local web, log_url = views.places_of(run)
  return {
    id = reports.id(record, run.attempt, run.number),
    size = reports.resource(container.size),
    node = run,
    priority = { value = container.priority },
    started = run.started,
    log_url = log_url,
    state = "RUNNING",
    node_url = "http://" .. web,
  }
end

---@param node table # One of views.nodes.
---@return table
function reports.node(node)
  return {
    node = node,
    http_address = ("%s:%d"):format(node.host, node.http_port),
    rack = node.rack,
    used = reports.resource(node.used),
    total = reports.resource(node.total),
    containers = node.containers,
    state = node.state,
    labels = { node.label ~= "" and node.label or nil },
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
  local tallies, total, used = views.tallies(), views.default_partition()
  for _, queue in ipairs(queues) do
    local statistics, most = tallies[queue.path], (queue.absolute_maximum or 100) / 100
    statistics.allocated_mb, statistics.allocated_vcores = queue.memory, queue.vcores
    statistics.available_mb =
      math.max(math.min(total.memory * most - queue.memory, total.memory - used.memory), 0)
    statistics.available_vcores =
      math.max(math.min(total.vcores * most - queue.vcores, total.vcores - used.vcores), 0)
    infos[queue.path] = {
      name = queue.name,
      path = queue.path,
      capacity = queue.capacity / 100,
      maximum = queue.maximum / 100,
      used = queue.used_capacity / 100,
      state = queue.state,
      preemption_disabled = not queue.preemptable,
      intra_queue_preemption_disabled = not queue.preemptable_within,
      labels = queue.labels or { "*" },
      default_label = ((queue.details or {}).terms or {}).label,
      statistics = statistics,
      children = {},
      apps = {},
    }
  end
  for _, queue in ipairs(queues) do
    if
      infos[queue.parent]
      and not queue.hidden
      and request.with_children
      and (request.recursive or queue.parent == wanted.path)
    then
      table.insert(infos[queue.parent].children, infos[queue.path])
    end
  end
  local report_on = views.app_reporter(account)
  for _, record in ipairs(request.with_apps and records.all() or {}) do
    if record.object and (record.queue .. "."):sub(1, #wanted.path + 1) == wanted.path .. "." then
      table.insert(infos[wanted.path].apps, reports.app(record, account, report_on))
    end
  end
  return infos[wanted.path]
end

return reports

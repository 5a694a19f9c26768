--- What the command line asks of the manager: /heddle/v1/NAME, with a JSON object for a body.
--- Each route lists its parameters' types; a question mark makes one optional.
local accounts = require("heddle.daemon.security.accounts")
local apps = require("heddle.scheduler.apps")
local audit = require("heddle.daemon.security.audit")
local buffer = require("string.buffer")
local bundles = require("heddle.scheduler.policies.bundle")
local definitions = require("heddle.scheduler.reservations.definitions")
local fibers = require("heddle.daemon.fibers")
local inquiries = require("heddle.protocols.routes.why")
local jobs = require("heddle.drivers.job")
local nodes = require("heddle.daemon.nodes.tracker")
local operations = require("heddle.daemon.operations")
local records = require("heddle.scheduler.apps.records")
local refusal = require("heddle.util.refusal")
local reloads = require("heddle.daemon.reloads")
local reservations = require("heddle.scheduler.reservations")
local runs = require("heddle.daemon.nodes.node_client")
local server = require("heddle.daemon.server")
local snapshot = require("heddle.scheduler.snapshot")
local store = require("heddle.daemon.store")
local task_events = require("heddle.drivers.job.task_events")
local text = require("heddle.util.text")
local tokens = require("heddle.daemon.security.tokens")

---@class heddle.Route
---@field parameters table<string, string>
---@field type? string # Of an answer that is a string.
---@field acts? boolean # It needs a POST.
---@field surveys? boolean # It walks the cluster, and so is answered by a copy of the manager.
---@field handle fun(request: table, account: heddle.Account): (table|string)?, (heddle.Spool|string)? # A string goes as it is, and so does JSON in second place.

---@type table<string, heddle.Route>
local routes = {}

local RECENT_APPS = 10
local LONGEST_WAIT_MS = 10000
local EVENTS_PER_REPLY = 1000

---@param name string
---@param parameters table<string, string>
---@param handle fun(request: table, account: heddle.Account): table|string
local function question(name, parameters, handle)
  routes[name] = { parameters = parameters, handle = handle }
end

---@param name string
---@param parameters table<string, string>
---@param handle fun(request: table, account: heddle.Account): table|string
local function survey(name, parameters, handle)
  routes[name] = { parameters = parameters, handle = handle, surveys = true }
end

---@param name string
---@param parameters table<string, string>
---@param handle fun(request: table, account: heddle.Account): table|string
local function command(name, parameters, handle)
  routes[name] = { parameters = parameters, handle = handle, acts = true }
end

--- A command that is audited, and is answered only once it is stored.
---@param name string
---@param parameters table<string, string>
---@param handle fun(request: table, account: heddle.Account): table
local function change(name, parameters, handle)
  command(name, parameters, function(request, account)
    local subject = request.app and request.queue and request.app .. " " .. request.queue
    local result = audit.attempt(
      account,
      name,
      subject or request.app or request.reservation,
      function()
        return handle(request, account)
      end
    )
    operations.acknowledge()
    return result
  end)
end

--- Output may hold secrets, and by default everybody administers every queue: so that is not enough.
---@param account heddle.Account
---@param record heddle.Record
---@return heddle.Record
local function require_owner(account, record)
  if account.user ~= record.user then
    accounts.require_admin(account, "read the output of " .. record.id)
  end
  return record
end

question("info", {}, function()
  local policies = server.cluster.policies
  return {
    started = server.timestamp,
    state_directory = server.state_directory,
    generation = policies.vm and policies:current().number,
    policy_failure = policies.last_failure,
    store_failure = store.failure(),
  }
end)

survey("apps", { all = "boolean?" }, function(request, account)
  local all, listed, ended, controls = records.all(), {}, 0, apps.controlled_by(account)
  for _, record in ipairs(all) do
    ended = ended + (record.finished and 1 or 0)
  end
  for _, record in ipairs(all) do
    if request.all or not record.finished or ended <= RECENT_APPS then
      table.insert(listed, apps.stored_report(record, controls(record)))
    end
    ended = ended - (record.finished and 1 or 0)
  end
  return listed
end)

question("app", { app = "string" }, function(request, account)
  local record = records.find(request.app)
  return apps.stored_report(record, apps.controlled_by(account)(record))
end)

survey("nodes", {}, nodes.reports)

question("node", { node = "string" }, function(request)
  return nodes.details(request.node)
end)

survey("queues", {}, function()
  return server.cluster.policies:queues()
end)

survey("acls", {}, function(_, account)
  return { user = account.user, queues = server.cluster:queue_rights(account) }
end)

question("why", { subject = "string" }, function(request, account)
  return inquiries.why(request.subject, account)
end)

--- A job's starts and ends after those already seen. If there are none, it waits for one.
question(
  "follow",
  { app = "string", seen = "integer", wait_ms = "integer" },
  function(request, account)
    local record = require_owner(account, records.find(request.app))
    local seen = math.max(request.seen, 0)
    if task_events.count(record) <= seen and not record.finished then
      fibers.watch(record.watchers, math.min(math.max(request.wait_ms, 0), LONGEST_WAIT_MS))
    end
    local count = task_events.count(record)
    local last, news = math.min(count, seen + EVENTS_PER_REPLY), { events = {} }
    for index = seen + 1, last do
      news.events[index - seen] = task_events.describe(task_events.get(record, index))
    end
    news.ended = record.finished and last == count and apps.report(record, true) or nil
    -- A follower counts events, so it must hear of none that a crash could take back.
    local failure = store.settle()
    if failure then
      refusal.raise_as("unavailable", "%s", failure)
    end
    return news
  end
)

survey("containers", { app = "string" }, function(request, account)
  local record = require_owner(account, records.find(request.app))
  local by_id, listed = inquiries.runs(record), {}
  task_events.add_runs(record, by_id)
  for index, id in ipairs(text.sorted_keys(by_id)) do
    local run = by_id[id]
    listed[index] = {
      container = id,
      host = run.host,
      port = run.port,
      url = run.url,
      disk = run.disks and run.disks[1],
      disks = run.disks,
      running = runs.is_running(run),
    }
  end
  return listed
end)

question(
  "log",
  { container = "string", name = "string", offset = "integer" },
  function(request, account)
    local record = require_owner(account, inquiries.owner(request.container))
    local run = record.runs[request.container]
      or task_events.run(record, request.container)
      or inquiries.runs(record)[request.container]
    if not run then
      refusal.raise_as("unknown", "the manager does not know where %s ran", request.container)
    end
    return runs.read_log(run, request.name, request.offset)
  end
)

--- In LuaJIT's serialization. Settings and scripts may hold secrets.
survey("snapshot", { with_candidate = "boolean?" }, function(request, account)
  accounts.require_admin(account, "take a snapshot")
  local taken = { snapshot = snapshot.take(server.cluster) }
  if request.with_candidate then
    local config = server.config:reread()
    taken.candidate, taken.warnings = bundles.without_secrets(bundles.read(config)), config.warnings
  end
  return buffer.encode(taken)
end)

local JOB = {
  argv = "strings",
  count = "integer",
  resources = "table",
  queue = "string",
  priority = "integer",
  tags = "strings",
  name = "string?",
  key = "string?",
  environment = "strings?",
  files = "table?",
  hdfs_token = "string?",
  gang = "boolean?",
  label = "string?",
  reservation = "string?",
}

command("run", JOB, function(request, account)
  local record = audit.attempt(account, "submit", nil, function()
    return jobs.submit(account, request)
  end)
  local report = apps.report(record, true)
  operations.acknowledge_submission(record)
  return report
end)

change("kill", { app = "string" }, function(request, account)
  local record = records.find(request.app)
  apps.require_control(account, record, "kill")
  apps.kill(record, account.user)
  return apps.report(record, true)
end)

change("move", { app = "string", queue = "string" }, function(request, account)
  local record = records.find(request.app)
  apps.require_control(account, record, "move")
  apps.move(record, request.queue, account)
  return apps.report(record, true)
end)

for _, verb in ipairs({ "drain", "resume" }) do
  command(verb, { node = "string" }, function(request, account)
    accounts.require_admin(account, verb .. " a node")
    local done = operations.act({ verb = verb, target = request.node, by = account.user }, account)
    operations.acknowledge()
    return { done = done }
  end)
end

survey("reservations", { queue = "string?" }, function(request, account)
  return reservations.list(account, request)
end)

question("reservation", { reservation = "string" }, function(request, account)
  return reservations.status(account, request.reservation)
end)

command("new-reservation", {}, function()
  return { id = reservations.new_id() }
end)

--- A definition is in YARN's JSON, which cannot say whether to place it late.
---@param request table
---@return table
local function definition_in(request)
  local definition = definitions.from_json(request.definition)
  definition.late = request.late
  return definition
end

change(
  "reserve",
  { reservation = "string", queue = "string", definition = "table", late = "boolean?" },
  function(request, account)
    return reservations.submit(account, request.reservation, request.queue, definition_in(request))
  end
)

change(
  "update-reservation",
  { reservation = "string", definition = "table", late = "boolean?" },
  function(request, account)
    return reservations.update(account, request.reservation, definition_in(request))
  end
)

change("delete-reservation", { reservation = "string" }, function(request, account)
  return reservations.delete(account, request.reservation)
end)

change("reload", {}, function(_, account)
  accounts.require_admin(account, "reload")
  return reloads.reload(account.user)
end)

change("rollback", {}, function(_, account)
  accounts.require_admin(account, "roll back")
  return reloads.rollback(account.user)
end)

--- Administrators deal with everybody's tokens.
---@param account heddle.Account
---@return string?
local function token_owner(account)
  return not accounts.is_admin(account) and account.user or nil
end

question("tokens", {}, function(_, account)
  return tokens.list(token_owner(account))
end)

change("create-token", { name = "string?", ttl = "string" }, function(request, account)
  return tokens.create(account, request.name or "", request.ttl)
end)

change("revoke-token", { id = "string" }, function(request, account)
  return tokens.revoke(request.id, token_owner(account))
end)

routes.metrics = require("heddle.protocols.monitoring.metrics")

for name, view in pairs(require("heddle.protocols.routes.views")) do
  routes["view/" .. name] = view
end

for name, route in pairs(require("heddle.protocols.routes.services")) do
  routes[name] = route
end

return routes

--- What the command line asks of the manager: /heddle/v1/NAME, with a JSON object for a body.
--- Each route lists its parameters' types; a question mark makes one optional.
local accounts = require("heddle.manager.accounts")
local apps = require("heddle.manager.apps")
local bundles = require("heddle.cluster.bundle")
local buffer = require("string.buffer")
local fibers = require("heddle.manager.fibers")
local inquiries = require("heddle.manager.inquiries")
local jobs = require("heddle.manager.jobs")
local nodes = require("heddle.manager.nodes")
local operations = require("heddle.manager.operations")
local refusal = require("heddle.util.refusal")
local runs = require("heddle.manager.runs")
local server = require("heddle.manager.server")
local snapshot = require("heddle.cluster.snapshot")
local text = require("heddle.util.text")

---@class heddle.Route
---@field parameters table<string, string>
---@field acts? boolean # It needs a POST.
---@field handle fun(request: table, account: heddle.Account): table|string # A string goes as it is.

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
local function command(name, parameters, handle)
  routes[name] = { parameters = parameters, handle = handle, acts = true }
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
  }
end)

question("apps", { all = "boolean?" }, function(request)
  local records, listed, ended = apps.all(), {}, 0
  for _, record in ipairs(records) do
    ended = ended + (record.finished and 1 or 0)
  end
  for _, record in ipairs(records) do
    if request.all or not record.finished or ended <= RECENT_APPS then
      table.insert(listed, apps.report(record))
    end
    ended = ended - (record.finished and 1 or 0)
  end
  return listed
end)

question("app", { app = "string" }, function(request)
  return apps.report(apps.find(request.app))
end)

question("nodes", {}, nodes.reports)

question("queues", {}, function()
  return server.cluster.policies:queues()
end)

question("acls", {}, function(_, account)
  return { user = account.user, queues = server.cluster:queue_rights(account) }
end)

question("why", { subject = "string" }, function(request)
  return inquiries.why(request.subject)
end)

--- A job's starts and ends after those already seen. If there are none, it waits for one.
question(
  "follow",
  { app = "string", seen = "integer", wait_ms = "integer" },
  function(request, account)
    local record = require_owner(account, apps.find(request.app))
    local events, seen = record.job and record.job.events or {}, math.max(request.seen, 0)
    if #events <= seen and not record.finished then
      fibers.watch(record.watchers, math.min(math.max(request.wait_ms, 0), LONGEST_WAIT_MS))
    end
    local last = math.min(#events, seen + EVENTS_PER_REPLY)
    return {
      events = table.move(events, seen + 1, last, 1, {}),
      ended = record.finished and last == #events and apps.report(record) or nil,
    }
  end
)

question("containers", { app = "string" }, function(request, account)
  local by_id = inquiries.runs(require_owner(account, apps.find(request.app)))
  local listed = {}
  for index, id in ipairs(text.sorted_keys(by_id)) do
    listed[index] = { container = id, host = by_id[id].host, url = by_id[id].url }
  end
  return listed
end)

question(
  "log",
  { container = "string", name = "string", offset = "integer" },
  function(request, account)
    local record = require_owner(account, inquiries.owner(request.container))
    local run = record.runs[request.container] or inquiries.runs(record)[request.container]
    if not run then
      refusal.raise_as("unknown", "the manager does not know where %s ran", request.container)
    end
    return runs.read_log(run, request.name, request.offset)
  end
)

--- In LuaJIT's serialization, which is quick enough not to hold up the loop. Settings and scripts
--- may hold secrets.
question("snapshot", { with_candidate = "boolean?" }, function(request, account)
  accounts.require_admin(account, "take a snapshot")
  local taken = { snapshot = snapshot.take(server.cluster) }
  if request.with_candidate then
    local config = server.config:reread()
    taken.candidate, taken.warnings = bundles.read(config), config.warnings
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
}

command("run", JOB, function(request, account)
  return apps.report(jobs.submit(account, request))
end)

command("kill", { app = "string" }, function(request, account)
  local record = apps.find(request.app)
  apps.require_control(account, record, "kill")
  apps.kill(record, account.user)
  return apps.report(record)
end)

command("move", { app = "string", queue = "string" }, function(request, account)
  local record = apps.find(request.app)
  apps.require_control(account, record, "move")
  apps.move(record, request.queue)
  return apps.report(record)
end)

for _, verb in ipairs({ "drain", "resume" }) do
  command(verb, { node = "string" }, function(request, account)
    accounts.require_admin(account, verb .. " a node")
    return { done = operations.act({ verb = verb, target = request.node, by = account.user }) }
  end)
end

command("reload", {}, function(_, account)
  accounts.require_admin(account, "reload")
  return operations.reload(account.user)
end)

command("rollback", {}, function(_, account)
  accounts.require_admin(account, "roll back")
  return operations.rollback(account.user)
end)

return routes

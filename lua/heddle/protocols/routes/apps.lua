--- The routes for applications, jobs and their containers.
local app_reports = require("heddle.protocols.app_reports")
local changes = require("heddle.protocols.changes")
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local task_events = require("heddle.drivers.job.task_events")
local text = require("heddle.util.text")

---@type table<string, heddle.Route>
local routes = {}

local RECENT_APPS, LONGEST_WAIT_MS, EVENTS_PER_REPLY = 10, 10000, 1000

--- Output may hold secrets, and by default everybody administers every queue: so that is not enough.
---@param manager heddle.Manager
---@param account heddle.Account
---@param record heddle.AppRecord
---@return any record
local function require_owner(manager, account, record)
  if account.user ~= record.user then
    manager.accounts:require_admin(account, "read the output of " .. record.id)
  end
  return record
end

---@param scheduler heddle.HostScheduler
---@param account heddle.Account
---@param id string
---@param verb string
---@return heddle.AppRecord
local function controlled(scheduler, account, id, verb)
  local record = scheduler.records:find(id)
  scheduler.apps:require_control(account, record, verb)
  return record
end

routes.apps = {
  summary = "Lists the applications that run or wait and the last 10 to end, or `all` that are remembered.",
  reply = "A list of applications, oldest first, each as `app` gives it.",
  parameters = { all = "boolean?" },
  forked = true,
  handle = function(manager, request, account)
    local scheduler, listed, ended = manager.scheduler, {}, 0
    local all, controls = scheduler.records:all(), scheduler.apps:controlled_by(account)
    for _, record in ipairs(all) do
      ended = ended + (record.finished and 1 or 0)
    end
    for _, record in ipairs(all) do
      if request.all or not record.finished or ended <= RECENT_APPS then
        listed[#listed + 1] = json.deferred(function()
          return app_reports.stored(scheduler, record, controls(record))
        end)
      end
      ended = ended - (record.finished and 1 or 0)
    end
    return listed
  end,
}

routes.app = {
  summary = "Reports on one application. Only its owner and administrators get its diagnostics.",
  reply = "`id`, `name`, `type`, `user`, `queue`, `tags`, `label`, `priority`, `state`, `final_status`, "
    .. "`diagnostics`, `attempt`, `progress`, `containers`, `pending`, `memory`, `vcores`, `memory_seconds`, "
    .. "`vcore_seconds`, a job's `exit_code`, and the times `submitted`, `launched`, `finished` and `expires`.",
  parameters = { app = "string" },
  handle = function(manager, request, account)
    local scheduler = manager.scheduler
    local record = scheduler.records:find(request.app)
    return app_reports.stored(scheduler, record, scheduler.apps:controlled_by(account)(record))
  end,
}

routes.run = {
  summary = "Submits a job of `count` tasks, as `heddle run` does. Submitting the same `key` again gives the same job.",
  reply = "The application, as `app` gives it.",
  parameters = {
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
  },
  acts = true,
  handle = function(manager, request, account)
    local report
    changes.submit(manager, account, manager.jobs, request, function(record)
      report = app_reports.current(manager.scheduler, record, true)
    end)
    return report
  end,
}

routes.kill = {
  summary = "Kills an application.",
  reply = routes.run.reply,
  parameters = { app = "string" },
  acts = true,
  handle = function(manager, request, account)
    return changes.make(manager, account, "kill", request.app, function()
      local record = controlled(manager.scheduler, account, request.app, "kill")
      manager.scheduler.apps:kill(record, account.user)
      return app_reports.current(manager.scheduler, record, true)
    end)
  end,
}

routes.move = {
  summary = "Moves an application to another queue.",
  reply = routes.run.reply,
  parameters = { app = "string", queue = "string" },
  acts = true,
  handle = function(manager, request, account)
    return changes.make(manager, account, "move", request.app .. " " .. request.queue, function()
      local record = controlled(manager.scheduler, account, request.app, "move")
      manager.scheduler.apps:move(record, request.queue, account)
      return app_reports.current(manager.scheduler, record, true)
    end)
  end,
}

routes.follow = {
  summary = "Gives the starts and ends of a job's tasks after the first `seen`. If there are none, it waits "
    .. "for one, for `wait_ms` or 10 seconds at most. For the owner and administrators.",
  reply = "`events`, up to 1000, each with `task` and `number`. A start has `container`, `host`, `url` and "
    .. "`disk`, and an end has `exit_code`, `why` and `again`. With the last event comes `ended`, the application.",
  parameters = { app = "string", seen = "integer", wait_ms = "integer" },
  handle = function(manager, request, account)
    local record = require_owner(manager, account, manager.scheduler.records:find(request.app))
    local seen = math.max(request.seen, 0)
    if task_events.count(record) <= seen and not record.finished then
      manager.launcher:follow(record, math.min(math.max(request.wait_ms, 0), LONGEST_WAIT_MS))
    end
    local count = task_events.count(record)
    local last, news = math.min(count, seen + EVENTS_PER_REPLY), { events = {} }
    for index = seen + 1, last do
      news.events[index - seen] = task_events.describe(task_events.get(record, index))
    end
    if record.finished and last == count then
      news.ended = app_reports.current(manager.scheduler, record, true)
    end
    -- A follower counts events, so it must hear of none that a crash could take back.
    local failure = manager.store:settle()
    if failure then
      refusal.raise_as("unavailable", "%s", failure)
    end
    return news
  end,
}

routes.containers = {
  summary = "Lists an application's containers that run or are remembered. For the owner and administrators.",
  reply = "A list of `container`, `host`, `port`, `running`, `disk`, `disks`, and the `url` of its logs on a NodeManager.",
  parameters = { app = "string" },
  forked = true,
  handle = function(manager, request, account)
    local record = require_owner(manager, account, manager.scheduler.records:find(request.app))
    local by_id, listed = manager.launcher:runs(record), {}
    for index, id in ipairs(text.sorted_keys(by_id)) do
      local run = by_id[id]
      listed[index] = {
        container = id,
        host = run.host,
        port = run.port,
        url = run.url,
        disk = run.disks and run.disks[1],
        disks = run.disks,
        running = manager.launcher:container_of(run) ~= nil,
      }
    end
    return listed
  end,
}

routes.log = {
  summary = "Reads on from `offset` in a container's log, such as `stdout`, on Heddle's agent. A negative "
    .. "offset counts from the end. For the owner and administrators.",
  reply = "The log's next bytes; none at its present end.",
  type = "application/octet-stream",
  parameters = { container = "string", name = "string", offset = "integer" },
  handle = function(manager, request, account)
    local record = manager.scheduler.records:find_by_container(request.container)
    local run =
      manager.launcher:find_run(require_owner(manager, account, record), request.container)
    if not run then
      refusal.raise_as("unknown", "the manager does not know where %s ran", request.container)
    end
    return manager.node_client:read_log(run --[[@as heddle.Run]], request.name, request.offset)
  end,
}

return routes

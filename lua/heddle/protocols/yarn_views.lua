--- The cluster as YARN would see it: what its RPC and its REST interfaces have in common.
local app_reports = require("heddle.protocols.app_reports")
local ffi = require("ffi")
local ids = require("heddle.util.ids")
local Record = require("heddle.scheduler.apps.record")
local refusal = require("heddle.util.refusal")
local states = require("heddle.scheduler.states")
local text = require("heddle.util.text")
local times = require("heddle.util.times")

--- YARN takes every application to have a master, so these are read of all.
---@class heddle.AppRecord
---@field master? heddle.Master
---@field asks_label? string

local views = {}

local NODE_STATES = "NEW RUNNING UNHEALTHY DECOMMISSIONING DECOMMISSIONED LOST REBOOTED SHUTDOWN"
views.NODE_STATES = text.split(NODE_STATES, " ")
views.APP_STATES =
  text.split("NEW NEW_SAVING SUBMITTED ACCEPTED RUNNING FINISHED FAILED KILLED", " ")

--- Where browsers find the manager.
---@param manager heddle.Manager
---@return string
function views.web_address(manager)
  local web = manager.settings.web
  local named = manager.scheduler:setting("yarn.resourcemanager.webapp.address")
    or manager.scheduler:setting("yarn.resourcemanager.hostname")
    or ""
  local host = named:match("^[^:]*")
  return ("http://%s:%d"):format(
    host ~= "" and host ~= "0.0.0.0" and host or ffi.string(web.ip),
    web.port
  )
end

---@param manager heddle.Manager
---@param record heddle.AppRecord
---@return string
function views.tracking_url(manager, record)
  return ("%s/proxy/%s/"):format(views.web_address(manager), record.id)
end

--- Returns a test of whether any of its arguments is wanted. An empty list wants everything.
---@param wanted? string[]
---@return fun(...: string): boolean
function views.any_of(wanted)
  local set = {}
  for _, value in ipairs(wanted or {}) do
    set[value:lower()] = true
  end
  return function(...)
    for _, value in ipairs({ ... }) do
      if set[value:lower()] then
        return true
      end
    end
    return next(set) == nil
  end
end

---@param manager heddle.Manager
---@param filter table # The fields of an AppsRequest, and final_status.
---@return heddle.AppRecord[]
function views.find_apps(manager, filter)
  local found, any_of = {}, views.any_of
  local types, in_states, users, queues =
    any_of(filter.types), any_of(filter.states), any_of(filter.users), any_of(filter.queues)
  local tags, name, final_status =
    any_of(filter.tags), any_of({ filter.name }), any_of({ filter.final_status })
  for _, record in ipairs(manager.scheduler.records:all()) do
    local finished = record.finished or 0
    local is_wanted = types(record.type)
      and in_states(states.published(record.state))
      and users(record.user)
      and queues(record.queue, text.last_part(record.queue, "."))
      and tags(unpack(record.tags))
      and name(record.name)
      and final_status(record.final_status)
      and record.submitted >= (filter.started_from or 0)
      and record.submitted <= (filter.started_to or math.huge)
      and finished >= (filter.finished_from or 0)
      and finished <= (filter.finished_to or math.huge)
    found[#found + 1] = is_wanted and #found < (filter.limit or math.huge) and record or nil
  end
  return found
end

---@param manager heddle.Manager
---@return heddle.Resources total
---@return heddle.Resources used
function views.default_partition(manager)
  local partition = manager.scheduler.engine.partitions[0]
  return manager.scheduler.facts:resources(partition.total),
    manager.scheduler.facts:resources(partition.used)
end

--- As YARN words them.
---@param manager heddle.Manager
---@param record heddle.AppRecord
---@return string expiry
---@return integer seconds_left
function views.lifetime(manager, record)
  if not record.expires then
    return "UNLIMITED", -1
  end
  local left_ms = record.finished and 0 or math.max(record.expires - manager.scheduler:now(), 0)
  return times.iso_8601(record.expires), math.floor(left_ms / 1000)
end

--- Makes a function that reports on an application, with what else YARN says of one. It asks the policy
--- about each thing once, and so must not be kept.
---@param manager heddle.Manager
---@param account heddle.Account
---@return fun(record: heddle.AppRecord): table
function views.app_reporter(manager, account)
  local controls, total, guarantees =
    manager.scheduler.apps:controlled_by(account), views.default_partition(manager), {}
  return function(record)
    local app, master =
      app_reports.stored(manager.scheduler, record, controls(record)),
      record.master or { runs = {} }
    for _, queue in
      ipairs(
        app.memory > 0 and not next(guarantees) and manager.scheduler.policies:ask("guarantees")
          or {}
      )
    do
      guarantees[queue.path] = queue.memory
    end
    app.queue_percent = (guarantees[app.queue] or 0) > 0
        and app.memory / guarantees[app.queue] * 100
      or 0
    app.cluster_percent = total.memory > 0 and app.memory / total.memory * 100 or 0
    app.expiry, app.seconds_left = views.lifetime(manager, record)
    app.tracking_url, app.original_tracking_url =
      views.tracking_url(manager, record), master.tracking_url or "N/A"
    app.host, app.rpc_port, app.master_run =
      master.host or "N/A", master.rpc_port or -1, master.runs[#master.runs]
    app.preempted = {}
    for _, name in ipairs({
      "masters",
      "tasks",
      "memory",
      "vcores",
      "memory_seconds",
      "vcore_seconds",
    }) do
      app.preempted[name] = (record.preempted or {})[name] or 0
    end
    app.is_controlled = controls(record)
    app.unmanaged = record.master_kind == Record.MASTER_UNMANAGED
    app.aggregates_logs = manager.scheduler:setting("yarn.log-aggregation-enable")
    app.progress = record.final_status == "SUCCEEDED" and 1 or record.finished and 0 or app.progress
    return app
  end
end

---@param run heddle.Run
---@return string # host:port, of its node's web server.
---@return string # The address of its logs there.
function views.places_of(run)
  local web = run.url and run.url:match("^http://([^/]*)") or run.host .. ":0"
  return web, ("http://%s/node/containerlogs/%s/%s"):format(web, run.id, run.user)
end

---@param manager heddle.Manager
---@param record heddle.AppRecord
---@param account heddle.Account
---@return table[]
function views.attempts(manager, record, account)
  local master, attempts, by_attempt = record.master or { runs = {} }, {}, {}
  local with_diagnostics = manager.scheduler.apps:controlled_by(account)(record)
  for _, run in ipairs(master.runs) do
    by_attempt[run.attempt] = run
  end
  for number = 1, record.attempt do
    local past = number < record.attempt and ((master.past or {})[number] or { why = "" })
    attempts[number] = {
      number = number,
      id = ids.attempt(manager.scheduler.timestamp, record.number, number),
      run = by_attempt[number],
      state = past and "FAILED" or record.attempt_state,
      started = (past or {}).started or master.began or record.submitted,
      finished = (past or record).finished or 0,
      diagnostics = with_diagnostics and (past and past.why or record.diagnostics) or "",
      host = not past and master.host or "N/A",
      rpc_port = not past and master.rpc_port or -1,
      tracking_url = views.tracking_url(manager, record),
      original_tracking_url = not past and master.tracking_url or "N/A",
    }
  end
  return attempts
end

---@param manager heddle.Manager
---@param record heddle.AppRecord
---@param number integer
---@param account heddle.Account
---@return table
function views.attempt(manager, record, number, account)
  local attempt = views.attempts(manager, record, account)[number]
  if not attempt then
    local complaint = "ApplicationAttempt with id '%s' doesn't exist in RM."
    refusal.raise_as(
      "ApplicationAttemptNotFoundException",
      complaint,
      ids.attempt(manager.scheduler.timestamp, record.number, number)
    )
  end
  return attempt
end

--- Those that run, as under YARN. With a number, only that one.
---@param manager heddle.Manager
---@param record heddle.AppRecord
---@param attempt integer
---@param number? number
---@return {run: heddle.Run, size: heddle.Resources, priority: integer}[]
function views.containers(manager, record, attempt, number)
  local found, facts = {}, manager.scheduler.facts
  local app = record.object and record.attempt == attempt and facts.app.wrap(record.object)
  for _, container in ipairs(app and facts:containers_of(app) or {}) do
    local object = facts.container.resolve(container)
    if not number or number == tonumber(object.number) then
      table.insert(found, {
        run = manager.launcher:run_of(record, object),
        size = container.resources,
        priority = container.priority,
      })
    end
  end
  if number and not found[1] then
    local complaint = "Container with id '%s' doesn't exist in RM."
    refusal.raise_as(
      "ContainerNotFoundException",
      complaint,
      ids.container(manager.scheduler.timestamp, record.number, attempt, number)
    )
  end
  return found
end

--- With YARN's names for their states.
---@param manager heddle.Manager
---@param wanted? string[] # States.
---@return table[]
function views.nodes(manager, wanted)
  local found, is_wanted = {}, views.any_of(wanted)
  for _, node in ipairs(manager.node_tracker:reports()) do
    local state = node.state == "DRAINING" and "DECOMMISSIONING"
      or manager.scheduler.nodes:is_decommissioning(node.id) and "DECOMMISSIONING"
      or node.state
    found[#found + 1] = is_wanted(state) and setmetatable({ state = state }, { __index = node })
      or nil
  end
  return found
end

---@param manager heddle.Manager
---@return table<string, integer> # By state.
function views.count_nodes(manager)
  local counts = {}
  for _, state in ipairs(views.NODE_STATES) do
    counts[state] = 0
  end
  for _, node in ipairs(views.nodes(manager)) do
    counts[node.state] = counts[node.state] + 1
  end
  return counts
end

local TALLIES = text.split(
  "submitted running pending completed killed failed containers pending_containers pending_mb pending_vcores",
  " "
)
local OUTCOMES = { FINISHED = "completed", KILLED = "killed", FAILED = "failed" }

---@param manager heddle.Manager
---@param record heddle.AppRecord
---@return table<string, number>
local function tally_of(manager, record)
  local app, tally =
    record.object and manager.scheduler.facts.app.wrap(record.object),
    { submitted = 1, pending_mb = 0, pending_vcores = 0 }
  tally[not app and OUTCOMES[record.state] or app and (record.launched or app.containers > 0) and "running" or "pending"] =
    1
  tally.containers, tally.pending_containers = app and app.containers, app and app.pending
  for _, ask in ipairs(app and app.asks or {}) do
    tally.pending_mb, tally.pending_vcores =
      tally.pending_mb + ask.memory * ask.count, tally.pending_vcores + ask.vcores * ask.count
  end
  return tally
end

--- Sums over the applications that are remembered, for every queue's path.
---@param manager heddle.Manager
---@return table<string, table<string, number>>
function views.tallies(manager)
  local tallies = setmetatable({}, {
    __index = function(known, path)
      known[path] = {}
      for _, name in ipairs(TALLIES) do
        known[path][name] = 0
      end
      return known[path]
    end,
  })
  for _, record in ipairs(manager.scheduler.records:all()) do
    local path, own =
      record.queue:find("^root%.") and record.queue or "root", tally_of(manager, record)
    while path do
      for name, count in pairs(own) do
        tallies[path][name] = tallies[path][name] + count
      end
      path = path:match("^(.*)%.")
    end
  end
  return tallies
end

--- YARN's clients give milliseconds, and nothing or a negative time for no limit.
---@param queue? string
---@param id? string
---@param from? number
---@param to? number
---@return table
function views.reservation_filter(queue, id, from, to)
  return {
    queue = queue ~= "" and queue or "default",
    id = id ~= "" and id or nil,
    from = from and from >= 0 and from / 1000 or nil,
    to = to and to >= 0 and to / 1000 or nil,
  }
end

return views

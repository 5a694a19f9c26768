-- Plays a scenario on Hadoop's own ResourceManager, with nodes and unmanaged masters that are only
-- their calls. spec/policy/recorded_spec.lua plays the same steps on Heddle, in virtual time.
local hadoop = require("spec.interop.hadoop")
local json = require("heddle.util.json")
local live = require("spec.support.live")
local pretend = require("spec.limits.pretend")
local process = require("spec.support.process")
local protobuf = require("heddle.hadoop.protobuf")
local rpc = require("spec.support.hadoop_rpc")
local secure = require("spec.support.secure")
local socket = require("spec.support.socket")
local uv = require("luv")

local recorder = {}

local TRACKER = "org.apache.hadoop.yarn.server.api.ResourceTrackerPB"
local START_SECONDS, SETTLE_SECONDS = 120, 60

-- The ResourceManager leaves out fields that Heddle always sends, so these two do not decode whole.
local APP_REPORT = { queue = 3, state = 8, master_token = 19 }
local ALLOCATE_REPLY = { response_id = 2, granted = 3, ended = 4 }
local STATE_FAILED = 7

-- The FairScheduler learns of demand on a thread of its own, and nothing says when that has run.
-- These rounds of heartbeats span many of the intervals that scenarios set for it.
local QUIET_ROUNDS = 8

local Play = {}
Play.__index = Play

local steps = {}

local function refusal_unless(reply)
  return not reply and { refused = true } or nil
end

-- Returns the reply's bytes, or nil and the complaint.
local function call_raw(connection, method, request_type, request)
  connection.socket:send(connection:compose(method, protobuf.encode(request_type, request)))
  return connection:receive()
end

function Play:client(user)
  local port = self.cluster.ports.address
  self.clients[user] = self.clients[user] or rpc.connect(port, rpc.CLIENTS, { user = user })
  return self.clients[user]
end

function Play:report(app)
  local reply =
    call_raw(self:client(app.user), "getApplicationReport", "app_request", { id = app.id })
  local report = rpc.field_values(assert(reply), 1)[1]
  local token = rpc.field_values(report, APP_REPORT.master_token)[1]
  return {
    queue = rpc.field_values(report, APP_REPORT.queue)[1],
    has_failed = rpc.field_values(report, APP_REPORT.state)[1] == STATE_FAILED,
    master_token = token and protobuf.decode("token", token),
  }
end

-- The ResourceManager answers most calls at once, and leaves their effects to two event queues.
function Play:wait_for_events()
  self.cluster:wait_until(function()
    local reply = assert(secure.curl(self.cluster, "/ws/v1/cluster/metrics"):match("^(.*) 200$"))
    local metrics = json.decode(reply).clusterMetrics
    return metrics.rmEventQueueSize + metrics.schedulerEventQueueSize == 0
  end)
end

function Play:send_heartbeats()
  for _, status in ipairs(self.nodes) do
    local request = { status = status }
    local reply =
      assert(self.tracker:call("nodeHeartbeat", "heartbeat_request", request, "heartbeat_reply"))
    assert(reply.action == "NORMAL", reply.diagnostics)
    status.response_id = reply.response_id
  end
end

-- One that the master still counts as its own was ended by the manager.
local function note_end(app, id)
  for index, container in ipairs(app.containers) do
    if container.id.number == id.number then
      table.remove(app.containers, index)
      app.lost = app.lost + 1
      return
    end
  end
end

-- Returns false if the request is refused.
function Play:allocate(app, request)
  request.response_id = app.master.response_id
  local reply = call_raw(app.master.connection, "allocate", "allocate_request", request)
  if not reply then
    return false
  end
  app.master.response_id = rpc.field_values(reply, ALLOCATE_REPLY.response_id)[1]
  for _, container in ipairs(rpc.field_values(reply, ALLOCATE_REPLY.granted)) do
    table.insert(app.containers, protobuf.decode("container", container))
    self.changes = self.changes + 1
  end
  for _, status in ipairs(rpc.field_values(reply, ALLOCATE_REPLY.ended)) do
    note_end(app, protobuf.decode("container_status", status).id)
    self.changes = self.changes + 1
  end
  return true
end

-- Every node and master calls once. Returns whether a container was granted or ended.
function Play:run_round()
  local before = self.changes
  self:send_heartbeats()
  for name, app in pairs(self.apps) do
    assert(self:allocate(app, {}), "the master of " .. name .. " was turned away")
  end
  return self.changes > before
end

function steps.nodes(play, step)
  for _ = 1, step.count do
    local node = { host = pretend.host(#play.nodes + 1), port = 8041 }
    local request = { node = node, total = { memory = step.memory, vcores = step.vcores } }
    assert(play.tracker:call("registerNodeManager", "register_node_request", request))
    table.insert(play.nodes, { node = node, response_id = 0, health = { healthy = true } })
  end
  play:send_heartbeats() -- A node counts as unhealthy until its first.
  play:wait_for_events()
end

-- The call itself may be refused, or the scheduler may fail the application afterwards.
function steps.submit(play, step)
  local client = play:client(step.user)
  local id = assert(client:call("getNewApplication", "empty", {}, "new_application_reply")).id
  local submission = {
    id = id,
    queue = step.queue,
    priority = { value = step.priority },
    unmanaged = true,
    master = {},
  }
  if not client:call("submitApplication", "submit_request", { submission = submission }) then
    return { refused = true }
  end
  local app = { id = id, user = step.user, containers = {}, lost = 0, asks = 0 }
  local report = play.cluster:wait_until(function()
    local report = play:report(app)
    return (report.master_token or report.has_failed) and report
  end)
  if report.has_failed then
    return { refused = true }
  end
  app.master = rpc.as_master(play.cluster, report.master_token)
  assert(app.master:register())
  play.apps[step.app] = app
  return { queue = report.queue }
end

-- With an id of its own, an ask adds to the earlier ones instead of replacing them.
function steps.ask(play, step)
  local app, ask = play.apps[step.app], rpc.ask(step.priority or 1, step.count)
  app.asks = app.asks + 1
  ask.request_id = app.asks
  ask.size = { memory = step.memory or 1024, vcores = step.vcores or 1 }
  return refusal_unless(play:allocate(app, { asks = { ask } }))
end

function steps.release(play, step)
  local app, ids = play.apps[step.app], {}
  for index = 1, step.count do
    ids[index] = table.remove(app.containers).id
  end
  assert(play:allocate(app, { releases = ids }))
end

function steps.kill(play, step)
  local app = play.apps[step.app]
  local client, request = play:client(app.user), { id = app.id }
  play.cluster:wait_until(function()
    return assert(client:call("forceKillApplication", "app_request", request, "kill_reply")).completed
  end)
  play.apps[step.app] = nil
  play:wait_for_events()
end

function steps.move(play, step)
  local app = play.apps[step.app]
  local client, request = play:client(app.user), { id = app.id, queue = step.queue }
  return refusal_unless(client:call("moveApplicationAcrossQueues", "move_request", request))
end

function steps.where(play, step)
  return { queue = play:report(play.apps[step.app]).queue }
end

function steps.refresh(play, step)
  for key, value in pairs(step.set or {}) do
    play.queues[key] = value
  end
  play.cluster:set_queues(play.queues)
  if step.allocations then
    play.cluster.conf:write("fair-scheduler.xml", step.allocations)
  end
  local admin = rpc.connect(play.cluster.ports["admin.address"], rpc.ADMIN, { user = process.USER })
  return refusal_unless(admin:call("refreshQueues", "empty", {}))
end

local function memory_of(app)
  local memory = 0
  for _, container in ipairs(app.containers) do
    memory = memory + container.resource.memory
  end
  return memory
end

-- `seconds` is for what the scenario's own timeouts hold back, such as preemption.
function steps.settle(play, step)
  local earliest, quiet_rounds = uv.hrtime() + (step.seconds or 0) * 1e9, 0
  play.cluster:wait_until(function()
    quiet_rounds = play:run_round() and 0 or quiet_rounds + 1
    if quiet_rounds == QUIET_ROUNDS / 2 then
      play:wait_for_events() -- Else a scheduler that lags would pass for one that has finished.
    end
    return quiet_rounds >= QUIET_ROUNDS and uv.hrtime() >= earliest
  end, SETTLE_SECONDS)
  local holds, lost = json.object({}), {}
  for name, app in pairs(play.apps) do
    holds[name] = memory_of(app)
    lost[name] = app.lost > 0 and app.lost or nil
  end
  return { holds = holds, lost = next(lost) and lost }
end

function Play:start_manager()
  local cluster = self.cluster
  hadoop.configure(cluster, "file:///")
  cluster.manager = hadoop.start(cluster, "yarn resourcemanager", {})
  cluster.manager:wait_for("Transitioned to active state", START_SECONDS)
  self.tracker = rpc.connect(cluster.ports["resource-tracker.address"], TRACKER)
end

function Play:run(scenario)
  local seen = {}
  self:start_manager()
  for number, step in ipairs(scenario.steps) do
    local take = assert(steps[step["do"]], "the recorder has no step " .. step["do"])
    seen[number] = take(self, step)
  end
  return seen
end

-- Returns what was seen, by the number of the step. A step that simply succeeds has no entry.
function recorder.play(scenario)
  local play = setmetatable({ apps = {}, clients = {}, nodes = {}, queues = {}, changes = 0 }, Play)
  for key, value in pairs(scenario.scheduler) do
    play.queues[key] = value
  end
  play.cluster = live.configure({
    site = scenario.site,
    queues = play.queues,
    files = { ["fair-scheduler.xml"] = scenario.allocations },
  })
  local ok, result = xpcall(play.run, debug.traceback, play, scenario)
  socket.close_all()
  for _, child in ipairs(play.cluster.processes) do
    child:crash()
  end
  play.cluster.conf:remove()
  assert(ok, result)
  return result
end

return recorder

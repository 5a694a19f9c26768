--- A run is a container as the manager remembers it: enough to call its node about it, even after
--- the engine has forgotten it.
local ffi = require("ffi")
local fibers = require("heddle.daemon.fibers")
local ids = require("heddle.util.ids")
local native = require("heddle.native")
local protobuf = require("heddle.hadoop.protobuf")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")
local text = require("heddle.util.text")

local C = native.C

---@class heddle.Run
---@field id string
---@field app integer
---@field attempt integer
---@field number number
---@field user string
---@field host string
---@field port integer
---@field started? number
---@field disks? string[] # Its main one first.
---@field url? string # Of its logs, on a stock NodeManager.

local runs = {}

---@param record heddle.Record
---@param attempt integer
---@param number any
---@param host any # A C string.
---@param port integer
---@return heddle.Run
function runs.describe(record, attempt, number, host, port)
  local run = {
    id = ids.container(server.timestamp, record.number, attempt, tonumber(number) --[[@as number]]),
    app = record.number,
    attempt = attempt,
    number = tonumber(number),
    user = record.user,
    host = ffi.string(host),
    port = port,
  }
  local node = C.engine_find_node(server.engine, host, port)
  local http_port = node ~= nil and C.manager_node_http_port(node) or 0
  if http_port ~= 0 then
    run.url = ("http://%s:%d/ws/v1/node/containers/%s/logs/"):format(run.host, http_port, run.id)
  end
  return run
end

---@param record heddle.Record
---@param container any
---@return heddle.Run
function runs.of(record, container)
  local node = container.node
  local attempt = container.usage.app.attempt
  local run = runs.describe(record, attempt, container.number, node.host.name, node.port)
  run.started = tonumber(container.started)
  run.disks = container.disks ~= 0 and server.cluster.facts.container.fields.disks(container) or nil
  return run
end

--- Enters a stored run in the engine, on the word of the store; its node will say whether it runs.
---@param record heddle.Record
---@param run heddle.Run
---@param size any
---@return string? problem
function runs.restore(record, run, size)
  local node = C.engine_find_node(server.engine, run.host, run.port)
  local disks = run.disks or {}
  local paths = native.new("const char *[?]", #disks, disks)
  local spec = native.new("struct container_spec", {
    number = run.number,
    started = run.started,
    size = size,
    master = record.master ~= nil,
    disks = paths,
    disk_count = #disks,
  })
  if node == nil then
    return "its node is gone"
  elseif C.manager_restore_container(server.manager, record.object, node, spec, native.err) < 0 then
    return native.failure()
  end
  record.running[run.number] = run
end

--- Whether a container that ended so deserves to be run again.
---@param exit_code integer
---@return boolean
function runs.is_blameless(exit_code)
  return exit_code == C.EXIT_ABORTED
    or exit_code == C.EXIT_DISK_FAILED
    or exit_code == C.EXIT_PREEMPTED
end

---@param run heddle.Run
---@return table
local function wire_id(run)
  local app = { number = run.app, cluster_timestamp = server.timestamp }
  return { attempt = { app = app, attempt = run.attempt }, number = run.number }
end

--- Returns the node's reply, or nil and why there is none.
---@param run heddle.Run
---@param method string
---@param request string
---@return string?
---@return string? problem
---@return integer? code # An enum answer.
local function call_node(run, method, request)
  local code, reply = fibers.await(function(ticket)
    local errand = native.new("struct node_call_spec", run)
    errand.method, errand.request, errand.size = method, request, #request
    C.manager_call_node(server.manager, errand, ticket)
  end)
  if code ~= C.ANSWER_GIVEN then
    return nil, ("%s:%d: %s"):format(run.host, run.port, reply:match("^[^\n]*")), code
  end
  return reply
end

--- Returns NULL if it has ended.
---@param run heddle.Run
---@return any
local function container_of(run)
  local app = C.engine_find_app(server.engine, run.app)
  return app ~= nil and app.attempt == run.attempt and C.engine_find_container(app, run.number)
    or nil
end

---@param run heddle.Run
---@return boolean
function runs.is_running(run)
  return container_of(run) ~= nil
end

--- Whether a container that its application started on its node well before it is still running.
---@param run heddle.Run
---@return boolean
function runs.is_outlived(run)
  local node = C.engine_find_node(server.engine, run.host, run.port)
  local container = node ~= nil and node.containers or nil
  while container ~= nil do
    if container.usage.app.number == run.app and container.started < run.started - 1000 then
      return true
    end
    container = container.next
  end
  return false
end

--- The exit code of a container that its node would not start.
runs.EXIT_REFUSED = -1000

local EXIT_NOT_STARTED, EXIT_NOT_FOUND = 126, 127
local UNREACHABLE, REFUSED = "cannot start it on ", " would not start it: "

--- Whether it ended without having run, for a reason that another node may not have.
---@param exit_code integer
---@param why string
---@return boolean
function runs.is_failed_launch(exit_code, why)
  if exit_code == EXIT_NOT_STARTED or exit_code == EXIT_NOT_FOUND then
    return text.starts_with(why, "cannot ") -- A supervisor's words: a process has only its status.
  elseif exit_code == C.EXIT_ABORTED then
    return text.starts_with(why, UNREACHABLE) or why:find(REFUSED, 1, true) ~= nil
  end
  return exit_code == runs.EXIT_REFUSED or exit_code == C.EXIT_DISK_FAILED
end

--- Refusals that are about the node's dealings with the manager, and not about the container.
---@param message string
---@return boolean
local function is_misunderstanding(message)
  return (message:find("allocated by a previous RM") or message:find("Attempt to relaunch")) ~= nil
end

--- Starts a container on its node, once the store knows that it may be running there. If that
--- fails, the container ends: as refused if the node finds fault with it, and as aborted once it
--- is certain that the node has not started it.
---@param record heddle.Record
---@param run heddle.Run
---@param context table
function runs.start(record, run, context)
  store.wait()
  if record.finished or container_of(run) == nil then
    return
  end
  local token = protobuf.take("token", C.manager_container_token(server.manager, container_of(run)))
  local request = protobuf.encode(
    "start_containers_request",
    { containers = { { context = context, token = token } } }
  )
  local reply, problem, code = call_node(run, "startContainers", request)
  local failure = reply and protobuf.decode("start_containers_reply", reply).failed[1]
  local container, complaint = container_of(run), failure and failure.exception.message or ""
  if container == nil or (reply and not failure) then
    return
  elseif code == C.ANSWER_NONE then
    C.engine_doubt_node(server.engine, container.node)
    C.engine_end_container(server.engine, container, C.EXIT_ABORTED, UNREACHABLE .. problem)
  elseif problem or is_misunderstanding(complaint) then
    C.manager_doubt_launch(server.manager, container)
  else
    local why = run.host .. REFUSED .. complaint
    local was_late = why:find("This token is expired") -- No fault of the container's.
    local exit_code = was_late and C.EXIT_ABORTED or runs.EXIT_REFUSED
    C.engine_end_container(server.engine, container, exit_code, why)
  end
end

--- Tells nodes now to stop these. A node that misses this hears it at its next heartbeat.
---@param stopping heddle.Run[]
function runs.stop(stopping)
  local by_node = {}
  for _, run in ipairs(stopping) do
    local address = run.host .. ":" .. run.port
    by_node[address] = by_node[address] or { run = run, ids = {} }
    table.insert(by_node[address].ids, wire_id(run))
  end
  for _, address in ipairs(text.sorted_keys(by_node)) do
    local batch = by_node[address]
    fibers.spawn(
      call_node,
      batch.run,
      "stopContainers",
      protobuf.encode("containers_request", batch)
    )
  end
end

--- Returns why the node has not done it, if it has not. An agent can only stop a container.
---@param run heddle.Run
---@param command string
---@return string? problem
local function send_signal(run, command)
  if run.url then
    local request = protobuf.encode("signal_request", { id = wire_id(run), command = command })
    return (select(2, call_node(run, "signalToContainer", request)))
  end
  local request = protobuf.encode("containers_request", { ids = { wire_id(run) } })
  local reply, problem = call_node(run, "stopContainers", request)
  local failure = reply and protobuf.decode("stop_containers_reply", reply).failed[1]
  return failure and failure.exception.message or problem
end

---@param run heddle.Run
---@param command string
function runs.signal(run, command)
  refusal.check(
    run.url or command ~= "OUTPUT_THREAD_DUMP",
    "Heddle's agent cannot ask a container for a thread dump"
  )
  local problem = send_signal(run, command)
  refusal.check(not problem, problem)
end

local STOP_RETRY_MS = 250

--- Sends it SIGTERM, and again until its node has taken that or it has ended. An agent follows that
--- with SIGKILL after the container's own time of grace; a stock NodeManager, which has one short
--- time for all, is not told to.
---@param run heddle.Run
function runs.ask_to_stop(run)
  while runs.is_running(run) and send_signal(run, "GRACEFUL_SHUTDOWN") do
    fibers.watch({}, STOP_RETRY_MS)
  end
end

--- Ends it in the books. Its node hears of that at its next heartbeat.
---@param run heddle.Run
---@param exit_code integer
---@param why string
function runs.abandon(run, exit_code, why)
  local container = container_of(run)
  if container ~= nil then
    C.engine_end_container(server.engine, container, exit_code, why)
  end
end

--- Reads on from `offset` in one of a container's logs; the empty string is its present end.
---@param run heddle.Run
---@param name string
---@param offset integer
---@return string
function runs.read_log(run, name, offset)
  local request = protobuf.encode(
    "read_log_request",
    { id = wire_id(run), name = name, offset = offset, disk = run.disks and run.disks[1] }
  )
  local reply, problem, code = call_node(run, "readLog", request)
  if not reply then
    local kind = code == C.ANSWER_REFUSED and "invalid" or "unavailable"
    refusal.raise_as(kind, "cannot read the logs of %s from %s", run.id, problem)
  end
  return protobuf.decode("read_log_reply", reply --[[@as string]]).text
end

return runs

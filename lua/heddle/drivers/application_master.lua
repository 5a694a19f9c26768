--- Applications that bring their own master: launching it, its attempts, and its coming and going.
local C = require("heddle.native").C
local apps = require("heddle.scheduler.apps")
local Blacklist = require("heddle.drivers.blacklist")
local credentials = require("heddle.hadoop.credentials")
local ids = require("heddle.util.ids")
local keys = require("heddle.config.keys")
local labels = require("heddle.scheduler.labels")
local log = require("heddle.util.log")
local protobuf = require("heddle.hadoop.protobuf")
local records = require("heddle.scheduler.apps.records")
local refusal = require("heddle.util.refusal")
local runs = require("heddle.daemon.nodes.node_client")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")

--- It is stored as it is.
---@class heddle.Master
---@field runs heddle.Run[] # One for each attempt that was launched.
---@field past? {started: number, finished: number, why: string}[] # The attempts that are over.
---@field began? number # This attempt.
---@field failures_left integer
---@field failed_hosts? string[] # Where it has failed, the latest last.
---@field host? string
---@field rpc_port? integer
---@field tracking_url? string
---@field registered? boolean # With this manager.
---@field verdict? {final_status: string, diagnostics: string} # What it said as it unregistered.

---@class heddle.Record
---@field blacklist? heddle.Blacklist # While its master waits for a container, having failed before.

local masters = {}

--- Attempts that a lost node ended are not the master's fault, but they too must end some time.
local MAX_ATTEMPTS = 100

--- Shared by all masters that have never been placed, of which there may be a million.
local NO_RUNS = {}

---@param record heddle.Record
---@return boolean
function masters.is_unmanaged(record)
  return record.master_kind == C.MASTER_UNMANAGED
end

--- The blacklist is for the master alone, and goes once that is placed.
---@param record heddle.Record
---@param is_restored? boolean
local function avoid_failed_hosts(record, is_restored)
  local blacklist = Blacklist.new(record)
  for _, host in ipairs(record.master.failed_hosts) do
    blacklist:add(host)
  end
  if is_restored then
    blacklist:await_nodes()
  end
  record.blacklist = blacklist
  blacklist:apply()
end

---@param record heddle.Record
local function drop_blacklist(record)
  if record.blacklist then
    record.blacklist:clear()
    record.blacklist = nil
  end
end

---@param record heddle.Record
---@param is_restored? boolean
local function await_master(record, is_restored)
  if record.master.failed_hosts then
    avoid_failed_hosts(record, is_restored)
  end
  if masters.is_unmanaged(record) then
    C.manager_expect_master(server.manager, record.object, false)
  else
    server.cluster:request(
      record.object,
      { size = record.master_size, count = 1, priority = 0, master = true, label = record.label }
    )
  end
end

---@param record heddle.Record
local function begin_attempt(record)
  local master = record.master --[[@as heddle.Master]]
  master.host, master.rpc_port, master.tracking_url, master.registered = nil, nil, nil, nil
  record.state, master.began = "ACCEPTED", server.now()
  records.save(record)
  local ok, problem = refusal.catch(await_master, record)
  if not ok then
    apps.finish(record, "FAILED", "FAILED", problem.message)
  end
end

---@param record heddle.Record
---@return table
function masters.token(record)
  return protobuf.take("token", C.manager_master_token(server.manager, record.object))
end

---@param submission table
---@return table
local function master_request(submission)
  local request = submission.master_requests[1] or {}
  for _, each in ipairs(submission.master_requests) do
    request = each.place == "*" and each or request
  end
  return request
end

---@param submission table
---@return any
local function master_size(submission)
  local size = master_request(submission).size or submission.master_size
  if submission.unmanaged then
    return server.cluster:normalize(server.cluster:vector({}))
  elseif not size or not submission.master then
    refusal.raise("the submission does not say how large its master is, or how to launch it")
  end
  return server.cluster:normalize(protobuf.vector(size, server.engine))
end

---@param submission table
---@return integer
local function failures_allowed(submission)
  local most = keys.read(server.config, "yarn.resourcemanager.am.max-attempts")
  if submission.unmanaged then
    return 1
  end
  return submission.max_attempts > 0 and math.min(submission.max_attempts, most) or most
end

---@param account heddle.Account
---@param submission table
---@return heddle.Record
function masters.submit(account, submission)
  local earlier = records.numbered(submission.id.number)
  if submission.id.cluster_timestamp ~= server.timestamp then
    refusal.raise("the application's id was issued by an earlier manager")
  elseif earlier and earlier.user == account.user and earlier.master then
    return earlier -- Clients submit again when they miss the reply.
  end
  local queue, reservation =
    submission.queue ~= "" and submission.queue or "default", submission.reservation
  if reservation then
    queue = server.cluster.policies.bookings:queue_of(
      ids.reservation(reservation.cluster_timestamp, reservation.number),
      queue
    )
  end
  local context = not submission.unmanaged and submission.master or nil
  if context then
    credentials.check(context.credentials)
  end
  store.require_working()
  local size = master_size(submission)
  local record = apps.submit(account, {
    number = submission.id.number,
    name = submission.name,
    type = submission.type,
    tags = submission.tags,
    queue = queue,
    priority = submission.priority and submission.priority.value or 0,
    master_kind = submission.unmanaged and C.MASTER_UNMANAGED or C.MASTER_IN_CONTAINER,
    master_size = size,
    label = labels.check((master_request(submission).label or ""):match("%S+") or submission.label),
    asks_label = labels.check(submission.label),
    lifetime = submission.lifetimes[1] and submission.lifetimes[1].seconds,
    master = { runs = NO_RUNS, failures_left = failures_allowed(submission) },
    driver = masters,
    launch = {
      context = context,
      keeps_tokens = submission.cancels_tokens == false or nil,
      log_aggregation = submission.log_aggregation,
      acls = submission.master and submission.master.acls or {},
      size = server.cluster:amounts(size),
    },
  })
  if not record.finished then
    begin_attempt(record)
  end
  return record
end

---@param record heddle.Record
---@param run? heddle.Run
function masters.placed(record, _, run)
  drop_blacklist(record)
  if not run then
    return
  end
  local submitted, context = record.launch.context, {}
  for field, value in pairs(submitted) do
    context[field] = value
  end
  context.credentials = credentials.add(submitted.credentials, masters.token(record))
  context.environment = table.move(submitted.environment, 1, #submitted.environment, 3, {
    { name = "APPLICATION_WEB_PROXY_BASE", value = "/proxy/" .. record.id },
    { name = "APP_SUBMIT_TIME_ENV", value = ("%d"):format(record.submitted) },
  })
  record.master.runs = record.master.runs[1] and record.master.runs or {}
  table.insert(record.master.runs, run)
  record.launched = record.launched or server.now()
  records.save(record)
  C.manager_expect_master(server.manager, record.object, false)
  runs.start(record, run, context)
end

--- The attempt is over. The application ends with it, unless it deserves another.
---@param record heddle.Record
---@param why string
---@param at_fault boolean
local function end_attempt(record, why, at_fault)
  local master = record.master --[[@as heddle.Master]]
  master.failures_left = master.failures_left - (at_fault and 1 or 0)
  if master.verdict then
    apps.finish(record, "FINISHED", master.verdict.final_status, master.verdict.diagnostics)
  elseif master.failures_left == 0 or record.attempt == MAX_ATTEMPTS then
    local diagnostics = "Application %s failed %d times; the last time, %s"
    apps.finish(record, "FAILED", "FAILED", diagnostics:format(record.id, record.attempt, why))
  else
    log.info("%s gets another attempt, because %s", record.id, why)
    master.past = master.past or {}
    master.past[record.attempt] =
      { started = master.began, finished = server.now(), why = why:sub(1, 4096) }
    apps.stop_runs(record)
    drop_blacklist(record)
    C.manager_next_attempt(server.manager, record.object, "its master ended")
    record.attempt = record.object.attempt
    begin_attempt(record)
  end
end

---@param record heddle.Record
---@param exit_code integer
---@param why string
function masters.ended(record, _, exit_code, why)
  local master = record.master --[[@as heddle.Master]]
  local run = master.runs[#master.runs]
  local may_be_nodes_fault = exit_code > 0 or runs.is_failed_launch(exit_code, why)
  if run and run.attempt == record.attempt and may_be_nodes_fault then
    master.failed_hosts = master.failed_hosts or {}
    table.insert(master.failed_hosts, run.host)
  end
  end_attempt(
    record,
    ("its master exited with exitCode: %d. %s"):format(exit_code, why),
    not runs.is_blameless(exit_code)
  )
end

--- A master that was running is told to register again at its next call, as after YARN's restart.
---@param record heddle.Record
function masters.restore(record)
  local master = record.master --[[@as heddle.Master]]
  local latest = master.runs[#master.runs]
  master.runs = latest and master.runs or NO_RUNS
  record.driver, master.registered = masters, nil
  for _, run in ipairs(master.runs) do
    record.runs[run.id] = run
  end
  if record.finished then
    return
  end
  apps.restore(record)
  if not latest or latest.attempt ~= record.attempt then
    return await_master(record, true)
  end
  C.manager_expect_master(server.manager, record.object, false)
  local problem = runs.restore(record, latest, record.master_size)
  if problem then
    masters.ended(record, latest.number, C.EXIT_ABORTED, problem)
  end
end

---@param record heddle.Record
---@param by string
function masters.fail_attempt(record, by)
  refusal.check(record.master and record.object, record.id .. " has no attempt to fail")
  end_attempt(record, "its attempt was failed by " .. by, true)
end

---@param record heddle.Record
function masters.fell_silent(record)
  end_attempt(record, "its master was silent for yarn.am.liveness-monitor.expiry-interval-ms", true)
end

---@param record heddle.Record
---@param request table
function masters.register(record, request)
  local master = record.master --[[@as heddle.Master]]
  if master.registered and not masters.is_unmanaged(record) then
    local complaint = "Application Master is already registered : %s"
    refusal.raise_as("InvalidApplicationMasterRequestException", complaint, record.id)
  end
  master.registered, master.host, master.rpc_port = true, request.host:sub(1, 255), request.rpc_port
  master.tracking_url = request.tracking_url ~= "" and request.tracking_url:sub(1, 4096) or "N/A"
  record.state = master.verdict and record.state or "RUNNING"
  record.launched = record.launched or server.now()
  records.save(record)
  C.manager_expect_master(server.manager, record.object, true)
end

--- A launched master still has things to tidy, so its application ends when its container does.
--- Clients see it as finished at once.
---@param record heddle.Record
---@param request table
function masters.unregister(record, request)
  local master = record.master --[[@as heddle.Master]]
  if record.finished or master.verdict then
    return
  elseif not master.registered then
    refusal.raise_as("ApplicationMasterNotRegisteredException", "the master has not registered")
  end
  local final_status = request.final_status ~= "UNKNOWN" and request.final_status or "UNDEFINED"
  master.verdict = { final_status = final_status, diagnostics = request.diagnostics:sub(1, 65536) }
  master.tracking_url = request.tracking_url ~= "" and request.tracking_url:sub(1, 4096)
    or master.tracking_url
  apps.give_verdict(record, "FINISHED", final_status, master.verdict.diagnostics)
  if masters.is_unmanaged(record) then
    end_attempt(record, "", false)
  end
end

return masters

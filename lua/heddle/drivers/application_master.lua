--- Applications that bring their own ApplicationMaster: launching it, its attempts, and its coming and going.
local Blacklist = require("heddle.drivers.blacklist")
local Budget = require("heddle.scheduler.budget")
local credentials = require("heddle.hadoop.credentials")
local exit_codes = require("heddle.scheduler.exit_codes")
local ids = require("heddle.util.ids")
local log = require("heddle.util.log")
local protobuf = require("heddle.hadoop.protobuf")
local Record = require("heddle.scheduler.apps.record")
local refusal = require("heddle.util.refusal")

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

---@class heddle.MasterRecord: heddle.AppRecord
---@field master heddle.Master
---@field asks_label? string # Of the asks that name none.
---@field blacklist? heddle.Blacklist # While its master waits for a container, having failed before.

---@class heddle.ApplicationMasters: heddle.Driver
---@field private scheduler heddle.HostScheduler
---@field private manager heddle.Manager
local Masters = { marker = "master", submitted_fields = "asks_label", stored_fields = "master" }
Masters.__index = Masters

--- Attempts that a lost node ended are not the master's fault, but they too must end some time.
local MAX_ATTEMPTS = 100

--- Shared by all masters that have never been placed, of which there may be a million.
local NO_RUNS = {}

---@param manager heddle.Manager
---@return heddle.ApplicationMasters
function Masters.new(manager)
  return setmetatable({ manager = manager, scheduler = manager.scheduler }, Masters)
end

--- The blacklist is for the master alone, and goes once that is placed.
---@param record heddle.MasterRecord
---@param is_restored? boolean
function Masters:avoid_failed_hosts(record, is_restored)
  local blacklist = Blacklist.new(self.manager, record)
  for _, host in ipairs(record.master.failed_hosts) do
    blacklist:add(host)
  end
  if is_restored then
    blacklist:await_nodes()
  end
  record.blacklist = blacklist
  blacklist:apply()
end

---@param record heddle.MasterRecord
local function drop_blacklist(record)
  if record.blacklist then
    record.blacklist:clear()
    record.blacklist = nil
  end
end

--- Its master has a container, or needs none, and now has only so long to register.
---@param record heddle.MasterRecord
function Masters:note_launch(record)
  if record.attempt_state == "SCHEDULED" then -- A restored one may be further on.
    self.scheduler.apps:transition(record, "launch")
  end
  self.manager.launcher:expect_master(record, false)
end

---@param record heddle.MasterRecord
---@param is_restored? boolean
function Masters:await_master(record, is_restored)
  if record.master.failed_hosts then
    self:avoid_failed_hosts(record, is_restored)
  end
  if record.master_kind == Record.MASTER_UNMANAGED then
    self:note_launch(record)
  else
    local size = self.scheduler:vector(record.launch.size)
    self.scheduler.writer:request(
      record.object,
      { size = size, count = 1, priority = 0, master = true, label = record.label }
    )
  end
end

---@param record heddle.MasterRecord
function Masters:begin_attempt(record)
  local master = record.master
  master.host, master.rpc_port, master.tracking_url, master.registered = nil, nil, nil, nil
  master.began = self.scheduler:now()
  self.scheduler.records:save(record)
  local ok, problem = refusal.catch(self.await_master, self, record)
  if not ok then
    self.scheduler.apps:fail(record, problem.message)
  end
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
function Masters:master_size(submission)
  local size = master_request(submission).size or submission.master_size
  if submission.unmanaged then
    return self.scheduler:normalize(self.scheduler:vector({}))
  elseif not size or not submission.master then
    refusal.raise("the submission does not say how large its master is, or how to launch it")
  end
  return self.scheduler:normalize(protobuf.vector(size, self.scheduler.engine))
end

---@param submission table
---@return integer
function Masters:failures_allowed(submission)
  local most = self.scheduler:setting("yarn.resourcemanager.am.max-attempts")
  if submission.unmanaged then
    return 1
  end
  return submission.max_attempts > 0 and math.min(submission.max_attempts, most) or most
end

---@param account heddle.Account
---@param submission table
---@return heddle.MasterRecord
function Masters:submit(account, submission)
  local earlier = self.scheduler.records:numbered(submission.id.number) --[[@as heddle.MasterRecord?]]
  if submission.id.cluster_timestamp ~= self.scheduler.timestamp then
    refusal.raise("the application's id was issued by an earlier manager")
  elseif earlier and earlier.user == account.user and earlier.master then
    return earlier -- Clients submit again when they miss the reply.
  end
  local queue, reservation =
    submission.queue ~= "" and submission.queue or "default", submission.reservation
  if reservation then
    queue = self.scheduler.policies.bookings:queue_of(
      ids.reservation(reservation.cluster_timestamp, reservation.number),
      queue
    )
  end
  local context = not submission.unmanaged and submission.master or nil
  if context then
    credentials.check(context.credentials)
  end
  self.manager.store:require_working()
  local size = self:master_size(submission)
  local record = self.scheduler.apps:submit(account, self, {
    number = submission.id.number,
    name = submission.name,
    type = submission.type,
    tags = submission.tags,
    queue = queue,
    priority = submission.priority and submission.priority.value or 0,
    master_kind = submission.unmanaged and Record.MASTER_UNMANAGED or Record.MASTER_IN_CONTAINER,
    label = self.scheduler.labels:check(
      (master_request(submission).label or ""):match("%S+") or submission.label
    ),
    asks_label = self.scheduler.labels:check(submission.label),
    lifetime = submission.lifetimes[1] and submission.lifetimes[1].seconds,
    master = { runs = NO_RUNS, failures_left = self:failures_allowed(submission) },
    launch = {
      context = context,
      keeps_tokens = submission.cancels_tokens == false or nil,
      log_aggregation = submission.log_aggregation,
      acls = submission.master and submission.master.acls or {},
      size = self.scheduler:amounts(size),
    },
  })
  if not record.finished then
    self:begin_attempt(record)
  end
  return record
end

---@param record heddle.MasterRecord
---@param run? heddle.Run
function Masters:placed(record, _, run)
  drop_blacklist(record)
  if not run then
    return
  end
  local submitted, context = record.launch.context, {}
  for field, value in pairs(submitted) do
    context[field] = value
  end
  context.credentials =
    credentials.add(submitted.credentials, self.manager.launcher:master_token(record))
  context.environment = table.move(submitted.environment, 1, #submitted.environment, 3, {
    { name = "APPLICATION_WEB_PROXY_BASE", value = "/proxy/" .. record.id },
    { name = "APP_SUBMIT_TIME_ENV", value = ("%d"):format(record.submitted) },
  })
  record.master.runs = record.master.runs[1] and record.master.runs or {}
  table.insert(record.master.runs, run)
  record.launched = record.launched or self.scheduler:now()
  self.scheduler.records:save(record)
  self:note_launch(record)
  self.manager.node_client:start(record, run, context)
end

--- The attempt is over. The application ends with it, unless it deserves another.
---@param record heddle.MasterRecord
---@param why string
---@param at_fault boolean
function Masters:end_attempt(record, why, at_fault)
  local master = record.master
  master.failures_left = master.failures_left - (at_fault and 1 or 0)
  if master.verdict then
    self.scheduler.apps:finish(record, master.verdict.final_status, master.verdict.diagnostics)
  elseif master.failures_left == 0 or record.attempt == MAX_ATTEMPTS then
    local diagnostics = "Application %s failed %d times; the last time, %s"
    self.scheduler.apps:fail(record, diagnostics:format(record.id, record.attempt, why))
  else
    log.info("%s gets another attempt, because %s", record.id, why)
    master.past = master.past or {}
    master.past[record.attempt] =
      { started = master.began, finished = self.scheduler:now(), why = why:sub(1, 4096) }
    drop_blacklist(record)
    self.scheduler.apps:retry(record)
    self:begin_attempt(record)
  end
end

---@param record heddle.MasterRecord
---@param exit_code integer
---@param why string
function Masters:ended(record, _, exit_code, why)
  local master = record.master
  local run = master.runs[#master.runs]
  local may_be_nodes_fault = exit_code > 0 or exit_codes.is_failed_launch(exit_code, why)
  if run and run.attempt == record.attempt and may_be_nodes_fault then
    master.failed_hosts = master.failed_hosts or {}
    table.insert(master.failed_hosts, run.host)
  end
  self:end_attempt(
    record,
    ("its master exited with exitCode: %d. %s"):format(exit_code, why),
    not exit_codes.is_blameless(exit_code)
  )
end

--- A master that was running is told to register again at its next call, as after YARN's restart.
---@param record heddle.MasterRecord
function Masters:restore(record)
  local master = record.master
  local latest = master.runs[#master.runs]
  master.runs, master.registered = latest and master.runs or NO_RUNS, nil
  if record.finished then
    return
  end
  self.scheduler.apps:put_back(record)
  if not latest or latest.attempt ~= record.attempt then
    return self:await_master(record, true)
  end
  self:note_launch(record)
  self.manager.launcher:restore(record, latest, record.launch.size)
end

---@param record heddle.MasterRecord
---@return number
function Masters:progress(record)
  return self.manager.launcher.master_progress(record)
end

---@param record heddle.MasterRecord
---@return number
function Masters.bytes_kept(_, record)
  return Budget.weigh(record.master)
end

---@param record heddle.MasterRecord
---@param by_ms number
function Masters.step_clock(_, record, by_ms)
  record.master.began = record.master.began and record.master.began + by_ms
end

---@param record heddle.MasterRecord
---@param found table<string, heddle.Run>
function Masters.add_runs(_, record, found)
  for _, run in ipairs(record.master.runs) do
    found[run.id] = run
  end
end

---@param record any
---@param by string
function Masters:fail_attempt(record, by)
  refusal.check(record.master and record.object, record.id .. " has no attempt to fail")
  self:end_attempt(record, "its attempt was failed by " .. by, true)
end

---@param record heddle.MasterRecord
function Masters:note_silence(record)
  self:end_attempt(
    record,
    "its master was silent for yarn.am.liveness-monitor.expiry-interval-ms",
    true
  )
end

---@param record heddle.MasterRecord
---@param request table
function Masters:register(record, request)
  local master = record.master
  if master.registered and record.master_kind ~= Record.MASTER_UNMANAGED then
    local complaint = "Application Master is already registered : %s"
    refusal.raise_as("InvalidApplicationMasterRequestException", complaint, record.id)
  end
  master.registered, master.host, master.rpc_port = true, request.host:sub(1, 255), request.rpc_port
  master.tracking_url = request.tracking_url ~= "" and request.tracking_url:sub(1, 4096) or "N/A"
  self.scheduler.apps:start(record)
  self.manager.launcher:expect_master(record, true)
end

--- A launched master still has things to tidy, so its application ends when its container does.
--- Clients see it as finished at once.
---@param record heddle.MasterRecord
---@param request table
function Masters:unregister(record, request)
  local master = record.master
  if record.finished or master.verdict then
    return
  elseif not master.registered then
    refusal.raise_as("ApplicationMasterNotRegisteredException", "the master has not registered")
  end
  local final_status = request.final_status ~= "UNKNOWN" and request.final_status or "UNDEFINED"
  master.verdict = { final_status = final_status, diagnostics = request.diagnostics:sub(1, 65536) }
  master.tracking_url = request.tracking_url ~= "" and request.tracking_url:sub(1, 4096)
    or master.tracking_url
  self.scheduler.apps:conclude(record, "unregister", final_status, master.verdict.diagnostics)
  if record.master_kind == Record.MASTER_UNMANAGED then
    self:end_attempt(record, "", false)
  end
end

return Masters

--- What operators and scripts do to a running cluster, and when it may be said to be done.
local C = require("heddle.native").C
local apps = require("heddle.scheduler.apps")
local audit = require("heddle.daemon.security.audit")
local deeds = require("heddle.scheduler.actions")
local ffi = require("ffi")
local fibers = require("heddle.daemon.fibers")
local ids = require("heddle.util.ids")
local lifetimes = require("heddle.scheduler.apps.lifetimes")
local log = require("heddle.util.log")
local nodes = require("heddle.daemon.nodes.tracker")
local policy_rows = require("heddle.scheduler.policies.rows")
local records = require("heddle.scheduler.apps.records")
local refusal = require("heddle.util.refusal")
local reloads = require("heddle.daemon.reloads")
local roster = require("heddle.daemon.nodes.host_lists")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")
local text = require("heddle.util.text")

local operations = {}

local CHEAP_COMMIT_SECONDS = 0.001

local verbs = {}

function verbs.drain(action)
  action.idle = true
  for _, node in ipairs(server.cluster:find_nodes(action.target)) do
    local address, drains = ffi.string(node.address), action.verb == "drain"
    if nodes.is_drained(address) ~= drains then
      action.idle = false
      C.engine_drain_node(server.engine, node, drains or roster.is_retiring(address))
      nodes.save(node, drains)
    end
  end
end
verbs.resume = verbs.drain

function verbs.kill(action)
  apps.kill(records.find(action.target), action.by, action.detail)
end

function verbs.move(action)
  local record = records.find(action.target)
  local ok, problem = refusal.catch(apps.move, record, action.detail)
  if not ok and action.or_kill and problem.kind ~= "throttled" then
    apps.kill(
      record,
      action.by,
      ("%s, and it cannot be moved: %s"):format(action.or_kill, problem.message)
    )
  elseif not ok then
    error(problem)
  end
end

for verb, deed in pairs(deeds) do
  verbs[verb] = function(action)
    deed(server.cluster, action)
  end
end

function verbs.preempt(action)
  local container = deeds.preempt(server.cluster, action)
  local record = container and records.find(ids.app_of_container(action.target) --[[@as string]])
  if container and record then
    apps.count_preemption(record, container)
  end
end

function verbs.disable(action)
  local is_disabled = action.verb == "disable" or nil
  server.cluster.policies:adjust("disabled", action.target, is_disabled, reloads.breathe)
  policy_rows.save()
end
verbs.enable = verbs.disable

function verbs.override(action)
  local policies, changes = server.cluster.policies, action.detail
  local expires = changes.ttl and server.now() / 1000 + text.seconds(changes.ttl)
  changes.ttl = nil
  local override = next(changes) and { changes = changes, expires = expires, by = action.by }
  policies:adjust("overrides", action.target, override, reloads.breathe)
  policy_rows.save()
end

--- Takes an action, and logs who asked for it.
---@param action heddle.Action
---@param actor heddle.Actor
---@return string # What was done.
function operations.act(action, actor)
  local deed = ("%s %s"):format(action.verb, action.target)
  if type(action.detail) == "table" then
    for _, key in ipairs(text.sorted_keys(action.detail)) do
      deed = ("%s %s=%s"):format(deed, key, action.detail[key])
    end
  elseif action.detail then
    deed = deed .. " " .. action.detail
  end
  local ok, problem = refusal.catch(verbs[action.verb], action)
  if not ok then
    refusal.raise_as(problem.kind, "cannot %s: %s", deed, problem.message)
  elseif not action.idle then
    log.info("%s: %s", action.by, text.printable(deed))
    audit.done(actor, action.verb, deed:sub(#action.verb + 2))
  end
  return deed
end

--- Takes the actions that scripts have proposed, and saves their state along with those.
local function take_news()
  local policies = server.cluster.policies
  for _, action in ipairs(policies:take_news() or {}) do
    local ok, problem = refusal.catch(operations.act, action, { user = action.by })
    if not ok then
      log.warn("%s: %s", action.by, problem.message)
    end
  end
  policy_rows.save_states()
end

local function recover_if_failed()
  local policies = server.cluster.policies
  local is_under_way = policies.is_changing and policies.vm.shared.is_failure_known
  if policies:has_failed() and not is_under_way then
    fibers.spawn(reloads.recover)
  end
end

--- Replaces a policy VM that has ended, gives unfinished work its turn, and takes what came of that.
function operations.attend_to_policy()
  recover_if_failed()
  server.cluster.policies:go_on()
  take_news()
end

--- Waits until all that has been done is stored, with the scripts' state as it is now.
---@return string? failure
function operations.settle()
  local policies = server.cluster.policies
  if policies.commit_seconds > CHEAP_COMMIT_SECONDS then
    fibers.watch({}, math.ceil(policies.commit_seconds * 1000)) -- Others may then share the commit.
  end
  policies:commit_state()
  take_news()
  return store.settle()
end

--- Comes before telling anybody that a change has been made.
function operations.acknowledge()
  local failure = operations.settle()
  if failure then
    local complaint = "%s. The change is in force, but a crash would undo it until it is stored"
    refusal.raise_as("unavailable", complaint, failure)
  end
end

--- The same for a submission, which is withdrawn if it cannot be stored.
---@param record heddle.Record
function operations.acknowledge_submission(record)
  local failure = operations.settle()
  if failure and not record.acknowledged then
    apps.finish(record, "FAILED", "FAILED", "it is not accepted, because " .. failure)
    refusal.raise_as("unavailable", "%s", record.diagnostics)
  end
  record.acknowledged = true
end

local function expire_overrides()
  local policies = server.cluster.policies
  for _, path in ipairs(policies:expire_overrides(server.now() / 1000, reloads.breathe)) do
    log.info("the override of %s has expired", path)
    policy_rows.save()
  end
end

function operations.tick()
  recover_if_failed()
  take_news()
  fibers.spawn(expire_overrides)
  records.save_meters()
  roster.tick()
  lifetimes.expire(apps.kill)
  reloads.watch_files()
end

return operations

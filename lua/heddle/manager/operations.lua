--- What operators and scripts do to a running cluster: reload, roll back, and act.
local accounts = require("heddle.manager.accounts")
local apps = require("heddle.manager.apps")
local bundles = require("heddle.cluster.bundle")
local C = require("heddle.native").C
local engine_settings = require("heddle.config.engine_settings")
local ffi = require("ffi")
local fibers = require("heddle.manager.fibers")
local keys = require("heddle.config.keys")
local log = require("heddle.util.log")
local refusal = require("heddle.util.refusal")
local server = require("heddle.manager.server")
local text = require("heddle.util.text")

local operations = {}

--- What the watched files looked like when they were last read, and a second ago.
local files_loaded, files_seen

--- A rollback holds until somebody asks for a reload, whatever the files do.
local rolled_back = false

---@return string
local function look_at_files()
  local _, paths = refusal.catch(bundles.paths, server.config)
  local marks = {}
  for index, path in ipairs(paths) do
    local status = C.file_status(path)
    marks[index] = ("%s %s %s"):format(path, status.size, status.changed_ns)
  end
  return table.concat(marks, "\n")
end

---@param report table
---@param what string
local function log_report(report, what)
  log.info("generation %d rules: %s", report.generation, what)
  for _, change in ipairs(report.changes) do
    log.info("  %s", change)
  end
  for _, warning in ipairs(report.warnings) do
    log.warn("%s", warning)
  end
end

---@param config heddle.Config
local function warn_of_fixed_settings(config)
  local settings = engine_settings(config)
  local size = ffi.sizeof(settings)
  if ffi.string(settings, size) ~= ffi.string(server.settings.engine, size) then
    local warning = "changes to resources, allocation limits, the calculator, locality and timeouts "
      .. "take effect when the manager restarts"
    table.insert(config.warnings, warning)
  end
end

--- Puts a configuration's queues and scripts in charge, or raises a refusal and changes nothing.
---@param config heddle.Config
---@param what string
---@param breathe? fun()
---@return table report
function operations.load(config, what, breathe)
  warn_of_fixed_settings(config)
  local bundle = bundles.read(config)
  if breathe then
    breathe()
  end
  local report = server.cluster.policies:load(bundle, breathe)
  report.warnings =
    table.move(report.warnings, 1, #report.warnings, #config.warnings + 1, config.warnings)
  server.config, rolled_back = config, false
  accounts.forget()
  log_report(report, what)
  return report
end

local function breathe_once()
  fibers.watch({}, 1)
end

---@param by string
---@return table report
function operations.reload(by)
  files_loaded = look_at_files()
  local ok, report = refusal.catch(function()
    return operations.load(server.config:reread(), "reloaded by " .. by, breathe_once)
  end)
  if not ok then
    log.warn("the reload by %s is refused: %s", by, report.message)
    error(report)
  end
  return report
end

---@param by string
---@return table report
function operations.rollback(by)
  local report = server.cluster.policies:rollback()
  rolled_back = true
  log_report(report, "rolled back by " .. by)
  return report
end

--- Reloads once the files have changed and then stood still, so as not to catch a save half done.
function operations.watch_files()
  if not keys.read(server.config, "heddle.policy.watch") then
    return
  end
  local before = files_seen
  files_seen = look_at_files()
  files_loaded = files_loaded or files_seen
  if files_seen == before and files_seen ~= files_loaded and not rolled_back then
    refusal.catch(operations.reload, "the watch on the directory")
  end
end

local verbs = {}

function verbs.drain(action)
  for _, node in ipairs(server.cluster:find_nodes(action.target)) do
    action.idle = node.draining == (action.verb == "drain")
    C.engine_drain_node(server.engine, node, action.verb == "drain")
  end
end
verbs.resume = verbs.drain

function verbs.kill(action)
  apps.kill(apps.find(action.target), action.by, action.detail)
end

function verbs.move(action)
  apps.move(apps.find(action.target), action.detail)
end

function verbs.disable(action)
  local policies = server.cluster.policies
  policies:adjust(policies.disabled, action.target, action.verb == "disable" or nil)
end
verbs.enable = verbs.disable

function verbs.override(action)
  local policies, changes = server.cluster.policies, action.detail
  local expires = changes.ttl and server.now() / 1000 + text.seconds(changes.ttl)
  changes.ttl = nil
  policies:adjust(
    policies.overrides,
    action.target,
    next(changes) and { changes = changes, expires = expires, by = action.by }
  )
end

--- Takes an action, and logs who asked for it.
---@param action heddle.Action
---@return string # What was done.
function operations.act(action)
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
  end
  return deed
end

--- Replaces a policy VM that has ended, and takes the actions that scripts have proposed.
function operations.attend_to_policy()
  local policies = server.cluster.policies
  local failure = policies:recover()
  if failure then
    log.warn("%s", failure)
  end
  for _, action in ipairs(policies:take_news() or {}) do
    local ok, problem = refusal.catch(operations.act, action)
    if not ok then
      log.warn("%s: %s", action.by, problem.message)
    end
  end
end

function operations.tick()
  operations.attend_to_policy()
  for _, path in ipairs(server.cluster.policies:expire_overrides(server.now() / 1000)) do
    log.info("the override of %s has expired", path)
  end
  operations.watch_files()
end

return operations

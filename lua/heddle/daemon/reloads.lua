--- Putting a configuration's queues and scripts in charge: at the start, on request, or when the
--- files change.
local accounts = require("heddle.daemon.security.accounts")
local audit = require("heddle.daemon.security.audit")
local bundles = require("heddle.scheduler.policies.bundle")
local C = require("heddle.native").C
local engine_settings = require("heddle.config.engine_settings")
local ffi = require("ffi")
local fibers = require("heddle.daemon.fibers")
local keys = require("heddle.config.keys")
local log = require("heddle.util.log")
local policy_rows = require("heddle.scheduler.policies.rows")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")
local turnstile = require("heddle.daemon.semaphore")

local reloads = {}

local WAIT_MS, MOST_WAITS = 20, 3000

--- Each reads the files when its turn comes, so that the last to be asked for has the latest.
local one_at_a_time = turnstile(1)

--- Since the manager started.
reloads.tally = { done = 0, refused = 0, rolled_back = 0 }

--- The latest reload, if it was refused.
---@type {at: number, why: string}?
reloads.last_refusal = nil

--- What the watched files looked like when they were last read, and a second ago.
local files_loaded, files_seen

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
  if ffi.string(settings, ffi.sizeof(settings)) ~= server.engine_settings then
    local warning = "changes to resources, allocation limits, the calculator, locality and timeouts "
      .. "take effect when the manager restarts"
    table.insert(config.warnings, warning)
  end
end

--- Makes a bundle the next generation, or raises a refusal and changes nothing.
---@param config heddle.Config
---@param bundle heddle.Bundle
---@param options {what: string, breathe: function?, predecessors: heddle.Queue[]?, replaces: heddle.Config?}
---@return table report
local function load(config, bundle, options)
  local policies, digest = server.cluster.policies, bundles.digest(bundle)
  local report = policies:load(bundle, options.breathe, options.predecessors)
  report.warnings =
    table.move(report.warnings, 1, #report.warnings, #config.warnings + 1, config.warnings)
  policies:current().loaded, policies:current().cause = server.now(), options.what
  policies.loaded_digest, policies.rolled_back = digest, false
  -- An administrator may have had the settings read again since this configuration was.
  server.config = server.config == (options.replaces or server.config) and config or server.config
  policy_rows.save()
  accounts.forget()
  log_report(report, options.what)
  return report
end

--- A restart may drop or reshape any queue that has no applications.
---@return heddle.Queue[]
local function queues_in_use()
  local in_use = {}
  for _, queue in ipairs(server.cluster.policies:queues_before()) do
    queue.details = nil
    in_use[#in_use + 1] = queue.apps > 0 and queue or nil
  end
  return in_use
end

---@param config heddle.Config
local function load_if_changed(config)
  local policies, bundle = server.cluster.policies, bundles.read(config)
  if policies.vm and bundles.digest(bundle) == policies.loaded_digest then
    local warnings = policies.vm.warnings
    table.move(warnings, 1, #warnings, #config.warnings + 1, config.warnings)
    local report =
      { generation = policies:current().number, changes = {}, warnings = config.warnings }
    return log_report(report, "as before the restart")
  end
  local what = "read from " .. (config.directory or "the built-in defaults")
  load(config, bundle, { what = what, predecessors = queues_in_use() })
end

--- The generation that ruled before a restart rules again, unless the files have changed since
--- they were last loaded. If they are then refused, it is better than no manager at all.
---@param config heddle.Config
function reloads.start(config)
  local policies = server.cluster.policies
  function policies.on_fault(note)
    log.warn("%s", note)
    policy_rows.save()
  end
  for _, note in ipairs(policies:failures()) do
    log.warn("%s", note)
  end
  policies:resume()
  if policies.stops > 0 then
    policies.loaded_digest = nil -- The files may have been mended.
  end
  local ok, problem = refusal.catch(load_if_changed, config)
  if not ok and not policies.vm then
    error(problem)
  elseif not ok then
    keys.check(config)
    local warning = "the configuration is refused, so generation %d rules as before: %s"
    policies.last_failure = warning:format(policies:current().number, problem.message)
    log.warn("%s", policies.last_failure)
  end
  policy_rows.save()
end

--- Lets the cluster go on for a moment.
function reloads.breathe()
  fibers.watch({}, 1)
end

--- Rebuilds the policy if a script has been stopped.
function reloads.recover()
  if server.cluster.policies:recover(reloads.breathe) then
    log.info("the policy has been rebuilt")
  end
end

--- Requests wait while there is no policy to answer them.
function reloads.await_policy()
  for _ = 1, MOST_WAITS do
    if not server.cluster.policies:has_failed() then
      return
    end
    fibers.watch({}, WAIT_MS)
  end
end

---@param by string
---@return table report
local function reload_files(by)
  local replaced, config = server.config, server.config:reread()
  warn_of_fixed_settings(config)
  local bundle = bundles.read(config)
  reloads.breathe()
  local what = "reloaded by " .. by
  return load(config, bundle, { what = what, breathe = reloads.breathe, replaces = replaced })
end

---@param by string
---@return table report
function reloads.reload(by)
  files_loaded = look_at_files()
  local ok, report = refusal.catch(one_at_a_time, reload_files, by)
  local outcome = ok and "done" or "refused"
  reloads.tally[outcome] = reloads.tally[outcome] + 1
  reloads.last_refusal = not ok and { at = server.now(), why = report.message } or nil
  if not ok then
    log.warn("the reload by %s is refused: %s", by, report.message)
    error(report)
  end
  return report
end

--- For a reload that nobody waits for: the logs are all that hear of it.
---@param by string
function reloads.reload_unasked(by)
  refusal.catch(audit.attempt, { user = by }, "reload", nil, function()
    reloads.reload(by)
  end)
end

--- A rollback holds until somebody asks for a reload, whatever the files do.
---@param by string
---@return table report
function reloads.rollback(by)
  local report = one_at_a_time(function()
    return server.cluster.policies:rollback(reloads.breathe)
  end)
  server.cluster.policies.rolled_back = true
  reloads.tally.rolled_back = reloads.tally.rolled_back + 1
  policy_rows.save()
  log_report(report, "rolled back by " .. by)
  return report
end

--- Reloads once the files have changed and then stood still, so as not to catch a save half done.
function reloads.watch_files()
  if not keys.read(server.config, "heddle.policy.watch") then
    return
  end
  local before = files_seen
  files_seen = look_at_files()
  files_loaded = files_loaded or files_seen
  local changed = files_seen == before and files_seen ~= files_loaded
  if changed and not server.cluster.policies.rolled_back then
    reloads.reload_unasked("the watch on the directory")
  end
end

return reloads

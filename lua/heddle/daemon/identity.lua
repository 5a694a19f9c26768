--- A manager's start: the cluster's identity, and all else that the store has, brought back.
local Instance = require("heddle.drivers.service.instance")
local apps = require("heddle.scheduler.apps")
local delegation = require("heddle.daemon.security.delegation_tokens")
local ffi = require("ffi")
local jobs = require("heddle.drivers.job")
local labels = require("heddle.scheduler.labels")
local log = require("heddle.util.log")
local masters = require("heddle.drivers.application_master")
local native = require("heddle.native")
local nodes = require("heddle.daemon.nodes.tracker")
local policy_rows = require("heddle.scheduler.policies.rows")
local reconciler = require("heddle.drivers.service.reconciler")
local records = require("heddle.scheduler.apps.records")
local refusal = require("heddle.util.refusal")
local reservations = require("heddle.scheduler.reservations")
local roster = require("heddle.daemon.nodes.host_lists")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")
local tokens = require("heddle.daemon.security.tokens")

local C = native.C

local recovery = {}

--- Of the rows' keys and fields. core/store/sqlite.c has one for the file.
local VERSION = 1

--- A container's number has its epoch from bit 40 up, and has to fit a double.
local EPOCHS = 2 ^ 13

local KEYS = { "master_key", "node_key", "container_key" }

---@return table
local function new_identity()
  ---@type table<string, any>
  local identity = { version = VERSION, timestamp = tonumber(C.clock_now()), starts = 0 }
  for _, name in ipairs(KEYS) do
    local secret = native.new("struct secret")
    C.secret_generate(secret)
    identity[name] = { id = secret.id, bytes = ffi.string(secret.bytes, secret.size) }
  end
  return identity
end

--- Counts this start, and completes the settings with what every manager of this store shares.
---@param rows table<string, any>
---@param settings any # A struct manager_settings.
function recovery.identify(rows, settings)
  local identity = rows.cluster or new_identity()
  if identity.version > VERSION then
    local complaint = "the store in %s has rows of version %d, from a later Heddle"
    refusal.raise(complaint, server.state_directory, identity.version)
  end
  settings.engine.cluster_timestamp = identity.timestamp
  settings.engine.epoch = identity.starts % EPOCHS
  for _, name in ipairs(KEYS) do
    local key = identity[name]
    settings[name].id, settings[name].size = key.id, #key.bytes
    ffi.copy(settings[name].bytes, key.bytes, #key.bytes)
  end
  settings.delegation_key = C.secret_for(settings.master_key, "delegation tokens")
  identity.starts = identity.starts + 1
  settings.starts, server.timestamp = identity.starts, identity.timestamp
  store.put("cluster", identity)
end

--- An application may not suit the configuration any more. That is no reason not to start.
---@param record heddle.Record
---@param rows table<string, any>
local function resume(record, rows)
  local driver = record.master and masters or record.service and reconciler or jobs
  local ok, problem = refusal.catch(driver.restore, record, rows)
  if not ok and problem.kind == "fault" then
    error(problem)
  elseif not ok then
    apps.finish(record, "FAILED", "FAILED", "it cannot go on after a restart: " .. problem.message)
  end
end

--- Fills the engine, which has no policy yet.
---@param rows table<string, any>
function recovery.restore(rows)
  policy_rows.restore(rows)
  tokens.restore(rows)
  delegation.restore(rows)
  reservations.restore(rows)
  Instance.restore(rows)
  labels.restore(rows)
  roster.restore(rows)
  nodes.restore(rows)
  local finished, unfinished = records.restore(rows)
  for _, record in ipairs(finished) do
    resume(record, rows)
    records.retire(record)
  end
  for _, record in ipairs(unfinished) do
    resume(record, rows)
  end
  rows.app = nil
  if server.settings.starts > 1 then
    local engine = server.engine
    local summary = "the store has %d unfinished applications, and %d containers on %d nodes"
    log.info(summary, engine.app_pool.count, engine.container_pool.count, engine.node_pool.count)
  end
end

return recovery

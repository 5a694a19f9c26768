--- A manager: a scheduler on the system's clock, with a store and real containers, behind its
--- protocols. It starts the C half (core/manager), and handles each event that that passes on.
local Accounts = require("heddle.daemon.security.accounts")
local ApplicationMasters = require("heddle.drivers.application_master")
local Audit = require("heddle.daemon.security.audit")
local BlockingCalls = require("heddle.daemon.blocking_calls")
local daemon_settings = require("heddle.config.daemon_settings")
local DelegationTokens = require("heddle.daemon.security.delegation_tokens")
local ffi = require("ffi")
local Fibers = require("heddle.daemon.fibers")
local files = require("heddle.util.files")
local Forks = require("heddle.daemon.forks")
local HANDLERS = require("heddle.daemon.events")
local HostLists = require("heddle.daemon.nodes.host_lists")
local identify_cluster = require("heddle.daemon.cluster_identity")
local Jobs = require("heddle.drivers.job")
local Kerberos = require("heddle.daemon.security.kerberos")
local Launcher = require("heddle.daemon.launcher")
local log = require("heddle.util.log")
local native = require("heddle.native")
local NodeClient = require("heddle.daemon.nodes.node_client")
local NodeTracker = require("heddle.daemon.nodes.tracker")
local refusal = require("heddle.util.refusal")
local Reloads = require("heddle.daemon.reloads")
local ReplSessions = require("heddle.daemon.repl_sessions")
local Scheduler = require("heddle.scheduler")
local Services = require("heddle.drivers.service")
local Store = require("heddle.daemon.store")
local TokenRenewer = require("heddle.daemon.security.token_renewer")
local Tokens = require("heddle.daemon.security.tokens")

local C = native.C

---@class heddle.Manager
---@field core any # The struct manager.
---@field settings any # The struct manager_settings that it started with.
---@field state_directory string
---@field started number # Milliseconds since 1970.
---@field pages_being_proxied integer
---@field scheduler heddle.HostScheduler
---@field store heddle.Store
---@field fibers heddle.Fibers
---@field calls heddle.BlockingCalls
---@field forks heddle.Forks
---@field launcher heddle.Launcher
---@field node_client heddle.NodeClient
---@field node_tracker heddle.NodeTracker
---@field host_lists heddle.HostLists
---@field reloads heddle.Reloads
---@field repl_sessions heddle.ReplSessions
---@field accounts heddle.Accounts
---@field audit heddle.Audit
---@field tokens heddle.Tokens
---@field kerberos heddle.Kerberos
---@field delegation_tokens heddle.DelegationTokens
---@field token_renewer heddle.TokenRenewer
---@field jobs heddle.Jobs
---@field masters heddle.ApplicationMasters
---@field services heddle.Services
local Manager = {}
Manager.__index = Manager

local CHEAP_COMMIT_SECONDS = 0.001

---@private
---@param config heddle.Config
function Manager:assemble(config)
  self.fibers = Fibers.new(self.core)
  self.launcher = Launcher.new(self)
  self.scheduler = Scheduler.new({
    engine = C.manager_engine(self.core),
    core = self.core,
    config = config,
    clock = self.fibers,
    store = self.store,
    launcher = self.launcher,
    log = log,
    on_action = function(action, actor, subject)
      if not action.idle then
        self.audit:done(actor, action.verb, subject)
      end
    end,
  })
  self.calls, self.forks = BlockingCalls.new(self), Forks.new(self)
  self.node_client, self.node_tracker = NodeClient.new(self), NodeTracker.new(self)
  self.host_lists, self.repl_sessions = HostLists.new(self), ReplSessions.new(self)
  self.accounts, self.audit, self.tokens = Accounts.new(self), Audit.new(self), Tokens.new(self)
  self.kerberos, self.delegation_tokens = Kerberos.new(self), DelegationTokens.new(self)
  self.token_renewer, self.reloads = TokenRenewer.new(self), Reloads.new(self)
  self.jobs = self.scheduler.apps:register(Jobs.new(self))
  self.masters = self.scheduler.apps:register(ApplicationMasters.new(self))
  self.services = self.scheduler.apps:register(Services.new(self))
end

---@private
---@param rows heddle.Rows
function Manager:restore(rows)
  self.tokens:restore(rows)
  self.delegation_tokens:restore(rows)
  self.services:restore_instances(rows)
  self.host_lists:restore(rows)
  self.scheduler:restore(rows)
  if self.settings.starts > 1 then
    local engine = self.scheduler.engine
    local summary = "the store has %d unfinished applications, and %d containers on %d nodes"
    log.info(summary, engine.app_pool.count, engine.container_pool.count, engine.node_pool.count)
  end
end

---@param settings any
---@return string
local function web_addresses(settings)
  local plain = ("%s:%d"):format(ffi.string(settings.web.ip), settings.web.port)
  if settings.certificate == nil then
    return plain
  end
  local secure = ("https://%s:%d"):format(
    ffi.string(settings.secure_web.ip),
    settings.secure_web.port
  )
  return settings.serves_http and ("%s, and %s"):format(plain, secure) or secure
end

--- It has all that its store has, but no policy and no open port.
---@param config heddle.Config
---@return heddle.Manager
function Manager.new(config)
  local self = setmetatable({ pages_being_proxied = 0 }, Manager)
  self.settings = daemon_settings.manager(config)
  self.state_directory = daemon_settings.state_directory(config)
  files.make_directory(self.state_directory)

  local store, rows = Store.open(self.state_directory)
  self.store = store
  identify_cluster(self, rows)
  self.core = C.manager_create(self.settings, store.journal)
  self:assemble(config)
  self.started = self.scheduler:now()
  self:restore(rows)
  return self
end

--- Opens the ports only once the policy is loaded and this start is stored.
function Manager:start()
  self.reloads:start()
  self.store:flush_now()
  native.check(C.manager_listen(self.core, self.state_directory, native.err))
  log.info("the manager is listening; its web address is %s", web_addresses(self.settings))
end

--- Handles one event. Returns false if that was the signal to stop.
---@return boolean
function Manager:handle_event()
  local event = C.manager_next_event(self.core)
  if event.kind == C.EVENT_STOP then
    return false
  end
  self.fibers:spawn(HANDLERS[tonumber(event.kind)], self, event, ffi.string(event.text, event.size))
  return true
end

--- Waits until all that has been done is stored, with the scripts' state as it is now.
---@return string? failure
function Manager:store_changes()
  local policies = self.scheduler.policies
  if policies.commit_seconds > CHEAP_COMMIT_SECONDS then
    self.fibers:sleep(math.ceil(policies.commit_seconds * 1000)) -- Others may then share the commit.
  end
  policies:commit_state()
  self.scheduler:take_actions()
  return self.store:settle()
end

--- The microseconds of each pass of the placement loop that placed something.
---@return any # A struct histogram.
function Manager:placement_passes()
  return C.manager_passes(self.core)
end

--- Containers go on running, and the next manager takes them over.
function Manager:stop()
  local is_stored, failure = false, nil
  self.scheduler.records:save_meters(true)
  self.fibers:spawn(function()
    failure = self:store_changes()
    is_stored = true
  end)
  while not is_stored do
    self:handle_event()
  end
  self.store:close()
  os.remove(self.state_directory .. "/repl.sock")
  if failure then
    refusal.raise("the manager has stopped without storing its last changes: %s", failure)
  end
  log.info("the manager has stopped")
end

return Manager

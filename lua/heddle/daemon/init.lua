--- The manager's Lua half: it starts the C half, and handles each event that that passes on.
local Cluster = require("heddle.scheduler")
local apps = require("heddle.scheduler.apps")
local clock = require("heddle.daemon.clock")
local daemon_settings = require("heddle.config.daemon_settings")
local ffi = require("ffi")
local fibers = require("heddle.daemon.fibers")
local files = require("heddle.util.files")
local health = require("heddle.protocols.monitoring.health")
local http = require("heddle.daemon.http_server")
local log = require("heddle.util.log")
local masters = require("heddle.drivers.application_master")
local native = require("heddle.native")
local nodes = require("heddle.daemon.nodes.tracker")
local operations = require("heddle.daemon.operations")
local reconciler = require("heddle.drivers.service.reconciler")
local records = require("heddle.scheduler.apps.records")
local recovery = require("heddle.daemon.identity")
local refusal = require("heddle.util.refusal")
local reloads = require("heddle.daemon.reloads")
local repl = require("heddle.daemon.repl_sessions")
local routes = require("heddle.protocols.routes")
local serve_rpc = require("heddle.daemon.rpc_server")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")

local C = native.C

local manager = {}

--- Wraps a handler of events about an attempt, which may be over by the time that they arrive.
---@param handle fun(record: heddle.Record, number: number, code: integer, text: string)
---@return fun(event: any, text: string)
local function of_current_attempt(handle)
  return function(event, text)
    local record = records.numbered(event.app)
    if record and record.object and record.attempt == event.attempt then
      handle(record, tonumber(event.number) --[[@as number]], event.code, text)
    end
  end
end

--- An event is valid only until its handler first waits.
local HANDLERS = {
  [C.EVENT_RPC] = function(event)
    local call = native.cast("struct rpc_call *", event.subject)
    reloads.await_policy()
    serve_rpc(call)
  end,
  [C.EVENT_HTTP] = function(event)
    local request = native.cast("struct http_request *", event.subject)
    if not health.is_check(ffi.string(request.path)) then
      reloads.await_policy()
    end
    http.serve(request, routes, false)
  end,
  [C.EVENT_REPL] = function(event)
    local request = native.cast("struct http_request *", event.subject)
    reloads.await_policy()
    http.serve(request, repl.routes, true)
  end,
  [C.EVENT_CLOCK_STEP] = function(event)
    clock.stepped(tonumber(event.number) --[[@as number]])
  end,
  [C.EVENT_REPL_CLOSED] = function(event)
    repl.close(tonumber(event.number) --[[@as integer]])
  end,
  [C.EVENT_ANSWER] = function(event, text)
    fibers.answer(tonumber(event.number) --[[@as integer]], event.code, text)
  end,
  [C.EVENT_NODE_REMOVED] = function(_, text)
    nodes.note_removed(text)
  end,
  [C.EVENT_RELOAD] = function()
    reloads.reload_unasked("SIGHUP")
  end,
  [C.EVENT_PLACED] = of_current_attempt(apps.placed),
  [C.EVENT_ENDED] = of_current_attempt(apps.ended),
  [C.EVENT_MASTER_SILENT] = of_current_attempt(masters.fell_silent),
  [C.EVENT_POLICY] = operations.attend_to_policy,
  [C.EVENT_STORED] = store.wake,
  [C.EVENT_TICK] = function()
    operations.tick()
    reconciler.tick()
  end,
}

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

--- Opens the ports only once the policy is loaded and this start is stored.
---@param config heddle.Config
function manager.start(config)
  local settings = daemon_settings.manager(config)
  server.config, server.settings = config, settings
  server.engine_settings = ffi.string(settings.engine, ffi.sizeof(settings.engine))
  server.state_directory = daemon_settings.state_directory(config)
  files.make_directory(server.state_directory)

  local rows = store.open(server.state_directory)
  recovery.identify(rows, settings)
  server.manager = C.manager_create(settings, server.journal)
  server.engine = C.manager_engine(server.manager)
  server.cluster, server.started = Cluster.new(server.engine, false), server.now()
  recovery.restore(rows)
  reloads.start(config)
  reloads.watch_files()
  native.check(C.journal_store_now(server.journal, native.err))

  native.check(C.manager_listen(server.manager, server.state_directory, native.err))
  log.info("the manager is listening; its web address is %s", web_addresses(settings))
end

--- Handles one event. Returns false if that was the signal to stop.
---@return boolean
function manager.handle_event()
  local event = C.manager_next_event(server.manager)
  if event.kind == C.EVENT_STOP then
    return false
  end
  fibers.spawn(HANDLERS[tonumber(event.kind)], event, ffi.string(event.text, event.size))
  return true
end

--- Containers go on running, and the next manager takes them over.
function manager.stop()
  local settled, failure = false, nil
  records.save_all_meters()
  fibers.spawn(function()
    failure = operations.settle()
    settled = true
  end)
  while not settled do
    manager.handle_event()
  end
  C.journal_close(server.journal)
  os.remove(server.state_directory .. "/repl.sock")
  if failure then
    refusal.raise("the manager has stopped without storing its last changes: %s", failure)
  end
  log.info("the manager has stopped")
end

return manager

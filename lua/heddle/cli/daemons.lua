--- `heddle up`, `heddle manager` and `heddle agent`.
local daemon_settings = require("heddle.config.daemon_settings")
local ffi = require("ffi")
local keys = require("heddle.config.keys")
local log = require("heddle.util.log")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")

local C = native.C

--- Waits for its containers to end, and raises why it stopped if that was not by request.
---@param agent any
---@param turn fun()
local function stop_agent(agent, turn)
  C.agent_stop(agent)
  while not C.agent_has_stopped(agent) do
    turn()
  end
  if C.agent_failure(agent) ~= nil then
    refusal.raise("%s", ffi.string(C.agent_failure(agent)))
  end
end

local function turn_loop()
  C.loop_turn(true)
end

---@type heddle.Command
local function run_agent(_, config)
  keys.check(config)
  local settings = daemon_settings.agent(config)
  C.loop_prepare()
  local agent = native.check(C.agent_start(settings, native.err))
  C.memory_release_code()
  repeat
    turn_loop()
  until C.loop_take_signal() == C.LOOP_STOP
  stop_agent(agent, turn_loop)
end

---@type heddle.Command
local function run_manager(_, config)
  local Manager = require("heddle.daemon")
  C.loop_prepare()
  local manager = Manager.new(config)
  manager:start()
  if os.getenv("NOTIFY_SOCKET") then
    os.execute("systemd-notify --ready")
  end
  repeat
    local going_on = manager:handle_event()
  until not going_on
  manager:stop()
end

---@type heddle.Command
local function run_both(_, config)
  local Manager = require("heddle.daemon")
  local settings = daemon_settings.agent(config)
  C.loop_prepare()
  local manager = Manager.new(config)
  manager:start()
  local agent = native.check(C.agent_start(settings, native.err))
  repeat
    local going_on = manager:handle_event()
  until not going_on
  local stopped, problem = refusal.catch(stop_agent, agent, function()
    manager:handle_event()
  end)
  manager:stop()
  if not stopped then
    error(problem)
  end
end

---@param parser table
---@param commands table<string, heddle.Command>
return function(parser, commands)
  parser:command("up", "Run a manager and an agent, in the foreground.")
  parser:command("manager", "Run the manager, in the foreground.")
  parser:command("agent", "Run a node's agent, in the foreground.")
  for name, run in pairs({ up = run_both, manager = run_manager, agent = run_agent }) do
    commands[name] = function(options, config)
      log.set_format(keys.read(config, "heddle.log.format"))
      return run(options, config)
    end
  end
end

--- A scheduler in virtual time, where nothing has to wait, and nothing is stored, logged or launched.
local C = require("heddle.native").C
local Launcher = require("heddle.sim.launcher")
local Scheduler = require("heddle.scheduler")

local function nothing() end

local CLOCK = {
  spawn = function(_, action, ...)
    action(...)
  end,
}

local STORE = setmetatable({ keeps_nothing = true }, {
  __index = function()
    return nothing
  end,
})

local LOG = { info = nothing, warn = nothing }

---@param settings any # A struct engine_settings.
---@param config heddle.Config
---@param start number # Milliseconds since 1970.
---@param logs_scripts? boolean
---@return heddle.HostScheduler
---@return heddle.PretendLauncher
return function(settings, config, start, logs_scripts)
  settings.cluster_timestamp = settings.cluster_timestamp > 0 and settings.cluster_timestamp
    or start
  settings.node_expiry_ms = 0
  local engine = C.engine_create(settings, start)
  local launcher = Launcher.new(engine)
  local scheduler = Scheduler.new({
    engine = engine,
    config = config,
    clock = CLOCK,
    store = STORE,
    launcher = launcher --[[@as heddle.Launcher]],
    log = LOG,
    silences_scripts = not logs_scripts,
    on_action = nothing,
    on_event = nothing,
  })
  scheduler.reservations.timestamp = 0 -- So that their ids are short, and the same in every run.
  return scheduler, launcher
end

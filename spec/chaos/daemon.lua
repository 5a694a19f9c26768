-- One life of the manager or of an agent: its clock, and what comes of its effects.
local ffi = require("ffi")
local files = require("heddle.util.files")
local network = require("spec.chaos.network")
local world = require("spec.chaos.world")

ffi.cdef((files.read("spec/chaos/seams/seams.h", 1):gsub("\n#[^\n]*", "")))

local C = ffi.C

local Daemon = {}
Daemon.__index = Daemon

local MAX_SKEW_MS, SHORTEST_REST_MS = 15000, 400

local function key_of(pointer)
  return tonumber(ffi.cast("uintptr_t", pointer))
end

-- A daemon reads the machine's clock when it starts, so that is when it sees a jump.
-- `handlers` adds to the effects below, and may have `settle`, which follows each disturbance, and
-- `inspect`, which sees each effect.
function Daemon.new(name, place, handlers)
  return setmetatable({
    name = name,
    place = place,
    handlers = handlers,
    skew = not world.is_punctual and world.chance(0.5) and math.random(-MAX_SKEW_MS, MAX_SKEW_MS)
      or 0,
    frozen_until = 0,
    timers = {},
    tokens = {},
    unanswered = {},
  }, Daemon)
end

local effects = {}

function effects.log(daemon, effect)
  local directory = world.directory:gsub("%p", "%%%0") -- Its name differs from run to run.
  world.note("%s: %s", daemon.name, effect.bytes:gsub(directory, "CONF"))
  world.expect(not effect.bytes:find("lua/heddle/"), "a fault: %s", effect.bytes)
end

function effects.exit(daemon)
  daemon:die()
end

function effects.listen(daemon, effect)
  local is_repl = effect.number == network.REPL_PORT
  local port = is_repl and network.port_of(daemon.place.number, effect.number) or effect.number
  network.listen(port, daemon, effect.subject)
end

-- Starting a timer again replaces its last start.
function effects.timer(daemon, effect)
  local key = key_of(effect.subject)
  daemon.timers[key] = effect
  daemon:later(effect.number, function()
    C.seam_fire_timer(effect.subject)
  end, function()
    return daemon.timers[key] == effect
  end)
end

-- A crash can come between the work and the news of it.
function effects.work(daemon, effect)
  daemon.frozen_until =
    math.max(daemon.frozen_until, world.now + (daemon.next_work_freezes_ms or 0))
  daemon.next_work_freezes_ms = nil
  daemon:later(world.duration(daemon.slowest_work_ms or 20), function()
    C.seam_do_work(effect.subject)
    daemon:later(world.duration(5), function()
      C.seam_finish_work(effect.subject)
    end)
  end)
end

-- A standby looks less often than it really does, or that would be most of the simulation.
effects["repeat"] = function(daemon, effect, rest_ms)
  daemon:later(math.max(rest_ms or 0, math.random(SHORTEST_REST_MS)), function()
    local next_ms = tonumber(C.seam_repeat_work(effect.subject))
    if next_ms >= 0 then
      effects["repeat"](daemon, effect, next_ms)
    end
  end)
end

function effects.token(daemon, effect)
  daemon.tokens[key_of(effect.subject)] = effect.bytes
end

function effects.call(daemon, effect)
  local token = daemon.tokens[key_of(effect.subject)]
  local call = { port = effect.number, method = effect.name, body = effect.bytes, token = token }
  network.send(daemon.place, call, function(result)
    daemon:later(0, function()
      local reply, refused = result.reply or "", result.exception ~= nil
      C.seam_conclude_call(effect.subject, result.failure, result.sent, refused, reply, #reply)
    end)
  end)
end

function effects.answer(daemon, effect)
  local result = { sent = true, status = effect.number, reply = effect.bytes }
  if effect.name ~= "" then
    result = { sent = true, exception = effect.name, failure = effect.bytes }
  end
  for index, waiting in ipairs(daemon.unanswered) do
    if waiting.subject == effect.subject then
      return table.remove(daemon.unanswered, index).answer(result)
    end
  end
  world.expect(false, "%s answered a call twice", daemon.name)
end

local function take_effect()
  local effect = C.effect_take()
  if effect ~= nil then
    return {
      kind = ffi.string(effect.kind),
      subject = effect.subject,
      number = tonumber(effect.number),
      name = ffi.string(effect.name),
      bytes = ffi.string(effect.bytes, effect.size),
    }
  end
end

-- Runs some of the daemon's own code.
function Daemon:enter(action)
  C.seam_set_clock(world.START_OF_TIME + world.now + self.skew)
  C.seam_advance_zookeeper(world.now)
  action()
  for effect in take_effect do
    if self.handlers.inspect then
      self.handlers.inspect(self, effect)
    end
    local handle = effects[effect.kind] or self.handlers[effect.kind]
    handle(self, effect)
  end
end

-- Enters it after a delay, or as soon after that as it thaws, unless it has died.
function Daemon:later(delay_ms, action, still_wanted)
  world.after(delay_ms, function()
    if self.dead or (still_wanted and not still_wanted()) then
      return
    elseif world.now < self.frozen_until then
      return self:later(self.frozen_until - world.now, action, still_wanted)
    end
    self:enter(action)
    if self.handlers.settle then
      self.handlers.settle(self)
    end
  end)
end

function Daemon:serve(service, call, answer)
  local waiting = { answer = answer }
  table.insert(self.unanswered, waiting)
  self:later(0, function()
    if call.path then
      waiting.subject = C.seam_serve_request(service, call.path, call.user, call.body)
      return
    end
    local token = call.token
    waiting.subject =
      C.seam_serve_call(service, call.method, call.body, #call.body, token, #(token or ""))
    if waiting.subject == nil then
      waiting.answer = function() end
      answer({ failure = "the token is refused", sent = false, invalid_token = true })
    end
  end)
end

function Daemon:die()
  self.dead = true
  for _, waiting in ipairs(self.unanswered) do
    waiting.answer({ failure = "connection reset", sent = true })
  end
end

return Daemon

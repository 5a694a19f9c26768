-- Calls between places, which may be lost, repeated or late. A place is a machine, or any table;
-- one that is `cut_off` reaches no other.
local json = require("heddle.util.json")
local protobuf = require("heddle.hadoop.protobuf")
local world = require("spec.chaos.world")

local network = { mishaps = 0, managers = 1, REPL_PORT = 1 }

local LATEST_MS, SLOWEST_FAILURE_MS = 25000, 8000

local listeners = {}

-- Each manager's ports are a hundred above the last one's.
function network.port_of(manager_number, port)
  return port + 100 * (manager_number - 1)
end

function network.listen(port, daemon, service)
  listeners[port] = { daemon = daemon, service = service }
end

local function is_cut(from, to)
  return from ~= to and (from.cut_off or to.cut_off)
end

local function befalls(mishap)
  local happens = world.chance(network.mishaps)
  if happens then
    world.count(mishap)
  end
  return happens
end

-- Calls `conclude` once. A call that is `orderly` is never acted on after its caller has given up.
function network.send(from, call, conclude)
  local listener, concluded = listeners[call.port], false
  local daemon = listener and listener.daemon

  local function conclude_after(delay_ms, result)
    world.after(delay_ms, function()
      if not concluded then
        concluded = true
        conclude(result)
      end
    end)
  end
  local function time_out(sent)
    conclude_after(world.duration(SLOWEST_FAILURE_MS), { failure = "timed out", sent = sent })
  end
  local function answer(result)
    if is_cut(from, daemon.place) or befalls("lost replies") then
      time_out(true)
    else
      conclude_after(world.duration(befalls("late replies") and SLOWEST_FAILURE_MS or 5), result)
    end
  end
  local function arrive()
    if daemon.dead or is_cut(from, daemon.place) then
      time_out(true)
    else
      daemon:serve(listener.service, call, answer)
    end
  end

  if not daemon or daemon.dead then
    conclude_after(1, { failure = "connection refused", sent = false })
  elseif is_cut(from, daemon.place) then
    time_out(world.chance(0.5))
  elseif befalls("lost calls") then
    time_out(true)
  elseif not call.orderly and befalls("late calls") then
    time_out(true)
    world.after(world.duration(LATEST_MS), arrive)
  else
    world.after(world.duration(5), arrive)
    if not call.orderly and befalls("repeated calls") then
      world.after(world.duration(LATEST_MS), arrive)
    end
  end
end

local function is_from_standby(result)
  return result.status == 307
    or (result.exception or ""):find("StandbyException")
    or (result.status == 503 and result.reply:find("is a standby"))
end

-- Like Hadoop's clients, each place stays with a manager until a call to it fails.
local function send_and_wait(from, call)
  local guess, is_for_manager = from.manager_guess or 1, call.port < 9000
  call.port = is_for_manager and network.port_of(guess, call.port) or call.port
  local result = world.await(function(wake)
    network.send(from, call, wake)
  end)
  result = is_from_standby(result) and { failure = "it is a standby", sent = false } or result
  if is_for_manager and result.failure and not result.exception then
    from.manager_guess = guess % network.managers + 1
  end
  return result
end

-- For actors. `call` has port, method, token, and the names of its request and reply messages.
-- Returns the reply, or nil and the result.
function network.rpc(from, call, request)
  call.body = protobuf.encode(call.request, request)
  local result = send_and_wait(from, call)
  return result.reply and protobuf.decode(call.reply, result.reply), result
end

-- For actors. A route is Heddle's, unless it starts with a slash. Returns the answer, or nil and the result.
function network.http(user, route, parameters, orderly)
  local result = send_and_wait(network, {
    port = route == "evaluate" and network.REPL_PORT or 8088,
    path = route:find("^/") and route or "/heddle/v1/" .. route,
    user = user,
    body = json.encode(json.object(parameters)),
    orderly = orderly,
  })
  world.expect(result.status ~= 500, "a fault in %s: %s", route, result.reply)
  return result.status == 200 and json.decode(result.reply) or nil, result
end

return network

--- The life of one container of a service: its start, its probes, and its stop.
local C = require("heddle.native").C
local fibers = require("heddle.daemon.fibers")
local Instance = require("heddle.drivers.service.instance")
local ports = require("heddle.drivers.service.ports")
local probes = require("heddle.drivers.service.probes")
local providers = require("heddle.drivers.service.providers")
local refusal = require("heddle.util.refusal")
local runs = require("heddle.daemon.nodes.node_client")
local script = require("heddle.drivers.service.script")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")

local members = {}

local FIRST_POLL_MS, SLOWEST_POLL_MS = 50, 1000

--- Beyond its own time to stop, for its node to say that it has.
local STOP_MARGIN_SECONDS = 5

--- A node that has been silent for longer may be cut off, which is no fault of its containers'.
local SILENCE_MS = 5000

--- Its time to stop begins now.
---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@param fault? string
local function send_stop(instance, member, fault)
  local run = member.run --[[@as heddle.Run]]
  local patience = member.started
      and member.terms.stop_seconds + (run.url and 0 or STOP_MARGIN_SECONDS)
    or 0
  member.stopping, member.ready = { deadline = Instance.now() + patience, fault = fault }, nil
  instance:save_member(member)
  fibers.spawn(function()
    store.wait()
    runs.ask_to_stop(run)
  end)
end

--- Asks it to stop. If it has not by the deadline, `members.enforce_stop` ends it.
---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@param fault? string # Why it counts as a failure.
function members.stop(instance, member, fault)
  if member.run and not member.stopping then
    send_stop(instance, member, fault)
  end
end

--- The last manager may have stored the stop, and died before it told the node.
---@param instance heddle.Instance
---@param member heddle.ServiceMember
function members.resume_stop(instance, member)
  send_stop(instance, member, member.stopping.fault)
end

---@param member heddle.ServiceMember
function members.enforce_stop(member)
  if member.stopping and Instance.now() >= member.stopping.deadline then
    runs.abandon(member.run --[[@as heddle.Run]], C.EXIT_ABORTED, "it did not stop in time")
  end
end

---@param member heddle.ServiceMember
---@param probe {port: string, path: string?}
---@return boolean
---@return string? problem
local function passes(member, probe)
  return probes.answers(
    member.host --[[@as string]],
    member.ports[probe.port] or probe.port,
    probe.path
  )
end

---@param run heddle.Run
---@return boolean
local function is_in_touch(run)
  local node = C.engine_find_node(server.engine, run.host, run.port)
  return node ~= nil
    and not node.doubted
    and server.now() - tonumber(node.last_heartbeat) < SILENCE_MS
end

--- Waits for it to be ready, and then keeps an eye on it until it ends.
---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@param on_ready fun(instance: heddle.Instance)
function members.watch(instance, member, on_ready)
  local run, terms, pause, misses = member.run, member.terms, FIRST_POLL_MS, 0
  local function goes_on()
    return member.run == run and not member.stopping
  end
  while goes_on() and not member.ready and terms.restart ~= "once" do
    local is_ready, problem = Instance.now() >= member.started + terms.settle, nil
    if terms.ready then
      is_ready, problem = passes(member, terms.ready)
    end
    if is_ready and goes_on() then
      member.ready, member.obstacle = true, nil
      instance:save_member(member)
      on_ready(instance)
    elseif goes_on() and Instance.now() > member.started + terms.ready_timeout then
      members.stop(
        instance,
        member,
        ("it was not ready within %g seconds: %s"):format(terms.ready_timeout, problem)
      )
    elseif goes_on() then
      member.obstacle, pause = problem, math.min(pause * 1.3, SLOWEST_POLL_MS)
      fibers.watch({}, math.floor(pause))
    end
  end
  while goes_on() and member.ready and terms.live do
    fibers.watch({}, math.floor(terms.live_interval * 1000))
    if not goes_on() then
      return
    end
    local is_alive, problem = passes(member, terms.live)
    misses = (
      is_alive or not is_in_touch(run --[[@as heddle.Run]])
    ) and 0 or misses + 1
    if goes_on() and misses >= terms.live_failures then
      members.stop(instance, member, ("it failed %d liveness probes: %s"):format(misses, problem))
    end
  end
end

--- Returns whether it has started.
---@param instance heddle.Instance
---@param record heddle.Record
---@param member heddle.ServiceMember
---@param run heddle.Run
---@return boolean
function members.start(instance, record, member, run)
  local definition, earlier_ports = instance:definition_for(member), member.ports
  member.run, member.host, member.ports, member.obstacle = run, run.host, {}, nil
  member.terms, member.revision = definition.roles[member.role], definition.revision
  instance.by_container[run.number] = member
  local ok, context = refusal.catch(function()
    ports.allocate(member, earlier_ports)
    return member.run == run
      and not member.stopping
      and script.context(
        instance,
        member,
        providers.launch(instance, definition, member),
        definition.spec
      )
  end)
  if not ok then
    runs.abandon(run, runs.EXIT_REFUSED, context.message)
  end
  if not (ok and context) then
    return false
  end
  member.started = Instance.now()
  instance:save_member(member)
  instance:note_change()
  runs.start(record, run, context)
  return member.run == run
end

---@param member heddle.ServiceMember
---@param seconds number
function members.step_clock(member, seconds)
  member.started = member.started and member.started + seconds
  member.retry_at = member.retry_at and member.retry_at + seconds
  if member.stopping then
    member.stopping.deadline = member.stopping.deadline + seconds
  end
  if member.ask then
    member.ask.since, member.ask.made = member.ask.since + seconds, member.ask.made + seconds
  end
end

--- Takes away all that was true only while it ran.
---@param instance heddle.Instance
---@param member heddle.ServiceMember
function members.vacate(instance, member)
  if member.run then
    ports.hold(member, false)
    instance.by_container[member.run.number] = nil
  end
  member.run, member.terms, member.started, member.ready, member.stopping = nil, nil, nil, nil, nil
  member.obstacle = nil
end

return members

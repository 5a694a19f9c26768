--- The life of one container of a service: its start, its probes, and its stop.
local exit_codes = require("heddle.scheduler.exit_codes")
local health = require("heddle.drivers.service.health")
local refusal = require("heddle.util.refusal")
local script = require("heddle.drivers.service.script")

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
  member.stopping, member.ready = { deadline = instance:now() + patience, fault = fault }, nil
  instance:save_member(member)
  instance.manager.fibers:spawn(function()
    instance.manager.store:wait()
    instance.manager.node_client:ask_to_stop(run)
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

---@param instance heddle.Instance
---@param member heddle.ServiceMember
function members.enforce_stop(instance, member)
  if member.stopping and instance:now() >= member.stopping.deadline then
    instance.manager.launcher:abandon(
      member.run --[[@as heddle.Run]],
      exit_codes.ABORTED,
      "it did not stop in time"
    )
  end
end

---@param instance heddle.Instance
---@param run heddle.Run
---@return boolean
local function is_in_touch(instance, run)
  local node = instance.scheduler.nodes:at(run.host, run.port)
  return node ~= nil
    and not node.unconfirmed
    and instance.scheduler:now() - tonumber(node.last_heartbeat) < SILENCE_MS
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
    ---@type any, string?
    local is_ready, problem = instance:now() >= member.started + terms.settle, nil
    if terms.ready then
      is_ready, problem = instance.services.probes:ask(member, terms.ready)
    end
    if is_ready and goes_on() then
      member.ready, member.obstacle = true, nil
      instance:save_member(member)
      on_ready(instance)
    elseif goes_on() and instance:now() > member.started + terms.ready_timeout then
      members.stop(
        instance,
        member,
        ("it was not ready within %g seconds: %s"):format(terms.ready_timeout, problem)
      )
    elseif goes_on() then
      member.obstacle, pause = problem, math.min(pause * 1.3, SLOWEST_POLL_MS)
      instance.manager.fibers:sleep(math.floor(pause))
    end
  end
  if goes_on() and member.ready then
    instance.manager.fibers:spawn(health.watch, instance, member, on_ready)
  end
  while goes_on() and member.ready and terms.live do
    instance.manager.fibers:sleep(math.floor(terms.live_interval * 1000))
    if not goes_on() then
      return
    end
    local is_alive, problem = instance.services.probes:ask(member, terms.live)
    misses = (
      is_alive or not is_in_touch(instance, run --[[@as heddle.Run]])
    ) and 0 or misses + 1
    if goes_on() and misses >= terms.live_failures then
      members.stop(instance, member, ("it failed %d liveness probes: %s"):format(misses, problem))
    end
  end
end

--- Returns whether it has started.
---@param instance heddle.Instance
---@param record heddle.ServiceRecord
---@param member heddle.ServiceMember
---@param run heddle.Run
---@return boolean
function members.start(instance, record, member, run)
  local definition, earlier_ports = instance:definition_for(member), member.ports
  member.run, member.host, member.ports, member.obstacle = run, run.host, {}, nil
  member.terms, member.revision = definition.roles[member.role], definition.revision
  instance.by_container[run.number] = member
  local ok, context = refusal.catch(function()
    instance.services.ports:allocate(member, earlier_ports)
    return member.run == run
      and not member.stopping
      and script.context(
        instance,
        member,
        instance.services.providers:launch(instance, definition, member),
        definition.spec
      )
  end)
  if not ok then
    instance.manager.launcher:abandon(run, exit_codes.REFUSED, context.message)
  end
  if not (ok and context) then
    return false
  end
  member.started = instance:now()
  instance:save_member(member)
  instance:note_change()
  instance.manager.node_client:start(record, run, context)
  return member.run == run
end

---@param member heddle.ServiceMember
---@param seconds number
function members.step_clock(member, seconds)
  member.started = member.started and member.started + seconds
  member.retry_at = member.retry_at and member.retry_at + seconds
  member.healthy_since = member.healthy_since and member.healthy_since + seconds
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
    instance.services.ports:hold(member, false)
    instance.by_container[member.run.number] = nil
  end
  member.run, member.terms, member.started, member.ready, member.stopping = nil, nil, nil, nil, nil
  member.obstacle, member.healthy_since, member.was_healthy, member.unwanted = nil, nil, nil, nil
end

return members

--- Whether a member that is ready really serves, as its provider judges that. One that does not is
--- reported, and holds up an upgrade. It is not replaced: the cause may be an outage that all share.
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local health = {}

local LONGEST_REASON = 500
local EAGER_MS, DATA_CHECK_SECONDS = 1000, 5

---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@return string? reason # Why it is not healthy.
local function examine(instance, member)
  local reply, problem = instance.services.probes:ask(member, member.terms.health)
  if not reply or not member.terms or not member.terms.health.is_judged then
    return problem
  end
  local providers = instance.services.providers
  local has_judged, verdict =
    refusal.catch(providers.judge, providers, instance, member.role, reply)
  return has_judged and verdict.reason or verdict.message
end

--- From when it is ready until it stops.
---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@param on_change fun(instance: heddle.Instance)
function health.watch(instance, member, on_change)
  local run, terms = member.run, member.terms
  local function goes_on()
    return member.run == run and not member.stopping
  end
  repeat
    local reason = terms.health and examine(instance, member)
    if not goes_on() then
      return
    end
    member.obstacle = reason and text.cut(reason, LONGEST_REASON)
    member.healthy_since = not reason and (member.healthy_since or instance:now()) or nil
    if not reason and not member.was_healthy then
      member.was_healthy = true
      instance:save_member(member)
      on_change(instance)
    end
    local pause_ms = math.floor(terms.live_interval * 1000)
    if terms.health then
      instance.manager.fibers:sleep(
        (reason or instance.candidate) and math.min(pause_ms, EAGER_MS) or pause_ms
      )
    end
  until not (terms.health and goes_on())
end

--- After a restart, one that was healthy is taken to be so until it is examined.
---@param member heddle.ServiceMember
---@return boolean
function health.is_healthy(member)
  return member.ready == true
    and not (member.terms.health and (member.obstacle or not member.was_healthy))
end

--- Unlike one that is still starting.
---@param member heddle.ServiceMember
---@return boolean
function health.has_fallen_ill(member)
  return member.ready == true and member.was_healthy == true and not health.is_healthy(member)
end

---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@return boolean
function health.has_stayed_healthy(instance, member)
  local since = member.ready and member.healthy_since
  return since and instance:now() >= since + (member.terms.healthy_seconds or 0) or false
end

--- A database whose HDFS has gone may go on saying that it is well. Call it at each tick.
---@param instance heddle.Instance
function health.check_data(instance)
  if not instance.definition.needs_data or instance:now() < (instance.data_check_due or 0) then
    return
  end
  instance.data_check_due = math.huge
  instance.manager.fibers:spawn(function()
    instance.data_failure = instance.services.storage:failure(instance)
    instance.data_check_due = instance:now() + DATA_CHECK_SECONDS
  end)
end

return health

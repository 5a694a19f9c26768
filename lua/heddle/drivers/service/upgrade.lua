--- A rolling upgrade: one member at a time is stopped, and started with the candidate, and the next
--- waits until all that have been are healthy, and have stayed so. Only after the last does the
--- candidate become the definition.
local health = require("heddle.drivers.service.health")
local log = require("heddle.util.log")
local members = require("heddle.drivers.service.members")
local placement = require("heddle.drivers.service.placement")

local upgrade = {}

---@param instance heddle.Instance
local function conclude(instance)
  instance.candidate, instance.step_began = nil, nil
  for _, member in ipairs(instance:in_order()) do
    member.upgraded = nil
    instance:save_member(member)
  end
  instance:save_definitions()
  instance:note_change()
  instance:save()
end

--- Whatever starts from now on is as before, and the members that it has replaced are to be put back.
---@param instance heddle.Instance
---@param object? any # Unless the service is stopping.
---@param why string
function upgrade.halt(instance, object, why)
  local revision = instance.candidate.revision
  instance.note = ("the upgrade to revision %d has stopped, because %s"):format(revision, why)
  log.warn("service %s of %s: %s", instance.name, instance.user, instance.note)
  for _, member in ipairs(object and instance:in_order() or {}) do
    placement.withdraw(instance, object, member)
    member.unwanted = member.run and member.revision == revision and "upgrade" or member.unwanted
  end
  conclude(instance)
end

--- One that is not ready yet has its own time limit.
---@param instance heddle.Instance
---@param object any
---@param member heddle.ServiceMember # That it waits for.
local function limit_wait(instance, object, member)
  instance.step_began = instance.step_began or instance:now()
  local seconds = member.ready and member.terms.ready_timeout + (member.terms.healthy_seconds or 0)
  if seconds and instance:now() > math.max(instance.step_began, member.started) + seconds then
    local complaint = "%s did not stay healthy within %g seconds: %s"
    upgrade.halt(
      instance,
      object,
      complaint:format(member.name, seconds, member.obstacle or "it comes and goes")
    )
  end
end

--- What the others say of the service's health counts only from when this one has been replaced.
---@param instance heddle.Instance
local function restart_clocks(instance)
  for _, member in pairs(instance.members) do
    member.healthy_since = member.healthy_since and instance:now()
  end
end

---@param instance heddle.Instance
---@param object any
function upgrade.roll(instance, object)
  local candidate = instance.candidate --[[@as heddle.Definition]]
  local awaited, following
  for _, member in ipairs(instance:in_order()) do
    local terms = candidate.roles[member.role]
    local takes_part = terms and not member.done and not member.leaving and terms.restart ~= "once"
    if takes_part and not member.upgraded then
      following = following or member
    elseif takes_part and not (member.ready and member.revision == candidate.revision) then
      return restart_clocks(instance)
    elseif takes_part and not health.has_stayed_healthy(instance, member) then
      awaited = not (awaited and awaited.obstacle) and member or awaited
    end
  end
  if awaited then
    return limit_wait(instance, object, awaited)
  elseif following then
    following.upgraded, following.retry_at, instance.step_began = true, nil, nil
    instance:save_member(following)
    placement.withdraw(instance, object, following)
    return members.stop(instance, following)
  end
  log.info(
    "service %s of %s is upgraded to revision %d",
    instance.name,
    instance.user,
    candidate.revision
  )
  instance:adopt(candidate, instance:lineup(candidate))
  conclude(instance)
end

return upgrade

--- A rolling upgrade: one member at a time is stopped, and started with the candidate, and the next
--- waits until that one is ready. Only when all are does the candidate become the definition.
local log = require("heddle.util.log")
local members = require("heddle.drivers.service.members")
local placement = require("heddle.drivers.service.placement")

local upgrade = {}

---@param instance heddle.Instance
local function conclude(instance)
  instance.candidate = nil
  for _, member in ipairs(instance:in_order()) do
    member.upgraded = nil
    instance:save_member(member)
  end
  instance:save_definitions()
  instance:note_change()
  instance:save()
end

--- Members that it has upgraded run on as they are. Whatever starts from now on is as before.
---@param instance heddle.Instance
---@param object? any
---@param why string
function upgrade.halt(instance, object, why)
  instance.note = ("the upgrade to revision %d has stopped, because %s"):format(
    instance.candidate.revision,
    why
  )
  log.warn("service %s of %s: %s", instance.name, instance.user, instance.note)
  for _, member in ipairs(object and instance:in_order() or {}) do
    placement.withdraw(instance, object, member)
  end
  conclude(instance)
end

---@param instance heddle.Instance
---@param object any
function upgrade.roll(instance, object)
  local candidate = instance.candidate --[[@as heddle.Definition]]
  for _, member in ipairs(instance:in_order()) do
    local terms = candidate.roles[member.role]
    local takes_part = terms and not member.done and not member.leaving and terms.restart ~= "once"
    if takes_part and not member.upgraded then
      member.upgraded, member.retry_at = true, nil
      instance:save_member(member)
      placement.withdraw(instance, object, member)
      return members.stop(instance, member)
    elseif takes_part and not (member.ready and member.revision == candidate.revision) then
      return
    end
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

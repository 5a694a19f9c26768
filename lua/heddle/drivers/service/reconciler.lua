--- The master of every service: it compares what runs with what should, after each event and once a
--- second, and closes the gap.
local failures = require("heddle.drivers.service.failures")
local members = require("heddle.drivers.service.members")
local placement = require("heddle.drivers.service.placement")
local replacement = require("heddle.drivers.service.replacement")
local upgrade = require("heddle.drivers.service.upgrade")

local reconciler = {}

--- The first role that has yet to be ready, of those that this one comes after.
---@param instance heddle.Instance
---@param role string
---@return string?
function reconciler.awaited(instance, role)
  for _, earlier in ipairs((instance.definition.roles[role] or { after = {} }).after) do
    local awaited = not instance.opened[earlier] and earlier
      or reconciler.awaited(instance, earlier)
    if awaited then
      return awaited
    end
  end
end

--- What is done only once counts when the file system knows of it: no other manager may do it again.
---@param instance heddle.Instance
local function open_roles(instance)
  local closed = {}
  for _, member in ipairs(instance:in_order()) do
    local is_once = (instance.definition.roles[member.role] or {}).restart == "once"
    closed[member.role] = closed[member.role]
      or not (member.ready or member.leaving or member.done and not (is_once and instance.unsaved))
  end
  for _, role in ipairs(instance.definition.order) do
    if not instance.opened[role] and not closed[role] then
      instance.opened[role] = true
      instance:save()
    end
  end
end

--- Members that avoid each other ask one at a time, since each must know where the others went.
---@param instance heddle.Instance
---@param object any
local function fill_vacancies(instance, object)
  local choosy_is_asking = false
  for _, member in ipairs(instance:in_order()) do
    local is_vacant = not (member.run or member.done or member.leaving)
    local is_due = is_vacant
      and instance:now() >= (member.retry_at or 0)
      and not reconciler.awaited(instance, member.role)
    local is_choosy = is_due and placement.is_choosy(instance, member)
    if is_due and not (is_choosy and choosy_is_asking) then
      placement.ask(instance, object, member)
      choosy_is_asking = choosy_is_asking or is_choosy
    else
      placement.withdraw(instance, object, member)
    end
  end
end

--- A role stops once those that come after it have.
---@param instance heddle.Instance
---@param record heddle.AppRecord
local function wind_down(instance, record)
  local needed = {}
  for _, member in ipairs(instance:in_order()) do
    placement.withdraw(instance, record.object, member)
    for _, role in ipairs(member.run and member.terms.after or {}) do
      needed[role] = true
    end
  end
  for _, member in ipairs(instance:in_order()) do
    if not needed[member.role] then
      members.stop(instance, member)
    end
  end
  if not next(instance.by_container) and instance.tails_due == 0 then
    local has_failed = instance.goal == "fail"
    instance.scheduler.apps:finish(
      record,
      has_failed and "FAILED" or "SUCCEEDED",
      instance.note or "it is frozen"
    )
  end
end

---@param instance heddle.Instance
---@param goal "freeze"|"fail"
---@param why string
function reconciler.bring_down(instance, goal, why)
  if instance.goal == "run" then
    if instance.candidate then
      upgrade.halt(instance, nil, "the service is stopping")
    end
    instance.goal, instance.note = goal, why
    instance:save()
  end
end

---@param instance heddle.Instance
---@return string?
local function reason_to_end(instance)
  local lifetime, all_done = instance.definition.lifetime, next(instance.members) ~= nil
  for _, member in pairs(instance.members) do
    all_done = all_done and member.done and instance.definition.roles[member.role].restart ~= "once"
      or false
  end
  return lifetime and instance:now() >= instance.thawed + lifetime and "its lifetime is over"
    or all_done and "all of its containers have finished"
    or nil
end

---@param instance heddle.Instance
local function reconcile(instance)
  local record = instance:record()
  if not record then
    return
  end
  for _, member in ipairs(instance:in_order()) do
    if member.leaving and member.run then
      members.stop(instance, member)
    elseif member.leaving then
      placement.withdraw(instance, record.object, member)
      instance:remove_member(member)
    end
    members.enforce_stop(instance, member)
  end
  local why = reason_to_end(instance)
  if why then
    reconciler.bring_down(instance, "freeze", why)
  end
  if instance.goal ~= "run" then
    return wind_down(instance, record)
  elseif instance.candidate then
    upgrade.roll(instance, record.object)
  end
  replacement.step(instance)
  failures.review(instance, record.object)
  open_roles(instance)
  fill_vacancies(instance, record.object)
end

--- Once the events that are waiting have been handled, so that a burst costs one pass.
---@param instance heddle.Instance
function reconciler.soon(instance)
  if not instance.is_due then
    instance.is_due = true
    instance.manager.fibers:spawn(function()
      instance.manager.fibers:sleep(0)
      instance.is_due = false
      reconcile(instance)
    end)
  end
end

return reconciler

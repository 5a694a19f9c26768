--- Replacing members that run well enough, one at a time: those that a failed upgrade has left, and
--- those that are to leave a drained node.
local health = require("heddle.drivers.service.health")
local members = require("heddle.drivers.service.members")

local replacement = {}

---@param instance heddle.Instance
---@param run heddle.Run
---@return boolean
local function is_on_drained_node(instance, run)
  local node = instance.scheduler.nodes:at(run.host, run.port)
  return node ~= nil and node.draining
end

--- Returns why it has to stay, if it has.
---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@return string?
local function reason_to_stay(instance, member)
  local terms, launcher = member.terms, instance.manager.launcher
  local size, object = instance.scheduler:vector(terms.size), assert(instance:record()).object
  if terms.strict then
    return "its placement policy keeps it on its host"
  elseif terms.restart == "once" or terms.restart == "never" then
    return "it is not to be restarted"
  elseif launcher:count_usable_nodes(object, terms.label, size) == 0 then
    return "no other node could hold it"
  end
end

--- Has the members on these nodes move, and adds a line on each.
---@param instance heddle.Instance
---@param addresses table<string, boolean>
---@param lines string[]
function replacement.evacuate(instance, addresses, lines)
  for _, member in ipairs(instance.goal == "run" and instance:in_order() or {}) do
    if member.run and addresses[member.run.host .. ":" .. member.run.port] then
      local reason = reason_to_stay(instance, member)
      member.unwanted = member.unwanted or not reason and "drain" or nil
      instance:save_member(member)
      local fate = reason and "stays, because " .. reason or "will move"
      table.insert(
        lines,
        ("%s of %s/%s %s"):format(member.name, instance.user, instance.name, fate)
      )
    end
  end
end

--- The last member comes first, as the upgrade reached it last. A move waits until the service is
--- well. An undoing waits only for members that it has stopped: others may be down for its sake.
---@param instance heddle.Instance
function replacement.step(instance)
  local undone, moved, is_well, is_busy = nil, nil, true, false
  for _, member in ipairs(instance:in_order()) do
    if member.unwanted == "drain" and not is_on_drained_node(instance, assert(member.run)) then
      member.unwanted = nil
    end
    member.replaced = member.replaced and not (member.ready or member.done) or nil
    undone = member.unwanted == "upgrade" and member or undone
    moved = member.unwanted == "drain" and member or moved
    is_well = is_well and (member.done or member.leaving or health.is_healthy(member))
    is_busy = is_busy or member.replaced or (member.unwanted and member.stopping) ~= nil
  end
  local chosen = not is_busy and (undone or is_well and not instance.candidate and moved)
  if chosen then
    chosen.replaced = true
    members.stop(instance, chosen)
  end
end

return replacement

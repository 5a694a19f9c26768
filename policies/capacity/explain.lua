--- For `heddle why`: which of the policy's limits holds an ask. It returns the reason, the same in a
--- word or two, and the script to credit if that is another.
local Follower = require("lib.reservation.follower")
local Model = require("lib.queues.model")
local amounts = require("lib.queues.amounts")
local masters = require("capacity.masters")
local order = require("capacity.order")
local rules = require("capacity.rules")
local users = require("capacity.users")

local name_of = Model.name_of

---@param entry capacity.Entry
---@return string
local function master_limit(entry)
  local user, used, limit = masters.obstacle(entry)
  if not (used and limit) then
    return "an earlier application of " .. entry.user.name .. " waits for the master limit"
  end
  local whose = (user and user.name .. " in " or "") .. name_of(entry.share)
  local resource = amounts.dominant(used, entry.share.worth)
  local reason = "masters of %s hold %d of a %d %s master limit"
  return reason:format(whose, used[resource], limit[resource], amounts.unit(resource))
end

---@param user capacity.User
---@param gang_size? heddle.Resources
---@return string?
---@return string? file
local function user_limit(user, gang_size)
  local share = user.share
  if users.is_at_limit(user) then
    local resource = amounts.dominant(user.used, share.worth)
    local used, limit = user.used[resource], users.limit(user)[resource]
    local reason = "%s holds %d of a %d %s user limit in %s"
    return reason:format(user.name, used, limit, amounts.unit(resource), name_of(share)),
      share.limits.set_by
  elseif gang_size and order.gang_excess(user, gang_size) then
    local reason = "%s holds %d MB, and with this gang would pass the %d that a user may have in %s"
    local used = amounts.size(user.used, share.worth)
    return reason:format(user.name, used, users.ceiling(user), name_of(share))
  elseif user.parked then
    return ("an earlier gang of %s waits until it fits their user limit"):format(user.name)
  end
end

---@param entry capacity.Entry
---@param ask heddle.Ask
---@return string? reason
---@return string? gist
---@return string? file
return function(entry, ask)
  local share, size = entry.share, amounts.zero()
  amounts.add(size, ask.resources, ask.gang and ask.count or 1)
  if share.closed then
    return Follower.explain(entry.queue, heddle.now()), "its reservation has not begun"
  elseif share.label ~= "" and not rules.may_use(entry.queue.terms, share.label) then
    return ("%s may not use the label %s"):format(entry.queue.path, share.label),
      "label not allowed"
  elseif not entry.active then
    return master_limit(entry), "master limit"
  elseif share.partition.root.maximum.memory == 0 then
    return nil
  end
  local reason, file = user_limit(entry.user, ask.gang and size or nil)
  if reason then
    return reason, "user limit", file
  end
  return Model.explain_maximum(share, ask, order.keeping_share(share, size)), "queue maximum"
end

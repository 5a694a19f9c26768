--- What is due to each share: by its guarantee, by the plans at some time, or by balance.
local amounts = require("lib.queues.amounts")
local occurrences = require("lib.reservation.occurrences")

---@class preemption.Due
---@field size fun(share: queues.Share): number
---@field amounts fun(share: queues.Share): heddle.Resources

local entitlements = {}

---@type preemption.Due
entitlements.GUARANTEES = {
  size = function(share)
    return share.guarantee_size
  end,
  amounts = function(share)
    return share.guarantee
  end,
}

---@param ideals table<queues.Share, number>
---@return preemption.Due
function entitlements.balanced(ideals)
  return {
    size = function(share)
      return math.max(ideals[share] or 0, share.guarantee_size)
    end,
    amounts = entitlements.GUARANTEES.amounts,
  }
end

---@param plan reservation.Plan
---@param time number
---@param sizes table<queues.Share, number>
---@param planned table<queues.Share, heddle.Resources>
local function add_plan(plan, time, sizes, planned)
  local whole, default = plan.model:share(plan.queue, ""), plan.model:share(plan.default, "")
  local size_left, left = whole.guarantee_size, amounts.sum(whole.guarantee, amounts.zero())
  for id, reservation in pairs(plan.reservations) do
    local given, leaf = occurrences.amounts_at(reservation, time), plan.leaves[id]
    if given or leaf then
      local own = amounts.zero()
      for name, amount in pairs(given or {}) do
        own[name] = amount
      end
      local holder = leaf and leaf.shares[""] or reservation
      sizes[holder], planned[holder] = amounts.size(own, whole.worth), own
      size_left = size_left - sizes[holder]
      amounts.add(left, own, -1)
    end
  end
  sizes[default], planned[default] = math.max(size_left, 0), left
end

---@param model queues.Model
---@param time number
---@return preemption.Due
function entitlements.planned(model, time)
  local sizes, planned = {}, {}
  for _, plan in ipairs(model.plans) do
    add_plan(plan, time, sizes, planned)
    heddle.yield(1000)
  end
  return {
    size = function(share)
      return sizes[share] or share.guarantee_size
    end,
    amounts = function(share)
      return planned[share] or share.guarantee
    end,
  }
end

--- Now, and each time soon at which the reservation of one of these leaves changes. If none is a
--- reservation's, there are no such times.
---@param leaves queues.Share[]
---@param now number
---@param lead number # How soon.
---@return number[]
function entitlements.turning_points(leaves, now, lead)
  local times, known = {}, {}
  local function add(time)
    if time and time <= now + lead and not known[time] then
      known[time], times[#times + 1] = true, time
    end
  end
  for _, leaf in ipairs(leaves) do
    local queue = leaf.queue
    local reservation = queue.reserved and queue.parent.plan.reservations[queue.name]
    add(queue.reserved and now)
    if reservation then
      local span, from = occurrences.next_span(reservation, now)
      add(span and (from > now and from or from + span.to - span.from))
    end
  end
  table.sort(times)
  return times
end

return entitlements

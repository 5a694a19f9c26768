--- Publishes each plan to the queue tree: a leaf for each reservation that is active or has
--- applications, and the rest for the default leaf. It only ever compares the plan as it is now with
--- the queues as they are, so it has nothing to catch up on after a missed tick, a jump of the clock,
--- a reload or a restart.
local occurrences = require("reservation.occurrences")
local replanner = require("reservation.replanner")
local settings = require("shipped.settings")
local tree = require("capacity.tree")

local follower = {}

local STEP = (
  settings.number("yarn.resourcemanager.reservation-system.planfollower.time-step") or 1000
) / 1000

--- How long an ended reservation is kept, if its plan is gone.
local DAY = 86400

local NOTHING = {}
local CLOSED = { memory = { mode = "absolute", value = 0 } }

---@type table<string, heddle.Reservation>
local all = {}

---@param reservation heddle.Reservation
---@return reservation.Plan?
local function plan_of(reservation)
  local queue = tree.by_path[reservation.queue]
  return queue and queue.plan
end

---@param reservation heddle.Reservation
function follower.booked(reservation)
  local plan = plan_of(reservation)
  all[reservation.id] = reservation
  if plan then
    plan.reservations[reservation.id] = reservation
    plan:count(reservation, 1)
  end
end

---@param id string
function follower.cancelled(id)
  local reservation = all[id]
  local plan = plan_of(reservation)
  all[id] = nil
  if plan then
    plan.reservations[id] = nil
    plan:count(reservation, -1)
  end
end

--- A leaf is closed until its reservation begins. From then on it may borrow, like any queue.
---@param leaf capacity.Queue
---@param reservation? heddle.Reservation
---@param now number
---@return boolean changed
local function resize(leaf, reservation, now)
  local share = leaf.share
  local value = reservation and occurrences.amounts_at(reservation, now) or NOTHING
  local maximum = reservation and occurrences.next(reservation, now) > now and CLOSED or 100
  local changed = share.value ~= value or share.maximum ~= maximum
  share.value, share.maximum = value, maximum
  return changed
end

--- Returns whether the cluster has to be divided again. That is done in one step, so what shrinks
--- and what grows never add up to more than the plan.
---@param plan reservation.Plan
---@param now number
---@return boolean
local function publish(plan, now)
  local changed, starting = false, {}
  for id, reservation in pairs(plan.reservations) do
    starting[#starting + 1] = not plan.leaves[id]
        and (reservation.period or now < reservation.deadline + 1 and now >= reservation.arrival - 1)
        and occurrences.amounts_at(reservation, now)
        and id
      or nil
  end
  table.sort(starting)
  for _, id in ipairs(starting) do
    tree.add_reserved(plan, id)
  end
  for id, leaf in pairs(plan.leaves) do
    changed = resize(leaf, plan.reservations[id], now) or changed
    if leaf.share.value == NOTHING and leaf.apps == 0 then
      tree.remove(leaf)
      changed = true
    end
  end
  return changed
end

--- Times are taken to the step before.
---@param now number
---@return number
local function stepped(now)
  return STEP > 1 and now - now % STEP or now
end

---@param now number
---@return boolean changed
function follower.publish(now)
  local changed = false
  for _, plan in ipairs(tree.plans) do
    changed = publish(plan, stepped(now)) or changed
  end
  return changed
end

--- An application has the first occurrence that ended after its submission, and no other.
---@param entry capacity.Entry
---@param now number
---@return string? why
local function expiry(entry, now)
  local id = entry.queue.name
  local reservation = entry.queue.parent.plan.reservations[id]
  if not reservation then
    return id .. " is gone"
  end
  return select(2, occurrences.next(reservation, entry.app.submitted)) <= now and id .. " has ended"
    or nil
end

---@param entries table<heddle.App, capacity.Entry>
---@param now number
local function evict(entries, now)
  for app, entry in pairs(entries) do
    local why = entry.queue.reserved and expiry(entry, now)
    local plan = entry.queue.parent.plan
    if why and plan and plan.moves_on_expiry then
      app:move(plan.default.path, why)
    elseif why then
      app:kill(why)
    end
  end
end

--- What has ended still counts towards its user's average for a window.
---@param now number
local function archive(now)
  for id, reservation in pairs(all) do
    if not reservation.period and reservation.deadline < now then
      local plan = plan_of(reservation)
      if reservation.deadline + (plan and plan.window or DAY) < now then
        heddle.archive(id)
      end
    end
  end
end

--- The part that acts, for `tick`.
---@param entries table<heddle.App, capacity.Entry>
---@param now number
function follower.enforce(entries, now)
  local has_leaves = false
  for _, plan in ipairs(tree.plans) do
    replanner.review(plan, now)
    has_leaves = has_leaves or next(plan.leaves) ~= nil
  end
  if has_leaves then
    evict(entries, stepped(now))
  end
  archive(now)
end

--- Why an application in a reservation's leaf has nothing reserved for it now.
---@param leaf capacity.Queue
---@param now number
---@return string?
function follower.explain(leaf, now)
  local reservation = leaf.parent.plan.reservations[leaf.name]
  if reservation and reservation.displaced and leaf.share.maximum == CLOSED then
    return ("%s is displaced: %s"):format(reservation.id, reservation.displaced)
  elseif reservation and leaf.share.maximum == CLOSED then
    return ("%s begins at %s"):format(
      reservation.id,
      occurrences.clock((occurrences.next(reservation, now)))
    )
  end
end

return follower

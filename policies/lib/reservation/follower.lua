--- Publishes each plan to its model: a leaf for each reservation that is active or has applications,
--- and the rest for the default leaf. It only ever compares the plan as it is now with the queues as
--- they are, so it has nothing to catch up on after a missed tick, a jump of the clock, a reload or a
--- restart. All that it does is an optional part of its scheduler.
local admission = require("lib.reservation.admission")
local occurrences = require("lib.reservation.occurrences")
local replanner = require("lib.reservation.replanner")
local settings = require("shipped.settings")

---@class reservation.Follower
---@field model queues.Model
---@field all table<string, heddle.Reservation>
---@field is_outdated boolean # It has to publish before anything else is placed.
local Follower = {}
Follower.__index = Follower

local PART = "reservations"

local STEP = (
  settings.number("yarn.resourcemanager.reservation-system.planfollower.time-step") or 1000
) / 1000

--- How long an ended reservation is kept, if its plan is gone.
local DAY = 86400

--- Of evictions, and of reservations that are forgotten.
local MOST_A_TICK = 200

local NOTHING = {}

---@param model queues.Model
---@return reservation.Follower
function Follower.new(model)
  return setmetatable({ model = model, all = {}, is_outdated = true }, Follower)
end

---@param reservation heddle.Reservation
---@return reservation.Plan?
function Follower:plan_of(reservation)
  local queue = self.model.by_path[reservation.queue]
  return queue and queue.plan
end

--- For the `plan` hook. An error costs only the request that caused it.
---@param reservation heddle.Reservation
---@return heddle.Span[]?
---@return string? reason
function Follower:plan(reservation)
  ---@type boolean, any, string?
  local ok, allocation, reason = true, nil, "reservations are set aside until the next reload"
  heddle.part(PART, function()
    ok, allocation, reason =
      pcall(admission.admit, self:plan_of(reservation), reservation, heddle.now())
  end)
  assert(ok, allocation)
  return allocation, reason
end

---@param self reservation.Follower
---@param reservation heddle.Reservation
---@param sign integer
local function count(self, reservation, sign)
  local plan, id = self:plan_of(reservation), reservation.id
  self.all[id] = sign > 0 and reservation or nil
  if plan then
    plan.reservations[id] = self.all[id]
    plan:count(reservation, sign)
    if plan.leaves[id] or reservation.arrival <= heddle.now() then
      self.is_outdated = true
    end
  end
end

--- For the `booked` hook.
---@param reservation heddle.Reservation
function Follower:booked(reservation)
  heddle.part(PART, count, self, reservation, 1)
end

--- For the `cancelled` hook.
---@param id string
function Follower:cancelled(id)
  heddle.part(PART, count, self, self.all[id], -1)
end

--- Gives a scheduler all its hooks for reservations.
---@param policy heddle.Scheduler
---@param find fun(name: string): queues.Queue? # The queue that a caller means.
---@param make_exact fun() # Brings the guarantees up to date, before a plan is consulted.
function Follower:add_hooks(policy, find, make_exact)
  function policy.may_reserve(caller, name)
    local queue = find(name)
    local complaint = "The specified queue: %s is not managed by reservation system. "
      .. "Please try again with a valid reservable queue."
    return queue and queue.plan and queue.plan:rights(caller), complaint:format(name)
  end

  function policy.plan(reservation)
    make_exact()
    return self:plan(reservation)
  end

  function policy.booked(reservation)
    self:booked(reservation)
  end

  function policy.cancelled(id)
    self:cancelled(id)
  end
end

--- An application has joined or left a leaf.
---@param leaf queues.Queue
function Follower:note_apps(leaf)
  if leaf.reserved and leaf.apps == 0 then
    self.is_outdated = true
  end
end

--- A leaf is closed until its reservation begins. From then on it may borrow, like any queue.
--- Deleting the reservation does not let in the applications that waited: they are about to leave.
---@param plan reservation.Plan
---@param id string
---@param now number
local function follow(plan, id, now)
  local leaf, reservation, before = plan.leaves[id], plan.reservations[id], plan.published[id]
  local amounts = reservation and occurrences.amounts_at(reservation, now) or NOTHING
  local is_closed = leaf.shares[""].used.memory == 0
  if reservation then
    is_closed = occurrences.next(reservation, now) > now
  end
  if not before or before.amounts ~= amounts or before.is_closed ~= is_closed then
    plan.published[id] = { amounts = amounts, is_closed = is_closed }
    plan.model.scheduler.resize_reserved(leaf, amounts, is_closed)
  end
  if amounts == NOTHING and leaf.apps == 0 then
    plan.model.scheduler.remove_reserved(leaf)
    plan.leaves[id], plan.published[id] = nil, nil
  end
end

---@param reservation heddle.Reservation
---@param now number
---@return boolean
local function is_active(reservation, now)
  local is_near = now < reservation.deadline + 1 and now >= reservation.arrival - 1
  return (reservation.period or is_near) and occurrences.amounts_at(reservation, now) ~= nil
end

---@param plan reservation.Plan
---@param now number
local function publish_plan(plan, now)
  local starting = {}
  for id, reservation in pairs(plan.reservations) do
    starting[#starting + 1] = not plan.leaves[id] and is_active(reservation, now) and id or nil
  end
  table.sort(starting)
  for _, id in ipairs(starting) do
    plan:leaf(id)
  end
  for id in pairs(plan.leaves) do
    follow(plan, id, now)
  end
end

--- Times are taken to the step before.
---@param now number
---@return number
local function stepped(now)
  return STEP > 1 and now - now % STEP or now
end

---@param plans reservation.Plan[]
---@param now number
local function publish_all(plans, now)
  for _, plan in ipairs(plans) do
    publish_plan(plan, stepped(now))
  end
end

--- Call it at each tick, and before choosing if it `is_outdated`.
---@param now number
function Follower:publish(now)
  self.is_outdated = false
  if self.model.plans[1] then
    heddle.part(PART, publish_all, self.model.plans, now)
  end
end

--- An application has the first occurrence that ended after its submission, and no other.
---@param plan reservation.Plan
---@param id string
---@param app heddle.App
---@param now number
---@return string? why
local function expiry(plan, id, app, now)
  local reservation = plan.reservations[id]
  if not reservation then
    return id .. " is gone"
  end
  local _, ends = occurrences.next(reservation, app.submitted)
  return ends <= now and id .. " has ended" or nil
end

---@param plan reservation.Plan
---@param now number
local function evict(plan, now)
  local evicted = 0
  for _, leaf in ipairs(plan.queue.children) do
    for _, entry in ipairs(leaf.reserved and leaf.shares[""].entries or NOTHING) do
      local why = evicted < MOST_A_TICK and expiry(plan, leaf.name, entry.app, now)
      if why and plan.moves_on_expiry then
        entry.app:move(plan.default.path, why)
      elseif why then
        entry.app:kill(why)
      end
      evicted = evicted + (why and 1 or 0)
    end
  end
end

--- What has ended still counts towards its user's average for a window.
---@param now number
function Follower:archive(now)
  local archived = 0
  for id, reservation in pairs(self.all) do
    if not reservation.period and reservation.deadline < now and archived < MOST_A_TICK then
      local plan = self:plan_of(reservation)
      if reservation.deadline + (plan and plan.window or DAY) < now then
        heddle.archive(id)
        archived = archived + 1
      end
    end
  end
end

---@param self reservation.Follower
---@param now number
local function enforce(self, now)
  for _, plan in ipairs(self.model.plans) do
    replanner.review(plan, now)
    evict(plan, stepped(now))
  end
  self:archive(now)
end

--- The part that acts, for `tick`.
---@param now number
function Follower:tick(now)
  if self.model.plans[1] or next(self.all) then
    heddle.part(PART, enforce, self, now)
  end
end

--- Why a reservation's leaf is closed.
---@param leaf queues.Queue
---@param now number
---@return string
function Follower.explain(leaf, now)
  local reservation = leaf.parent.plan.reservations[leaf.name]
  if not reservation then
    return leaf.name .. " is gone"
  elseif reservation.displaced then
    return ("%s is displaced: %s"):format(reservation.id, reservation.displaced)
  end
  local begins = occurrences.next(reservation, now)
  return ("%s begins at %s"):format(reservation.id, occurrences.clock(begins))
end

return Follower

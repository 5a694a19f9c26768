--- Keeps a plan within what the cluster can really give. A reservation that no longer fits is moved
--- within its window, or else displaced; and one that is displaced comes back when there is room.
local admission = require("lib.reservation.admission")
local occurrences = require("lib.reservation.occurrences")
local Timeline = require("lib.reservation.timeline")

local replanner = {}

--- A node that restarts is missing for a moment.
local PATIENCE_SECONDS = 3

local CHANGES_A_TICK = 20

---@param a heddle.Reservation
---@param b heddle.Reservation
---@return boolean
local function precedes(a, b)
  if a.priority ~= b.priority then
    return a.priority > b.priority
  end
  return a.accepted < b.accepted or (a.accepted == b.accepted and a.id < b.id)
end

---@param plan reservation.Plan
---@param now number
---@return number?
local function first_shortage(plan, now)
  return plan.calendar
    :between(now, now + plan.enforcement_window)
    :remainder(plan:capacity())
    :first_shortage()
end

---@param plan reservation.Plan
---@param time number
---@return heddle.Reservation?
local function last_in_line(plan, time)
  local last
  for _, reservation in pairs(plan.reservations) do
    if occurrences.amounts_at(reservation, time) and (not last or precedes(last, reservation)) then
      last = reservation
    end
  end
  return last
end

--- One that has begun cannot be moved.
---@param plan reservation.Plan
---@param reservation heddle.Reservation
---@param now number
---@return heddle.Span[]?
local function elsewhere(plan, reservation, now)
  return occurrences.next(reservation, now) > now and (admission.place(plan, reservation, now))
    or nil
end

--- Makes the change here at once, so that the next decision sees it; the core then confirms it.
---@param plan reservation.Plan
---@param reservation heddle.Reservation # It is in no calendar.
---@param allocation? heddle.Span[]
---@param why? string
local function settle(plan, reservation, allocation, why)
  reservation.allocation, reservation.displaced =
    allocation or reservation.allocation, not allocation and why or nil
  plan:count(reservation, 1)
  if allocation then
    heddle.replan(reservation.id, allocation)
  else
    heddle.displace(reservation.id, why or "")
  end
end

---@param plan reservation.Plan
---@param now number
local function shed(plan, now)
  for _ = 1, CHANGES_A_TICK do
    local time = first_shortage(plan, now)
    local reservation = time and last_in_line(plan, time)
    if not reservation then
      return
    end
    local why = "%s can give only %d MB now, which earlier reservations need at %s"
    plan:count(reservation, -1)
    why = why:format(plan.queue.path, plan:capacity()[1], occurrences.clock(time --[[@as number]]))
    settle(plan, reservation, elsewhere(plan, reservation, now), why)
  end
end

---@param plan reservation.Plan
---@param reservation heddle.Reservation
---@param now number
---@return boolean
local function fits_as_before(plan, reservation, now)
  local shift, from, to = occurrences.shift(reservation, now), occurrences.next(reservation, now)
  from = reservation.period and from or math.max(from, now)
  local available = admission.available(plan, reservation, from, to, true)
  for _, span in ipairs(reservation.allocation) do
    if span.to + shift > from then
      available:take(
        math.max(span.from + shift, from),
        span.to + shift,
        Timeline.vector(span.amounts),
        1
      )
    end
  end
  return not available:first_shortage()
end

--- If there are many, each tick looks at some of them.
---@param plan reservation.Plan
---@param now number
local function reinstate(plan, now)
  local displaced = {}
  for _, reservation in pairs(plan.reservations) do
    if reservation.displaced and select(2, occurrences.next(reservation, now)) > now then
      table.insert(displaced, reservation)
    end
  end
  table.sort(displaced, precedes)
  local skipped = now % math.max(math.ceil(#displaced / CHANGES_A_TICK), 1) * CHANGES_A_TICK
  for index = skipped + 1, math.min(skipped + CHANGES_A_TICK, #displaced) do
    local reservation = displaced[index]
    local allocation = fits_as_before(plan, reservation, now) and reservation.allocation
      or elsewhere(plan, reservation, now)
    if allocation then
      settle(plan, reservation, allocation)
    end
  end
end

--- For `tick`.
---@param plan reservation.Plan
---@param now number
function replanner.review(plan, now)
  plan.short_since = first_shortage(plan, math.floor(now)) and (plan.short_since or now) or nil
  if not plan.short_since then
    reinstate(plan, math.floor(now))
  elseif now - plan.short_since >= PATIENCE_SECONDS then
    shed(plan, math.floor(now))
  end
end

return replanner

--- Whether a reservation fits its plan, and where. A refusal says why, and what would fit.
local amounts = require("lib.queues.amounts")
local Calendar = require("lib.reservation.calendar")
local occurrences = require("lib.reservation.occurrences")
local placement = require("lib.reservation.placement")
local settings = require("shipped.settings")
local Timeline = require("lib.reservation.timeline")

local admission = {}

local FAVOURS_EARLY =
  settings.flag("yarn.resourcemanager.reservation-system.favor-early-allocation", true)

--- A booking for "now" is a little in the past by the time that it arrives.
local LATENESS = 5

local MAX_REPEATS = 20000 -- In a cycle, of all its spans.
local AVERAGE_TRIES = 48

---@param vector number[]
---@param times number
---@return number[]
local function scaled(vector, times)
  local result = {}
  for kind, amount in ipairs(vector) do
    result[kind] = amount * times
  end
  return result
end

---@param reservation heddle.Reservation
---@return number # The least time that its stages can take.
local function shortest(reservation)
  local least, most, sum = math.huge, 0, 0
  for _, stage in ipairs(reservation.stages) do
    least, most, sum =
      math.min(least, stage.seconds), math.max(most, stage.seconds), sum + stage.seconds
  end
  return ({ any = least, all = most })[reservation.interpreter] or sum
end

--- The fault of a reservation that no plan could take.
---@param reservation heddle.Reservation
---@param now number
---@return string?
local function fault_of(reservation, now)
  local window, period = reservation.deadline - reservation.arrival, reservation.period
  if reservation.deadline <= now and not period then
    return ("its deadline, %s, is in the past"):format(occurrences.clock(reservation.deadline))
  elseif window + 1e-3 < shortest(reservation) then
    return ("it needs at least %g seconds, but has %g from arrival to deadline"):format(
      shortest(reservation),
      window
    )
  elseif period and period + 1e-3 < window then
    return ("its period, %d seconds, is shorter than from arrival to deadline"):format(period)
  elseif period and Calendar.CYCLE % period ~= 0 then
    return ("its period, %d seconds, must divide max-periodicity, %d"):format(
      period,
      Calendar.CYCLE
    )
  end
end

--- Says which gang is larger than a limit, unless another stage would do.
---@param reservation heddle.Reservation
---@param limit number[]
---@return string?
local function oversized(reservation, limit)
  local found
  for _, stage in ipairs(reservation.stages) do
    local excess
    for kind, need in ipairs(Timeline.vector(stage.size, stage.concurrency)) do
      local unit = amounts.unit(amounts.counted[kind])
      excess = excess
        or need > limit[kind]
          and ("it needs %d %s at once, which is more than the %d"):format(need, unit, limit[kind])
    end
    if not excess and reservation.interpreter == "any" then
      return nil
    end
    found = found or excess
  end
  return found or nil
end

---@param calendar reservation.Calendar
---@param reservation heddle.Reservation
---@param from number
---@param to number
---@return reservation.Timeline
local function booked(calendar, reservation, from, to)
  return reservation.period and calendar:at_worst(from, to, reservation.period)
    or calendar:between(from, to)
end

--- What the plan has left for this reservation's user.
---@param plan reservation.Plan
---@param reservation heddle.Reservation
---@param from number
---@param to number
---@param for_anybody? boolean
---@return reservation.Timeline
function admission.available(plan, reservation, from, to, for_anybody)
  local capacity = plan:capacity()
  local available = booked(plan.calendar, reservation, from, to):remainder(capacity)
  if plan.instantaneous == 1 or for_anybody then
    return available
  end
  local own = booked(plan:calendar_of(reservation.user), reservation, from, to)
  return available:combine(own:remainder(scaled(capacity, plan.instantaneous)), math.min)
end

---@param plan reservation.Plan
---@param reservation heddle.Reservation
---@param allocation heddle.Span[]
---@return boolean
local function is_within_average(plan, reservation, allocation)
  if plan.average == 1 then
    return true
  end
  local calendar = plan:calendar_of(reservation.user)
  local trial = setmetatable({ allocation = allocation }, { __index = reservation })
  local last = allocation[#allocation].to
  last = reservation.period and math.max(last, calendar:settles()) + Calendar.CYCLE or last
  calendar:add(trial, 1)
  local own = calendar:between(allocation[1].from - plan.window, last + plan.window)
  calendar:add(trial, -1)
  for kind, amount in ipairs(plan:capacity()) do
    if own:highest_mean(kind, plan.window) > amount * plan.average + 1e-6 then
      return false
    end
  end
  return true
end

--- The user's average may pass if the start is put off, so a few later ones are tried.
---@param plan reservation.Plan
---@param reservation heddle.Reservation
---@param from number
---@param to number
---@param late boolean
---@return heddle.Span[]?
---@return boolean? for_average # That is all that stood in its way.
local function search(plan, reservation, from, to, late)
  for try = 1, AVERAGE_TRIES do
    local allocation = from < to
      and placement.fit(admission.available(plan, reservation, from, to), reservation, late)
    if not allocation or is_within_average(plan, reservation, allocation) then
      return allocation or nil, try > 1
    end
    local step = math.ceil(plan.window * 2 / AVERAGE_TRIES)
    if late then
      to = allocation[#allocation].to - step
    else
      from = allocation[1].from + step
    end
  end
  return nil, true
end

--- The first that would fit, if it had no deadline.
---@param plan reservation.Plan
---@param reservation heddle.Reservation
---@param from number
---@return string
local function suggestion(plan, reservation, from)
  local period, all_in_turn = reservation.period, 0
  for _, stage in ipairs(reservation.stages) do
    all_in_turn = all_in_turn + math.ceil(stage.seconds) * stage.count / stage.concurrency
  end
  local clear = math.max(plan.calendar:settles(), from)
    + Calendar.CYCLE
    + 2 * plan.window
    + all_in_turn
  local allocation = search(
    plan,
    reservation,
    from,
    period and from + period or math.min(clear, plan.calendar:horizon(from)),
    false
  )
  if period and not allocation then
    local later = from + math.ceil(period / 2)
    allocation = search(plan, reservation, later, later + period, false)
  end
  if not allocation then
    return "No later time would fit either."
  end
  local start, finish = allocation[1].from, allocation[#allocation].to
  return ("The earliest that would fit is from %s until %s."):format(
    occurrences.clock(start),
    occurrences.clock(finish)
  )
end

---@param plan reservation.Plan
---@param reservation heddle.Reservation
---@param from number
---@param to number
---@param for_average? boolean
---@return string
local function obstacle(plan, reservation, from, to, for_average)
  local user, path = reservation.user, plan.queue.path
  if for_average then
    local cause = "%s would have more than %g%% of %s on average over %d seconds (average-capacity)"
    return cause:format(user, plan.average * 100, path, plan.window)
  elseif
    from < to
    and placement.fit(admission.available(plan, reservation, from, to, true), reservation, false)
  then
    local cause = "%s would have more than %g%% of %s at once (instantaneous-max-capacity)"
    return cause:format(user, plan.instantaneous * 100, path)
  end
  return ("%s has too little room from %s until %s"):format(
    path,
    occurrences.clock(from),
    occurrences.clock(to)
  )
end

--- Finds a place for a reservation that is not in the calendars. Plans are in whole seconds.
---@param plan reservation.Plan
---@param reservation heddle.Reservation
---@param now number
---@param begun? number # It may start as long ago as this.
---@return heddle.Span[]?
---@return (fun(): string)? explain # Finding out why not takes longer.
function admission.place(plan, reservation, now, begun)
  local period, late =
    reservation.period, reservation.late or (reservation.late == nil and not FAVOURS_EARLY)
  local arrival, to = math.floor(reservation.arrival), math.ceil(reservation.deadline)
  local shift = occurrences.shift(reservation, now, to)
  local from = period and arrival + shift
    or math.max(arrival, math.min(math.floor(now), begun or now))
  to = math.min(to + shift, from + (period or math.huge))
  if math.max(to, period and plan.calendar:settles() or 0) > plan.calendar:horizon(from) then
    return nil,
      function()
        return "the plan has too many repeats to look that far ahead"
      end
  end

  local allocation, for_average = search(plan, reservation, from, to, late)
  if not allocation and not period and arrival < from then
    allocation = search(plan, reservation, math.max(arrival, from - LATENESS), to, true)
  end
  for _, span in ipairs(allocation or {}) do
    span.from, span.to = span.from - shift, span.to - shift
  end
  return allocation,
    function()
      local available = from < to and admission.available(plan, reservation, from, to)
      if available and select(2, placement.fit(available, reservation, late)) then
        local complaint = "it would have to be placed in more than %d blocks, one after another"
        return complaint:format(placement.MAX_BLOCKS)
      end
      return ("%s. %s"):format(
        obstacle(plan, reservation, from, to, for_average),
        suggestion(plan, reservation, from)
      )
    end
end

---@param plan reservation.Plan
---@param reservation heddle.Reservation
---@param now number
---@param begun? number
---@return heddle.Span[]?
---@return string? reason
local function decide(plan, reservation, now, begun)
  local capacity, path = plan:capacity(), plan.queue.path
  local beyond_plan, beyond_user =
    oversized(reservation, capacity), oversized(reservation, scaled(capacity, plan.instantaneous))
  if beyond_plan then
    return nil, ("%s that %s has"):format(beyond_plan, path)
  elseif beyond_user then
    return nil,
      ("%s that one user may have in %s (instantaneous-max-capacity)"):format(beyond_user, path)
  end
  local allocation, explain = admission.place(plan, reservation, now, begun)
  if
    allocation and #allocation * Calendar.CYCLE / (reservation.period or math.huge) > MAX_REPEATS
  then
    return nil, ("it would repeat more than %d times in max-periodicity"):format(MAX_REPEATS)
  end
  return allocation, not allocation and explain and explain() or nil
end

--- It changes nothing. A reservation that is being updated does not stand in its own way.
---@param plan reservation.Plan
---@param reservation heddle.Reservation
---@param now number
---@return heddle.Span[]?
---@return string? reason
function admission.admit(plan, reservation, now)
  local fault, earlier = fault_of(reservation, now), plan.reservations[reservation.id]
  if fault or plan.queue.stopped then
    return nil, "The reservation is refused: " .. (fault or plan.queue.path .. " is STOPPED")
  elseif earlier then
    plan:count(earlier, -1)
  end
  local is_running = earlier and occurrences.amounts_at(earlier, now)
  local ok, allocation, reason =
    pcall(decide, plan, reservation, now, is_running and earlier.allocation[1].from or nil)
  if earlier then
    plan:count(earlier, 1)
  end
  assert(ok, allocation)
  return allocation, reason and "The request cannot be satisfied: " .. reason
end

return admission

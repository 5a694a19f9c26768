--- What is booked over all time, in a plan or by one user. What recurs is kept for a single cycle,
--- which every period divides.
local Changes = require("lib.reservation.changes")
local settings = require("shipped.settings")
local Timeline = require("lib.reservation.timeline")

---@class reservation.Calendar
---@field once reservation.Changes
---@field cyclic reservation.Changes # From 0 to CYCLE.
local Calendar = {}
Calendar.__index = Calendar

local CYCLE_MS = settings.number("yarn.resourcemanager.reservation-system.max-periodicity")
Calendar.CYCLE = math.floor((CYCLE_MS or 86400000) / 1000)

local CYCLE = Calendar.CYCLE

--- Of a timeline, which has to be drawn well within a script's time.
local MAX_STEPS = 400000

--- Repeats before the first are struck out, up to this many. Earlier ones stay in the way.
local MAX_STRUCK_OUT = 1000

---@return reservation.Calendar
function Calendar.new()
  return setmetatable({ once = Changes.new(), cyclic = Changes.new() }, Calendar)
end

---@param span heddle.Span
---@param reservation heddle.Reservation
---@param sign integer
function Calendar:add_repeats(span, reservation, sign)
  local period, vector, seconds =
    reservation.period, Timeline.vector(span.amounts), span.to - span.from
  for from = span.from % period, CYCLE - 1, period do
    self.cyclic:add(from, math.min(from + seconds, CYCLE), vector, sign)
    if from + seconds > CYCLE then
      self.cyclic:add(0, from + seconds - CYCLE, vector, sign)
    end
  end
  local earlier = math.floor((span.to - reservation.accepted) / period)
  for count = 1, math.min(earlier, MAX_STRUCK_OUT) do
    self.once:add(span.from - count * period, span.to - count * period, vector, -sign)
  end
end

---@param reservation heddle.Reservation
---@param sign integer
function Calendar:add(reservation, sign)
  for _, span in ipairs(reservation.allocation) do
    if reservation.period then
      self:add_repeats(span, reservation, sign)
    else
      self.once:add(span.from, span.to, Timeline.vector(span.amounts), sign)
    end
  end
end

--- From this time on, it only repeats itself.
---@return number
function Calendar:settles()
  local changes = self.once:sorted()
  return changes[1] and changes[#changes].time or 0
end

--- How far from a time a timeline can be drawn.
---@param from number
---@return number
function Calendar:horizon(from)
  return from + math.max(math.floor(MAX_STEPS / #self.cyclic:sorted()), 2) * CYCLE
end

---@param a number
---@param b number
---@return number
local function plus(a, b)
  return a + b
end

--- Adds what recurs to a timeline.
---@param timeline reservation.Timeline
---@return reservation.Timeline
function Calendar:with_repeats(timeline)
  if #self.cyclic:sorted() == 0 then
    return timeline
  end
  local from, to = timeline.at[1], timeline.at[#timeline.at]
  local repeats = Timeline.new(from)
  for start = from - from % CYCLE, to, CYCLE do
    repeats:append(self.cyclic:timeline(), math.min(start + CYCLE, to), start)
  end
  return timeline:combine(repeats, plus)
end

--- What is booked between two times.
---@param from number
---@param to number
---@return reservation.Timeline
function Calendar:between(from, to)
  return self:with_repeats(Timeline.new(from):append(self.once:timeline(), to, 0))
end

--- The most that is booked at each moment of a window that comes again and again.
---@param from number
---@param to number
---@param period number
---@return reservation.Timeline
function Calendar:at_worst(from, to, period)
  local last_start = from + CYCLE - period
  local worst_cycle =
    self.once
      :timeline()
      :highest_of_repeats(from, last_start + to - from, CYCLE, self:settles() + CYCLE)
  return self:with_repeats(worst_cycle):highest_of_repeats(from, to, period, last_start)
end

return Calendar

--- When a reservation holds what. One that recurs holds the same again in every period.
local occurrences = {}

---@param reservation heddle.Reservation
---@return number
local function finish_of(reservation)
  return reservation.allocation[#reservation.allocation].to
end

--- How much later than the first is the first occurrence that ends after a time.
---@param reservation heddle.Reservation
---@param time number
---@param finish? number # Of the first; by default, the end of its allocation.
---@return number
function occurrences.shift(reservation, time, finish)
  local period = reservation.period
  finish = finish or finish_of(reservation)
  return period and time >= finish and (math.floor((time - finish) / period) + 1) * period or 0
end

--- The start and the end of that occurrence. If it does not recur, they may be past.
---@param reservation heddle.Reservation
---@param time number
---@return number
---@return number
function occurrences.next(reservation, time)
  local shift = occurrences.shift(reservation, time)
  return reservation.allocation[1].from + shift, finish_of(reservation) + shift
end

--- The first span that ends after a time, and when it begins.
---@param reservation heddle.Reservation
---@param time number
---@return heddle.Span?
---@return number?
function occurrences.next_span(reservation, time)
  local shift = occurrences.shift(reservation, time)
  for _, span in ipairs(reservation.allocation) do
    if span.to + shift > time then
      return span, span.from + shift
    end
  end
end

--- What it is given at a time; nothing if it is displaced.
---@param reservation heddle.Reservation
---@param time number
---@return table<string, number>?
function occurrences.amounts_at(reservation, time)
  local span, from = occurrences.next_span(reservation, time)
  return span and from <= time and not reservation.displaced and span.amounts or nil
end

--- In the manager's time zone.
---@param time number
---@return string
function occurrences.clock(time)
  local date = heddle.date(time)
  return ("%d-%02d-%02d %02d:%02d:%02d"):format(
    date.year,
    date.month,
    date.day,
    date.hour,
    date.min,
    date.sec
  )
end

return occurrences

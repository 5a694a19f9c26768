--- The policy VM's side of reservations. The host keeps them; the scheduler's script plans them.
local buffer = require("string.buffer")
local hooks = require("heddle.policy.hooks")
local runtime = require("heddle.policy.runtime")
local text = require("heddle.util.text")

local reservations = { questions = {} }

local MAX_SPANS = 10000

local DAY, MAX_REPEATS = 86400, 20000
local SPANS_FOR_ITSELF, SPANS_PER_MS, BYTES_PER_SPAN = 8, 200, 2048
local spans_of, spans_booked, spans_allowed = {}, 0, 0

---@param time any
---@return boolean
local function is_time(time)
  return type(time) == "number" and time >= 0 and time < 2 ^ 40
end

--- A copy that is fit to be stored. Raises an error if it is not an allocation.
---@param allocation any
---@return heddle.Span[]
local function checked(allocation)
  local copy = {}
  assert(
    type(allocation) == "table" and allocation[1] and #allocation <= MAX_SPANS,
    "no list of spans"
  )
  for index, span in ipairs(allocation) do
    assert(
      is_time(span.from) and is_time(span.to) and span.from < span.to,
      "a span needs from and to"
    )
    copy[index] = { from = span.from, to = span.to, amounts = {} }
    for _, name in ipairs(runtime.facts.resource_names) do
      copy[index].amounts[name] =
        assert(is_time(span.amounts[name] or 0) and (span.amounts[name] or 0))
    end
  end
  return copy
end

---@param hook string
---@return boolean ok
---@return any, any, any
local function call(hook, a, b)
  if runtime.scheduler.policy[hook] then
    return hooks.call(runtime.scheduler, hook, a, b)
  end
  return true
end

--- A plan keeps two changes for each span, and again for each repeat in a day. The allowance goes by
--- the most that there has been, since tables do not shrink.
---@param reservation heddle.Reservation
local function allow_for(reservation)
  local repeats = reservation.period and math.min(DAY / reservation.period, MAX_REPEATS) or 0
  local spans = #reservation.allocation * (1 + repeats) + SPANS_FOR_ITSELF
  spans_booked, spans_of[reservation.id] = spans_booked + spans, spans
  local configured, more =
    runtime.shared.configured, math.floor((spans_booked - spans_allowed) / SPANS_PER_MS)
  if more > 0 then
    configured.milliseconds = configured.milliseconds + more
    configured.bytes = configured.bytes + more * SPANS_PER_MS * BYTES_PER_SPAN
    spans_allowed = spans_allowed + more * SPANS_PER_MS
  end
end

--- Each change is an id, and the serialized reservation or none.
---@param changes {id: string, encoded: string?}[]
---@return table
function reservations.questions.bookings(changes)
  for _, change in ipairs(changes) do
    if runtime.reservations[change.id] then
      call("cancelled", change.id)
      spans_booked, spans_of[change.id] = spans_booked - spans_of[change.id], nil
    end
    runtime.reservations[change.id] = change.encoded
    if change.encoded then
      local reservation = buffer.decode(change.encoded) --[[@as heddle.Reservation]]
      allow_for(reservation)
      call("booked", reservation)
    end
  end
  return {}
end

---@param request {caller: heddle.Caller, queue: string}
---@return {refused: string?, queue: string?, submit: boolean?, list: boolean?, administer: boolean?}
function reservations.questions.may_reserve(request)
  local ok, rights, reason = call("may_reserve", request.caller, request.queue)
  if not ok or type(rights) ~= "table" then
    local failure = ok and (reason or runtime.scheduler.file .. " takes no reservations")
    return { refused = tostring(failure or runtime.scheduler.last_error) }
  end
  return {
    queue = tostring(rights.queue),
    submit = rights.submit == true,
    list = rights.list == true,
    administer = rights.administer == true,
  }
end

---@param reservation heddle.Reservation
---@return {refused: string?, allocation: heddle.Span[]?}
function reservations.questions.plan(reservation)
  local ok, allocation, reason = call("plan", reservation)
  if not ok or not allocation then
    return {
      refused = tostring(ok and reason or runtime.scheduler.last_error):sub(1, hooks.MAX_REASON),
    }
  end
  local is_sound, result = pcall(checked, allocation)
  return is_sound and { allocation = result } or { refused = "the plan hook's answer is malformed" }
end

--- Copies, in the order of their ids.
---@return heddle.Reservation[]
function reservations.all()
  local all = {}
  for index, id in ipairs(text.sorted_keys(runtime.reservations)) do
    all[index] = buffer.decode(runtime.reservations[id])
  end
  return all
end

--- Adds the actions on reservations to a script's `heddle`.
---@param api table
function reservations.add_actions(api)
  function api.replan(id, allocation)
    runtime.propose({ verb = "replan", target = tostring(id), allocation = checked(allocation) })
  end
  function api.displace(id, why)
    runtime.propose({
      verb = "displace",
      target = tostring(id),
      detail = tostring(why):sub(1, 1000),
    })
  end
  function api.archive(id)
    runtime.propose({ verb = "archive", target = tostring(id) })
  end
end

return reservations

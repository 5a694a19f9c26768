--- The reservations that have been accepted. They are facts: the host keeps them, and tells each
--- policy VM of them. Whether one fits, and when, is for the scheduler's script to say.
local buffer = require("string.buffer")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

---@class heddle.Bookings
---@field policies heddle.Policies
---@field by_id table<string, heddle.Reservation>
---@field count integer
---@field on_change fun(id: string, reservation: heddle.Reservation?, is_restored: boolean?)
local Bookings = {}
Bookings.__index = Bookings

local MAX_RESERVATIONS, TOLD_AT_A_TIME = 50000, 200

---@param policies heddle.Policies
---@return heddle.Bookings
function Bookings.new(policies)
  local bookings = { policies = policies, by_id = {}, count = 0, on_change = function() end }
  return setmetatable(bookings, Bookings)
end

--- Tells a fresh VM of them all. It has to hear of the changes that come meanwhile too.
---@param vm heddle.PolicyVm
---@param pause fun()
function Bookings:replay(vm, pause)
  local ids = text.sorted_keys(self.by_id)
  for first = 1, #ids, TOLD_AT_A_TIME do
    local changes = {}
    for index = first, math.min(first + TOLD_AT_A_TIME - 1, #ids) do
      local reservation = self.by_id[ids[index]]
      changes[#changes + 1] = reservation
        and { id = ids[index], encoded = buffer.encode(reservation) }
    end
    vm:insist("bookings", changes)
    pause()
  end
end

--- Enters, replaces or removes one, with no questions asked.
---@param id string
---@param reservation? heddle.Reservation
---@param is_restored? boolean
function Bookings:set(id, reservation, is_restored)
  self.count = self.count + (reservation and 1 or 0) - (self.by_id[id] and 1 or 0)
  self.by_id[id] = reservation
  self.on_change(id, reservation, is_restored)
  self.policies:tell(
    "bookings",
    { { id = id, encoded = reservation and buffer.encode(reservation) } }
  )
  self.policies.writer:ask_policy_again()
end

---@param id string
---@return heddle.Reservation
function Bookings:find(id)
  if not self.by_id[id] then
    local complaint = "The specified reservation with ID: %s is unknown. It may have been deleted"
    refusal.raise_as("unknown", complaint, text.excerpt(id))
  end
  return self.by_id[id]
end

--- The path of a reservable queue, and what its ACLs grant.
---@param caller heddle.Caller
---@param queue string
---@return {queue: string, submit: boolean, list: boolean, administer: boolean}
function Bookings:rights(caller, queue)
  local question = { caller = { user = caller.user, groups = caller.groups }, queue = queue }
  local rights = self.policies:demand("may_reserve", question)
  refusal.check(not rights.refused, rights.refused)
  return rights
end

--- Plans a reservation and enters it, in place of any with its id; or raises a refusal.
---@param reservation heddle.Reservation # Without its allocation.
function Bookings:book(reservation)
  if not self.by_id[reservation.id] and self.count >= MAX_RESERVATIONS then
    refusal.raise("a cluster may have at most %d reservations", MAX_RESERVATIONS)
  end
  local answer = self.policies:demand("plan", reservation)
  refusal.check(not answer.refused, answer.refused)
  reservation.allocation = answer.allocation
  self:set(reservation.id, reservation)
end

--- A script's replan, displace or archive.
---@param action heddle.Action
function Bookings:act(action)
  local reservation = self:find(action.target)
  reservation.allocation = action.allocation or reservation.allocation
  reservation.displaced = action.verb == "displace" and action.detail or nil
  self:set(reservation.id, action.verb ~= "archive" and reservation or nil)
end

--- The queue that an application is submitted to in order to use one.
---@param id string
---@param queue string # That it names besides.
---@return string
function Bookings:queue_of(id, queue)
  local plan = self:find(id).queue
  if queue ~= "default" and queue ~= plan and queue ~= text.last_part(plan, ".") then
    refusal.raise("%s is in %s, and not in %s", id, plan, text.excerpt(queue))
  end
  return plan .. "." .. id
end

--- When its allocation begins and ends. Of one that recurs, the first time that is not over by `now`.
---@param reservation heddle.Reservation
---@param now? number
---@return number from
---@return number to
function Bookings.span(reservation, now)
  local from, to, period = math.huge, 0, reservation.period
  for _, span in ipairs(reservation.allocation) do
    from, to = math.min(from, span.from), math.max(to, span.to)
  end
  local shift = now and period and now >= to and (math.floor((now - to) / period) + 1) * period or 0
  return from + shift, to + shift
end

--- A copy, with its state, its next span, and the most that it has at once.
---@param reservation heddle.Reservation
---@param now number
---@return table
function Bookings.describe(reservation, now)
  local report = buffer.decode(buffer.encode(reservation)) --[[@as table]]
  report.from, report.to = Bookings.span(reservation, now)
  report.state = now >= report.to and "ENDED"
    or reservation.displaced and "DISPLACED"
    or now >= report.from and "ACTIVE"
    or "PLANNED"
  local most = { memory = 0, vcores = 0 }
  for _, span in ipairs(reservation.allocation) do
    for name, amount in pairs(span.amounts) do
      most[name] = math.max(most[name] or 0, amount)
    end
  end
  report.memory, report.vcores, report.resources = most.memory, most.vcores, most
  return report
end

--- Reports on those that are wanted, the soonest first.
---@param now number
---@param is_wanted? fun(reservation: heddle.Reservation): any
---@return table[]
function Bookings:list(now, is_wanted)
  local reports = {}
  for _, reservation in pairs(self.by_id) do
    if not is_wanted or is_wanted(reservation) then
      table.insert(reports, Bookings.describe(reservation, now))
    end
  end
  table.sort(reports, function(a, b)
    return a.from < b.from or (a.from == b.from and a.id < b.id)
  end)
  return reports
end

return Bookings

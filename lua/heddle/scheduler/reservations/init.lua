--- Who may do what with a reservation, and its row in the store. Every interface comes through here.
local accounts = require("heddle.daemon.security.accounts")
local budgets = require("heddle.scheduler.budget")
local definitions = require("heddle.scheduler.reservations.definitions")
local ids = require("heddle.util.ids")
local log = require("heddle.util.log")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")
local text = require("heddle.util.text")

local reservations = {}

local numbers_issued = 0

---@return heddle.Bookings
local function bookings()
  return server.cluster.policies.bookings
end

--- The policy has a copy.
---@param reservation heddle.Reservation
---@return number
local function weight_of(reservation)
  return 2 * budgets.weigh(reservation)
end

--- Comes before the first policy is loaded.
---@param rows table<string, any>
function reservations.restore(rows)
  numbers_issued = rows["reservations-issued"] or 0
  for id, reservation in pairs(store.within(rows, "reservation")) do
    bookings():set(id, reservation)
    budgets.submissions:charge(id, reservation.user, weight_of(reservation))
  end
  bookings().on_change = function(id, reservation)
    if reservation then
      budgets.submissions:charge(id, reservation.user, weight_of(reservation))
      store.put("reservation/" .. id, reservation)
    else
      budgets.submissions:release(id)
      store.erase("reservation/" .. id)
    end
  end
end

--- A client gets an id first, so that it can safely submit again if it misses the reply.
---@return string
function reservations.new_id()
  numbers_issued = numbers_issued + 1
  local id = ids.reservation(server.timestamp, numbers_issued) -- Others count on while this waits.
  store.put("reservations-issued", numbers_issued)
  if store.settle() then
    store.require_working()
  end
  return id
end

--- A plan that has left the configuration grants nothing.
---@param account heddle.Account
---@param queue string
---@return table
local function rights_in(account, queue)
  local exists, rights = refusal.catch(bookings().rights, bookings(), account, queue)
  return exists and rights or {}
end

--- A reservation is in the hands of its owner, its plan's administrators and the cluster's.
---@param account heddle.Account
---@param id string
---@param deed string
---@return heddle.Reservation
local function require_control(account, id, deed)
  local reservation = bookings():find(id)
  local may = account.user == reservation.user
    or accounts.is_admin(account)
    or rights_in(account, reservation.queue).administer
  if not may then
    refusal.raise_as("denied", "User %s may not %s %s", account.user, deed, id)
  end
  return reservation
end

--- Refuses a queue that is the leaf of somebody else's reservation.
---@param account heddle.Account
---@param queue string
function reservations.require_use(account, queue)
  local id = queue:match("reservation_%d+_%d+")
  if id and bookings().by_id[id] then
    require_control(account, id, "use")
  end
end

---@param reservation heddle.Reservation
---@return table
local function describe(reservation)
  return bookings().describe(reservation, server.now() / 1000)
end

---@param reservation heddle.Reservation
---@param word string
---@return table report
local function book(reservation, word)
  store.require_working()
  budgets.submissions:require_room(reservation.id, reservation.user, weight_of(reservation))
  bookings():book(reservation)
  local report = describe(reservation)
  local from, to = text.timestamp(report.from), text.timestamp(report.to)
  log.info(
    "%s of %s is %s in %s, from %s until %s",
    report.id,
    report.user,
    word,
    report.queue,
    from,
    to
  )
  return report
end

---@param account heddle.Account
---@param id string
---@param queue string
---@param definition table # For `definitions.check`.
---@return table report
function reservations.submit(account, id, queue, definition)
  local reservation, rights =
    definitions.check(server.cluster, definition), bookings():rights(account, queue)
  local earlier, number, timestamp = bookings().by_id[id], ids.parse_reservation(id)
  reservation.id, reservation.user, reservation.queue = id, account.user, rights.queue
  if not (rights.submit or rights.administer or accounts.is_admin(account)) then
    refusal.raise_as("denied", "User %s may not reserve in %s", account.user, rights.queue)
  elseif earlier and definitions.are_same(earlier, reservation) then
    return describe(earlier)
  elseif earlier then
    refusal.raise("%s exists already, with another definition; update it, or get a new id", id)
  elseif timestamp ~= server.timestamp or number < 1 or number > numbers_issued then
    refusal.raise("the id '%s' was not issued by this manager", text.excerpt(id))
  end
  reservation.accepted = server.now() / 1000
  return book(reservation, "booked")
end

--- If the new definition does not fit, the old one stands.
---@param account heddle.Account
---@param id string
---@param definition table
---@return table report
function reservations.update(account, id, definition)
  local earlier = require_control(account, id, "update")
  local reservation = definitions.check(server.cluster, definition)
  reservation.id, reservation.user, reservation.accepted = id, earlier.user, earlier.accepted
  reservation.queue = bookings():rights(account, earlier.queue).queue
  return book(reservation, "booked anew")
end

---@param account heddle.Account
---@param id string
---@return table report
function reservations.delete(account, id)
  local report = describe(require_control(account, id, "delete"))
  bookings():set(id, nil)
  log.info("%s is deleted by %s", id, account.user)
  return report
end

--- Everybody sees their own. The policy is asked about each plan once.
---@param account heddle.Account
---@return fun(reservation: heddle.Reservation): boolean
local function visible_to(account)
  local is_admin, by_queue = accounts.is_admin(account), {}
  return function(reservation)
    if is_admin or reservation.user == account.user then
      return true
    end
    local rights = by_queue[reservation.queue] or rights_in(account, reservation.queue)
    by_queue[reservation.queue] = rights
    return rights.list or rights.administer
  end
end

---@param account heddle.Account
---@param id string
---@return table report
function reservations.status(account, id)
  local reservation = bookings():find(id)
  if not visible_to(account)(reservation) then
    refusal.raise_as("denied", "User %s may not see %s", account.user, id)
  end
  return describe(reservation)
end

--- Those that the caller may see and that pass the filter, whose times are seconds.
---@param account heddle.Account
---@param filter {queue: string?, id: string?, from: number?, to: number?}
---@return table[] reports
function reservations.list(account, filter)
  local queue, is_visible =
    filter.queue and bookings():rights(account, filter.queue).queue, visible_to(account)
  return bookings():list(server.now() / 1000, function(reservation)
    local from, to = bookings().span(reservation, filter.from)
    return (queue or reservation.queue) == reservation.queue
      and (filter.id or reservation.id) == reservation.id
      and to > (filter.from or 0)
      and from <= (filter.to or math.huge)
      and is_visible(reservation)
  end)
end

--- YARN's clients give milliseconds, and nothing or a negative time for no limit.
---@param queue? string
---@param id? string
---@param from? number
---@param to? number
---@return table
function reservations.yarn_filter(queue, id, from, to)
  return {
    queue = queue ~= "" and queue or "default",
    id = id ~= "" and id or nil,
    from = from and from >= 0 and from / 1000 or nil,
    to = to and to >= 0 and to / 1000 or nil,
  }
end

return reservations

-- How long admission takes with a plan full of reservations, from the definition to the booking.
-- Usage: heddle lua spec/bench/admission.lua [RESERVATIONS]
--
-- They are spread over 90 days on 1,000 nodes, and one in a hundred recurs daily.
-- Each kind is then tried 200 times, and deleted again if it is accepted.
local definitions = require("heddle.scheduler.reservations.definitions")
local refusal = require("heddle.util.refusal")
local sim = require("heddle.sim")

local RESERVATIONS, TRIES, HOUR, DAYS = tonumber(arg[1]) or 10000, 200, 3600, 90

local cluster = sim.cluster({
  nodes = { count = 1000, memory = 10240, vcores = 10 },
  queues = {
    ["root.queues"] = "plan",
    ["root.plan.capacity"] = 100,
    ["root.plan.reservable"] = true,
    ["root.plan.instantaneous-max-capacity"] = 99,
    ["root.plan.average-capacity"] = 50,
  },
  settings = { ["yarn.resourcemanager.reservation-system.enable"] = true },
})
local bookings, issued = cluster.scheduler.policies.bookings, 0

local function stage(count)
  return {
    size = { memory = 1024 },
    count = count,
    concurrency = count,
    seconds = math.random(HOUR, 4 * HOUR),
  }
end

local function book(definition, window)
  definition.arrival = cluster:now()
    + math.random(HOUR, (definition.period and 1 or DAYS) * 24 * HOUR)
  definition.deadline, definition.interpreter =
    definition.arrival + window, definition.interpreter or "all"
  local reservation = definitions.check(cluster.scheduler, definition)
  issued = issued + 1
  reservation.id, reservation.user =
    ("reservation_0_%04d"):format(issued), "user" .. math.random(100)
  reservation.queue, reservation.accepted = "root.plan", cluster:now()
  return refusal.catch(bookings.book, bookings, reservation) and reservation.id
end

local KINDS = {
  {
    "one stage, within a day",
    function()
      return book({ stages = { stage(math.random(1000)) } }, 24 * HOUR)
    end,
  },
  {
    "three stages with no gap, within a week",
    function()
      return book(
        { interpreter = "order_no_gap", stages = { stage(500), stage(2000), stage(200) } },
        7 * 24 * HOUR
      )
    end,
  },
  {
    "daily",
    function()
      return book({ period = 24 * HOUR, stages = { stage(math.random(20)) } }, 12 * HOUR)
    end,
  },
  {
    "too large, with the earliest fit",
    function()
      return book({ stages = { stage(8000) } }, 4 * HOUR)
    end,
  },
}

math.randomseed(1)
while bookings.count < RESERVATIONS do
  KINDS[bookings.count % 50 == 0 and bookings.count < RESERVATIONS / 2 and 3 or 1][2]()
end

print(("admission with %d reservations in the plan:"):format(bookings.count))
for _, kind in ipairs(KINDS) do
  local times, accepted = {}, 0
  for try = 1, TRIES do
    local started = os.clock()
    local id = kind[2]()
    times[try] = (os.clock() - started) * 1000
    if id then
      accepted = accepted + 1
      bookings:set(id, nil)
    end
  end
  table.sort(times)
  local line = "  %-42s median %.2f ms, 99th percentile %.2f ms; %d%% accepted"
  print(line:format(kind[1], times[TRIES / 2], times[TRIES * 0.99], accepted * 100 / TRIES))
end

local started = os.clock()
cluster:advance(100)
print(("  a tick takes %.2f ms"):format((os.clock() - started) * 10))
started = os.clock()
assert(cluster:reload())
print(("  a reload takes %.0f ms"):format((os.clock() - started) * 1000))
cluster:check_books()

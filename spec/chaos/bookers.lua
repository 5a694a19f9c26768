-- People who book capacity, use it and give it up. What was acknowledged has to stay so.
local ledger = require("spec.chaos.ledger")
local manager = require("spec.chaos.manager")
local network = require("spec.chaos.network")
local text = require("heddle.util.text")
local users = require("spec.chaos.users")
local world = require("spec.chaos.world")

local bookers = {}

-- By id: whether it is booked. One whose deletion went unanswered may be either.
local expected = {}

local function definition()
  local arrival = world.START_OF_TIME
    + manager.pick_place().daemon.skew
    + world.now
    + math.random(0, 10000)
  local stage = {
    capability = { memory = 1024 },
    ["num-containers"] = math.random(6),
    duration = math.random(1000, 30000),
  }
  return {
    arrival = arrival,
    deadline = arrival + 60000,
    ["reservation-requests"] = { ["reservation-request"] = { stage } },
  }
end

function bookers.act()
  local issued = network.http("ann", "new-reservation", {})
  if not issued then
    return
  end
  local request = { reservation = issued.id, queue = "b", definition = definition() }
  ledger.note_id(issued.id, request)
  if not network.http("ann", "reserve", request, true) then
    return
  end
  world.count("reservations")
  expected[issued.id] = true
  users.start(function()
    users.run_job("ann", issued.id)
  end)
  if world.chance(0.3) then
    world.sleep(world.duration(20000))
    expected[issued.id] = nil
    if network.http("ann", "delete-reservation", { reservation = issued.id }, true) then
      expected[issued.id] = false
    end
  end
end

function bookers.check()
  local found, listed = {}, nil
  while not listed do
    listed = network.http("ann", "reservations", {})
  end
  for _, reservation in ipairs(listed) do
    found[reservation.id] = true
  end
  for _, id in ipairs(text.sorted_keys(expected)) do
    world.expect(
      expected[id] == (found[id] == true),
      "%s is wrongly %s",
      id,
      found[id] and "back" or "gone"
    )
  end
end

return bookers

local flood = require("spec.support.flood")
local json = require("heddle.util.json")
local pretend = require("spec.limits.pretend")
local trial = require("spec.limits.trial")

local SECOND, HOUR, DAY = 1000, 3600000, 86400000

local cluster, tomorrow

local function start(nodes, slots, site)
  site = site or {}
  site["yarn.resourcemanager.reservation-system.enable"] = true
  local queues = trial.queues({
    ["root.default.reservable"] = true,
    ["root.default.instantaneous-max-capacity"] = 100,
    ["root.default.average-capacity"] = 100,
  })
  cluster, tomorrow = trial.start({ site = site, queues = queues }), os.time() * SECOND + DAY
  pretend.nodes(cluster, nodes, slots)
end

local function stage(count, duration)
  local size = { memory = 1024, vCores = 1 }
  return { capability = size, ["num-containers"] = count, duration = duration }
end

local function booking(id, stages, arrival, window, period)
  local requests = { ["reservation-request-interpreter"] = 2, ["reservation-request"] = stages }
  local definition = { arrival = arrival, deadline = arrival + window }
  definition["reservation-requests"], definition["recurrence-expression"] = requests, period
  return { reservation = id, queue = "default", definition = definition }
end

local function new_id()
  return assert(trial.call("new-reservation")).id
end

local function new_ids(count)
  local ids = {}
  local function keep(index, body)
    ids[index] = json.decode(body).id
  end
  flood.post(cluster, count, function()
    return "new-reservation", "{}"
  end, { on_reply = keep })
  return ids
end

local function same_stages(count)
  return trial.list(count, function()
    return stage(1, SECOND)
  end)
end

describe("the limit on", function()
  after_each(trial.finish)

  it("reservations", function()
    start(1000, 10)
    local ids = new_ids(50001)
    local function nth(index)
      return booking(ids[index], { stage(10, HOUR) }, tomorrow + index * 150 * SECOND, DAY)
    end
    local booked, refusal = flood.post(cluster, 50000, function(index)
      return "reserve", nth(index), "user" .. index % 100
    end)
    assert.equal(50000, booked, refusal)
    trial.survive(function()
      assert.matches("at most 50000 reservations", trial.refused("reserve", nth(50001)))
      assert.equal("PLANNED", assert(trial.call("reservation", { reservation = ids[50000] })).state)
    end)
  end)

  it("a reservation's stages, blocks, repeats and file", function()
    start(1, 1, { ["yarn.resourcemanager.reservation-system.max-periodicity"] = 200000 * SECOND })
    local function book(...)
      return trial.call("reserve", booking(new_id(), ...))
    end
    local function refused(...)
      return trial.refused("reserve", booking(new_id(), ...))
    end
    local staged = assert(book(same_stages(100), tomorrow, HOUR))
    local serial = assert(book({ stage(1000, SECOND) }, tomorrow + HOUR, HOUR))
    local recurring = assert(book(same_stages(1), tomorrow + DAY, SECOND, 10 * SECOND))

    local file = json.encode(booking(nil, same_stages(1), tomorrow + 3 * HOUR, HOUR).definition)
    file = file .. (" "):rep(trial.MB - #file)
    cluster:heddle({ "reservation", "submit", "--file", cluster.conf:write("booking", file) })
    local larger = cluster.conf:write("booking", file .. " ")
    assert.matches("1 MB", cluster:refused({ "reservation", "submit", "--file", larger }))

    trial.survive(function()
      for _, each in ipairs({ staged, serial, recurring }) do
        assert.same(each, trial.call("reservation", { reservation = each.id }))
      end
      assert.matches("from 1 to 100 stages", refused(same_stages(101), tomorrow, HOUR))
      assert.matches("1000 blocks", refused({ stage(1001, SECOND) }, tomorrow + 2 * HOUR, HOUR))
      local oftener = refused(same_stages(1), tomorrow + DAY + SECOND, SECOND, 5 * SECOND)
      assert.matches("more than 20000 times", oftener)
    end)
  end)
end)

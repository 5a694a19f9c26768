local virtual = require("spec.support.virtual")

local DEFAULT = "root.plan.plan-default"

local function reserve(cluster, options)
  options.queue = "plan"
  return assert(cluster:reserve(options)).id
end

-- The containers that each of the plan's leaves is guaranteed, by its name.
local function guarantees(cluster)
  local found = {}
  for _, queue in ipairs(cluster:queues():where({ parent = "root.plan" })) do
    found[queue.name] = math.floor(queue.guaranteed_memory / 1024 + 0.5)
  end
  return found
end

local function states(cluster)
  return { unpack(cluster:reservations():sort("id"):map("state")) }
end

describe("the plan follower", function()
  after_each(virtual.close_all)

  it("adds, resizes and removes a reservation's leaf", function()
    local cluster = virtual.planned()
    local id = reserve(cluster, {
      at = 60,
      interpreter = "order",
      stages = { { count = 30, seconds = 60 }, { count = 50, seconds = 60 } },
    })
    assert.same({ ["plan-default"] = 50 }, guarantees(cluster))
    cluster:advance(60)
    assert.same({ ["plan-default"] = 20, [id] = 30 }, guarantees(cluster))
    cluster:advance(60)
    assert.same({ ["plan-default"] = 0, [id] = 50 }, guarantees(cluster))
    cluster:advance(60)
    assert.same({ ["plan-default"] = 50 }, guarantees(cluster))
  end)

  it("hands on a deleted reservation's room at once, and not at the next tick", function()
    local cluster = virtual.planned({ ["user-limit-factor"] = 1 })
    local booking = assert(cluster:reserve({ queue = "plan", seconds = "1h", count = 30 }))
    local app = virtual.busy(cluster, { queue = "plan" })
    assert.equal(20, app.facts.containers)
    cluster:cancel(booking.id)
    assert.equal(50, app.facts.containers)
  end)

  it(
    "gives 30 to a reservation of 30, and 20 to the default queue, when everybody wants more",
    function()
      local cluster = virtual.planned()
      local id, apps = reserve(cluster, { seconds = "1h", count = 30 }), {}
      cluster:at_once(function()
        apps[1] = virtual.busy(cluster, { queue = "plan" })
        apps[2] = virtual.busy(cluster, { reservation = id })
        apps[3] = virtual.busy(cluster, { queue = "other" })
      end)
      assert.same({ 20, 30, 50 }, virtual.holdings(unpack(apps)))
      assert.equal(DEFAULT, apps[1].facts.queue)
      assert.equal(id, apps[2].facts.reservation)
    end
  )

  it("keeps an early application waiting, and says until when", function()
    local cluster = virtual.planned()
    local app = virtual.busy(
      cluster,
      { reservation = reserve(cluster, { at = 60, seconds = 60, count = 30 }) },
      30
    )
    assert.matches("reservation_0_0001 begins at", app:why())
    cluster:advance(59)
    assert.equal(0, app.facts.containers)
    cluster:advance(1)
    assert.equal(30, app.facts.containers)
  end)

  it("gets a reservation its room on time on a full cluster, and no sooner", function()
    local cluster = virtual.planned({ ["user-limit-factor"] = 2 }, virtual.preempting())
    local id = reserve(cluster, { at = "10m", seconds = "1h", count = 30 })
    local other, default =
      virtual.busy(cluster, { queue = "other" }, 60), virtual.busy(cluster, { queue = "plan" }, 40)
    local app = virtual.busy(cluster, { reservation = id }, 30)
    cluster:advance(599)
    assert.same({ 60, 40, 0 }, virtual.holdings(other, default, app))
    cluster:advance(1)
    assert.same({ 50, 20, 30 }, virtual.holdings(other, default, app))
    assert.equal(30, other.lost + default.lost)
  end)

  it("does the same for a gang, and kills nothing for a reservation that nobody uses", function()
    local cluster = virtual.planned({}, virtual.preempting())
    reserve(cluster, { at = "1m", seconds = "1h", count = 20 })
    local id, other =
      reserve(cluster, { at = "10m", seconds = "1h", count = 30 }),
      virtual.busy(cluster, { queue = "other" })
    local app = virtual.busy(cluster, { reservation = id, gang = true }, 30)
    cluster:advance(599)
    assert.equal(0, other.lost)
    cluster:advance(1)
    assert.same({ 70, 30 }, virtual.holdings(other, app))
  end)

  it("moves applications to the default queue on expiry or deletion", function()
    local cluster = virtual.planned()
    local short, long =
      reserve(cluster, { seconds = 60, count = 5 }), reserve(cluster, { seconds = "1h", count = 5 })
    local first, second =
      virtual.busy(cluster, { reservation = short }, 5),
      virtual.busy(cluster, { reservation = long }, 5)
    cluster:advance(61)
    assert.same({ DEFAULT, long }, { first.facts.queue, second.facts.reservation })
    cluster:cancel(long)
    cluster:advance(2)
    assert.same({ DEFAULT, 5 }, { second.facts.queue, second.facts.containers })
    assert.same({ ["plan-default"] = 50 }, guarantees(cluster))
    assert.matches("ended", select(2, cluster:submit({ reservation = short })))
  end)

  it("starts nothing in a reservation that is deleted before it begins", function()
    local cluster = virtual.planned()
    local id = reserve(cluster, { at = "10m", seconds = 60, count = 5 })
    local app = virtual.busy(cluster, { reservation = id }, 5)
    cluster:cancel(id)
    virtual.busy(cluster, { queue = "other" }, 1)
    assert.equal(0, app.facts.containers)
    assert.matches(id .. " is gone", app:why())
    cluster:advance(2)
    assert.same({ DEFAULT, 5 }, { app.facts.queue, app.facts.containers })
  end)

  it("kills them instead if told to, or if the move is refused", function()
    for _, keys in ipairs({
      { ["reservation-move-on-expiry"] = "false" },
      { ["maximum-applications"] = 1 },
    }) do
      local cluster = virtual.planned(keys)
      virtual.busy(cluster, { queue = "plan" }, 1)
      local app =
        virtual.busy(cluster, { reservation = reserve(cluster, { seconds = 60, count = 5 }) }, 5)
      cluster:advance(61)
      assert.equal("KILLED", app.state)
    end
  end)

  it("honours every repeat of one that recurs", function()
    local cluster = virtual.planned()
    local id = reserve(cluster, { at = 60, seconds = 60, count = 30, every = "10m" })
    for _ = 1, 3 do
      local app = virtual.busy(cluster, { reservation = id }, 30)
      cluster:advance(60)
      assert.same({ 30, 30 }, { app.facts.containers, guarantees(cluster)[id] })
      cluster:advance(540)
      assert.equal(DEFAULT, app.facts.queue)
      app:finish()
    end
  end)

  local SHRINKINGS = {
    lost = { "lose_node" },
    draining = { "drain" },
    ["too hot"] = { "report", { temperature = 110 } },
  }
  for cause, shrink in pairs(SHRINKINGS) do
    it(
      ("replans when nodes are %s: it moves what it can, and displaces the newest"):format(cause),
      function()
        local cluster = virtual.planned()
        reserve(cluster, { at = "10m", seconds = "10m", count = 20 })
        reserve(cluster, { at = "10m", seconds = "10m", count = 10 })
        local flexible = reserve(cluster, { at = "10m", by = "1h", seconds = "10m", count = 20 })
        local start = cluster:reservations()[flexible].from
        for _, host in ipairs(cluster:nodes():first(5):map("host")) do
          cluster[shrink[1]](cluster, host, shrink[2])
        end
        cluster:advance(30)
        assert.same({ "PLANNED", "DISPLACED", "PLANNED" }, states(cluster))
        assert.equal(start + 600, cluster:reservations()[flexible].from)

        cluster:add_nodes({ count = 5, memory = 10240 })
        cluster:advance(2)
        assert.same({ "PLANNED", "PLANNED", "PLANNED" }, states(cluster))
      end
    )
  end

  it(
    "keeps reservations through a reload, and through one that takes their plan away for a time",
    function()
      local cluster = virtual.planned()
      local id = reserve(cluster, { seconds = "1h", count = 30 })
      local app = virtual.busy(cluster, { reservation = id }, 30)
      assert(cluster:reload({ queues = { ["root.plan.reservable"] = "false" } }))
      cluster:advance(2)
      assert(cluster:reload({ queues = { ["root.plan.reservable"] = true } }))
      cluster:advance(1)
      assert.same({ 30, 30 }, { app.facts.containers, guarantees(cluster)[id] })
      assert.is_nil(cluster:reserve({ queue = "plan", seconds = 60, count = 21 }))
    end
  )

  it("converges in one tick from any state", function()
    for seed = 1, 30 do
      math.randomseed(seed)
      local cluster = virtual.planned()
      for step = 1, 30 do
        local booked, choice = cluster:reservations(), math.random(8)
        local some = booked[math.random(#booked + 1)]
        if choice <= 3 then
          local options = {
            queue = "plan",
            at = math.random(0, 100),
            seconds = math.random(100),
            count = math.random(25),
          }
          options.id, options.every =
            choice == 3 and some and some.id or nil, math.random(4) == 1 and 200 or nil
          cluster:reserve(options)
        elseif choice == 4 and some then
          cluster:cancel(some.id)
        elseif choice == 5 and some then
          local app = cluster:submit({ reservation = some.id })
          assert(not app or app:ask({ count = math.random(40) }))
        elseif choice == 6 then
          assert(cluster:reload({}))
        end
        if math.random(3) == 1 then
          cluster:step_to((cluster:now() + math.random(120)) * 1000) -- However far, it is one tick.
          local expected, left, now = {}, 50, cluster:now()
          for _, each in ipairs(cluster:reservations()) do
            local is_active = not each.displaced and each.from <= now and now < each.to
            expected[each.id] = is_active and each.memory / 1024 or nil
            left = left - (expected[each.id] or 0)
          end
          expected["plan-default"] = left
          local seen = guarantees(cluster)
          for _, queue in ipairs(cluster:queues():where({ parent = "root.plan" })) do
            expected[queue.name] = expected[queue.name] or queue.apps > 0 and 0 or nil
          end
          assert.same(expected, seen, ("seed %d, step %d"):format(seed, step))
        end
      end
      virtual.close_all()
    end
  end)
end)

local text = require("heddle.util.text")
local virtual = require("spec.support.virtual")

local HOUR = 3600

local function try(cluster, options)
  options.queue = options.queue or "plan"
  return cluster:reserve(options)
end

-- Its spans, each as hours from now and a number of containers.
local function spans(cluster, options)
  local found = {}
  for index, span in ipairs(assert(try(cluster, options)).allocation) do
    found[index] = {
      (span.from - cluster:now()) / HOUR,
      (span.to - cluster:now()) / HOUR,
      span.amounts.memory / 1024,
    }
  end
  return found
end

local function refusal(cluster, options)
  local reservation, reason = try(cluster, options)
  assert.is_nil(reservation)
  return reason
end

local function clock(cluster, hours)
  return text.timestamp(cluster:now() + hours * HOUR)
end

describe("admission to a plan of 50 containers", function()
  after_each(virtual.close_all)

  it("refuses a clash, with the earliest time that would fit", function()
    local cluster = virtual.planned()
    assert.same({ { 1, 3, 40 } }, spans(cluster, { at = "1h", seconds = "2h", count = 40 }))
    local reason = refusal(cluster, { at = "2h", seconds = "1h", count = 11 })
    assert.matches("root.plan has too little room", reason)
    assert.matches(
      ("from %s until %s."):format(clock(cluster, 3), clock(cluster, 4)),
      reason,
      1,
      true
    )
    assert.same({ { 2, 3, 10 } }, spans(cluster, { at = "2h", seconds = "1h", count = 10 }))
  end)

  it("says what is wrong with one that could never fit", function()
    local cluster = virtual.planned()
    assert.matches(
      "52224 MB at once, which is more than the 51200",
      refusal(cluster, { seconds = 60, count = 51 })
    )
    assert.matches("needs at least 120 seconds", refusal(cluster, { seconds = 120, by = 60 }))
    assert.matches("not a multiple", refusal(cluster, { seconds = 60, count = 5, concurrency = 2 }))
    assert.matches(
      "not managed by reservation system",
      refusal(cluster, { seconds = 60, queue = "other" })
    )
    assert.matches("must divide max%-periodicity", refusal(cluster, { seconds = 60, every = "7h" }))
  end)

  it("places early or late in the window", function()
    local cluster = virtual.planned()
    assert.same(
      { { 1, 2, 5 } },
      spans(cluster, { at = "1h", by = "9h", seconds = "1h", count = 5 })
    )
    assert.same(
      { { 8, 9, 5 } },
      spans(cluster, { at = "1h", by = "9h", seconds = "1h", count = 5, late = true })
    )
    cluster = virtual.planned(
      {},
      { ["yarn.resourcemanager.reservation-system.favor-early-allocation"] = "false" }
    )
    assert.same(
      { { 8, 9, 5 } },
      spans(cluster, { at = "1h", by = "9h", seconds = "1h", count = 5 })
    )
  end)

  it("runs a stage's gangs side by side or in turn, and never splits one", function()
    local cluster = virtual.planned()
    assert.same(
      { { 1, 2, 40 }, { 2, 3, 20 } },
      spans(cluster, { at = "1h", by = "9h", seconds = "1h", count = 60, concurrency = 20 })
    )
  end)

  describe("with 40 booked for the third hour,", function()
    local cluster
    local SMALL, LARGE = { count = 10, seconds = "1h" }, { count = 30, seconds = "1h" }

    before_each(function()
      cluster = virtual.planned()
      assert(try(cluster, { at = "2h", seconds = "1h", count = 40 }))
    end)

    it("gives any the first stage that fits", function()
      assert.same(
        { { 2, 3, 10 } },
        spans(cluster, { interpreter = "any", at = "2h", by = "3h", stages = { LARGE, SMALL } })
      )
    end)

    it("gives all every stage, in whatever order", function()
      assert.same(
        { { 2, 3, 10 }, { 3, 4, 30 } },
        spans(cluster, { interpreter = "all", at = "2h", by = "4h", stages = { LARGE, SMALL } })
      )
    end)

    it("gives order its stages in turn, with a gap if need be", function()
      assert(
        refusal(cluster, { interpreter = "order", at = "2h", by = "4h", stages = { LARGE, SMALL } })
      )
      assert.same(
        { { 1, 2, 30 }, { 3, 4, 30 } },
        spans(cluster, { interpreter = "order", at = "1h", by = "9h", stages = { LARGE, LARGE } })
      )
    end)

    it("gives order_no_gap its stages back to back", function()
      assert.same(
        { { 3, 4, 30 }, { 4, 5, 30 } },
        spans(
          cluster,
          { interpreter = "order_no_gap", at = "1h", by = "9h", stages = { LARGE, LARGE } }
        )
      )
    end)
  end)

  it("counts every repeat of one that recurs, against those before it and after it", function()
    local cluster = virtual.planned()
    assert(try(cluster, { at = "241h", seconds = "1h", count = 30 }))
    assert.matches(
      "earliest",
      refusal(cluster, { at = "1h", seconds = "1h", count = 30, every = "1d" })
    )
    assert(try(cluster, { at = "2h", seconds = "1h", count = 30, every = "1d" }))
    assert(refusal(cluster, { at = "2402h", seconds = "1h", count = 30 }))
    assert(refusal(cluster, { at = "8h", seconds = "1h", count = 30, every = "6h" }))
  end)

  it("limits what a user has at once, and on average", function()
    local cluster =
      virtual.planned({ ["instantaneous-max-capacity"] = 60, ["average-capacity"] = 10 })
    assert(try(cluster, { user = "ann", at = "1h", seconds = "2h", count = 30 }))
    assert.matches(
      "instantaneous%-max%-capacity",
      refusal(cluster, { user = "ann", at = "1h", seconds = 60 })
    )
    assert(try(cluster, { user = "bob", at = "1h", seconds = 60 }))
    assert(try(cluster, { user = "ann", at = "5h", seconds = "2h", count = 30 }))
    assert.matches(
      "average%-capacity.*earliest",
      refusal(cluster, { user = "ann", at = "9h", seconds = "1h", count = 30 })
    )
    assert(try(cluster, { user = "ann", at = "33h", seconds = "1h", count = 30 }))
  end)

  it("counts an update once, and leaves the old booking if the new does not fit", function()
    local cluster = virtual.planned({ ["average-capacity"] = 5 })
    local id = assert(try(cluster, { at = "1h", seconds = "1h", count = 40 })).id
    assert.same(
      { { 1, 2, 50 } },
      spans(cluster, { id = id, at = "1h", seconds = "1h", count = 50 })
    )
    assert(refusal(cluster, { id = id, at = "1h", seconds = "9h", count = 50 }))
    assert(refusal(cluster, { user = "bob", at = "1h", seconds = "1h" }))
    cluster:cancel(id)
    assert(try(cluster, { user = "bob", at = "1h", seconds = "1h" }))
  end)

  it("obeys acl_submit_reservations", function()
    local cluster = virtual.planned({ acl_submit_reservations = "ann ops" })
    assert(try(cluster, { user = "ann", seconds = 60 }))
    assert(try(cluster, { user = "cy", groups = { "ops" }, seconds = 60 }))
    assert.matches("bob may not reserve", refusal(cluster, { user = "bob", seconds = 60 }))
  end)

  it("never promises more than there is, nor less than was asked, nor refuses what fits", function()
    local INTERPRETERS = { "any", "all", "order", "order_no_gap" }
    for seed = 1, 20 do
      math.randomseed(seed)
      local cluster, booked = virtual.planned(), {}
      local function fits(hour, length, count, period)
        for start = hour, period and 200 or hour, period or 1 do
          for each = start, start + length - 1 do
            if (booked[each] or 0) + count > 50 then
              return false
            end
          end
        end
        return true
      end
      for _ = 1, 40 do
        local at, window, period, stages, wanted =
          math.random(40), math.random(3, 8), ({ 12, 24 })[math.random(12)], {}, 0
        for index = 1, math.random(2) do
          stages[index] = { count = math.random(30), seconds = math.random(3) * HOUR }
          wanted = wanted + stages[index].count * stages[index].seconds / HOUR
        end
        local interpreter, given = INTERPRETERS[math.random(4)], 0
        local reservation = try(cluster, {
          at = at * HOUR,
          by = (at + window) * HOUR,
          every = period and period * HOUR,
          stages = stages,
          interpreter = interpreter,
          late = math.random(2) == 1,
        })
        for start = at, not reservation and #stages == 1 and at + window - stages[1].seconds / HOUR or 0 do
          assert.is_false(
            fits(start, stages[1].seconds / HOUR, stages[1].count, period),
            "seed " .. seed
          )
        end
        for _, span in ipairs(reservation and reservation.allocation or {}) do
          local from, to, count =
            (span.from - cluster:now()) / HOUR,
            (span.to - cluster:now()) / HOUR,
            span.amounts.memory / 1024
          assert.is_true(
            from >= at and to <= at + window and fits(from, to - from, count, period),
            "seed " .. seed
          )
          given = given + (to - from) * count
          for start = from, period and 200 or from, period or 1 do
            for hour = start, start + to - from - 1 do
              booked[hour] = (booked[hour] or 0) + count
            end
          end
        end
        assert.is_true(not reservation or interpreter == "any" or given == wanted, "seed " .. seed)
      end
      virtual.close_all()
    end
  end)
end)

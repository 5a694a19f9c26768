local virtual = require("spec.support.virtual")

local holdings = virtual.holdings

local function run(cluster, options, count, memory)
  local seconds = options.time_limit
  return assert(
    assert(cluster:submit(options)):ask({ count = count, memory = memory, seconds = seconds })
  )
end

describe("a time limit", function()
  after_each(virtual.close_all)

  it("ends each container that long after its own start, across a reload", function()
    local cluster = virtual.cluster({ nodes = { count = 1, memory = 1024 } })
    local app = cluster:submit({ time_limit = "1m" }):ask({ count = 2 })
    cluster:advance(59)
    assert.same({ 1, 1, 60 }, { app.facts.containers, app.facts.pending, app.facts.time_limit })
    assert(cluster:reload())
    cluster:advance(60)
    assert.same({ 1, 0 }, { app.facts.containers, app.facts.pending })
    cluster:advance(1)
    assert.same({ 0, 0 }, { app.facts.containers, app.lost })
  end)

  it("is a lifetime, for an application that has one", function()
    local cluster = virtual.cluster()
    local app = cluster:submit({ lifetime = 90 }).facts
    assert.same({ 90, cluster:now() + 90 }, { app.time_limit, app.expires })
    assert.is_nil(cluster:submit().facts.time_limit)
  end)
end)

describe("backfill", function()
  after_each(virtual.close_all)

  -- Of 100 slots, 60 are busy for 100 seconds, and a gang of 90 gathers the other 40.
  local function gathering(options)
    options = options or {}
    options.settings = options.settings or { ["heddle.backfill.enabled"] = true }
    local cluster = virtual.cluster(options)
    run(cluster, { user = "first", queue = options.queues and "a", time_limit = 100 }, 60)
    local gang = run(
      cluster,
      { user = "large", queue = options.queues and "a", gang = true, time_limit = 50 },
      90
    )
    return cluster, gang
  end

  it("is off by default, though why still gives the expected start", function()
    local cluster, gang = gathering({ settings = {} })
    local short = run(cluster, { time_limit = 10 }, 5)
    assert.equal(cluster:now() + 100, (gang.facts.asks[1]:expected_start()))
    assert.matches("it is expected to start by %d", gang:why())
    cluster:advance(5)
    assert.same({ 0 }, holdings(short))
  end)

  it(
    "lends to what ends in time, and to what fits beside the gang, which starts on time",
    function()
      local cluster, gang = gathering()
      local long, endless =
        run(cluster, { time_limit = 500, gang = true }, 11), run(cluster, {}, 15)
      local short = run(cluster, { time_limit = 90, gang = true }, 25)
      cluster:advance(2)
      assert.same({ 0, 10, 25, 0 }, holdings(long, endless, short, gang))
      cluster:advance(98)
      assert.same({ 90 }, holdings(gang))
    end
  )

  it("lends nothing while what is in the way has no limit", function()
    local cluster = virtual.cluster({ settings = { ["heddle.backfill.enabled"] = true } })
    run(cluster, { user = "first" }, 60)
    local gang = run(cluster, { user = "large", gang = true }, 90)
    local short = run(cluster, { time_limit = 10 }, 5)
    cluster:advance(5)
    assert.same({ 0 }, holdings(short))
    assert.not_matches("expected to start", gang:why())
  end)

  it("keeps to scripts", function()
    local script = [[return {
      allow = function(app) return app.user ~= "capped" or app.containers < 3 end,
      accepts = function(node, ask) return ask.app.user ~= "choosy" or node.port == 1 end,
    }]]
    local cluster = gathering({ policies = { ["own.lua"] = script } })
    local capped = run(cluster, { user = "capped", time_limit = 10 }, 9)
    local choosy = run(cluster, { user = "choosy", time_limit = 10 }, 9)
    cluster:advance(2)
    assert.equal(3, capped.facts.containers)
    assert.equal(choosy.facts.containers, cluster:node("node1"):count(choosy.facts))
  end)

  it("keeps to a queue's maximum", function()
    local queues = { ["root.queues"] = "a,b", ["root.a.capacity"] = 100, ["root.b.capacity"] = 0 }
    queues["root.b.maximum-capacity"], queues["root.b.maximum-applications"] = 7, 10
    local cluster = gathering({ queues = queues })
    local app = run(cluster, { queue = "b", time_limit = 10 }, 20)
    cluster:advance(2)
    assert.same({ 7 }, holdings(app))
  end)

  it("lends a node that is held for a large ask", function()
    local settings = { ["heddle.backfill.enabled"] = true }
    local cluster = virtual.cluster({ settings = settings, nodes = { count = 1 } })
    run(cluster, { user = "first", time_limit = 100 }, 4)
    local large = run(cluster, { user = "large" }, 1, 8192)
    local long, short = run(cluster, { time_limit = 200 }, 1), run(cluster, { time_limit = 50 }, 2)
    cluster:advance(2)
    assert.same({ 0, 0, 2 }, holdings(large, long, short))
    cluster:advance(98)
    assert.same({ 1 }, holdings(large))
  end)

  it("lends what is kept for a reservation, until that begins", function()
    local cluster = virtual.planned(
      {},
      virtual.preempting({ max_wait_before_kill = 60000 }, { ["heddle.backfill.enabled"] = true })
    )
    local borrower = virtual.busy(cluster, { queue = "other", user = "first" }, 100)
    local booking =
      assert(cluster:reserve({ queue = "plan", at = 50, seconds = 600, count = 20, memory = 1024 }))
    local booked = virtual.busy(cluster, { queue = "plan", reservation = booking.id }, 20)
    cluster:advance(5)
    for _, container in
      ipairs(borrower:containers():where(function(each)
        return each.deadline
      end))
    do
      borrower:end_container(tonumber(container.id:match("%d+$")), 0)
    end
    local long = run(cluster, { queue = "other", time_limit = 300 }, 5)
    local short = run(cluster, { queue = "other", time_limit = 20 }, 5)
    cluster:advance(2)
    assert.same({ 0, 5, 0 }, holdings(long, short, booked))
    cluster:advance(45)
    assert.same({ 20 }, holdings(booked))
  end)
end)

describe("fair share", function()
  after_each(virtual.close_all)

  local function fair(settings, queues)
    settings = virtual.priorities(settings)
    settings["heddle.fair-share.enabled"] = true
    return virtual.cluster({ settings = settings, queues = queues })
  end

  -- Who gets the room that a blocker frees.
  local function contest(cluster, first, second)
    run(cluster, { user = "blocker", queue = first.queue, time_limit = 30 }, 100)
    local apps = { run(cluster, first, 100), run(cluster, second, 100) }
    cluster:advance(31)
    return holdings(unpack(apps))
  end

  it("puts first the user who has used less, across a reload, but not before a priority", function()
    local cluster = fair()
    run(cluster, { user = "heavy", time_limit = 600 }, 100)
    cluster:advance(601)
    assert(cluster:reload())
    assert.same(
      { 0, 100 },
      contest(cluster, { user = "heavy", time_limit = 5 }, { user = "light", time_limit = 5 })
    )
    cluster:advance(20)
    assert.same({ 100, 0 }, contest(cluster, { user = "heavy", priority = 1 }, { user = "light" }))
  end)

  it("halves usage in each half-life", function()
    local cluster = fair({ ["heddle.fair-share.half-life-hours"] = 1 })
    local function usage()
      cluster:policies()
      return require("string.buffer").decode(cluster.scheduler.policies.states.fair_share).users.ann
    end
    run(cluster, { user = "ann", time_limit = 100 }, 50)
    cluster:advance(120)
    local before = usage()
    assert.near(50, before, 6)
    cluster:advance("1h")
    assert.near(before / 2, usage(), 0.01)
  end)

  it("prefers the short to the long, and in time the old", function()
    assert.same({ 0, 100 }, contest(fair(), { time_limit = 9000 }, { time_limit = 60 }))
    local cluster = fair({ ["heddle.fair-share.max-age-hours"] = 0.1 })
    run(cluster, { time_limit = 400 }, 100)
    local old = run(cluster, { time_limit = 9000 }, 100)
    cluster:advance(380)
    local young = run(cluster, { time_limit = 60 }, 100)
    cluster:advance(21)
    assert.same({ 100, 0 }, holdings(old, young))
  end)

  it(
    "gives less of what is spare to a queue that has used more, but all of its guarantee",
    function()
      local queues = { ["root.queues"] = "a,b,idle", ["root.idle.capacity"] = 60 }
      for _, name in ipairs({ "a", "b" }) do
        queues[("root.%s.capacity"):format(name)], queues[("root.%s.user-limit-factor"):format(name)] =
          20, 5
      end
      assert.same(
        { 50, 50 },
        contest(virtual.cluster({ queues = queues }), { queue = "a" }, { queue = "b" })
      )
      assert.near(34, contest(fair({}, queues), { queue = "a" }, { queue = "b" })[1], 1)
      local harsh = fair({ ["heddle.fair-share.queue-weight"] = 1000 }, queues)
      assert.same({ 20, 80 }, contest(harsh, { queue = "a" }, { queue = "b" }))
    end
  )
end)

describe("rank", function()
  after_each(virtual.close_all)

  local RANK = "return { rank = function(app) return app.user == 'ann' and 2 or 0 end }"

  it("doubles an application's share with each point, under fair ordering", function()
    local cluster = virtual.cluster({
      queues = { ["root.default.ordering-policy"] = "fair" },
      policies = { ["own.lua"] = RANK },
    })
    local ann, bob
    cluster:at_once(function()
      bob, ann = virtual.busy(cluster, { user = "bob" }), virtual.busy(cluster, { user = "ann" })
    end)
    assert.same({ 80, 20 }, holdings(ann, bob))
  end)

  it("shows in why, with the place in line and the best scores", function()
    local score = "return { score = function(node) return node.port end }"
    local cluster = virtual.cluster({ policies = { ["own.lua"] = RANK, ["score.lua"] = score } })
    local bob, ann =
      virtual.busy(cluster, { user = "bob" }), virtual.busy(cluster, { user = "ann" })
    assert.matches("it is number 2 of the 2 that wait in root.default", bob:why())
    assert.matches(
      "\nit is number 1 of the 2 that wait in root.default\nits priority is 0, and its rank is 2 (own.lua)\n"
        .. "the nodes that score best for it: node10:10 10, node9:9 9, node8:8 8",
      ann:why(),
      1,
      true
    )
  end)
end)

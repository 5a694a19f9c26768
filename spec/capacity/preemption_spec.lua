local virtual = require("spec.support.virtual")

local BALANCE = "preemption-to-balance-queue-after-satisfied."
local WITHIN = "intra-queue-preemption."
local DOMINANT = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"

-- Queues by name and guarantee, in which one user may have the whole cluster.
local function queues_of(capacities, more)
  local queues, names = more or {}, {}
  for name, capacity in pairs(capacities) do
    table.insert(names, name)
    queues["root." .. name .. ".capacity"] = capacity
    queues["root." .. name .. ".user-limit-factor"] = 100
  end
  table.sort(names)
  queues["root.queues"], queues["maximum-am-resource-percent"] = table.concat(names, ","), 1
  return queues
end

local function halves(keys, more_queue_keys, options)
  options = options or {}
  options.queues, options.settings =
    queues_of({ a = 50, b = 50 }, more_queue_keys), virtual.preempting(keys)
  return virtual.cluster(options)
end

-- It asks again for whatever it loses.
local function stubborn(cluster, options, ask)
  local app = assert(cluster:submit(options))
  app.persistent = true
  return assert(app:ask(ask or { count = 1000 }))
end

local function warned(app)
  return #app:containers():where(function(container)
    return container.deadline ~= nil
  end)
end

describe("preemption between queues", function()
  after_each(virtual.close_all)

  it("warns, waits, and then kills", function()
    local cluster = halves()
    local hog = stubborn(cluster, { queue = "a" })
    local late = virtual.busy(cluster, { queue = "b" }, 5)
    cluster:advance(4)
    assert.equal(5, warned(hog))
    assert.matches("preempt", late:why())
    cluster:advance(10)
    assert.same({ 100, 0 }, virtual.holdings(hog, late))
    cluster:advance(5)
    assert.same({ 95, 5 }, virtual.holdings(hog, late))
    cluster:advance("10m")
    assert.equal(5, hog.lost)
  end)

  it("kills nothing that is given back in time, and takes back its warnings", function()
    local cluster = halves()
    local hog = virtual.busy(cluster, { queue = "a" }, 100)
    local late = virtual.busy(cluster, { queue = "b" }, 5)
    cluster:advance(4)
    hog:release(5)
    cluster:advance("1m")
    assert.same(
      { 95, 5, 0, 0 },
      { hog.facts.containers, late.facts.containers, hog.lost, warned(hog) }
    )
  end)

  it("keeps its deadlines across a reload", function()
    local cluster = halves()
    local hog = stubborn(cluster, { queue = "a" })
    local late = virtual.busy(cluster, { queue = "b" }, 5)
    cluster:advance(12)
    assert(cluster:reload({}))
    cluster:advance(7)
    assert.same({ 95, 5 }, virtual.holdings(hog, late))
  end)

  it("holds the freed room for the ask that it was freed for", function()
    local cluster = halves()
    local hog = stubborn(cluster, { queue = "a" }, { count = 100000, seconds = 1000 })
    local large = assert(cluster:submit({ queue = "b" }):ask({ memory = 8192 }))
    cluster:advance(30)
    assert.same({ 92, 1, 8 }, { hog.facts.containers, large.facts.containers, hog.lost })
  end)

  it("kills nothing for an ask that fits no node, even when empty", function()
    local cluster = halves()
    cluster:add_nodes({ host = "big", memory = 20480 })
    local hog = stubborn(cluster, { queue = "a" })
    local giant = assert(cluster:submit({ queue = "b" }))
    cluster:reload({ settings = { ["yarn.scheduler.maximum-allocation-mb"] = 20480 } })
    assert(giant:ask({ memory = 8192, hosts = { "nowhere" }, strict = true }))
    cluster:advance("10m")
    assert.same({ 0, 0 }, { hog.lost, warned(hog) })
  end)

  it("kills nothing for an ask that has outlived the nodes that were large enough", function()
    local cluster = halves({}, {}, { nodes = { count = 10, memory = 4096 } })
    cluster:add_nodes({ host = "big", memory = 8192 })
    local hog = stubborn(cluster, { queue = "a" })
    assert(cluster:submit({ queue = "b" }):ask({ memory = 8192 }))
    cluster:lose_node("big")
    cluster:advance("10m")
    assert.same({ 40, 8, 0 }, { hog.facts.containers, hog.lost, warned(hog) })
  end)

  it("kills nothing for an ask that a script holds, or that its user's limit would", function()
    local script = "return { allow = function(app) return app.user ~= 'held', 'no' end }"
    local cluster = halves({}, {}, { policies = { hold = script } })
    assert(cluster:reload({ queues = { ["root.b.user-limit-factor"] = 0.1 } }))
    local hog = stubborn(cluster, { queue = "a" })
    local held, capped =
      virtual.busy(cluster, { queue = "b", user = "held" }), virtual.busy(cluster, { queue = "b" })
    cluster:advance("10m")
    assert.same({ 95, 0, 5 }, virtual.holdings(hog, held, capped))
    assert.equal(5, hog.lost)
  end)

  it("settles at 6 and 4 of 11 CPUs, when each queue is guaranteed 5 and wants 10", function()
    local cluster = virtual.cluster({
      nodes = { memory = 11264, vcores = 11 },
      queues = queues_of(
        { a = 500 / 11, b = 500 / 11, idle = 100 / 11 },
        { ["resource-calculator"] = DOMINANT }
      ),
      settings = virtual.preempting({
        max_ignored_over_capacity = 0,
        [BALANCE .. "enabled"] = true,
      }),
    })
    local first = stubborn(cluster, { queue = "a" }, { count = 5, vcores = 2 })
    local second = stubborn(cluster, { queue = "b" }, { count = 5, vcores = 2 })
    cluster:advance("1h")
    assert.same({ 6, 4 }, { first.facts.vcores, second.facts.vcores })
    assert.same({ 2, 0 }, { first.lost, second.lost })
  end)

  for balances, expected in pairs({ [true] = { 50, 50 }, [false] = { 30, 70 } }) do
    it(
      ("leaves %d and %d of guarantees 30/30/40, with balancing %s"):format(
        expected[1],
        expected[2],
        balances
      ),
      function()
        local cluster = virtual.cluster({
          queues = queues_of({ a = 30, b = 30, c = 40 }),
          settings = virtual.preempting({ [BALANCE .. "enabled"] = balances }),
        })
        local second = stubborn(cluster, { queue = "b" }, { count = 70 })
        local first = stubborn(cluster, { queue = "a" })
        second:ask({ count = 1000 })
        assert.same({ 30, 70 }, virtual.holdings(first, second))
        cluster:advance("2h")
        assert.same(expected, virtual.holdings(first, second))
        assert.same({ 0, 70 - expected[2] }, { first.lost, second.lost })
      end
    )
  end

  it("takes masters last", function()
    local cluster, apps = halves({ max_ignored_over_capacity = 0 }), {}
    for index = 1, 25 do
      apps[index] = virtual.busy(cluster, { queue = "a", master = { memory = 1024 } }, 3)
    end
    local late = virtual.busy(cluster, { queue = "b" })
    cluster:advance("10m")
    assert.equal(50, late.facts.containers)
    for _, app in ipairs(apps) do
      assert.equal(1, #app:containers():where({ master = true }))
    end
  end)

  it("spares a queue with disable_preemption, which its children inherit", function()
    local cluster = halves({}, {
      ["root.a.disable_preemption"] = true,
      ["root.a.queues"] = "x",
      ["root.a.x.capacity"] = 100,
      ["root.a.x.user-limit-factor"] = 2,
    })
    local hog = stubborn(cluster, { queue = "x" })
    local late = virtual.busy(cluster, { queue = "b" })
    cluster:advance("10m")
    assert.same({ 100, 0 }, virtual.holdings(hog, late))
  end)

  it("only counts with observe_only", function()
    local cluster = halves({ observe_only = true })
    local hog = stubborn(cluster, { queue = "a" })
    virtual.busy(cluster, { queue = "b" }, 5)
    cluster:advance("1m")
    assert.same({ 0, 0 }, { hog.lost, warned(hog) })
    assert.equal(5, cluster:policies().capacity.metrics.would_preempt)
  end)

  it("warns no more in a round than total_preemption_per_round", function()
    local cluster = halves({
      total_preemption_per_round = 0.03,
      natural_termination_factor = 1,
      monitoring_interval = 10000,
    })
    local hog = stubborn(cluster, { queue = "a" })
    virtual.busy(cluster, { queue = "b" })
    cluster:advance(9)
    assert.equal(3, warned(hog))
  end)

  it("comes to rest from random starts", function()
    for _, seed in ipairs({ 1, 2, 3, 4, 5, 6, 9, 114, 126, 224, 878 }) do
      math.randomseed(seed)
      local a, apps = math.random(10, 60), {}
      local cluster = virtual.cluster({
        nodes = { count = math.random(2, 6), memory = 8192 },
        queues = queues_of(
          { a = a, b = 25, c = 75 - a },
          { ["root.a.minimum-user-limit-percent"] = 25 }
        ),
        settings = virtual.preempting({
          [BALANCE .. "enabled"] = seed % 2 == 0,
          [BALANCE .. "max-wait-before-kill"] = 15000,
          [WITHIN .. "enabled"] = seed % 3 == 0,
          max_ignored_over_capacity = 0,
        }, virtual.priorities()),
      })
      for index = 1, 6 do
        local options = {
          queue = ({ "a", "b", "c" })[math.random(3)],
          user = "u" .. math.random(3),
          priority = math.random(2),
        }
        apps[index] =
          stubborn(cluster, options, { count = math.random(30), memory = 1024 * math.random(4) })
      end
      local function losses()
        local sum = 0
        for _, app in ipairs(apps) do
          sum = sum + app.lost
        end
        return sum
      end
      cluster:advance("15m")
      local settled = losses()
      cluster:advance("5m")
      assert.equal(settled, losses(), "seed " .. seed)
      virtual.close_all()
    end
  end)
end)

describe("preemption within a queue", function()
  after_each(virtual.close_all)

  local function one_queue(more)
    return virtual.cluster({
      queues = queues_of({ a = 100 }, more),
      settings = virtual.preempting({ [WITHIN .. "enabled"] = true }, virtual.priorities()),
    })
  end

  it("gives a user their share", function()
    local cluster = one_queue({ ["root.a.minimum-user-limit-percent"] = 50 })
    local ann, bob =
      stubborn(cluster, { queue = "a", user = "ann" }),
      stubborn(cluster, { queue = "a", user = "bob" })
    cluster:advance("10m")
    assert.same(
      { 51, 49, 49, 0 },
      { ann.facts.containers, bob.facts.containers, ann.lost, bob.lost }
    )
  end)

  it("serves the higher priority", function()
    local cluster = one_queue()
    local low = stubborn(cluster, { queue = "a" })
    local high = stubborn(cluster, { queue = "a", priority = 5 }, { count = 30 })
    cluster:advance("10m")
    assert.same({ 70, 30, 30 }, { low.facts.containers, high.facts.containers, low.lost })
  end)

  it("spares a queue that has it disabled", function()
    local cluster = one_queue({ ["root.a.intra-queue-preemption.disable_preemption"] = true })
    local low = stubborn(cluster, { queue = "a" })
    stubborn(cluster, { queue = "a", priority = 5 })
    cluster:advance("10m")
    assert.equal(0, low.lost)
  end)

  it(
    "starts a large, urgent ask among endless small tasks within 10 seconds, killing nothing",
    function()
      for _, settings in ipairs({ {}, virtual.preempting({ [WITHIN .. "enabled"] = true }) }) do
        local cluster = virtual.cluster({
          nodes = { memory = 8192, vcores = 4 },
          queues = queues_of({ a = 100 }, { ["resource-calculator"] = DOMINANT }),
          settings = virtual.priorities(settings),
        })
        local stream = assert(cluster:submit({ queue = "a" }))
        for _ = 1, 4 do
          stream:ask({ seconds = 10 })
          cluster:advance(2.4)
        end
        stream:ask({ count = 100000, seconds = 10 })
        cluster:advance(13)
        local large = assert(cluster:submit({ queue = "a", priority = 1 }):ask({ vcores = 4 }))
        cluster:advance(10)
        assert.same({ 1, 0 }, { large.facts.containers, stream.lost })
      end
    end
  )
end)

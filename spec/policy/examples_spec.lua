local files = require("heddle.util.files")
local process = require("spec.support.process")
local virtual = require("spec.support.virtual")

local busy, holdings = virtual.busy, virtual.holdings

-- A cluster with one of examples/policies, which starts at this local time in March 2026.
local function with(name, options, day, hour, minute)
  options = options or {}
  options.policies =
    { [options.as or name .. ".lua"] = files.read("examples/policies/" .. name .. ".lua", 1) }
  options.as, options.start =
    nil, os.time({ year = 2026, month = 3, day = day or 2, hour = hour or 12, min = minute or 0 })
  return virtual.cluster(options)
end

describe("the example", function()
  after_each(virtual.close_all)

  it("spread_executors puts four executors on a node, and leaves other work alone", function()
    local cluster = with("spread_executors", { nodes = { count = 2 } })
    local spark = busy(cluster, { type = "SPARK" })
    assert.same({ 8, 8 }, holdings(spark, busy(cluster, {}, 8)))
    assert.equal(4, cluster:node("node1"):count(spark.facts))
  end)

  it("drain_at_night drains the rack from two until four, even across a reload", function()
    local cluster = with(
      "drain_at_night",
      { nodes = { { count = 2, rack = "/r17" }, { rack = "/r1" } } },
      2,
      1,
      59
    )
    local function draining()
      return #cluster:nodes():where({ state = "DRAINING" })
    end
    cluster:advance(58)
    assert.equal(0, draining())
    cluster:advance(3)
    assert.equal(2, draining())
    assert(cluster:reload())
    cluster:advance("2h")
    assert.equal(0, draining())
  end)

  it("gpu_nodes_last fills the other nodes first", function()
    local cluster = with("gpu_nodes_last", {
      settings = { ["yarn.resource-types"] = "yarn.io/gpu" },
      nodes = { { host = "gpu", resources = { ["yarn.io/gpu"] = 1 } }, { host = "cpu" } },
    })
    busy(cluster, {}, 9)
    assert.same({ 1, 8 }, { cluster:node("gpu").containers, cluster:node("cpu").containers })
  end)

  it("near_data finds the one host with a job's data among a thousand", function()
    local cluster = with("near_data", { nodes = { count = 1000 } })
    cluster:set_data("datasets", { faces = { "node777" } })
    local app = busy(cluster, { params = { dataset = "faces" } }, 9)
    assert.equal(8, cluster:node("node777"):count(app.facts))
    assert.same({ 9, 1 }, holdings(app, busy(cluster, {}, 1)))
  end)

  it("spread_replicas spreads over racks and then nodes, and never waits", function()
    local cluster = with("spread_replicas", {
      settings = { ["heddle.placement.packing-factor"] = -10 },
      nodes = { { count = 3, rack = "/r1" }, { rack = "/r2" } },
    })
    local app = busy(cluster, { params = { spread = "yes" } }, 2)
    assert.same({ "/r1", "/r2" }, { unpack(app:containers():sort("node.rack"):map("node.rack")) })
    app:ask({ count = 6 })
    assert.same({ 2, 2, 2, 2 }, { unpack(cluster:nodes():map("containers")) })
  end)

  it("gang_in_rack starts a gang in one rack, gathering there if it must", function()
    local cluster =
      with("gang_in_rack", { nodes = { { rack = "/r1" }, { count = 2, rack = "/r2" } } })
    cluster:submit():ask({ count = 12, seconds = 60 })
    local gang, too_large = busy(cluster, { gang = true }, 12), busy(cluster, { gang = true }, 17)
    assert.same({ 0, 0 }, holdings(gang, too_large))
    cluster:advance(62)
    assert.equal(12, #gang:containers():where({ ["node.rack"] = "/r2" }))
    gang:finish()
    cluster:advance(2)
    assert.matches("no rack is large enough (gang_in_rack.lua)", too_large:why(), 1, true)
  end)

  it("gpu_best_fit leaves whole nodes free, and keeps other work off them", function()
    local gpu = "yarn.io/gpu"
    local cluster = with("gpu_best_fit", {
      settings = { ["yarn.resource-types"] = gpu },
      nodes = {
        { host = "eight", resources = { [gpu] = 8 } },
        { host = "two", resources = { [gpu] = 2 } },
        { host = "cpu" },
      },
    })
    local function host_for(gpus)
      return cluster:submit():ask({ resources = { [gpu] = gpus } }):containers()[1].host
    end
    assert.same(
      { "cpu", "two", "two", "eight" },
      { host_for(0), host_for(1), host_for(1), host_for(8) }
    )
  end)

  it("carbon_price defers until the price falls, or for a day", function()
    local cluster = with("carbon_price")
    cluster:set_data("carbon", { price = 300 })
    local patient = busy(cluster, { params = { max_carbon = "200" } }, 1)
    local choosy = busy(cluster, { params = { max_carbon = "50" } }, 1)
    assert.same({ 0, 0, 1 }, holdings(patient, choosy, busy(cluster, {}, 1)))
    assert.matches("the carbon price is 300, and it waits for 200", patient:why())
    cluster:set_data("carbon", { price = 100 })
    cluster:advance(1)
    assert.same({ 1, 0 }, holdings(patient, choosy))
    cluster:step_to((cluster:now() + 24 * 3600) * 1000)
    assert.equal(1, choosy.facts.containers)
  end)

  it("rack_power_cap counts what is reported and what has just started", function()
    local cluster = with("rack_power_cap", {
      nodes = { { count = 2, rack = "/hot", attributes = { watts = 4980 } }, { rack = "/cool" } },
    })
    local app = busy(cluster, {}, 20)
    cluster:advance(1)
    assert.equal(2, #app:containers():where({ ["node.rack"] = "/hot" }))
    assert.matches("its rack is at its power cap", app:why())
    cluster:report("node1", { attributes = { watts = 100 } })
    cluster:advance(1)
    assert.equal(20, app.facts.containers)
  end)

  it("evict_scavengers warns the newest that are in the way, and then ends them", function()
    local cluster = with("evict_scavengers", {
      queues = {
        ["root.queues"] = "work,scavenger",
        ["root.work.capacity"] = 100,
        ["root.scavenger.capacity"] = 0,
        ["root.scavenger.maximum-applications"] = 10,
      },
      nodes = { count = 2 },
    })
    local scavenger = busy(cluster, { queue = "scavenger" })
    local work = cluster:submit({ queue = "work" }):ask({ count = 2, memory = 3072 })
    cluster:advance(12)
    assert(cluster:reload())
    assert.equal(6, #scavenger:containers():where(function(each)
      return each.deadline
    end))
    assert.same({ 16, 0 }, holdings(scavenger, work))
    cluster:advance(14)
    assert.same({ 10, 2, 6 }, { scavenger.facts.containers, work.facts.containers, scavenger.lost })

    local fickle = busy(cluster, { queue = "work" }, 1)
    cluster:advance(12)
    fickle:finish()
    cluster:advance(30)
    assert.equal(6, scavenger.lost)
    assert.equal(0, #scavenger:containers():where(function(each)
      return each.deadline
    end))
  end)

  it("long_wait_alert emits once, with the reason, and forgets an application that ends", function()
    local cluster = with("long_wait_alert", { nodes = { count = 1 } })
    busy(cluster, { user = "bob" }, 8)
    local app = busy(cluster, { user = "ann" }, 1)
    cluster:advance("59m")
    assert.same({}, cluster.events)
    cluster:advance("10m")
    local data = { app = app.facts.id, user = "ann", seconds = 3600, reason = "no node has room" }
    assert.same(
      { { name = "long_wait", script = "long_wait_alert.lua", data = data } },
      cluster.events
    )
    app:finish()
    cluster:policies()
    assert.same(
      {},
      require("string.buffer").decode(cluster.scheduler.policies.states.long_wait_alert)
    )
  end)

  it("budget stops a team that has spent its month, until the next", function()
    local conf = process.directory()
    finally(function()
      conf:remove()
    end)
    conf:write("data/budgets.json", '{ "search": 10 }')
    local cluster = with("budget", { conf = conf.path, nodes = { memory = 10240 } }, 31, 22)
    local app =
      cluster:submit({ groups = { "staff", "search" } }):ask({ count = 20, seconds = "1h" })
    cluster:advance("90m")
    assert(cluster:reload())
    assert.matches("search has spent this month's 10 GB%-hours %(budget.lua%)", app:why())
    assert.matches("has spent", select(2, cluster:submit({ groups = { "search" } })))
    assert(cluster:submit({ groups = { "ads" } }))
    cluster:advance("31m")
    assert.equal(10, app.facts.containers)
  end)

  it("late_pipeline lets the pipeline overtake once it is late", function()
    local cluster = with("late_pipeline", { nodes = { memory = 1024 } }, 2, 4, 58)
    local other = cluster:submit():ask({ count = 100, seconds = 50 })
    local pipeline = busy(cluster, { tags = { "nightly" } })
    cluster:advance(110)
    assert.same({ 1, 0 }, holdings(other, pipeline))
    cluster:advance(60)
    assert.same({ 0, 1 }, holdings(other, pipeline))
  end)

  it("rewrite_submission reroutes notebooks, even from a queue that does not exist", function()
    local cluster = with(
      "rewrite_submission",
      { queues = { ["root.queues"] = "interactive", ["root.interactive.capacity"] = 100 } }
    )
    local notebook = cluster:submit({ name = "notebook-7" }).facts
    assert.same({ "root.interactive", 5 }, { notebook.queue, notebook.priority })
    assert.matches("unknown queue: default", select(2, cluster:submit({ name = "batch" })))
  end)

  it("failing_node drains a node that fails everybody, but not for one bad job", function()
    local cluster = with("failing_node", { nodes = { count = 2 } })
    local function fail_on(host)
      cluster
        :submit()
        :ask({ count = 6, hosts = { host }, strict = true, seconds = 1, exit_code = 1 })
      cluster:advance(2)
      return cluster:node(host).state
    end
    assert.same(
      { "RUNNING", "RUNNING", "DRAINING" },
      { fail_on("node1"), fail_on("node2"), fail_on("node1") }
    )
  end)

  it("bin_packing leaves whole nodes free", function()
    local cluster = with("bin_packing")
    busy(cluster, {}, 25)
    assert.equal(7, #cluster:nodes():where({ containers = 0 }))
  end)

  it("day_shift holds only the render queue", function()
    local cluster = with("day_shift", { conf = "examples/studio" })
    assert.same(
      { 2, 9 },
      holdings(
        busy(cluster, { user = "rosa", queue = "render" }),
        busy(cluster, { user = "rosa", queue = "simulate" }, 9)
      )
    )
  end)

  it("fifo takes the capacity scheduler's place, and gives it back, under running work", function()
    local cluster =
      with("fifo", { as = "capacity.lua", queues = { ["root.default.user-limit-factor"] = 0.1 } })
    local first, second = busy(cluster, { queue = "anything" }, 120), busy(cluster)
    first:release(30)
    assert.same({ 90, 10 }, holdings(first, second))
    assert(cluster:reload({ policies = { ["capacity.lua"] = false } }))
    assert.equal("DRAINING", cluster:queues().anything.state)
    first:finish()
    assert.equal(10, second.facts.containers)
  end)
end)

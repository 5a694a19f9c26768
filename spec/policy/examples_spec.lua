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

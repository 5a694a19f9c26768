local virtual = require("spec.support.virtual")

local DOMINANT =
  { ["resource-calculator"] = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator" }

local function hosts(app)
  return { unpack(app:containers():map("host")) }
end

describe("placement", function()
  after_each(virtual.close_all)

  it("spreads containers over the nodes, or packs them with a negative factor", function()
    local spread = virtual.busy(virtual.cluster(), {}, 10)
    assert.equal(10, #spread:containers():group("host"))

    local packing = virtual.cluster({ settings = { ["heddle.placement.packing-factor"] = -10 } })
    assert.equal(1, #virtual.busy(packing, {}, 10):containers():group("host"))
  end)

  it("rounds a size up to the minimum allocation, and refuses one above the maximum", function()
    local app = virtual.cluster():submit():ask({ memory = 1100 })
    assert.equal(2048, app.facts.memory)
    local asked, reason = app:ask({ memory = 9000 })
    assert.is_nil(asked)
    assert.matches("greater than maximum allowed allocation.*<memory:9000, vCores:1>", reason)
  end)

  it("counts only memory by default, and vcores too with the dominant calculator", function()
    local nodes = { memory = 8192, vcores = 2 }
    assert.equal(8, virtual.busy(virtual.cluster({ nodes = nodes })).facts.containers)
    assert.equal(
      2,
      virtual.busy(virtual.cluster({ nodes = nodes, queues = DOMINANT })).facts.containers
    )
  end)

  it("puts GPU asks only where there are GPUs", function()
    local cluster = virtual.cluster({
      settings = { ["yarn.resource-types"] = "yarn.io/gpu" },
      nodes = { { count = 3 }, { host = "gpu1", resources = { ["yarn.io/gpu"] = 2 } } },
    })
    local app = cluster:submit():ask({ count = 3, resources = { ["yarn.io/gpu"] = 1 } })
    assert.same({ "gpu1", "gpu1" }, hosts(app))
    assert.equal(0, cluster:node("gpu1").free["yarn.io/gpu"])
  end)

  it("serves an application's most urgent ask first", function()
    local cluster = virtual.cluster({ nodes = { memory = 1024 } })
    local hog = virtual.busy(cluster, {}, 1)
    local app = cluster:submit():ask({ priority = 20 }):ask({ priority = 5 })
    hog:finish()
    assert.equal(5, app:containers()[1].priority)
  end)

  it("lets an application's other asks pass one that fits no node", function()
    local cluster = virtual.cluster({
      queues = DOMINANT,
      nodes = { { memory = 8192, vcores = 1 }, { memory = 1024, vcores = 4 } },
    })
    local app =
      cluster:submit():ask({ memory = 4096, vcores = 4, priority = 1 }):ask({ priority = 2 })
    assert.equal(1, app.facts.containers)
    assert.matches("fits no node even when empty", app:why())
    cluster:add_nodes({ memory = 8192, vcores = 8 })
    assert.equal(2, app.facts.containers)
  end)

  it("keeps the order of the policy among more sizes than there are bits for", function()
    local cluster = virtual.cluster({
      settings = { ["yarn.scheduler.minimum-allocation-mb"] = 1 },
      nodes = { memory = 1000 },
    })
    local hog, apps = cluster:submit():ask({ memory = 1000 }), {}
    for index = 1, 100 do
      apps[index] = cluster:submit():ask({ memory = 1001 - index })
    end
    hog:finish()
    for _, app in ipairs(apps) do
      assert.equal(1, app.facts.containers)
      app:finish()
    end
  end)

  it("keeps each partition's nodes for the asks with its label", function()
    local cluster = virtual.cluster({
      policies = {
        ["capacity.lua"] = require("heddle.util.files").read("examples/policies/fifo.lua", 1),
      },
      nodes = { { host = "plain", memory = 2048 }, { host = "ssd1", label = "ssd", memory = 3072 } },
    })
    assert.same(
      { "ssd1", "ssd1", "ssd1" },
      hosts(cluster:submit():ask({ count = 9, label = "ssd" }))
    )
    assert.same({ "plain", "plain" }, hosts(cluster:submit():ask({ count = 9 })))
  end)

  it("meters what an application has held", function()
    local cluster = virtual.cluster()
    local app = cluster:submit():ask({ count = 2, memory = 2048, seconds = 10 })
    cluster:advance(60)
    assert.same({ 40960, 20 }, { app.facts.memory_seconds, app.facts.vcore_seconds })
  end)
end)

describe("a node", function()
  after_each(virtual.close_all)

  it("keeps its containers while it drains, and gets no more until it resumes", function()
    local cluster = virtual.cluster({ nodes = { count = 2 } })
    local app = virtual.busy(cluster, {}, 2)
    cluster:drain("node1")
    app:ask({ count = 3 })
    assert.equal(1, cluster:node("node1").containers)
    cluster:drain("node1", false)
    app:ask({ count = 3 })
    assert.equal(4, cluster:node("node1").containers)
  end)

  it("loses its containers when it falls ill, and is used again when it recovers", function()
    local cluster = virtual.cluster({ nodes = { count = 1 } })
    local app = virtual.busy(cluster, {}, 10)
    cluster:report("node1", { healthy = false })
    assert.same({ 8, 0 }, { app.lost, app.facts.containers })
    cluster:report("node1", { healthy = true })
    assert.equal(2, app.facts.containers)
  end)

  it("expires when it has been silent too long", function()
    local cluster = virtual.cluster({ nodes = { count = 2 } })
    cluster.engine.settings.node_expiry_ms = 10000
    local app = virtual.busy(cluster, {}, 2)
    cluster:advance(8)
    cluster:report("node2", {})
    cluster:advance(8)
    assert.same({ "node2" }, { unpack(cluster:nodes():map("host")) })
    assert.equal(1, app.lost)
  end)
end)

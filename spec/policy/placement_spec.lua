local virtual = require("spec.support.virtual")

local busy, holdings = virtual.busy, virtual.holdings

local GPU = "yarn.io/gpu"

local function with(script, options)
  options = options or {}
  options.policies = type(script) == "table" and script or { ["own.lua"] = script }
  return virtual.cluster(options)
end

local function hosts_of(app)
  return { unpack(app:containers():map("host")) }
end

describe("score", function()
  after_each(virtual.close_all)

  it("adds up over scripts, on all of 100 nodes, among those that are accepted", function()
    local cluster = with({
      ["a.lua"] = "return { score = function(node) return node.port end }",
      ["b.lua"] = "return { score = function(node, ask) return node.port == ask.app.number and 1000 or 0 end }",
      ["c.lua"] = "return { accepts = function(node) return node.port ~= 100 end }",
    }, { nodes = { count = 100, memory = 1024 } })
    assert.same({ "node1", "node99", "node98" }, hosts_of(busy(cluster, {}, 3)))
  end)

  it("is asked of few nodes on a large cluster, and of those that candidates names", function()
    local cluster = with(
      [[return {
      candidates = function(ask) return ask.app.name == "named" and { "/far", "nowhere" } or nil end,
      score = function(node) heddle.count("scored") return node.rack == "/far" and 1 or 0 end,
    }]],
      { nodes = { { count = 2000 }, { host = "last", rack = "/far" } } }
    )
    assert.not_same({ "last" }, hosts_of(busy(cluster, {}, 1)))
    assert.equal(16, cluster:policies().own.metrics.scored)
    assert.same({ "last" }, hosts_of(busy(cluster, { name = "named" }, 1)))
  end)

  it("gives way to the locality that an ask names", function()
    local cluster = with("return { score = function(node) return node.port end }")
    assert.same({ "node2" }, hosts_of(cluster:submit():ask({ hosts = { "node2" } })))
  end)

  it("sees a gang's gathered tasks", function()
    local cluster =
      with("return { packing = -100, score = function(node, ask) return -node:count(ask.app) end }")
    assert.equal(10, #busy(cluster, { gang = true }, 10):containers():group("host"))
  end)

  it("counts as nothing if it fails, is no number, or only observes", function()
    for _, script in ipairs({
      "return { score = function(node) return node.port == 1 and 0/0 or {} end }",
      "return { score = function(node) return node.nonsense end }",
      "return { mode = 'observe', score = function(node) return node.port end }",
    }) do
      assert.same({ "node1" }, hosts_of(busy(with(script), {}, 1)))
    end
  end)

  it("is refused where it cannot work", function()
    local function refusal(script)
      return virtual.refusal({ policies = { ["own.lua"] = script } })
    end
    assert.matches("needs score too", refusal("return { candidates = function() end }"))
    assert.matches("no resource 'gpu' to pack by", refusal("return { packing_resource = 'gpu' }"))
  end)
end)

describe("place_gang", function()
  after_each(virtual.close_all)

  it("leaves a gang to the engine if it says nothing, or something wrong", function()
    assert.same(
      { 3 },
      holdings(busy(with("return { place_gang = function() end }"), { gang = true }, 3))
    )
    local cluster = with("return { place_gang = function() return { cluster.nodes[1] } end }")
    assert.same({ 3 }, holdings(busy(cluster, { gang = true }, 3)))
    assert.matches("a node for each", cluster:policies().own.last_error)
  end)

  it("cannot overfill a node, and lets go of the gang when its script does", function()
    local cluster = with([[return { place_gang = function(ask)
      local nodes = {}
      for index = 1, ask.count do nodes[index] = cluster.nodes[1] end
      return nodes
    end }]])
    local gang = busy(cluster, { gang = true }, 11)
    cluster:advance(3)
    assert.same({ 0 }, holdings(gang))
    assert(cluster:reload({ policies = { ["own.lua"] = false } }))
    cluster:advance(2)
    assert.same({ 11 }, holdings(gang))
  end)
end)

describe("GPUs", function()
  after_each(virtual.close_all)

  local function on_gpus(script)
    local nodes = { { resources = { [GPU] = 4 } }, { resources = { [GPU] = 4 } } }
    return with(script, { settings = { ["yarn.resource-types"] = GPU }, nodes = nodes })
  end

  it("are each given to one container, and can be chosen by a script", function()
    local cluster = on_gpus("return { device = function(_, idle) return idle[#idle] end }")
    local app = cluster
      :submit()
      :ask({ count = 3, resources = { [GPU] = 2 }, hosts = { "node1" }, strict = true })
    assert.same({ { 2, 3 }, { 0, 1 } }, { unpack(app:containers():map("devices")) })
    app:release()
    assert.same({ { 0, 1 }, { 2, 3 } }, { unpack(app:containers():map("devices")) })
    assert.same({ 4, {}, { 0, 1, 2, 3 } }, {
      app.facts.resources[GPU],
      cluster:node("node1").idle_devices,
      cluster:node("node2").idle_devices,
    })
  end)

  it("can be what nodes are packed by", function()
    local cluster = on_gpus("return { packing = -10, packing_resource = 'yarn.io/gpu' }")
    cluster:submit():ask({ count = 4, hosts = { "node1" } })
    cluster:submit():ask({ resources = { [GPU] = 1 }, hosts = { "node2" } })
    assert.same({ "node2" }, hosts_of(cluster:submit():ask({ resources = { [GPU] = 1 } })))
  end)
end)

describe("victim", function()
  after_each(virtual.close_all)

  local function preempt(script)
    local queues = { ["root.queues"] = "a,b", ["root.a.capacity"] = 50, ["root.b.capacity"] = 50 }
    queues["root.a.user-limit-factor"] = 2
    local cluster = with(script, { queues = queues, settings = virtual.preempting() })
    local old, young =
      busy(cluster, { queue = "a", name = "old" }, 50), busy(cluster, { queue = "a" }, 50)
    local owner = busy(cluster, { queue = "b" }, 10)
    cluster:advance("2m")
    return holdings(old, young, owner)
  end

  it("chooses who gives way to the shipped preemption, and can veto", function()
    assert.same({ 50, 40, 10 }, preempt("return {}"))
    assert.same(
      { 40, 50, 10 },
      preempt("return { victim = function(c) return #c.app.name * -1 end }")
    )
    assert.same(
      { 40, 50, 10 },
      preempt("return { victim = function(c) return c.app.name == 'old' end }")
    )
    assert.same({ 50, 50, 0 }, preempt("return { victim = function() return false end }"))
  end)
end)

local virtual = require("spec.support.virtual")

describe("a large ask behind a stream of small containers", function()
  local QUEUES = {
    ["root.queues"] = "small,large",
    ["root.small.capacity"] = 50,
    ["root.small.user-limit-factor"] = 2,
    ["root.large.capacity"] = 50,
  }

  -- Fills four nodes with containers that end one a second, and are replaced.
  local function crowded(settings)
    local cluster = virtual.cluster({
      queues = QUEUES,
      settings = settings,
      nodes = { count = 4, memory = 8192 },
    })
    local small = cluster:submit({ queue = "small" })
    for second = 1, 32 do
      small:ask({ seconds = second })
    end
    small:ask({ count = 10000, seconds = 32 })
    return cluster, small
  end

  after_each(virtual.close_all)

  it("starves if no node may be held", function()
    local cluster = crowded({ ["heddle.placement.held-nodes-share"] = 0 })
    local large = cluster:submit({ queue = "large" }):ask({ memory = 8192 })
    cluster:advance("10m")
    assert.equal(0, large.facts.containers)
  end)

  it("gets a node held for it, while the others stay busy", function()
    local cluster, small = crowded()
    local large = cluster:submit({ queue = "large" }):ask({ memory = 8192 })
    cluster:advance(10)
    assert.matches("is held for it until it has room", large:why())
    cluster:advance(25)
    assert.same({ 24, 1 }, virtual.holdings(small, large))
  end)

  it("lets the node go when it finds room elsewhere, or is withdrawn", function()
    local cluster, small = crowded()
    local large = cluster:submit({ queue = "large" }):ask({ count = 2, memory = 8192 })
    cluster:advance(10)
    cluster:add_nodes({ memory = 8192 })
    assert.equal(1, large.facts.containers)
    large:finish()
    assert.equal(40, small.facts.containers)
  end)

  it("does not starve when it insists on one host", function()
    local cluster = crowded()
    local large =
      cluster:submit({ queue = "large" }):ask({ memory = 8192, hosts = { "node3" }, strict = true })
    cluster:advance(40)
    assert.equal("node3", large:containers()[1].host)
  end)

  it("gives up on a node where a container never ends", function()
    local cluster = virtual.cluster({ queues = QUEUES, nodes = { count = 2, memory = 8192 } })
    local small = cluster:submit({ queue = "small" }):ask({ hosts = { "node1" }, strict = true })
    for second = 1, 15 do
      small:ask({ hosts = { second <= 7 and "node1" or "node2" }, strict = true, seconds = second })
    end
    small:ask({ count = 10000, seconds = 15 })
    local large = cluster:submit({ queue = "large" }):ask({ memory = 8192 })
    cluster:advance("1m")
    assert.equal(large.facts, cluster:node("node1").held_for)
    cluster:advance("10m")
    assert.equal("node2", large:containers()[1].host)
  end)
end)

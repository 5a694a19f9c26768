local virtual = require("spec.support.virtual")

describe("locality", function()
  local cluster, hog

  -- Of 100 nodes, 40 missed offers take 400 ms and 80 take 800 ms. Only node1 is full.
  before_each(function()
    cluster = virtual.cluster({
      queues = { ["rack-locality-additional-delay"] = 40 },
      nodes = {
        { count = 2, rack = "/near", memory = 1024 },
        { count = 98, rack = "/far", memory = 1024 },
      },
    })
    hog = cluster:submit():ask({ hosts = { "node1" }, strict = true })
  end)

  after_each(virtual.close_all)

  local function host_of(app)
    return app:containers():map("host")[1]
  end

  it("is had at once where there is room", function()
    assert.equal("node57", host_of(cluster:submit():ask({ hosts = { "node57" } })))
    assert.equal("node2", host_of(cluster:submit():ask({ racks = { "/near" } })))
  end)

  it("is no ask by itself", function()
    local app, scheduler = cluster:submit(), cluster.scheduler
    scheduler.writer:request(
      app.object,
      { place = "node1", size = scheduler:vector({ memory = 1024 }), count = 1 }
    )
    assert.same({ "it is asking for nothing" }, { app:why() })
  end)

  it("waits for its host, and takes it the moment it is free", function()
    local app = cluster:submit():ask({ hosts = { "node1" } })
    cluster:advance(0.2)
    assert.is_nil(host_of(app))
    hog:release()
    assert.equal("node1", host_of(app))
  end)

  it("settles for the rack after node-locality-delay", function()
    local app = cluster:submit():ask({ hosts = { "node1" } })
    cluster:advance(0.39)
    assert.is_nil(host_of(app))
    cluster:advance(0.02)
    assert.equal("node2", host_of(app))
  end)

  it("settles for any node after the additional delay", function()
    cluster:submit():ask({ hosts = { "node2" } })
    local app = cluster:submit():ask({ hosts = { "node1" } })
    cluster:advance(0.79)
    assert.is_nil(host_of(app))
    cluster:advance(0.02)
    assert.equal("/far", app:containers()[1].node.rack)
  end)

  it("never settles when it is strict, and waits for a host that has not joined", function()
    local app = cluster:submit():ask({ hosts = { "late" }, strict = true })
    cluster:advance("5m")
    assert.is_nil(host_of(app))
    cluster:add_nodes({ host = "late" })
    assert.equal("late", host_of(app))
  end)

  it("outranks penalties", function()
    cluster:reload({
      policies = {
        ["penalize.lua"] = [[return { weigh = function(node) return node.host == "node9" and 100 or 0 end }]],
      },
    })
    assert.equal("node9", host_of(cluster:submit():ask({ hosts = { "node9" } })))
  end)

  it("yields to a blacklist of hosts or racks, until that is lifted", function()
    local app = cluster:submit()
    app:blacklist({ "/far", "node2" })
    app:ask()
    assert.is_nil(host_of(app))
    app:blacklist({ "node2" }, false)
    assert.equal("node2", host_of(app))
  end)
end)

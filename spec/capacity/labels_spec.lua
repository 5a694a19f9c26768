local virtual = require("spec.support.virtual")

local busy = virtual.busy

-- Ten slots with no label, and ten with the label x, which only root.a has a capacity on.
local function labelled(more, options)
  options = options or {}
  options.queues = {
    ["root.queues"] = "a,b",
    ["root.a.capacity"] = 50,
    ["root.b.capacity"] = 50,
    ["root.a.accessible-node-labels.x.capacity"] = 100,
    ["user-limit-factor"] = 2,
  }
  for key, value in pairs(more or {}) do
    options.queues[key] = value
  end
  options.settings = options.settings or {}
  options.settings["yarn.node-labels.enabled"] = true
  options.nodes = options.nodes
    or { { memory = 10240 }, { memory = 10240, label = "x", shared = options.shared } }
  options.shared = nil
  return virtual.cluster(options)
end

local function on_x(cluster, options, count)
  return assert(assert(cluster:submit(options)):ask({ count = count, label = "x" }))
end

describe("on a label", function()
  after_each(virtual.close_all)

  it("gangs and maxima work, and why names the label", function()
    local cluster = labelled({ ["root.a.accessible-node-labels.x.maximum-capacity"] = 60 })
    local gang, rest =
      on_x(cluster, { queue = "a", gang = true }, 4), on_x(cluster, { queue = "a", user = "bo" }, 9)
    assert.same({ 4, 2 }, virtual.holdings(gang, rest))
    assert.matches("root.a on the label x holds 6144 of a 6144 MB maximum", rest:why())
    assert.matches(
      "no node has the label y",
      cluster:submit({ queue = "a" }):ask({ label = "y" }):why()
    )
  end)

  it("a queue takes applications by its largest capacity", function()
    local cluster = labelled({ ["root.a.capacity"] = 0, ["root.b.capacity"] = 100 })
    assert.equal(10000, cluster:queues().a.max_apps)
  end)

  it("headroom is the sum over the labels that are asked for", function()
    local cluster = labelled()
    local app = cluster:submit({ queue = "a", master = { memory = 1024 } })
    busy(cluster, { queue = "b" })
    assert.equal(0, app:headroom().memory)
    app:ask({ count = 7, label = "x" })
    assert.equal(3072, app:headroom().memory)
    assert(cluster:reload())
    assert.equal(3072, app:headroom().memory)
  end)

  it("only queues that may use it get anything, by submission, move or reload", function()
    local cluster =
      labelled({ ["root.b.accessible-node-labels"] = " ", ["root.b.maximum-allocation-mb"] = 1024 })
    local complaint = "queue=root.b doesn't have permission to access all labels"
    assert.matches(complaint, select(2, cluster:submit({ queue = "b", master = {}, label = "x" })))
    local app = on_x(cluster, { queue = "a" }, 20)
    assert.matches(complaint, select(2, app:move("b")))
    local large = cluster:submit({ queue = "a" }):ask({ count = 9, memory = 2048 })
    assert.matches("and root.b allows 1024", select(2, large:move("b")))

    assert(cluster:reload({ queues = { ["root.a.accessible-node-labels"] = " " } }))
    app:release(4)
    assert.equal(6, app.facts.containers)
    assert.matches("root.a may not use the label x", app:why())
  end)

  it(
    "costs a queue nothing until it has a capacity or an application there #unsanitized",
    function()
      local queues, names = {}, {}
      for index = 1, 1000 do
        names[index], queues["root.q" .. index .. ".capacity"] = "q" .. index, "1w"
      end
      queues["root.queues"] = table.concat(names, ",")
      local cluster =
        virtual.cluster({ queues = queues, settings = { ["yarn.node-labels.enabled"] = true } })
      for index = 1, 200 do
        cluster:add_nodes({ label = "l" .. index })
      end
      local app = cluster:submit({ queue = "q7" }):ask({ label = "l200" })
      assert(cluster:reload())
      local described = cluster:queues()
      assert.same({ 1, 1024 }, { app.facts.containers, described.q7.partitions.l200.memory })
      assert.same({}, described.q8.partitions)
    end
  )
end)

describe("a label that is not exclusive", function()
  after_each(virtual.close_all)

  it("is lent though the queues named it before it was added", function()
    local cluster = labelled({}, { nodes = { count = 2, memory = 10240 } })
    cluster:advance(5)
    cluster:label("node2", "x", true)
    local plain = busy(cluster, { queue = "b" })
    cluster:advance(5)
    assert.same({ 0, 20 }, { cluster.scheduler.policies.stops, plain.facts.containers })
  end)

  it("is lent within scripts' rules, and taken back by preemption", function()
    local cap =
      "return { allow = function(app) return app.user ~= 'capped' or app.containers < 2 end }"
    local cluster = labelled(
      {},
      { shared = true, policies = { ["cap.lua"] = cap }, settings = virtual.preempting() }
    )
    local plain, capped =
      busy(cluster, { queue = "b" }), busy(cluster, { queue = "b", user = "capped" })
    cluster:advance(5)
    assert.same({ 18, 2 }, virtual.holdings(plain, capped))
    local owner = on_x(cluster, { queue = "a" }, 10)
    cluster:advance("5m")
    assert.equal(10, owner.facts.containers)
  end)

  it("is lent to an ask that fits, behind any number that do not", function()
    local cluster = labelled({}, { shared = true })
    busy(cluster, { queue = "b" }, 10)
    on_x(cluster, { queue = "a" }, 9)
    for _ = 1, 1000 do
      cluster:submit({ queue = "b" }):ask({ memory = 2048 })
    end
    local small = busy(cluster, { queue = "b" }, 1)
    cluster:advance(1)
    assert.equal(1, small.facts.containers)
  end)

  it("is lent when it has every node, and why says who cannot borrow", function()
    local cluster = labelled({}, { nodes = { label = "x", shared = true } })
    local tasks, gang =
      busy(cluster, { queue = "b" }, 3), busy(cluster, { queue = "b", gang = true }, 2)
    cluster:advance(1)
    assert.equal(3, tasks.facts.containers)
    assert.matches("every node has one %(x%); masters and gangs do not borrow", gang:why())
  end)
end)

describe("a label's own maximum-am-resource-percent", function()
  after_each(virtual.close_all)

  it("limits the masters on its nodes, and no others", function()
    local prefix = "root.default.accessible-node-labels.ssd."
    local cluster = virtual.cluster({
      settings = { ["yarn.node-labels.enabled"] = true },
      queues = {
        ["root.queues"] = "default",
        ["root.default.capacity"] = 100,
        [prefix .. "capacity"] = 100,
        [prefix .. "maximum-am-resource-percent"] = 0.3,
      },
      nodes = { { memory = 10240 }, { memory = 10240, label = "ssd" } },
    })
    for _ = 1, 5 do
      assert(cluster:submit({ master = {}, label = "ssd" }))
      assert(cluster:submit({ master = {} }))
    end
    local queue = cluster:queues().default
    assert.same({ {}, 3072, 1024 }, { cluster.warnings, queue.partitions.ssd.memory, queue.memory })
  end)
end)

local virtual = require("spec.support.virtual")

local function with_queues(more, settings)
  local queues = { ["root.queues"] = "a,b", ["root.a.capacity"] = 50, ["root.b.capacity"] = 50 }
  for key, value in pairs(more) do
    queues[key] = value
  end
  return virtual.cluster({ queues = queues, settings = settings })
end

describe("a queue's terms", function()
  after_each(virtual.close_all)

  it("give each user a highest and a default priority", function()
    local cluster = with_queues({
      ["root.a.acl_application_max_priority"] = "[user=ann max_priority=5 default_priority=2]",
    }, { ["yarn.cluster.max-application-priority"] = 10 })
    assert.equal(2, cluster:submit({ user = "ann", queue = "a" }).facts.priority)
    assert.equal(5, cluster:submit({ user = "ann", queue = "a", priority = 5 }).facts.priority)
    assert.is_nil((cluster:submit({ user = "ann", queue = "a", priority = 6 })))
    assert.is_nil((cluster:submit({ user = "bob", queue = "a", priority = 1 })))
  end)

  it(
    "lower a priority to the cluster's maximum, and end an application whose time is up",
    function()
      local cluster = with_queues({
        ["root.a.default-application-lifetime"] = 60,
        ["root.a.maximum-application-lifetime"] = 120,
      }, { ["yarn.cluster.max-application-priority"] = 2 })
      local usual = cluster:submit({ queue = "a", priority = 5 })
      local long, free =
        cluster:submit({ queue = "a", lifetime = "1h" }), cluster:submit({ queue = "b" })
      assert.equal(2, usual.facts.priority)
      cluster:advance(60)
      assert.same({ "KILLED", "RUNNING" }, { usual.state, long.state })
      cluster:advance(60)
      assert.same({ "KILLED", "RUNNING" }, { long.state, free.state })
    end
  )

  it("name each user once in the note on ACLs", function()
    local cluster = with_queues({
      ["root.acl_submit_applications"] = "ann",
      ["root.a.acl_submit_applications"] = "bob,ann ops",
    })
    assert.equal(
      "everybody but the users ann,bob and the groups ops",
      cluster:queues("").a.closed_to
    )
  end)

  it("limit the size of its containers, and no other queue's", function()
    local cluster = with_queues({ ["root.a.maximum-allocation-mb"] = 2048 })
    assert.truthy(cluster:submit({ queue = "a" }):ask({ memory = 2048 }))
    assert.is_nil((cluster:submit({ queue = "a" }):ask({ memory = 3072 })))
    assert.truthy(cluster:submit({ queue = "b" }):ask({ memory = 3072 }))
  end)

  it(
    "share a label's nodes by its own capacities, and lend those that are not exclusive",
    function()
      local cluster = with_queues({
        ["root.accessible-node-labels.gpu.capacity"] = 100,
        ["root.a.accessible-node-labels.gpu.capacity"] = 20,
        ["root.b.accessible-node-labels.gpu.capacity"] = 80,
        ["root.b.user-limit-factor"] = -1,
      })
      cluster:add_nodes({ host = "gpu1", label = "gpu", memory = 10240, vcores = 10 })
      local labelled = assert(cluster:submit({ queue = "a" }):ask({ count = 10, label = "gpu" }))
      local plain = virtual.busy(cluster, { queue = "b" })
      cluster:advance(2)
      assert.same({ 2, 100 }, virtual.holdings(labelled, plain))
      cluster:label("gpu1", "gpu", true)
      cluster:advance(2)
      assert.same({ 2, 108 }, virtual.holdings(labelled, plain))
    end
  )

  it("come from the template of a queue that a mapping creates", function()
    local cluster = with_queues({
      ["queue-mappings"] = "u:%user:root.b.%user",
      ["root.b.auto-create-child-queue.enabled"] = true,
      ["root.b.leaf-queue-template.capacity"] = 20,
    })
    local app = virtual.busy(cluster, { user = "ann" })
    assert.same({ "root.b.ann", 10 }, { app.facts.queue, app.facts.containers })
    assert(cluster:reload({}))
    assert.same({ "ann" }, { unpack(cluster:queues():where({ created = true }):map("name")) })
  end)
end)

local virtual = require("spec.support.virtual")

describe("accepts", function()
  local function cluster_with(script, node_count)
    return virtual.cluster({
      nodes = { { count = node_count, memory = 4096 } },
      policies = { ["own.lua"] = script },
    })
  end

  local function refusals(cluster)
    for _, script in ipairs(cluster.scheduler.policies:ask("scripts")) do
      if script.name == "own" then
        return script.objections.accepts
      end
    end
  end

  after_each(virtual.close_all)

  it("is asked about a node once for all asks, if it takes only the node", function()
    local cluster =
      cluster_with("return { accepts = function(node) return node.host == 'node9' end }", 9)
    for _ = 1, 4 do
      assert.equal("node9", cluster:submit():ask({ memory = 1024 }):containers()[1].host)
    end
    assert.equal(8, refusals(cluster))
    cluster:check_books()
  end)

  it("may change its mind about such a node by the next tick", function()
    local script =
      "local opens = heddle.now() + 10; return { accepts = function() return heddle.now() >= opens end }"
    local cluster = cluster_with(script, 2)
    local app = cluster:submit():ask({ count = 2 })
    cluster:advance(8)
    assert.equal(0, #app:containers())
    cluster:advance(3)
    assert.equal(2, #app:containers())
  end)

  it("refuses a node only for the queues that its script covers", function()
    local cluster = virtual.cluster({
      queues = { ["root.queues"] = "a,b", ["root.a.capacity"] = 50, ["root.b.capacity"] = 50 },
      nodes = { { count = 2, memory = 4096 } },
      policies = {
        ["own.lua"] = "return { queues = { 'a' }, accepts = function() return false end }",
      },
    })
    assert.equal(0, #cluster:submit({ queue = "a" }):ask({}):containers())
    assert.equal(1, #cluster:submit({ queue = "b" }):ask({}):containers())
  end)

  it("tries many refused asks again in turns, and comes to each #unsanitized", function()
    local script = [[
      local opens = heddle.now() + 3
      return { accepts = function(_, ask) return ask.app.name == "last" and heddle.now() >= opens end }
    ]]
    local cluster = cluster_with(script, 2000)
    for _ = 1, 250 do
      cluster:submit():ask({})
    end
    local last = cluster:submit({ name = "last" }):ask({})
    local before = refusals(cluster)
    cluster:advance(1)
    assert.equal(200000, refusals(cluster) - before)
    for _ = 1, 5 do
      cluster:advance(1)
    end
    assert.equal(1, #last:containers())
  end)
end)

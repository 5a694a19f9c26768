local virtual = require("spec.support.virtual")

local TEN_SLOTS = { count = 5, memory = 2048 }
local TWO_QUEUES = {
  ["root.queues"] = "a,b",
  ["root.a.capacity"] = 50,
  ["root.b.capacity"] = 50,
  ["root.a.user-limit-factor"] = 2,
  ["root.b.user-limit-factor"] = 2,
}

local function gang(cluster, count, seconds, queue)
  return assert(
    cluster:submit({ gang = true, queue = queue }):ask({ count = count, seconds = seconds })
  )
end

describe("a gang", function()
  after_each(virtual.close_all)

  it("starts all or none, and says what it waits for", function()
    local cluster = virtual.cluster({ nodes = TEN_SLOTS })
    local other = virtual.busy(cluster, { user = "other" }, 5)
    local six = gang(cluster, 6)
    assert.equal(0, six.facts.containers)
    assert.matches("5 of", six:why())
    other:release(1)
    assert.equal(6, six.facts.containers)
  end)

  it("runs after another, when both want six of ten slots", function()
    local cluster = virtual.cluster({ nodes = TEN_SLOTS, queues = TWO_QUEUES })
    local filler = virtual.busy(cluster, { queue = "a", user = "filler" }, 10)
    local first, second, seen = gang(cluster, 6, 60, "a"), gang(cluster, 6, 60, "b"), {}
    for _ = 1, 140 do
      filler:release(1)
      cluster:advance(1)
      local now = table.concat(virtual.holdings(first, second), "+")
      seen[#seen + 1] = now ~= seen[#seen] and now or nil
    end
    assert.same({ "0+0", "0+6", "6+0", "0+0" }, seen)
  end)

  it("replaces a lost task while its user is under their limit", function()
    local queues = { ["root.queues"] = "a,b", ["root.a.capacity"] = 50, ["root.b.capacity"] = 50 }
    local cluster = virtual.cluster({ nodes = { count = 5, memory = 4096 }, queues = queues })
    local pair = cluster:submit({ gang = true, queue = "a" }):ask({ count = 2, memory = 4096 })
    virtual.busy(cluster, { queue = "a" }, 2)
    pair.persistent = true
    cluster:lose_node(pair:containers()[1].node.host)
    assert.same({ 1, 2 }, { pair.lost, pair.facts.containers })
  end)

  it("is not starved by an endless stream of small jobs", function()
    for _, queue in ipairs({ "a", "b" }) do
      local cluster, most = virtual.cluster({ nodes = TEN_SLOTS, queues = TWO_QUEUES }), 0
      local function small_job()
        cluster:submit({ queue = "a", user = "small" }):ask({ seconds = 10 })
      end
      for _ = 1, 12 do
        small_job()
        cluster:advance(1)
      end
      local six = gang(cluster, 6, 60, queue)
      for _ = 1, 15 do
        small_job()
        small_job()
        cluster:advance(1)
        most = math.max(most, six.facts.containers)
      end
      assert.equal(6, most, queue)
    end
  end)

  it("holds nobody up if it could never fit", function()
    local cluster = virtual.cluster({ nodes = TEN_SLOTS })
    local giant = gang(cluster, 11)
    assert.same({ 0, 10 }, virtual.holdings(giant, virtual.busy(cluster)))
    assert.matches("gang", giant:why())
  end)

  it(
    "gives back what it has gathered when it is killed, and outlasts a node and a reload",
    function()
      local cluster = virtual.cluster({ nodes = TEN_SLOTS })
      local other = virtual.busy(cluster, {}, 6)
      local six, small = gang(cluster, 6), virtual.busy(cluster, {}, 2)
      cluster:lose_node(
        cluster:nodes():where({ containers = 0 })[1]
            and cluster:nodes():where({ containers = 0 })[1].host
          or cluster:nodes()[5].host
      )
      assert(cluster:reload({}))
      cluster:advance(2)
      assert.same({ 0, 0 }, virtual.holdings(six, small))
      six:finish()
      assert.equal(2, small.facts.containers)
      assert.is_true(other.facts.containers >= 5)
    end
  )

  it("has room preempted for all of it, or for none", function()
    local cluster =
      virtual.cluster({ nodes = TEN_SLOTS, queues = TWO_QUEUES, settings = virtual.preempting() })
    local hog = virtual.busy(cluster, { queue = "a" })
    local six = gang(cluster, 6, nil, "b")
    cluster:advance("5m")
    assert.same({ 0, 0 }, { hog.lost, six.facts.containers })
    six:finish()
    local four = gang(cluster, 4, nil, "b")
    cluster:advance(20)
    assert.same({ 4, 4 }, { hog.lost, four.facts.containers })
  end)
end)

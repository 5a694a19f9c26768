local fair = require("spec.support.fair")
local virtual = require("spec.support.virtual")

local busy, holdings = virtual.busy, virtual.holdings

local function shares_of(cluster, field)
  local found = {}
  for _, queue in ipairs(cluster:queues()) do
    found[queue.name] = queue[field] / 1024
  end
  return found
end

describe("the fair policy", function()
  after_each(virtual.close_all)

  it("has steady shares among all queues, and instantaneous ones among those that run", function()
    local cluster = fair.cluster([[
      <queue name="least"><minResources>40960 mb, 0 vcores</minResources></queue>
      <queue name="most"><maxResources>10%</maxResources><weight>5</weight></queue>
      <queue name="p"><weight>2</weight><queue name="x"/><queue name="y"><weight>3</weight></queue></queue>
      <queue name="idle"><weight>0.5</weight></queue>
      <queue name="none"><weight>0</weight></queue>]])
    local steady =
      { root = 100, least = 40, most = 10, p = 40, x = 10, y = 30, idle = 10, none = 0 }
    assert.same(steady, shares_of(cluster, "steady_fair_share"))
    busy(cluster, { queue = "most" }, 1)
    busy(cluster, { queue = "p.x" }, 1)
    local now = { root = 100, least = 0, most = 10, p = 90, x = 90, y = 0, idle = 0, none = 0 }
    assert.same(now, shares_of(cluster, "fair_share"))
    cluster:add_nodes({ count = 10, memory = 10240, vcores = 10 })
    assert.same(
      { 20, 180 },
      { shares_of(cluster, "fair_share").most, shares_of(cluster, "fair_share").x }
    )
  end)

  it("finds the shares that filling a drop at a time would, for random bounds", function()
    math.randomseed(1)
    for _ = 1, 30 do
      local queues, parts, given = {}, {}, 0
      for index = 1, math.random(2, 8) do
        local least = math.random(0, 1) * math.random(0, 30)
        queues[index] =
          { weight = math.random(4), amount = least, most = least + math.random(1, 50) }
        given = given + least
        local xml =
          "<queue name='q%d'><weight>%d</weight><minResources>memory-mb=%d</minResources><maxResources>memory-mb=%d</maxResources></queue>"
        parts[index] =
          xml:format(index, queues[index].weight, least * 1024, queues[index].most * 1024)
      end
      for _ = 1, (100 - given) * 64 do
        local lowest
        for _, queue in ipairs(queues) do
          local is_lower = not lowest or queue.amount / queue.weight < lowest.amount / lowest.weight
          lowest = queue.amount < queue.most and is_lower and queue or lowest
        end
        if lowest then
          lowest.amount = lowest.amount + 1 / 64
        end
      end
      local found = shares_of(fair.cluster(table.concat(parts)), "steady_fair_share")
      for index, queue in ipairs(queues) do
        assert.near(queue.amount, found["q" .. index], 0.1)
      end
      virtual.close_all()
    end
  end)

  it("follows a percentage as the cluster grows", function()
    local cluster = fair.cluster("<queue name='a'><maxResources>30%</maxResources></queue>")
    local app = busy(cluster, { queue = "a" })
    assert.matches("root.a holds 30720 of a 30720 MB maximum", app:why())
    cluster:add_nodes({ count = 10, memory = 10240, vcores = 10 })
    assert.equal(60, app.facts.containers)
  end)

  it("lets a small container take what is left of a maximum, but keeps that for a gang", function()
    local cluster = fair.cluster("<queue name='a'><maxResources>10%</maxResources></queue>")
    local holder = busy(cluster, { queue = "a" }, 7)
    local large = assert(cluster:submit({ queue = "a" })):ask({ memory = 4096 })
    local small = busy(cluster, { queue = "a" }, 2)
    assert.same({ 0, 2 }, holdings(large, small))
    holder:release(3)
    assert.equal(1, large.facts.containers)

    holder:release(2)
    local gang = busy(cluster, { queue = "a", gang = true }, 4)
    local late = busy(cluster, { queue = "a" }, 1)
    assert.matches("root.a keeps what is left of its maximum", late:why())
    holder:finish()
    assert.same({ 4, 0 }, holdings(gang, late))
  end)

  it("holds only the asks for a custom resource, at its maximum", function()
    local cluster = fair.cluster("<queue name='a'><maxResources>gpu=1</maxResources></queue>", {
      settings = { ["yarn.resource-types"] = "gpu" },
      nodes = { count = 10, memory = 10240, vcores = 10, resources = { gpu = 2 } },
    })
    for _ = 1, 50 do
      assert(cluster:submit({ queue = "a" })):ask({ resources = { gpu = 1 } })
    end
    assert.equal(99, busy(cluster, { queue = "a" }).facts.containers)
  end)

  it("limits masters to a part of their queue's instantaneous share", function()
    local cluster = fair.cluster("<queue name='a'><maxAMShare>0.1</maxAMShare></queue>")
    local other, apps = busy(cluster, { queue = "b" }, 1), {}
    for index = 1, 4 do
      apps[index] = assert(cluster:submit({ queue = "a", master = { memory = 3072 } }))
    end
    assert.same({ 1, 0, 0, 0 }, holdings(unpack(apps)))
    assert.matches("masters of root.a hold 3072 of a 5120 MB master limit", apps[2]:why())
    other:finish()
    cluster:advance(1)
    assert.same({ 1, 1, 1, 0 }, holdings(unpack(apps)))
    assert(cluster:reload())
    apps[1]:finish()
    assert.equal(1, apps[4].facts.containers)
  end)

  it("starts a small queue's first master, which YARN does not", function()
    for exact, expected in pairs({ ["false"] = 1, ["true"] = 0 }) do
      local cluster = fair.cluster(
        "<queue name='a'><maxResources>1%</maxResources></queue>",
        { settings = { ["heddle.yarn-exact"] = exact } }
      )
      assert.equal(expected, assert(cluster:submit({ queue = "a", master = {} })).facts.containers)
    end
  end)

  it("tells a master what is left of its queue's fair share", function()
    local cluster = fair.cluster("<queue name='b'><weight>3</weight></queue>")
    local app = busy(cluster, { queue = "a" }, 10)
    busy(cluster, { queue = "b" }, 20)
    assert.same({ memory = 15 * 1024, vcores = 70 }, app:headroom())
  end)

  it("waits for a host only if both locality thresholds are set", function()
    for threshold, expected in pairs({ [-1] = 1, [0.4] = 0 }) do
      local prefix = "yarn.scheduler.fair.locality.threshold."
      local cluster = fair.cluster(
        "",
        { settings = { [prefix .. "node"] = 0.5, [prefix .. "rack"] = threshold } }
      )
      local host = cluster:nodes()[1].host
      assert(cluster:submit()):ask({ count = 10, hosts = { host }, strict = true })
      local app = assert(cluster:submit()):ask({ hosts = { host } })
      cluster:advance(0.4)
      assert.equal(expected, app.facts.containers)
      cluster:advance(0.6)
      assert.equal(1, app.facts.containers)
    end
  end)

  it("shares each label's nodes by the same weights", function()
    local cluster = fair.cluster("<queue name='b'><weight>3</weight></queue>", {
      settings = { ["yarn.node-labels.enabled"] = true },
      nodes = { { count = 1 }, { count = 2, memory = 10240, vcores = 10, label = "ssd" } },
    })
    local first, second =
      assert(cluster:submit({ queue = "a" })), assert(cluster:submit({ queue = "b" }))
    cluster:at_once(function()
      first:ask({ count = 100, label = "ssd" })
      second:ask({ count = 100, label = "ssd" })
    end)
    assert.same({ 5, 15 }, holdings(first, second))
    assert.equal(15 * 1024, cluster:queues().b.partitions.ssd.fair_share)
  end)

  describe("heeds a script's", function()
    local function with_script(hooks)
      return fair.cluster("", { policies = { ["own.lua"] = "return { " .. hooks .. " }" } })
    end

    it("rank", function()
      local cluster = with_script("rank = function(app) return app.number == 1 and 2 or 0 end")
      assert.same({ 80, 20 }, fair.contest(cluster, "a", "a"))
    end)

    it("queue_penalty", function()
      local cluster =
        with_script("queue_penalty = function(path) return path == 'root.a' and 9 or 0 end")
      local third = busy(cluster, { queue = "c" }, 100)
      local first, second = busy(cluster, { queue = "a" }), busy(cluster, { queue = "b" })
      cluster:advance(1)
      third:release(100)
      assert.same({ 34, 66 }, holdings(first, second))
    end)

    it("user_limit", function()
      local cluster =
        with_script("user_limit = function(standing) return standing.maximum / 10 end")
      local app = busy(cluster, { user = "ann", queue = "a" })
      assert.equal(10, app.facts.containers)
      assert.matches(
        "ann holds 10240 of a 10240 MB user limit in root.a (own.lua)",
        app:why(),
        1,
        true
      )
    end)
  end)
end)

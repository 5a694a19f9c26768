-- Custom resources, with maxima and preemption; and preemption beside other scripts, and at scale.
local virtual = require("spec.support.virtual")

local DOMINANT = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"

local function halves(options, more)
  options.queues = {
    ["root.queues"] = "a,b",
    ["root.a.capacity"] = 50,
    ["root.b.capacity"] = 50,
    ["user-limit-factor"] = 100,
  }
  for key, value in pairs(more or {}) do
    options.queues[key] = value
  end
  options.settings = virtual.preempting({}, { ["yarn.resource-types"] = "gpu" })
  return virtual.cluster(options)
end

local function stubborn(cluster, options, ask)
  local app = assert(cluster:submit(options))
  app.persistent = true
  return assert(app:ask(ask))
end

local GPU_NODES = { count = 2, memory = 32768, vcores = 64, resources = { gpu = 4 } }

describe("GPUs", function()
  after_each(virtual.close_all)

  it("beyond what any node has are refused", function()
    local app = halves({ nodes = GPU_NODES }):submit({ queue = "a" })
    assert.matches(
      "gpu: 5>, maximum allowed .*gpu: 4>",
      select(2, app:ask({ resources = { gpu = 5 } }))
    )
  end)

  it("at a queue's maximum hold up only the asks that need them", function()
    local cluster = halves(
      { nodes = GPU_NODES },
      { ["resource-calculator"] = DOMINANT, ["root.a.maximum-capacity"] = 50 }
    )
    local small =
      cluster:submit({ queue = "a", user = "cy" }):ask({ count = 3, resources = { gpu = 1 } })
    local large = cluster:submit({ queue = "a", user = "ann" }):ask({ resources = { gpu = 3 } })
    local later = cluster:submit({ queue = "a", user = "di" }):ask({ resources = { gpu = 1 } })
    local plain = virtual.busy(cluster, { queue = "a", user = "bo" }, 5)
    assert.same({ 0, 0, 5 }, virtual.holdings(large, later, plain))
    small:release(2)
    cluster:advance(1)
    assert.same({ 1, 0 }, virtual.holdings(large, later))
  end)

  for name, calculator in pairs({ dominant = DOMINANT, default = false }) do
    for _, borrowed in ipairs({ 9, 14 }) do
      local title = "come back to a queue that holds %d of 64 GB, with the %s calculator, and stay"
      it(title:format(borrowed * 4, name), function()
        local cluster = halves(
          { nodes = GPU_NODES },
          { ["resource-calculator"] = calculator or nil }
        )
        local hog = stubborn(cluster, { queue = "b" }, { count = 8, resources = { gpu = 1 } })
        stubborn(cluster, { queue = "a", user = "etl" }, { count = borrowed, memory = 4096 })
        local owner = stubborn(
          cluster,
          { queue = "a", user = "ann" },
          { count = 6, resources = { gpu = 1 } }
        )
        cluster:advance("30m")
        assert.same(
          { 4, 4, 4, 0 },
          { owner.facts.containers, hog.facts.containers, hog.lost, owner.lost }
        )
      end)
    end
  end
end)

describe("preemption", function()
  after_each(virtual.close_all)

  it("leaves another script's warnings and claims alone, and withdraws only its own", function()
    local script = [[return { tick = function(now)
      for _, container in ipairs(#heddle.own_warnings() == 0 and cluster.containers or {}) do
        container:warn(now + 1000)
      end
      for _, ask in ipairs(cluster.asks:where({ memory = 8192 })) do
        ask:claim({ cluster.nodes[1] }, heddle.state.claimed or now + 1000)
        heddle.state.claimed = heddle.state.claimed or now + 1000
      end
    end }]]
    local cluster = halves({ nodes = { memory = 8192 }, policies = { ["own.lua"] = script } })
    local hog, start = virtual.busy(cluster, { queue = "a" }, 8), cluster:now()
    local function soon()
      return #hog:containers():where(function(container)
        return assert(container.deadline) < start + 1000
      end)
    end
    local late = virtual.busy(cluster, { queue = "b" }, 2)
    cluster:advance(8)
    assert.equal(2, soon())
    late:finish()
    local large = cluster:submit({ queue = "b" }):ask({ memory = 8192 })
    cluster:advance(30)
    assert.same({ 0, 0, start + 1009 }, { soon(), hog.lost, large.facts.asks[1].claimed_until })
  end)

  for name, hook in pairs({
    allow = "allow = function(app) return app.queue == 'root.a' or app.containers < 3 end",
    accepts = "accepts = function(node, ask) return ask.app.queue == 'root.a' or node:count(ask.app) < 1 end",
  }) do
    it("frees no more than a script's " .. name .. " lets start", function()
      local cluster =
        halves({ nodes = { count = 3 }, policies = { ["own.lua"] = "return { " .. hook .. " }" } })
      local hog = stubborn(cluster, { queue = "a" }, { count = 100 })
      local gang = virtual.busy(cluster, { queue = "b", gang = true }, 4)
      cluster:advance("5m")
      assert.same({ 0, 0 }, { gang.facts.containers, hog.lost })
      gang:finish()
      local plain = virtual.busy(cluster, { queue = "b" }, 10)
      cluster:advance("5m")
      assert.same({ 3, 3 }, { plain.facts.containers, hog.lost })
    end)
  end

  it("frees nothing for a gang that would pass its user's limit", function()
    local cluster = halves({}, { ["root.b.user-limit-factor"] = 0.1 })
    local hog = stubborn(cluster, { queue = "a" }, { count = 1000 })
    virtual.busy(cluster, { queue = "b", gang = true }, 6)
    cluster:advance("5m")
    assert.equal(0, hog.lost)
  end)

  it(
    "empties a whole node, and finds the few GPUs, among 128,000 containers #unsanitized",
    function()
      local cluster =
        halves({ nodes = { { count = 15990 }, { count = 10, resources = { gpu = 1 } } } })
      local hog = cluster
        :submit({ queue = "a" })
        :ask({ count = 10, resources = { gpu = 1 } })
        :ask({ count = 127990 })
      local large = cluster:submit({ queue = "b" }):ask({ memory = 8192 })
      local gpu = cluster:submit({ queue = "b" }):ask({ resources = { gpu = 1 } })
      cluster:advance(40)
      assert.same({ 1, 1, 9 }, { large.facts.containers, gpu.facts.containers, hog.lost })
    end
  )

  it("goes on over several turns, in which what it looks at may go #unsanitized", function()
    local cluster = halves({ nodes = { count = 500 } })
    local hogs, late, policies, turns = {}, {}, cluster.scheduler.policies, 0
    for index = 1, 40 do
      hogs[index] = stubborn(cluster, { queue = "a" }, { count = 100 })
    end
    for index = 1, 20 do
      late[index] = virtual.busy(cluster, { queue = "b" }, 100)
    end
    local continue_work = policies.continue_work
    function policies.continue_work()
      turns = turns + (policies.has_work and 1 or 0)
      if policies.has_work and turns <= 10 then
        local leaver = table.remove(turns % 2 == 0 and hogs or late, 1)
        cluster.scheduler.apps:finish(leaver.record, "SUCCEEDED", "")
        cluster.scheduler.writer:remove_node(cluster:find_node("node" .. turns * 40), "LOST")
      end
      continue_work(policies)
    end
    cluster:advance("2m")
    assert.is_true(turns > 10)
    assert.same({ 0, 100 }, { policies.stops, late[#late].facts.containers })
  end)
end)

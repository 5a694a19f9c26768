local fair = require("spec.support.fair")
local virtual = require("spec.support.virtual")

local busy, holdings = virtual.busy, virtual.holdings

local PREFIX = "yarn.scheduler.fair."
local AFTER_TEN = "<defaultFairSharePreemptionTimeout>10</defaultFairSharePreemptionTimeout>"
local MINIMUM = [[<queue name="b"><minResources>20480 mb, 0 vcores</minResources>
  <minSharePreemptionTimeout>10</minSharePreemptionTimeout></queue>]]

local function preempting(body, settings, policies)
  settings = settings or {}
  settings[PREFIX .. "preemption"], settings[PREFIX .. "waitTimeBeforeKill"] = true, 5000
  return fair.cluster(body, { settings = settings, policies = policies })
end

-- One that asks again for what it loses.
local function persistent(cluster, queue)
  local app = busy(cluster, { queue = queue })
  app.persistent = true
  return app
end

describe("the fair policy preempts", function()
  after_each(virtual.close_all)

  it("for a minimum, after its time-out and the warning, and takes no more than that", function()
    local cluster = preempting(MINIMUM)
    local hog, starved = persistent(cluster, "a"), persistent(cluster, "b")
    cluster:advance(15)
    assert.same({ 100, 0 }, holdings(hog, starved))
    cluster:advance(2)
    assert.same({ 80, 20 }, holdings(hog, starved))
    cluster:advance("5m")
    assert.equal(20, hog.lost)
  end)

  it("up to the threshold of a fair share, within a queue too", function()
    local cluster = preempting(AFTER_TEN)
    local hog, sibling, other =
      persistent(cluster, "a"), persistent(cluster, "a"), persistent(cluster, "b")
    cluster:advance("5m")
    assert.same({ 62, 13, 25 }, holdings(hog, sibling, other))
    assert.equal(38, hog.lost)
  end)

  it("within a queue that is at its maximum", function()
    local cluster = preempting(
      AFTER_TEN
        .. "<queue name='a'><maxResources>90%</maxResources><fairSharePreemptionThreshold>1</fairSharePreemptionThreshold></queue>"
    )
    local hog, sibling = persistent(cluster, "a"), persistent(cluster, "a")
    cluster:advance("5m")
    assert.same({ 45, 45, 45 }, { hog.lost, unpack(holdings(hog, sibling)) })
  end)

  it("from one that is over its share, behind thousands of newer ones that are not", function()
    local cluster = preempting(AFTER_TEN)
    cluster:add_nodes({ count = 290, memory = 102400, vcores = 100 })
    local hog = busy(cluster, { queue = "a" }, 8100)
    for _ = 1, 2100 do
      busy(cluster, { queue = "a" }, 10)
    end
    local starved = busy(cluster, { queue = "a" }, 5)
    cluster:advance(20)
    assert.same({ 5, 5 }, { hog.lost, starved.facts.containers })
  end)

  it("only after the time-out has run without a break", function()
    local cluster = preempting(MINIMUM)
    local hog, starved = persistent(cluster, "a"), assert(cluster:submit({ queue = "b" }))
    for _ = 1, 5 do
      starved:ask({ count = 1 })
      cluster:advance(8)
      hog:release(1)
    end
    assert.same({ 0, 5 }, { hog.lost, starved.facts.containers })
  end)

  it("in spite of reloads during the warning", function()
    local cluster = preempting(MINIMUM)
    local hog, starved = persistent(cluster, "a"), persistent(cluster, "b")
    cluster:advance(12)
    for _ = 1, 5 do
      assert(cluster:reload())
      cluster:advance(1)
    end
    assert.same({ 80, 20 }, holdings(hog, starved))
  end)

  it("all of a gang's room at once", function()
    local cluster = preempting(MINIMUM)
    local hog, gang = persistent(cluster, "a"), busy(cluster, { queue = "b", gang = true }, 12)
    cluster:advance("1m")
    assert.same({ 12, 12 }, { hog.lost, gang.facts.containers })
  end)

  for why, case in pairs({
    ["without a time-out"] = { "" },
    ["from a queue beneath one that forbids it"] = {
      AFTER_TEN
        .. "<queue name='a' type='parent'><allowPreemptionFrom>false</allowPreemptionFrom></queue>",
    },
    ["below the cluster's threshold"] = {
      AFTER_TEN,
      { [PREFIX .. "preemption.cluster-utilization-threshold"] = 1 },
    },
    ["what a script protects"] = {
      AFTER_TEN,
      {},
      { ["own.lua"] = "return { victim = function() return false end }" },
    },
  }) do
    it("nothing " .. why, function()
      local cluster = preempting(unpack(case))
      local hog, starved = persistent(cluster, "a.x"), persistent(cluster, "b")
      cluster:advance("5m")
      assert.same({ 100, 0 }, holdings(hog, starved))
    end)
  end

  it("a master, unless its queue's key spares it", function()
    for may_take, expected in pairs({ ["true"] = 4, ["false"] = 0 }) do
      local cluster = fair.cluster(
        AFTER_TEN .. "<queue name='a'><weight>0</weight><maxAMShare>-1</maxAMShare></queue>",
        {
          settings = {
            [PREFIX .. "preemption"] = true,
            [PREFIX .. "am.preemption.root.a"] = may_take,
          },
          nodes = { memory = 4096, vcores = 4 },
        }
      )
      assert(cluster:submit({ queue = "a", master = { memory = 4096 } }))
      local starved = busy(cluster, { queue = "b" }, 4)
      cluster:advance("1m")
      assert.equal(expected, starved.facts.containers)
    end
  end)

  it("for a reservation, which has its room as it begins", function()
    local cluster = preempting(
      "<queue name='a'/><queue name='plan'><reservation/></queue>",
      { ["yarn.resourcemanager.reservation-system.enable"] = true }
    )
    local hog, order =
      persistent(cluster, "a"), { queue = "plan", at = 60, seconds = 60, count = 51 }
    assert.is_nil(cluster:reserve(order))
    order.count = 40
    local booking = assert(cluster:reserve(order))
    local app = busy(cluster, { queue = "plan", reservation = booking.id })
    cluster:advance(59)
    assert.matches("begins at", app:why())
    assert.same({ 100, 0 }, holdings(hog, app))
    cluster:advance(2)
    assert.same({ 60, 40 }, holdings(hog, app))
    cluster:advance(61)
    assert.equal("root.plan.plan-default", app.facts.queue)
  end)
end)

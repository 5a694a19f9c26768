local virtual = require("spec.support.virtual")

local busy = virtual.busy

local function sensor(temperature)
  return { sensors = { { temperature = temperature, max = 80, critical = 100 } } }
end

local function cluster_of(count, settings)
  return virtual.cluster({
    settings = settings,
    nodes = { count = count, memory = 10240, vcores = 10 },
  })
end

local function containers(cluster)
  return { unpack(cluster:nodes():map("containers")) }
end

describe("the thermal policy", function()
  after_each(virtual.close_all)

  it("uses warmer nodes later, and has nothing against a node without sensors", function()
    local cluster = cluster_of(3)
    cluster:report("node1", { temperature = 75 })
    cluster:report("node2", { temperature = 45 })
    assert.same({ 0, 1 }, { cluster:node("node3").penalty, cluster:node("node3").share })
    busy(cluster, {}, 12)
    assert.equal(0, cluster:node("node1").containers)
    busy(cluster, {}, 18)
    assert.same({ 10, 10, 10 }, containers(cluster))
  end)

  it("does not put a whole burst on the coolest node", function()
    local cluster = cluster_of(4)
    for index, temperature in ipairs({ 40, 46, 48, 50 }) do
      cluster:report("node" .. index, { temperature = temperature })
    end
    busy(cluster, {}, 10)
    assert.same({ 4, 3, 2, 1 }, containers(cluster))
  end)

  it("lets less of a node be used as it goes from warm to critical", function()
    local cluster = cluster_of(5)
    for index, temperature in ipairs({ 80, 86, 90, 96, 100 }) do
      cluster:report("node" .. index, sensor(temperature))
    end
    local app = busy(cluster)
    assert.same({ 10, 7, 5, 2, 0 }, containers(cluster))
    assert.matches(
      "(thermal.lua) [node2:2: its temperature is 86 °C; 80 is warm",
      app:why(),
      1,
      true
    )
  end)

  it("only reorders nodes, up to 95 °C, if it knows no thresholds", function()
    local cluster = cluster_of(2)
    cluster:report("node1", { attributes = { temperature = 94.5 } })
    cluster:report("node2", { attributes = { temperature = 95 } })
    local app = busy(cluster)
    assert.same({ 10, 0 }, containers(cluster))
    assert.matches("its temperature is 95 °C, and 95 is critical", app:why())
  end)

  it("takes its thresholds from settings before sensors", function()
    local cluster =
      cluster_of(2, { ["heddle.thermal.warm"] = 60, ["heddle.thermal.critical"] = 70 })
    cluster:report("node1", sensor(65))
    cluster:report("node2", sensor(70))
    busy(cluster)
    assert.same({ 5, 0 }, containers(cluster))
    local backwards = { ["heddle.thermal.warm"] = 80, ["heddle.thermal.critical"] = 70 }
    assert.matches("must be below", virtual.refusal({ settings = backwards }))
    assert.matches(
      "must be a number",
      virtual.refusal({ settings = { ["heddle.thermal.warm"] = "hot" } })
    )
  end)

  it("ignores a temperature that no working machine has", function()
    local cluster = cluster_of(4)
    for index, temperature in ipairs({ "127", "65535000", "nan", "warm" }) do
      cluster:report("node" .. index, { attributes = { temperature = temperature } })
    end
    assert.equal(40, busy(cluster).facts.containers)
  end)

  it("does not flap around critical, even through a reload, and is back within a minute", function()
    local cluster = cluster_of(1)
    cluster:report("node1", { temperature = 96 })
    local app = busy(cluster)
    for second = 1, 300 do
      cluster:report("node1", { temperature = second % 50 == 0 and 96 or 92 + second % 3 })
      assert(second % 70 ~= 0 or cluster:reload())
      cluster:advance(1)
    end
    assert.equal(0, app.facts.containers)
    cluster:report("node1", { temperature = 60 })
    cluster:advance(25)
    assert.equal(10, app.facts.containers)
  end)

  it("holds a warm node's share steady through noise", function()
    local cluster, shares = cluster_of(1), {}
    for second = 1, 120 do
      cluster:report("node1", sensor(second % 2 == 0 and 88 or 92))
      cluster:advance(1)
      shares[second > 20 and cluster:node("node1").share or "settling"] = true
    end
    assert.same({ settling = true, [0.4] = true }, shares)
  end)

  it("acts on a fast rise before it gets there", function()
    local cluster = cluster_of(2)
    for second = 0, 14 do
      cluster:report("node1", sensor(50 + 2 * second))
      cluster:report("node2", sensor(78))
      cluster:advance(1)
    end
    assert.is_true(cluster:node("node1").share < 0.8)
    assert.equal(1, cluster:node("node2").share)
    assert.matches("78 °C and rising", busy(cluster):why())
    cluster:advance(30)
    assert.equal(1, cluster:node("node1").share)
  end)

  it("sheds the newest containers, never a master, and only if it is told to", function()
    for shed, expected in pairs({ [true] = 1, [false] = 4 }) do
      local cluster = cluster_of(1, { ["heddle.thermal.shed"] = shed })
      local app = busy(cluster, { master = { memory = 1024 } }, 3)
      cluster:report("node1", sensor(101))
      cluster:advance(5)
      assert.equal(shed and 1 or 0, app.lost)
      cluster:advance("5m")
      assert.equal(expected, app.facts.containers)
      assert.is_true(app:containers()[1].master)
      cluster:lose_node("node1")
      cluster:advance(30)
      assert.equal(0, cluster:policies().thermal.errors)
    end
  end)

  it("can count the rack's heat, and measured load", function()
    local cluster = virtual.cluster({
      settings = { ["heddle.thermal.rack-weight"] = 1, ["heddle.thermal.load-weight"] = 10 },
      nodes = {
        { rack = "/a", temperature = 50 },
        { rack = "/a", temperature = 90 },
        { rack = "/b", temperature = 50 },
        { rack = "/b", temperature = 50, cpu_load = 0.8 },
      },
    })
    cluster:advance(10)
    assert.same({ 15, 25, 10, 18 }, { unpack(cluster:nodes():map("penalty")) })
  end)

  it("spares a node whose fan has failed, in the heat model", function()
    local function critical_seconds(policies)
      local cluster = virtual.cluster({ policies = policies })
      cluster:model_heat({ fans_fail_within = 0 })
      local app = assert(cluster:submit())
      for _ = 1, 120 do
        app:ask({ count = 45, seconds = 60 })
        cluster:advance(30)
      end
      return cluster.heat.critical_seconds
    end
    assert.is_true(critical_seconds({ ["thermal.lua"] = "return {}" }) > 1000)
    assert.equal(0, critical_seconds())
  end)
end)

describe("the heat model", function()
  after_each(virtual.close_all)

  it("slows the tasks of a node that is past critical", function()
    local cluster = virtual.cluster({ nodes = { count = 1 } })
    cluster:model_heat({ inlet = 110, inlet_spread = 0 })
    assert(cluster:reload({ policies = { ["thermal.lua"] = "return {}" } }))
    local app = assert(cluster:submit()):ask({ seconds = 1000 })
    cluster:advance(1950)
    assert.equal(1, app.facts.containers)
    cluster:advance(60)
    assert.equal(0, app.facts.containers)
  end)
end)

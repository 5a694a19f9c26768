local virtual = require("spec.support.virtual")

local busy = virtual.busy

local function cluster_with(disks, options)
  options = options or {}
  options.nodes = { memory = 2048000, disks = disks }
  return virtual.cluster(options)
end

local function spread(cluster)
  local counts = {}
  for index, disk in ipairs(cluster:node("node1").disks) do
    counts[index] = disk.containers
  end
  return counts
end

local function choice(name)
  return { settings = { ["heddle.disks.choice"] = name } }
end

describe("the choice of disk", function()
  after_each(virtual.close_all)

  it("puts ten containers on five disks two to each, and refills the emptiest", function()
    local cluster = cluster_with(5)
    local app = busy(cluster, {}, 10)
    assert.same({ 2, 2, 2, 2, 2 }, spread(cluster))
    local freed = app:containers()[1].disk
    app:release(1)
    assert.equal(freed, busy(cluster, {}, 1):containers()[1].disk)
  end)

  it("breaks ties by free space and idleness", function()
    local cluster = cluster_with({ { free = 6000 }, { free = 2000 }, { free = 8000, load = 0.75 } })
    local app, firsts = assert(cluster:submit()), { 0, 0, 0 }
    for _ = 1, 1000 do
      local number = tonumber(app:ask():containers()[1].disk:match("%d"))
      firsts[number] = firsts[number] + 1
      app:release()
    end
    for index, expected in ipairs({ 600, 200, 200 }) do
      assert.near(expected, firsts[index], 60)
    end
  end)

  it("can be random, plain or weighted", function()
    for name, expected in pairs({ random = 500, weighted = 900 }) do
      local cluster = cluster_with({ { free = 9000 }, { free = 1000 } }, choice(name))
      busy(cluster)
      assert.near(expected, spread(cluster)[1], 60)
    end
    assert.matches(
      "must be fewest, weighted or random, not 'best'",
      virtual.refusal(choice("best"))
    )
  end)

  it("passes over bad disks, whose containers stay, until they are good again", function()
    local cluster = cluster_with(3)
    busy(cluster, {}, 3)
    cluster:report("node1", { disks = { { state = "full" }, { state = "hung" }, {} } })
    busy(cluster, {}, 2)
    assert.same({ 1, 1, 3 }, spread(cluster))
    cluster:report("node1", { disks = 3 })
    busy(cluster, {}, 4)
    assert.same({ 3, 3, 3 }, spread(cluster))
  end)

  it("gives as many as are wanted, of those that are good", function()
    local cluster = cluster_with({ {}, {}, { state = "read-only" }, {} })
    assert.equal(2, #busy(cluster, { disks = 2 }, 1):containers()[1].disks)
    local greedy = busy(cluster, { disks = "all" }, 1):containers()[1]
    assert.equal(3, #greedy.disks)
    assert.equal(greedy.disk, greedy.disks[1])
  end)

  it("is an operator's script's to make, after a reload", function()
    local cluster = cluster_with(3)
    local last = "return { disk = function(_, disks) return disks[#disks] end }"
    assert(cluster:reload({ policies = { ["last.lua"] = last } }))
    busy(cluster, {}, 4)
    assert.same({ 0, 0, 4 }, spread(cluster))
  end)

  it("falls to the emptiest if a script names nonsense", function()
    local script =
      "return { disk = function(_, disks) disks[1] = nil return { path = '/etc' } end }"
    local cluster = cluster_with(2, { policies = { ["disks.lua"] = script } })
    busy(cluster, {}, 4)
    assert.same({ 2, 2 }, spread(cluster))
    assert.matches("must return one of the disks", cluster:policies().disks.last_error)
  end)
end)

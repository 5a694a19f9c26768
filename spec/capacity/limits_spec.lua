local virtual = require("spec.support.virtual")

local busy, holdings = virtual.busy, virtual.holdings

-- Two queues, a and b, with these further settings.
local function two_queues(capacity, more, settings)
  local queues = {
    ["root.queues"] = "a,b",
    ["root.a.capacity"] = capacity,
    ["root.b.capacity"] = 100 - capacity,
  }
  for key, value in pairs(more or {}) do
    queues[key] = value
  end
  return virtual.cluster({ queues = queues, settings = settings })
end

describe("minimum-user-limit-percent of 25", function()
  local function share_among(count)
    local cluster, apps = two_queues(100, { ["root.a.minimum-user-limit-percent"] = 25 }), {}
    cluster:at_once(function()
      for index = 1, count do
        apps[index] = busy(cluster, { user = "user" .. index, queue = "a" })
      end
    end)
    return apps
  end

  after_each(virtual.close_all)

  it("shares the queue evenly among up to four busy users", function()
    assert.same({ 100 }, holdings(unpack(share_among(1))))
    assert.same({ 50, 50 }, holdings(unpack(share_among(2))))
    assert.same({ 34, 33, 33 }, holdings(unpack(share_among(3))))
    assert.same({ 25, 25, 25, 25 }, holdings(unpack(share_among(4))))
  end)

  it("makes a fifth wait until something is freed", function()
    local apps = share_among(5)
    assert.same({ 25, 25, 25, 25, 0 }, holdings(unpack(apps)))
    table.remove(apps, 2):finish()
    assert.same({ 25, 25, 25, 25 }, holdings(unpack(apps)))
  end)
end)

describe("a user's limit", function()
  after_each(virtual.close_all)

  it("is user-limit-factor times the queue's capacity", function()
    for factor, containers in pairs({ [0.5] = 10, [1] = 20, [2] = 40, [-1] = 100 }) do
      local cluster = two_queues(20, { ["root.a.user-limit-factor"] = factor })
      assert.equal(containers, busy(cluster, { queue = "a" }).facts.containers)
    end
  end)

  it("covers all of the user's applications together", function()
    local cluster = two_queues(20)
    assert.same(
      { 15, 5 },
      holdings(busy(cluster, { queue = "a" }, 15), busy(cluster, { queue = "a" }))
    )
  end)

  it("is scaled by a weight that a parent gives", function()
    local cluster = two_queues(20, { ["root.user-settings.ann.lee.weight"] = 0.5 })
    assert.equal(10, busy(cluster, { user = "ann.lee", queue = "a" }).facts.containers)
  end)

  it("is passed by one container only under heddle.yarn-exact, or for a lone master", function()
    assert.equal(
      21,
      busy(two_queues(20, {}, { ["heddle.yarn-exact"] = true }), { queue = "a" }).facts.containers
    )
    local cluster = two_queues(1)
    assert.equal(2, busy(cluster, { queue = "a", master = { memory = 1024 } }).facts.containers)
  end)

  it("follows the dominant resource", function()
    local cluster = two_queues(20, { ["resource-calculator"] = "DominantResourceCalculator" })
    assert.equal(
      5,
      cluster:submit({ queue = "a" }):ask({ count = 99, vcores = 4 }).facts.containers
    )
  end)

  it("is decided by the lesser resource when the dominant one is exactly at it", function()
    -- Of 35.5%, memory rounds up to 36 containers and vcores down to 35.
    local queues = { ["resource-calculator"] = "DominantResourceCalculator" }
    assert.equal(
      36,
      busy(two_queues(35.5, queues, { ["heddle.yarn-exact"] = true }), { queue = "a" }).facts.containers
    )
  end)

  it("grows with the cluster", function()
    local cluster = two_queues(20)
    local app = busy(cluster, { queue = "a" })
    cluster:add_nodes({ count = 10, memory = 10240 })
    assert.equal(40, app.facts.containers)
  end)

  it("is gone when user_limit.lua is replaced, and can be tightened by another script", function()
    local cluster = two_queues(20)
    local app = busy(cluster, { queue = "a" })
    assert(cluster:reload({
      policies = {
        ["user_limit.lua"] = "return {}",
        ["cap.lua"] = "return { user_limit = function() return 30720 end }",
      },
    }))
    assert.equal(30, app.facts.containers)
    assert.matches(
      "user holds 30720 of a 30720 MB user limit in root.a (cap.lua)",
      app:why(),
      1,
      true
    )
    assert(cluster:reload({ policies = { ["cap.lua"] = false } }))
    assert.equal(100, app.facts.containers)
  end)
end)

describe("a queue", function()
  after_each(virtual.close_all)

  it("borrows idle room up to its maximum, and gives it back as containers end", function()
    local cluster =
      two_queues(30, { ["root.a.user-limit-factor"] = 9, ["root.a.maximum-capacity"] = 60 })
    local borrower, owner = busy(cluster, { queue = "a" }), busy(cluster, { queue = "b" })
    assert.same({ 60, 40 }, holdings(borrower, owner))
    assert.matches("root.a holds 61440 of a 61440 MB maximum, and this needs 1024", borrower:why())
    borrower:release(60)
    assert.same({ 30, 70 }, holdings(borrower, owner))
  end)

  it("loses a container to YARN's rounding only under heddle.yarn-exact", function()
    local queues = { ["root.a.user-limit-factor"] = 9, ["root.a.maximum-capacity"] = 84 }
    assert.equal(84, busy(two_queues(30, queues), { queue = "a" }).facts.containers)
    assert.equal(
      83,
      busy(two_queues(30, queues, { ["heddle.yarn-exact"] = true }), { queue = "a" }).facts.containers
    )
  end)

  it("is not blocked by an ask that is larger than its maximum", function()
    local cluster = two_queues(5, { ["root.a.maximum-capacity"] = 5 })
    local too_large = cluster:submit({ queue = "a" }):ask({ memory = 8192 })
    assert.same({ 0, 5 }, holdings(too_large, busy(cluster, { queue = "a" })))
  end)

  it("may have a weight or an absolute size", function()
    local weighted = two_queues(0, { ["root.a.capacity"] = "1w", ["root.b.capacity"] = "3w" })
    assert.equal(25, busy(weighted, { queue = "a" }).facts.containers)
    local absolute = two_queues(
      0,
      { ["root.a.capacity"] = "[memory=7Gi,vcores=7]", ["root.b.capacity"] = "[memory=1024]" }
    )
    assert.equal(7, busy(absolute, { queue = "a" }).facts.containers)
  end)

  it("serves by priority and then arrival, or evenly if it is fair", function()
    for policy, expected in pairs({ fifo = { 40, 0, 60 }, fair = { 34, 33, 33 } }) do
      local cluster, apps = two_queues(100, { ["root.a.ordering-policy"] = policy }), {}
      assert(cluster:reload({ settings = { ["yarn.cluster.max-application-priority"] = 9 } }))
      cluster:at_once(function()
        for index, priority in ipairs({ 0, 0, 5 }) do
          apps[index] = busy(cluster, { queue = "a", priority = priority }, 60)
        end
      end)
      assert.same(expected, holdings(unpack(apps)))
    end
  end)

  it("starts only as many masters as maximum-am-resource-percent allows, but always one", function()
    local cluster = two_queues(100, { ["maximum-am-resource-percent"] = 0.03 })
    local function with_master(user, memory)
      return cluster:submit({ user = user, queue = "a", master = { memory = memory } })
    end
    local first, second, overtaker =
      with_master("ann", 2048), with_master("bob", 4096), with_master("cy", 1024)
    assert.same({ 1, 0, 1 }, holdings(first, second, overtaker))
    assert.matches("masters of root.a hold 3072 of a 3072 MB master limit", second:why())
    assert(cluster:reload())
    assert.equal(0, second.facts.containers)
    first:finish()
    overtaker:finish()
    assert.equal(1, second.facts.containers)
  end)

  it("takes only maximum-applications, and a share of them from one user", function()
    local cluster = two_queues(
      100,
      { ["root.a.maximum-applications"] = 2, ["root.a.minimum-user-limit-percent"] = 50 }
    )
    local first = assert(cluster:submit({ user = "ann", queue = "a" }))
    assert.matches(
      "already has 1 applications from user ann",
      select(2, cluster:submit({ user = "ann", queue = "a" }))
    )
    assert(cluster:submit({ user = "bob", queue = "a" }))
    assert.matches(
      "Queue root.a already has 2 applications, cannot",
      select(2, cluster:submit({ user = "cy", queue = "a" }))
    )
    first:finish()
    assert(cluster:submit({ user = "cy", queue = "a" }))
  end)

  it("takes an application's usage with it when the application moves", function()
    local cluster = two_queues(20)
    local app = busy(cluster, { queue = "a" })
    assert(app:move("b"))
    assert.same({ 0, 81920 }, { cluster:queues().a.memory, cluster:queues().b.memory })
    assert.matches("unknown queue: c", select(2, app:move("c")))
    assert.equal("root.b", app.facts.queue)
  end)
end)

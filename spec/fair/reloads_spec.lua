local fair = require("spec.support.fair")
local native = require("heddle.native")
local virtual = require("spec.support.virtual")

local busy, holdings = virtual.busy, virtual.holdings

local CAPACITY = {
  ["root.queues"] = "a,b",
  ["root.a.capacity"] = 20,
  ["root.a.maximum-capacity"] = 20,
  ["root.b.capacity"] = 80,
}
local FAIR = fair.file("<queue name='a'><maxResources>50%</maxResources></queue><queue name='b'/>")

local function roll_back(cluster)
  cluster.scheduler.policies:rollback()
  cluster:settle()
end

describe("a reload", function()
  after_each(virtual.close_all)

  it("changes the scheduler under running applications, and a rollback changes it back", function()
    local cluster = virtual.cluster({ queues = CAPACITY })
    local first, second = busy(cluster, { queue = "a" }), busy(cluster, { queue = "b" }, 30)
    assert(cluster:reload({ allocations = FAIR }))
    assert.same({ 50, 30 }, holdings(first, second))
    local newcomer = busy(cluster, { user = "ann" }, 5)

    roll_back(cluster)
    first:release(40)
    assert.same(
      { 20, 30, 5, 0 },
      { first.facts.containers, second.facts.containers, newcomer.facts.containers, first.lost }
    )
    assert.equal("DRAINING", cluster:queues()["root.ann"].state)
  end)

  it("to the capacity policy names the applications whose queue that lacks", function()
    local cluster = virtual.cluster({ queues = CAPACITY, allocations = FAIR })
    busy(cluster, { queue = "a" }, 1)
    local homeless = busy(cluster, { user = "ann" }, 1)
    local _, reason = cluster:reload({ allocations = false })
    assert.matches(
      ("capacity-scheduler.xml has no leaf queue for %s in root.ann;"):format(homeless.facts.id),
      reason,
      1,
      true
    )
    assert.equal("fair", cluster:queues().a.policy)
    assert(homeless:move("b"))
    assert(cluster:reload({ allocations = false }))
    assert.is_nil(cluster:queues().a.policy)
  end)

  it("to the fair policy does so too, but makes again a queue that was made on demand", function()
    local queues =
      { ["root.queues"] = "a,b,users", ["root.users.auto-queue-creation-v2.enabled"] = true }
    queues["root.a.capacity"], queues["root.b.capacity"], queues["root.users.capacity"] = 20, 40, 40
    local cluster = virtual.cluster({ queues = queues })
    local first, second = busy(cluster, { queue = "a" }, 1), busy(cluster, { queue = "b" }, 1)
    busy(cluster, { queue = "root.users.ann" }, 1)
    local _, reason = cluster:reload({ allocations = fair.file("<queue name='a' type='parent'/>") })
    local named = ("for %s in root.a, %s in root.b;"):format(first.facts.id, second.facts.id)
    assert.matches("fair-scheduler.xml has no leaf queue " .. named, reason, 1, true)
    assert(cluster:reload({ allocations = FAIR }))
    assert.is_true(cluster:queues().ann.created)
  end)

  it(
    "of the allocation file lets applications finish where a queue has gone or changed its kind",
    function()
      local cluster = fair.cluster(
        "<queue name='gone'/><queue name='leaf'/><queue name='parent'><queue name='x'/></queue>"
      )
      local apps = {}
      for index, queue in ipairs({ "gone", "leaf", "parent.x" }) do
        apps[index] = busy(cluster, { queue = queue }, 1)
      end
      assert(cluster:reload({
        allocations = fair.file(
          "<queue name='leaf' type='parent'><maxResources>3%</maxResources></queue><queue name='parent'/>"
        ),
      }))
      for _, app in ipairs(apps) do
        app:ask({ count = 9 })
      end
      assert.same({ 10, 3, 10 }, holdings(unpack(apps)))
      for _, app in ipairs(apps) do
        app:finish()
      end
      assert.same({ "root", "root.leaf", "root.parent" }, { unpack(cluster:queues():map("path")) })
    end
  )
end)

describe("the minimal scheduler", function()
  after_each(virtual.close_all)

  it("keeps the fair policy's rules, ACLs and maxima", function()
    local order = native.embedded("policies")["fair/order.lua"]
    local broken = order:gsub("function order.next%(partition, fit_mask%)", "%0 error('oops')")
    local cluster = fair.cluster(
      "<queue name='root'><aclSubmitApps>ann</aclSubmitApps><maxChildResources>30%</maxChildResources></queue>",
      { policies = { ["fair/order.lua"] = broken } }
    )
    local app = busy(cluster, { user = "ann" })
    assert.matches("a minimal one places", cluster.scheduler.policies:failures()[1])
    assert.same({ "root.ann", 30 }, { app.facts.queue, app.facts.containers })
    assert.is_nil(cluster:submit({ user = "bob" }))
  end)
end)

-- Limits on running applications, which both shipped schedulers take from one library.
local fair = require("spec.support.fair")
local virtual = require("spec.support.virtual")

local holdings = virtual.holdings

-- In each, root.p runs so many applications, with leaves x and y, and the user ann runs one.
local CONFIGURATIONS = {
  capacity = function(most)
    local queues =
      { ["root.queues"] = "p,b", ["root.p.queues"] = "x,y", ["user-limit-factor"] = 100 }
    for _, path in ipairs({ "root.p", "root.b", "root.p.x", "root.p.y" }) do
      queues[path .. ".capacity"] = 50
    end
    queues["root.p.max-parallel-apps"], queues["user.ann.max-parallel-apps"] = most, 1
    return { queues = queues }
  end,
  fair = function(most)
    local body =
      [[<queue name="p"><maxRunningApps>%d</maxRunningApps><queue name="x"/><queue name="y"/></queue>
      <queue name="b"/><user name="ann"><maxRunningApps>1</maxRunningApps></user>]]
    return { allocations = fair.file(body:format(most)) }
  end,
}

for name, configure in pairs(CONFIGURATIONS) do
  describe("under the " .. name .. " policy, applications past a limit", function()
    local cluster

    local function start(user, queue)
      return virtual.busy(cluster, { user = user, queue = "root." .. queue }, 1)
    end

    before_each(function()
      cluster = virtual.cluster(configure(2))
    end)
    after_each(virtual.close_all)

    it("start in order of arrival, whatever their leaf", function()
      local apps =
        { start("bob", "p.x"), start("bob", "p.x"), start("bob", "p.y"), start("bob", "p.x") }
      assert.same({ 1, 1, 0, 0 }, holdings(unpack(apps)))
      assert.matches("root.p has reached its limit of 2 running applications", apps[3]:why())
      apps[1]:finish()
      assert.same({ 1, 0 }, holdings(apps[3], apps[4]))
    end)

    it("hold up neither other users nor their user's applications in other queues", function()
      local first, second = start("ann", "b"), start("ann", "p.x")
      local others, third = { start("bob", "p.x"), start("bob", "p.y") }, start("ann", "b")
      assert.matches("ann has reached the limit of 1 running", second:why())
      first:finish()
      assert.same({ 0, 1, 1, 1 }, holdings(second, third, unpack(others)))
    end)

    it("keep what they hold when a reload lowers it, and start when one raises it", function()
      local early = assert(cluster:submit({ user = "bob", queue = "root.p.x" }))
      local first, second = start("bob", "p.x"), start("bob", "p.y")
      early:ask({ count = 1 })
      assert(cluster:reload(configure(1)))
      first:ask({ count = 1 })
      assert.same({ 0, 2, 1 }, holdings(early, first, second))
      first:finish()
      assert.equal(0, early.facts.containers)
      assert(cluster:reload(configure(2)))
      assert.equal(1, early.facts.containers)
    end)

    it("start when they are moved to a queue that has a place", function()
      local apps = { start("bob", "p.x"), start("bob", "p.x"), start("bob", "p.x") }
      assert(apps[3]:move("root.b"))
      assert.equal(1, apps[3].facts.containers)
    end)

    it("get no master either", function()
      start("ann", "b")
      assert.equal(
        0,
        assert(cluster:submit({ user = "ann", queue = "b", master = {} })).facts.containers
      )
    end)
  end)
end

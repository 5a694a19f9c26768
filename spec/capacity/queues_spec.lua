local files = require("heddle.util.files")
local virtual = require("spec.support.virtual")

local LEAGUE = "../shared/data/league"

local function refusal_of(cluster, options)
  return select(2, cluster:submit(options))
end

describe("the league's queues", function()
  if not files.exists(LEAGUE) then
    pending("need " .. LEAGUE)
    return
  end
  after_each(virtual.close_all)

  it("guarantee and refuse as their file says", function()
    local cluster = virtual.cluster({ conf = LEAGUE })
    assert.same(
      { 30, 30, 36, 4 },
      { unpack(cluster:queues():where({ leaf = true }):map("absolute_capacity")) }
    )
    assert.equal(30, virtual.busy(cluster, { user = "tim", queue = "Duncan" }).facts.containers)
    assert.matches(
      "^User tim cannot submit applications to queue root.Heat.James",
      refusal_of(cluster, { user = "tim", queue = "James" })
    )
    assert.matches(
      "^Queue root.Heat.James is STOPPED",
      refusal_of(cluster, { user = "lebron", queue = "James" })
    )

    local rights = cluster:queues("tim")
    assert.equal(7, #rights:where({ administer = true }))
    assert.same(
      { "Spurs", "Duncan", "Parker" },
      { unpack(rights:where({ submit = true }):map("name")) }
    )
  end)
end)

describe("the studio's ACLs", function()
  local function studio(settings, queues)
    return virtual.cluster({ conf = "examples/studio", settings = settings, queues = queues })
  end
  after_each(virtual.close_all)

  it("admit the users and groups that a queue or any ancestor names", function()
    local cluster = studio()
    assert(cluster:submit({ user = "sam", queue = "simulate" }))
    assert(cluster:submit({ user = "ivy", groups = { "artists" }, queue = "render" }))
    assert(cluster:submit({ user = "yarn", queue = "scratch" }))
    assert.matches(
      "User artists cannot submit",
      refusal_of(cluster, { user = "artists", queue = "render" })
    )
  end)

  it("are checked before the queue's state", function()
    local cluster = studio()
    assert.matches(
      "does not have permission to submit application_%d+_0001 to queue denoise$",
      refusal_of(cluster, { user = "sam", queue = "denoise" })
    )
    assert.matches(
      "Queue root.research.denoise is STOPPED",
      refusal_of(cluster, { user = "dana", queue = "denoise" })
    )
  end)

  it("let an administrator submit, if the file names them", function()
    assert(studio({}, { ["root.research.acl_administer_queue"] = "ivy" }):submit({
      user = "ivy",
      queue = "scratch",
    }))
  end)

  it("let everybody in under heddle.yarn-exact, or when they are switched off", function()
    assert(studio({ ["heddle.yarn-exact"] = true, ["yarn.acl.enable"] = true }):submit({
      user = "eve",
      queue = "render",
    }))
    assert(studio({ ["yarn.acl.enable"] = "false" }):submit({ user = "eve", queue = "render" }))
  end)

  it("have the last word over a script that rewrites the queue", function()
    local cluster = studio()
    assert(cluster:reload({
      policies = {
        ["detour.lua"] = [[return { admit = function() return { queue = "render" } end }]],
      },
    }))
    assert.matches(
      "User dana cannot submit applications to queue root.production.render",
      refusal_of(cluster, { user = "dana", queue = "scratch" })
    )
  end)
end)

describe("a queue tree", function()
  after_each(virtual.close_all)

  it("may be declared in Lua", function()
    local cluster = virtual.cluster({
      policies = {
        ["capacity.lua"] = [[
          return require("capacity.declare")({
            { name = "etl", capacity = 70, user_limit_factor = 0.5, user_weights = { ann = 0.2 } },
            { name = "adhoc", capacity = 30, { name = "small", capacity = 100, state = "STOPPED" } },
          })]],
      },
    })
    assert.equal(35, virtual.busy(cluster, { queue = "etl" }).facts.containers)
    assert.equal(7, virtual.busy(cluster, { queue = "etl", user = "ann" }).facts.containers)
    assert.equal("STOPPED", cluster:queues()["root.adhoc.small"].state)
    local misspelt = [[return require("capacity.declare")({ { name = "a", capasity = 100 } })]]
    assert.matches(
      "root.a has no option 'capasity'; did you mean 'capacity'",
      select(2, cluster:reload({ policies = { ["capacity.lua"] = misspelt } }))
    )
  end)

  for complaint, changes in pairs({
    ["Illegal capacity sum of 0.9 for children of queue root"] = { ["root.b.capacity"] = 40 },
    ["root.b.capacity must be a number, from 0 to 100, not '50%%'"] = {
      ["root.b.capacity"] = "50%",
    },
    ["mix percent and weight capacities"] = { ["root.b.capacity"] = "2w" },
    ["must be RUNNING or STOPPED, not 'DRAINING'"] = { ["root.a.state"] = "DRAINING" },
    ["parent queue:root cannot be STOPPED"] = {
      ["root.state"] = "stopped",
      ["root.a.state"] = "running",
    },
    ["must be fifo or fair, not 'drf'"] = { ["root.a.ordering-policy"] = "drf" },
    ["the weight of ann in root.a is 2"] = { ["root.a.user-settings.ann.weight"] = 2 },
    ["'a b' cannot name a queue"] = { ["root.queues"] = "a b" },
  }) do
    it("is refused with: " .. complaint, function()
      local queues = { ["root.queues"] = "a,b", ["root.a.capacity"] = 50, ["root.b.capacity"] = 50 }
      for key, value in pairs(changes) do
        queues[key] = value
      end
      assert.matches(complaint, virtual.refusal({ queues = queues }))
    end)
  end
end)

describe("reloading the queues", function()
  local WITHOUT_B = {
    ["root.queues"] = "a",
    ["root.a.capacity"] = 100,
    ["root.b.capacity"] = false,
    ["root.b.state"] = false,
  }
  local cluster, app

  before_each(function()
    cluster = virtual.cluster({
      queues = { ["root.queues"] = "a,b", ["root.a.capacity"] = 80, ["root.b.capacity"] = 20 },
    })
    app = virtual.busy(cluster, { queue = "b" })
  end)
  after_each(virtual.close_all)

  it("takes effect under running applications, and says what changed", function()
    local report =
      cluster:reload({ queues = { ["root.a.capacity"] = 50, ["root.b.capacity"] = 50 } })
    assert.equal("yarn.scheduler.capacity.root.b.capacity: 20 -> 50", report.changes[2])
    assert.same({ 50, 0 }, { app.facts.containers, app.lost })
  end)

  it("removes a queue only once it is stopped and has drained", function()
    assert.matches(
      "root.b cannot be deleted .* Current State : RUNNING",
      select(2, cluster:reload({ queues = WITHOUT_B }))
    )
    assert(cluster:reload({ queues = { ["root.b.state"] = "STOPPED" } }))
    assert.equal("DRAINING", cluster:queues().b.state)
    app:release(5)
    assert.equal(20, app.facts.containers)
    assert.matches("Current State : DRAINING", select(2, cluster:reload({ queues = WITHOUT_B })))
    app:finish()
    assert(cluster:reload({ queues = WITHOUT_B }))
    assert.is_nil(cluster:queues().b)
  end)

  it("does not give children to a leaf that is in use", function()
    local _, reason =
      cluster:reload({ queues = { ["root.b.queues"] = "c", ["root.b.c.capacity"] = 100 } })
    assert.matches("Can not convert the leaf queue: root.b to parent queue", reason)
  end)

  it("restarts a stopped queue only when its state says RUNNING", function()
    assert(cluster:reload({ queues = { ["root.a.state"] = "STOPPED" } }))
    local report = cluster:reload({ queues = { ["root.a.state"] = false } })
    assert.matches("root.a stays STOPPED until its state is set to RUNNING", report.warnings[1])
    assert(cluster:reload({ queues = { ["root.a.state"] = "RUNNING" } }))
    assert(cluster:submit({ queue = "a" }))
  end)

  it("changes nothing when it is refused, and does not spoil the next", function()
    local script = { ["closed.lua"] = "return { admit = function() return false end }" }
    assert.is_nil(cluster:reload({ queues = { ["root.b.capacity"] = 90 }, policies = script }))
    assert(cluster:submit({ queue = "a" }))
    assert.equal(20, app.facts.containers)
    assert.equal(
      2,
      cluster:reload({ queues = { ["root.a.capacity"] = 10, ["root.b.capacity"] = 90 } }).generation
    )
    assert.equal(90, app.facts.containers)
  end)
end)

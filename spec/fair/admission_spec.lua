local fair = require("spec.support.fair")
local virtual = require("spec.support.virtual")

local function rules(body)
  return "<queuePlacementPolicy>" .. body .. "</queuePlacementPolicy>"
end

-- Where a submission goes, or why it is refused.
local function outcome(cluster, options)
  local app, reason = cluster:submit(options)
  return app and app.facts.queue or reason
end

describe("under the fair policy,", function()
  after_each(virtual.close_all)

  it("a queue that is made on demand lasts while it has applications", function()
    local cluster = fair.cluster(
      [[<queue name="users" type="parent"><maxChildResources>10%</maxChildResources></queue>]]
    )
    local app = virtual.busy(cluster, { queue = "users.team.ann" })
    assert.same({ 10, true }, { app.facts.containers, cluster:queues().ann.created })
    app:finish()
    assert.same({ "root", "root.users" }, { unpack(cluster:queues():map("path")) })
  end)

  it("a submission that is refused makes no queue", function()
    local cluster = fair.cluster([[<queue name="root"><aclSubmitApps>ann</aclSubmitApps></queue>]])
    assert.matches(
      "bob does not have permission .* ACL for queue root$",
      outcome(cluster, { user = "bob", queue = "new" })
    )
    assert.matches("Illegal node name ''", outcome(cluster, { user = "ann", queue = "a..b" }))
    assert.matches("32 deep", outcome(cluster, { user = "ann", queue = ("q."):rep(32) .. "q" }))
    assert.equal(1, #cluster:queues())
  end)

  it("one user cannot take all the queues or applications that there may be", function()
    local settings =
      { ["heddle.fair.max-user-queues"] = 2, ["heddle.fair.max-user-applications"] = 2 }
    local cluster = fair.cluster("", { settings = settings })
    local first = assert(cluster:submit({ queue = "p.a" }))
    assert.matches("user has made 2 queues already", outcome(cluster, { queue = "b" }))
    assert.equal("root.b", outcome(cluster, { user = "bob", queue = "b" }))
    assert.equal("root.b", outcome(cluster, { queue = "b" }))
    assert.matches("user has 2 applications already", outcome(cluster, { queue = "b" }))
    first:finish()
    assert.equal("root.c", outcome(cluster, { queue = "c" }))
  end)

  it("submitters are checked whatever yarn.acl.enable says, as in YARN", function()
    local cluster = fair.cluster(
      [[<queue name="root"><aclSubmitApps> eng</aclSubmitApps><aclAdministerApps>cy</aclAdministerApps></queue>]],
      { settings = { ["yarn.acl.enable"] = false } }
    )
    assert.equal("root.ann", outcome(cluster, { user = "ann", groups = { "eng" } }))
    assert.equal("root.cy", outcome(cluster, { user = "cy" }))
    assert.matches("does not have permission", outcome(cluster, { user = "bob" }))
  end)

  it("a rule may refuse", function()
    local cluster = fair.cluster(
      "<queue name='a'/>" .. rules("<rule name='specified' create='false'/><rule name='reject'/>")
    )
    assert.equal("root.a", outcome(cluster, { queue = "a" }))
    assert.matches("rejected by placement rules", outcome(cluster, { queue = "b" }))
    assert(cluster:reload({ allocations = fair.file(rules("<rule name='primaryGroup'/>")) }))
    assert.equal("root.r_dot_d", outcome(cluster, { groups = { "r.d", "ops" } }))
    assert.equal("No groups returned for user user", outcome(cluster, {}))
  end)

  it("rules that cannot be meant are refused", function()
    for body, complaint in pairs({
      ["<rule name='users'/>"] = "there is no rule 'users'",
      ["<rule name='specified'/>"] = "the last rule has to decide always",
      ["<rule name='user'/><rule name='default'/>"] = "this rule can never be reached",
      ["<rule name='nestedUserQueue'/>"] = "nestedUserQueue needs a rule within it",
      ["<rule name='nestedUserQueue'><rule name='reject'/></rule>"] = "nestedUserQueue cannot have reject within it",
    }) do
      assert.matches("fair-scheduler.xml:2: " .. complaint, fair.refusal(rules(body)), 1, true)
    end
  end)

  it(
    "a script may send a submission to a queue that is made on demand, but not past an ACL",
    function()
      local cluster =
        fair.cluster([[<queue name="root"><aclSubmitApps>ann</aclSubmitApps></queue>]], {
          policies = {
            ["own.lua"] = "return { admit = function(app) return { queue = 'by_type.' .. app.type } end }",
          },
        })
      assert.equal("root.by_type.SPARK", outcome(cluster, { user = "ann", type = "SPARK" }))
      assert.matches("does not have permission", outcome(cluster, { user = "bob" }))
    end
  )

  it("a container's size is limited by the nearest queue that says", function()
    local cluster = fair.cluster(
      [[<queue name="p" type="parent"><maxContainerAllocation>memory-mb=2048</maxContainerAllocation></queue>]]
    )
    local app = assert(cluster:submit({ queue = "p.new" }))
    assert.truthy(app:ask({ memory = 2048, vcores = 4 }))
    assert.matches("maximum allowed allocation", select(2, app:ask({ memory = 3072 })))
  end)

  it("a master that could never start is refused", function()
    local cluster =
      fair.cluster([[<queue name="a"><maxResources>1024 mb, 0 vcores</maxResources></queue>]])
    assert.matches("has zero amount of resource", outcome(cluster, { queue = "a", master = {} }))
  end)

  it("an operator can stop a queue, or lower its maximum, for a while", function()
    local cluster = fair.cluster("<queue name='a'/><queue name='p' type='parent'/>")
    cluster.scheduler:adjust("overrides", "root.a", { changes = { maximum = 25 } })
    cluster.scheduler:adjust("overrides", "root.p", { changes = { state = "STOPPED" } })
    assert.same({ 25 }, fair.contest(cluster, "a"))
    assert.matches("is STOPPED", outcome(cluster, { queue = "p.new" }))
    local _, refusal = pcall(
      cluster.scheduler.adjust,
      cluster.scheduler,
      "overrides",
      "root.a",
      { changes = { user_limit_factor = 2 } }
    )
    assert.matches("these can: maximum, state", refusal.message)
  end)
end)

local fair = require("spec.support.fair")
local virtual = require("spec.support.virtual")

local function with(more)
  local queues =
    { ["root.queues"] = "a,b,p", ["root.p.queues"] = "x,y", ["user-limit-factor"] = 100 }
  for path, capacity in pairs({ a = 20, b = 30, p = 50, ["p.x"] = 50, ["p.y"] = 50 }) do
    queues["root." .. path .. ".capacity"] = capacity
  end
  for key, value in pairs(more) do
    queues[key] = value
  end
  return queues
end

describe("a queue's priority", function()
  after_each(virtual.close_all)

  local BY_PRIORITY = {
    ["root.ordering-policy"] = "priority-utilization",
    ["root.a.priority"] = 2,
    ["root.p.y.priority"] = 1,
  }

  it("wins it the spare room, once the others have their guarantees", function()
    assert.same({ 70, 30 }, fair.contest(virtual.cluster({ queues = with(BY_PRIORITY) }), "a", "b"))
  end)

  it("counts beneath a parent that inherits the ordering", function()
    assert.same({ 25, 75 }, fair.contest(virtual.cluster({ queues = with(BY_PRIORITY) }), "x", "y"))
  end)

  it("is warned of under another ordering", function()
    local cluster = virtual.cluster({ queues = with({ ["root.a.priority"] = 2 }) })
    assert.matches("the priority of root.a does nothing until", cluster.warnings[1])
    assert.same({ 40, 60 }, fair.contest(cluster, "a", "b"))
  end)
end)

describe("a workflow's priority", function()
  after_each(virtual.close_all)

  local KEY = "workflow-priority-mappings"

  local function cluster_with(is_on)
    local queues =
      with({ [KEY] = "Nightly:root.p:3, nightly:root.p.y:50", [KEY .. "-override.enable"] = is_on })
    return virtual.cluster({ queues = queues, settings = virtual.priorities() })
  end

  local function priority_in(cluster, queue, tag)
    return assert(cluster:submit({ queue = queue, priority = 1, tags = { "other", tag } })).facts.priority
  end

  it("is that of the lowest queue that maps it, up to the cluster's highest", function()
    local cluster = cluster_with(true)
    assert.same({}, cluster.warnings)
    assert.equal(3, priority_in(cluster, "x", "workflowid:nightly"))
    assert.equal(9, priority_in(cluster, "y", "workflowid:NIGHTLY"))
    assert.equal(1, priority_in(cluster, "a", "workflowid:nightly"))
    assert.equal(1, priority_in(cluster, "x", "workflowid:weekly"))
  end)

  it("needs its switch, and a mapping of three parts", function()
    local cluster = cluster_with(false)
    assert.matches("does nothing until", cluster.warnings[1])
    assert.equal(1, priority_in(cluster, "x", "workflowid:nightly"))
    assert.matches(
      "Illegal workflow priority mapping a:5",
      virtual.refusal({ queues = with({ [KEY] = "a:5" }) })
    )
  end)
end)

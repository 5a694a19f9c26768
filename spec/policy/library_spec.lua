local files = require("heddle.util.files")
local virtual = require("spec.support.virtual")

describe("a scheduler of one's own, on the shipped library,", function()
  after_each(virtual.close_all)

  it("has ACLs, labels, lending and preemption, through a reload", function()
    local cluster = virtual.cluster({
      settings = virtual.preempting(),
      policies = { ["capacity.lua"] = files.read("examples/policies/even_teams.lua", 1) },
      nodes = { { count = 2 }, { label = "x", shared = true } },
    })
    assert.equal(
      "eve is not in root.red",
      select(2, cluster:submit({ user = "eve", queue = "red" }))
    )
    local red = virtual.busy(cluster, { user = "ann", queue = "red" })
    cluster:advance(1)
    assert.equal(24, red.facts.containers)

    local blue = virtual.busy(cluster, { user = "cy", groups = { "analysts" }, queue = "blue" })
    blue:ask({ count = 3, label = "x" })
    cluster:advance(10)
    assert(cluster:reload())
    cluster:advance("5m")
    assert.same({ 13, 11 }, virtual.holdings(red, blue))
  end)
end)

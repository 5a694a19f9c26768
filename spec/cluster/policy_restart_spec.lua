local live = require("spec.support.live")

local QUEUES = { ["root.queues"] = "a,b", ["root.a.capacity"] = 20, ["root.b.capacity"] = 80 }

local function tally_by(step)
  return ([[
    return {
      admit = function()
        heddle.state.n = (heddle.state.n or 0) + %d
        heddle.gauge("n", heddle.state.n)
      end,
    }]]):format(step)
end

describe("the policies, after kill -9 of the manager,", function()
  local cluster

  local function submit_and_tally()
    cluster:detach({ "--queue", "a", "--", "true" })
    return cluster:eval("cluster.policies.tally.metrics.n")
  end

  local function write(line)
    cluster:heddle({ "repl", "--write", "-e", line })
  end

  before_each(function()
    cluster = live.cluster({
      agents = 0,
      queues = QUEUES,
      files = { ["policies/tally.lua"] = tally_by(1), ["policies/idle.lua"] = "return {}" },
    })
  end)

  after_each(function()
    cluster:stop()
  end)

  it("keep their generation, state, overrides and disabled scripts, and a rollback", function()
    cluster.conf:write("policies/tally.lua", tally_by(100))
    cluster:heddle({ "reload" })
    write("cluster.policies.idle:disable()")
    write("cluster.queues.b:override{maximum = 90}")
    cluster:detach({ "--queue", "a", "--", "true" })
    cluster:restart_manager()
    assert.matches("policy generation 2 is active: as before the restart", cluster.manager.stderr)
    assert.equal(200, submit_and_tally())
    assert.equal("disabled", cluster:eval("cluster.policies.idle.mode"))
    assert.matches("^maximum=90 by ", cluster:eval("cluster.queues.b.overridden"))

    cluster:heddle({ "rollback" })
    cluster:restart_manager()
    assert.matches("policy generation 1 is active: as before the restart", cluster.manager.stderr)
    assert.equal(201, submit_and_tally())
    assert.matches("policy generation 3 is active", cluster:heddle({ "reload" }))
  end)

  it("take files that changed meanwhile, but fall back on the store if they are refused", function()
    assert.equal(1, submit_and_tally())
    cluster.conf:write("policies/tally.lua", tally_by(10))
    cluster:restart_manager()
    assert.equal(11, submit_and_tally())

    cluster.conf:write("policies/tally.lua", "return {")
    cluster:restart_manager()
    assert.matches(
      "refused, so policy generation 2 stays active: tally.lua:1:",
      cluster.manager.stderr
    )
    assert.equal(21, submit_and_tally())

    cluster.conf:write("policies/tally.lua", tally_by(10))
    cluster:set_queues({ ["root.queues"] = "b", ["root.b.capacity"] = 100 })
    cluster:restart_manager()
    assert.matches(
      "policy generation 2 stays active: .*root.a cannot be deleted",
      cluster.manager.stderr
    )
    assert.equal(31, submit_and_tally())
  end)

  it("set aside a stored script that no longer loads, and try the files again", function()
    local picky =
      "assert(not heddle.state.used, 'used up') return { admit = function() heddle.state.used = true end }"
    cluster.conf:write("policies/picky.lua", picky)
    cluster:heddle({ "reload" })
    assert.equal(1, submit_and_tally())
    cluster:restart_manager()
    assert.matches("is set aside until a reload: picky.lua:1: used up", cluster.manager.stderr)
    assert.matches("refused, so policy generation 2 stays active", cluster.manager.stderr)
    assert.equal(2, submit_and_tally())
  end)
end)

local Record = require("heddle.scheduler.apps.record")
local states = require("heddle.scheduler.states")

describe("the tables of states", function()
  it("lead only to states that they have", function()
    for _, kind in ipairs({ "application", "attempt", "node" }) do
      for state, events in pairs(states[kind]) do
        for event, after in pairs(events) do
          assert.is_table(states[kind][after], ("%s %s %s"):format(kind, state, event))
        end
      end
    end
  end)

  it("let an application that has not ended be killed or failed, and no other", function()
    for _, state in ipairs({ "ACCEPTED", "RUNNING" }) do
      assert.equal("KILLED", states.after("application", state, "kill"))
      assert.equal("FAILED", states.after("application", state, "fail"))
    end
    assert.error_matches(function()
      states.after("application", "KILLED", "start")
    end, "an application that is KILLED cannot take the event 'start'")
  end)

  it("store an application whose master is still tidying as FINISHED, and bring it back", function()
    local class = Record.class(require("heddle.drivers.application_master"), 1)
    local record = Record.new(class, { number = 1, state = "RUNNING", groups = {} })
    record.state = states.after("application", record.state, "unregister")
    local row = Record.row(record)
    assert.equal("FINISHED", row.state)
    local restored = Record.new(class, row)
    assert.same({ "FINISHING", "FINISHING" }, { restored.state, restored.attempt_state })
    row.finished = 5
    assert.equal("FINISHED", Record.new(class, row).state)
  end)
end)

local process = require("spec.support.process")

local function simulate(seed, option)
  local argv = { process.HEDDLE .. "-chaos", "lua", "spec/chaos/run.lua", tostring(seed), option }
  return process.start(argv):wait(120)
end

describe("the whole-cluster simulation", function()
  it("keeps every promise, and replays a seed line for line", function()
    local function story()
      local run = simulate(1, "-v")
      assert.equal(0, run.status, run.stdout:sub(-1000))
      return (run.stdout:gsub("{[^\n]*\n$", "")) -- The summary's keys come in any order.
    end
    local first = story()
    assert.matches("FAULT", first)
    assert.equal(first, story())
  end)

  it("catches a manager that acknowledges what it has not stored #unsanitized", function()
    local run
    for seed = 1, 50 do
      run = simulate(seed, "bug=acknowledge-before-storing")
      if run.status ~= 0 then
        break
      end
    end
    assert.matches('"broken"', run.stdout)
    assert.not_matches("traceback", run.stdout)
  end)
end)

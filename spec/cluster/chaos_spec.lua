local process = require("spec.support.process")

local function simulate(seed, option, script)
  local path = ("spec/chaos/%s.lua"):format(script or "run")
  local argv = { process.HEDDLE .. "-chaos", "lua", path, tostring(seed), option }
  return process.start(argv):wait(120)
end

describe("the whole-cluster simulation", function()
  it("keeps every promise, and replays a seed line for line", function()
    local function story()
      local run = simulate(1, "-v")
      assert.equal(0, run.status, run.stdout:sub(-1000))
      return run.stdout
    end
    local first = story()
    assert.matches("FAULT", first)
    assert.matches("masters that succeeded", first)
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

  it("keeps them with three managers", function()
    local run = simulate(3)
    assert.equal(0, run.status, run.stdout)
    assert.matches('"takeovers"', run.stdout)
  end)

  it("catches a manager that goes on when its lease has lapsed #unsanitized", function()
    local run
    for seed = 3, 50, 4 do
      run = simulate(seed, "bug=trust-a-lapsed-lease")
      if run.status ~= 0 then
        break
      end
    end
    assert.matches("is deposed, and has not been fenced", run.stdout)
  end)
end)

describe("a manager and the simulator, given the same events #unsanitized", function()
  it("make the same decisions", function()
    -- In the last two it matters whether scripts' actions come before placements.
    for _, seed in ipairs({ 1, 28, 39 }) do
      local run = simulate(seed, nil, "same_decisions")
      assert.equal(0, run.status, run.stdout)
      assert.matches('"placements":%d%d', run.stdout)
    end
  end)

  for what, setting in pairs({
    ["caps priorities otherwise"] = "yarn.cluster.max-application-priority=9",
    ["ignores lifetimes"] = "yarn.scheduler.capacity.root.short.maximum-application-lifetime=-1",
  }) do
    it("are seen to differ if one " .. what, function()
      assert.matches(
        "the manager has.*and the simulator",
        simulate(1, setting, "same_decisions").stdout
      )
    end)
  end
end)

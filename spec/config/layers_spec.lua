local process = require("spec.support.process")

describe("the check of Lua's layers", function()
  local function complaint(path, source)
    local directory = process.directory()
    directory:write("lua/heddle/" .. path, source)
    local result =
      process.run({ "luajit", "tools/layers.lua", directory.path .. "/lua/heddle/" .. path })
    directory:remove()
    assert.equal(result.stderr == "", result.status == 0)
    return result.stderr
  end

  it("allows a require of a lower layer, and reading the engine", function()
    assert.equal("", complaint("drivers/x.lua", 'require("heddle.scheduler") C.engine_find_app()'))
  end)

  it("refuses one that reaches upward or sideways, and a folder that it does not know", function()
    assert.matches(
      "x.lua:2: scheduler may not require drivers",
      complaint("scheduler/x.lua", '\nrequire("heddle.drivers.job")')
    )
    assert.matches("sim may not require daemon", complaint("sim/x.lua", 'require("heddle.daemon")'))
    assert.matches("new has no layer", complaint("new/x.lua", 'require("heddle.util.text")'))
  end)

  it("refuses a change to the engine that goes round its writer", function()
    assert.matches(
      "engine_end_container changes the engine",
      complaint("daemon/x.lua", "C.engine_end_container()")
    )
    assert.matches(
      "manager_remove_app changes the engine",
      complaint("daemon/x.lua", "C.manager_remove_app()")
    )
  end)
end)

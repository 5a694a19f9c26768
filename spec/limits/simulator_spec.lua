-- The simulator has nothing to reload or restart.
local process = require("spec.support.process")
local trial = require("spec.limits.trial")

local JOB = "1 0 -1 100 4 -1 -1 -1 -1 -1 1 1 1 -1 1 -1 -1 -1\n"

describe("the limit on", function()
  it("a workload's file and nodes", function()
    local folder = process.directory()
    finally(function()
      folder:remove()
    end)
    local path = folder:write("log.swf", "; MaxNodes: 1000000\n" .. JOB:rep(100000))
    local file = assert(io.open(path, "a"))
    local left = 1024 * trial.MB - file:seek("end")
    while left > 0 do
      local size = left < 2 * trial.KB and left or trial.KB
      file:write(";", ("c"):rep(size - 2), "\n")
      left = left - size
    end
    file:flush()
    local function simulate()
      return process.start({ process.HEDDLE, "sim", path }):wait(trial.PATIENCE_SECONDS)
    end
    local result = simulate()
    assert.equal(0, result.status, result.stderr)

    file:write("\n")
    file:close()
    assert.matches("1024 MB", simulate().stderr)
  end)
end)

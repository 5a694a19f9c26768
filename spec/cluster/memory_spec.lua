-- What applications cost the manager, and what one user may make it hold.
local files = require("heddle.util.files")
local live = require("spec.support.live")

local cluster

local function resident_mb()
  local status = files.read(("/proc/%d/status"):format(cluster.manager.pid), 1)
  return tonumber(status:match("VmRSS:%s*(%d+)")) / 1024
end

describe("the manager's memory", function()
  after_each(function()
    cluster:stop()
  end)

  it("does not follow the tasks that have yet to start, even after a restart", function()
    cluster = live.cluster({ agents = 0 })
    local before, id = resident_mb(), nil
    for _ = 1, 10 do
      id = cluster:detach({ "-n", "100000", "--", "true", unsanitized = true })
    end
    assert.is_true(resident_mb() - before < 60)

    cluster:restart_manager()
    assert.equal(100000, cluster:app(id).pending)
    assert.is_true(resident_mb() - before < 60)
  end)
end)

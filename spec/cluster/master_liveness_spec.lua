local live = require("spec.support.live")
local rpc = require("spec.support.hadoop_rpc")

describe("an ApplicationMaster that only repeats its last call", function()
  it("counts as silent once it has containers' ends to hear of", function()
    local cluster = live.cluster({
      site = {
        ["yarn.am.liveness-monitor.expiry-interval-ms"] = 1000,
        ["yarn.resourcemanager.rm.container-allocation.expiry-interval-ms"] = 1,
      },
    })
    finally(function()
      cluster:stop()
    end)
    local master = rpc.master(cluster, "ann")
    assert(master:allocate({ asks = { rpc.ask(1, 1) } }))
    local complaint = cluster:wait_until(function()
      master.response_id = 0
      return (select(2, master:allocate({})))
    end)
    assert.matches("attempt of the application is over", complaint)
    assert.matches("its master was silent", cluster:app("1").diagnostics)
  end)
end)

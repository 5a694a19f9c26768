-- Containers between being told to stop and being gone. The spec plays the master and the node, so
-- that it decides what each heartbeat lists.
local live = require("spec.support.live")
local pretend = require("spec.limits.pretend")
local rpc = require("spec.support.hadoop_rpc")
local socket = require("spec.support.socket")

local TRACKER = "org.apache.hadoop.yarn.server.api.ResourceTrackerPB"
local NODE = { host = "127.0.0.1", port = 8041 }

describe("a container that the scheduler ends", function()
  local cluster, tracker, master, response_id

  local function register(containers)
    local total = { memory = 1024, vcores = 1 }
    local request = { node = NODE, http_port = 8042, total = total, containers = containers }
    assert(
      tracker:call("registerNodeManager", "register_node_request", request, "register_node_reply")
    )
    response_id = 0
  end

  local function heartbeat(containers, health)
    local status =
      { node = NODE, response_id = response_id, containers = containers, health = health }
    local reply = assert(
      tracker:call("nodeHeartbeat", "heartbeat_request", { status = status }, "heartbeat_reply")
    )
    assert.equal("NORMAL", reply.action)
    response_id = reply.response_id
    return reply
  end

  local function listing(id, state)
    return { { id = id, state = state or "RUNNING" } }
  end

  local function acquire()
    local reply = assert(master:allocate({ asks = { rpc.ask(master.response_id + 1, 1) } }))
    return assert(reply.granted[1], "nothing was granted").id
  end

  local function start()
    local id = acquire()
    heartbeat(listing(id))
    return id
  end

  local function release(id)
    return assert(master:allocate({ releases = { id } }))
  end

  local function expect_stopping(id)
    local name = id
      and ("container_%d_%04d_01_%06d"):format(
        master.id.cluster_timestamp,
        master.id.number,
        id.number
      )
    assert.same({ name }, cluster:eval("cluster.nodes[1].stopping"))
  end

  local function kill()
    cluster:heddle({ "app", "kill", tostring(master.id.number) })
  end

  before_each(function()
    cluster = live.cluster({ agents = 0 })
    tracker = rpc.connect(cluster.ports["resource-tracker.address"], TRACKER)
    register()
    heartbeat()
    master = rpc.master(cluster, "ann")
  end)

  after_each(function()
    socket.close_all()
    cluster:stop()
  end)

  it("frees its memory at once, and is stopping until its node says that it finished", function()
    local id = start()
    assert.equal(id.number, release(id).ended[1].id.number)
    acquire()
    for _ = 1, 3 do
      assert.equal(id.number, heartbeat(listing(id)).to_stop[1].number)
      expect_stopping(id)
    end

    assert.equal(id.number, heartbeat(listing(id, "COMPLETE")).to_forget[1].number)
    expect_stopping(nil)
    assert.same({}, assert(master:allocate({})).ended)
    assert.equal(1, cluster:eval("cluster.nodes[1].containers"))
  end)

  it("outlives its application, until its node no longer lists it", function()
    local id = start()
    kill()
    heartbeat(listing(id))
    expect_stopping(id)
    heartbeat()
    expect_stopping(nil)
  end)

  it("survives a registration that lists it, but not one that does not", function()
    local id = start()
    release(id)
    register(listing(id))
    expect_stopping(id)
    register()
    expect_stopping(nil)
  end)

  it("must be missed twice if its node never reported it, even by equal heartbeats", function()
    local id = acquire()
    heartbeat()
    release(id)
    heartbeat()
    expect_stopping(id)
    heartbeat()
    expect_stopping(nil)
  end)

  it("is stopping if its node falls ill, and goes with the node", function()
    local id = start()
    heartbeat(listing(id), { healthy = false })
    expect_stopping(id)
    assert(tracker:call("unRegisterNodeManager", "unregister_node_request", { node = NODE }))
    register()
    expect_stopping(nil)
  end)

  it("is not recovered twice if its node registers twice after a restart", function()
    local id = start()
    local reported = { { id = id, state = "RUNNING", size = { memory = 1024, vcores = 1 } } }
    cluster:restart_manager()
    tracker = rpc.connect(cluster.ports["resource-tracker.address"], TRACKER)
    register(reported)
    pretend.register_again(cluster, master)
    release(id)
    register(reported)
    expect_stopping(id)
    assert.equal(0, cluster:eval("cluster.nodes[1].containers"))
  end)

  it("is gone at once if its token was never issued", function()
    local id = start()
    assert.same({}, assert(master:allocate({ asks = { rpc.ask(9, 1) } })).granted)
    heartbeat(listing(id, "COMPLETE"))
    cluster:wait_for_app(tostring(master.id.number), { containers = 1, pending = 0 })
    kill()
    expect_stopping(nil)
  end)
end)

-- YARN's interfaces, as far as they can be tried without a JVM.
local json = require("heddle.util.json")
local live = require("spec.support.live")
local rpc = require("spec.support.hadoop_rpc")
local secure = require("spec.support.secure")

describe("a manager in a ResourceManager's place", function()
  local cluster

  local function rest(method, route, body, user)
    local arguments = { "-X", method, "-d", json.encode(body or {}) }
    local path = ("/ws/v1/cluster/%s?user.name=%s"):format(route, user or "ann")
    local reply, status =
      secure.curl(cluster, path, method ~= "GET" and arguments or {}):match("^(.*) (%d+)$")
    return tonumber(status), json.decode(reply)
  end

  local function refresh_nodes(excluded, request)
    cluster.conf:write("excluded", excluded)
    local admin = rpc.connect(cluster.ports["admin.address"], rpc.ADMIN, { user = "boss" })
    assert(admin:call("refreshNodes", "refresh_nodes_request", request, "empty"))
  end

  local function node_state()
    return select(2, rest("GET", "nodes")).nodes.node[1].state
  end

  setup(function()
    cluster = live.cluster({
      site = {
        ["yarn.admin.acl"] = "boss",
        ["yarn.node-labels.enabled"] = true,
        ["yarn.resourcemanager.nodes.exclude-path"] = "excluded",
      },
      queues = {
        ["root.queues"] = "default,brief",
        ["root.acl_submit_applications"] = " ",
        ["root.acl_administer_queue"] = " ",
        ["root.default.acl_submit_applications"] = "*",
        ["root.default.capacity"] = 50,
        ["root.default.accessible-node-labels.ssd.capacity"] = 100,
        ["root.brief.acl_submit_applications"] = "ann ops",
        ["root.brief.capacity"] = 50,
        ["root.brief.maximum-application-lifetime"] = 1,
      },
      files = { excluded = "" },
    })
  end)

  teardown(function()
    cluster:stop()
  end)

  it(
    "sends a finished application's tracking URL on to the history that its master named",
    function()
      local master, history =
        rpc.master(cluster, "ann"), "http://history.invalid:19888/jobhistory/job/1"
      local verdict = { final_status = "SUCCEEDED", tracking_url = history }
      assert(master.connection:call("finishApplicationMaster", "finish_master_request", verdict))
      local page = ("/proxy/application_%d_%04d/?user.name=ann"):format(
        master.id.cluster_timestamp,
        master.id.number
      )
      local reply = secure.curl(cluster, page, { "-i" })
      assert.equal(history, reply:match("^HTTP/1.1 302.*Location: (%S+)"))
    end
  )

  it("says beforehand who would lose access", function()
    assert.same(
      { { queue = "root.brief", closed_to = "everybody but the users ann and the groups ops" } },
      cluster:json({ "check" }).narrowed
    )
  end)

  it("kills an application that outlives its queue's lifetime", function()
    local id = cluster:detach({ "--queue", "brief", "--", "sleep", "600", user = "ann" })
    cluster:wait_for_app(id, { state = "KILLED" })
    assert.matches("exceeded its lifetime", select(2, rest("GET", "apps/" .. id)).app.diagnostics)
  end)

  it("answers a route or a call that it does not offer with its name", function()
    local status, reply = rest("GET", "scheduler/activities")
    assert.equal(404, status)
    assert.matches("does not offer GET .*/activities", reply.RemoteException.message)
    local client = rpc.connect(cluster.ports.address, rpc.CLIENTS)
    assert.matches(
      "getAttributesToNodes",
      select(2, client:call("getAttributesToNodes", "empty", {}))
    )
  end)

  it("lets only an administrator label nodes, and keeps the labels through a crash", function()
    local declared = { nodeLabelInfo = { { name = "ssd" } } }
    local node = cluster:json({ "node", "list" })[1].id
    local function label(names)
      local change = { nodeToLabels = { { nodeId = node, labels = names } } }
      return (rest("POST", "replace-node-to-labels", change, "boss"))
    end
    assert.equal(403, (rest("POST", "add-node-labels", declared)))
    assert.equal(200, (rest("POST", "add-node-labels", declared, "boss")))
    assert.equal(400, label({ "hdd" }))
    assert.equal(200, label({ "ssd" }))
    cluster:restart_manager()
    assert.equal("fast\n", cluster:heddle({ "run", "--label", "ssd", "--", "echo", "fast" }))
    assert.equal(200, label({}))
  end)

  it("decommissions a node once its work has ended, through a crash", function()
    local id = cluster:detach({ "--", "sleep", "600", user = "ann" })
    cluster:wait_for_app(id, { state = "RUNNING" })
    refresh_nodes("\239\187\191localhost # for repairs\r\n", { manner = "GRACEFUL" })
    cluster:restart_manager()
    assert.equal("DECOMMISSIONING", node_state())
    assert.equal(403, (rest("PUT", ("apps/%s/state"):format(id), { state = "KILLED" }, "bob")))
    rest("PUT", ("apps/%s/state"):format(id), { state = "KILLED" })
    cluster:wait_until(function()
      return node_state() == "DECOMMISSIONED"
    end)
  end)
end)

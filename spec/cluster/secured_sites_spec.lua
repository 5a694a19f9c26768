-- What the configuration of a secured Hadoop site asks for is honoured, or stops the start.
local live = require("spec.support.live")
local process = require("spec.support.process")
local protobuf = require("heddle.hadoop.protobuf")
local rpc = require("spec.support.hadoop_rpc")
local secure = require("spec.support.secure")
local services = require("spec.support.services")

local RANGER = "org.apache.ranger.authorization.yarn.authorizer.RangerYarnAuthorizer"

describe("a secured site's", function()
  local cluster

  local function set(key, value)
    cluster.site[key] = value
    cluster.conf:write_xml("yarn-site.xml", cluster.site)
  end

  local function call_as(user, ...)
    return rpc.connect(cluster.ports.address, rpc.CLIENTS, { user = user }):call(...)
  end

  after_each(function()
    cluster:stop()
  end)

  it("Ranger stops the check, the start and a reload, until it is waived by name", function()
    cluster = live.configure({ site = { ["yarn.authorization-provider"] = RANGER } })
    for _, command in ipairs({ "check", "manager" }) do
      assert.matches(
        "yarn%-site.xml:%d+: yarn.authorization%-provider is not supported.*heddle.waived%-keys",
        cluster:refused({ command })
      )
    end
    set("heddle.waived-keys", "yarn.authorization-provider")
    cluster:start_manager()
    set("hadoop.security.group.mapping", "org.apache.hadoop.security.LdapGroupsMapping")
    assert.matches("hadoop.security.group.mapping is not supported", cluster:refused({ "reload" }))
  end)

  it("other keys stop only the daemon that they are for, or are warned of", function()
    cluster = live.configure({
      site = {
        ["yarn.nodemanager.container-executor.class"] = "org.apache.hadoop.yarn.server.nodemanager.LinuxContainerExecutor",
        ["yarn.federation.enabled"] = true,
        ["yarn.resourcemanager.client.thread-count"] = 64,
        ["yarn.am.liveness-monitor.expiry-interval-ms"] = "15m",
      },
    })
    local warnings = cluster:json({ "check" }).warnings
    assert.equal(2, #warnings)
    assert.matches("there is no federation.*an agent would not start", table.concat(warnings))
    assert.matches("banned users are not read", cluster:refused({ "agent" }))
    set("yarn.http.policy", "HTTPS_ONLY")
    assert.matches("HTTP is served in the clear", cluster:refused({ "check" }))
  end)

  it("hadoop-policy.xml shuts out users and hosts, over RPC and HTTP, and is read again", function()
    cluster = live.configure({
      site = { ["hadoop.security.authorization"] = true, ["yarn.admin.acl"] = "ann" },
    })
    local policy = {
      ["security.applicationclient.protocol.acl"] = "ann,bob",
      ["security.applicationclient.protocol.acl.blocked"] = "bob",
      ["security.resourcemanager-administration.protocol.acl"] = process.USER,
      ["security.resourcetracker.protocol.hosts"] = "203.0.113.0/24",
    }
    cluster.conf:write_xml("hadoop-policy.xml", policy)
    cluster:start_manager()
    assert(call_as("ann", "getNewApplication", "empty", {}))
    for _, user in ipairs({ "bob", "eve" }) do
      assert.matches(
        "is not authorized for protocol",
        select(2, call_as(user, "getNewApplication", "empty", {}))
      )
      assert.matches(
        "is not authorized",
        cluster:refused({ "run", "--detach", "--", "true", user = user })
      )
    end
    assert.matches("administration.protocol.acl", cluster:refused({ "reload", user = "ann" }))
    local agent = cluster:start({ "agent" })
    agent:wait_for("Host 127.0.0.1 is not authorized")

    policy["security.resourcetracker.protocol.hosts"] = "127.0.0.0/8"
    cluster.conf:write_xml("hadoop-policy.xml", policy)
    local admin = rpc.connect(cluster.ports["admin.address"], rpc.ADMIN, { user = process.USER })
    assert(admin:call("refreshServiceAcls", "empty", {}))
    agent:wait_for("is registered")
  end)

  it(
    "applications' own ACLs say who else sees and changes them, also once they have ended",
    function()
      cluster = live.cluster({
        agents = 0,
        site = { ["yarn.webapp.filter-entity-list-by-user"] = true, ["yarn.admin.acl"] = "boss" },
        queues = {
          ["root.queues"] = "default",
          ["root.default.capacity"] = 100,
          ["root.acl_administer_queue"] = " ",
        },
      })
      local acls = {
        protobuf.encode("app_acl", { kind = 1, acl = "vera" }),
        protobuf.encode("app_acl", { kind = 2, acl = "max" }),
      }
      rpc.master(cluster, "ann", { master = { acls = acls } })
      local function listed(user)
        local by_rpc = #call_as(user, "getApplications", "apps_request", {}, "apps_reply").reports
        assert.equal(by_rpc, #cluster:json({ "app", "list", user = user }))
        assert.equal(
          by_rpc == 1,
          secure.curl(cluster, "/ws/v1/cluster/apps?user.name=" .. user):find("application_") ~= nil
        )
        return by_rpc
      end
      assert.same(
        { 1, 1, 1, 0, 0 },
        { listed("ann"), listed("boss"), listed("vera"), listed("max"), listed("eve") }
      )
      assert.matches("may not kill", cluster:refused({ "app", "kill", "1", user = "vera" }))
      cluster:heddle({ "app", "kill", "1", user = "max" })
      cluster:restart_manager()
      assert.matches(
        "killed by max",
        cluster:json({ "app", "status", "1", user = "vera" }).diagnostics
      )
      assert.equal("", cluster:json({ "app", "status", "1", user = "eve" }).diagnostics)
    end
  )

  for _, protection in ipairs({ "integrity", "privacy" }) do
    it(
      ("agents work at %s, and one that would do with less is turned away"):format(protection),
      function()
        cluster = live.configure({
          site = { ["hadoop.rpc.protection"] = protection, ["heddle.cluster-key-file"] = "key" },
        })
        secure.write_secret(cluster, "key", ("k"):rep(64))
        cluster:start_manager()
        cluster:start_agent()
        assert.equal(600000, #cluster:heddle({ "run", "--", "sh", "-c", "yes | head -c 600000" }))
        local lax = cluster:start({
          "agent",
          "-Dhadoop.rpc.protection=authentication",
          "-Dheddle.state-dir=lax",
        })
        lax:wait_for("no hadoop.rpc.protection in common")
      end
    )
  end

  it("nodes report their own labels, also one that is added later", function()
    cluster = live.cluster({
      agents = 0,
      site = {
        ["yarn.node-labels.enabled"] = true,
        ["yarn.node-labels.configuration-type"] = "distributed",
      },
    })
    services.add_agent(cluster, 1, {
      ["yarn.nodemanager.node-labels.provider"] = "config",
      ["yarn.nodemanager.node-labels.provider.configured-node-partition"] = "CORE",
    })
    cluster.manager:wait_for("reports the label CORE, which the cluster does not have")
    local admin = rpc.connect(cluster.ports["admin.address"], rpc.ADMIN, { user = process.USER })
    assert(admin:call("addToClusterNodeLabels", "labels", { labels = { { name = "CORE" } } }))
    cluster:wait_for_node({ label = "CORE" })
    assert.matches(
      "report their own labels",
      select(2, admin:call("replaceLabelsOnNodes", "nodes_labels", {}))
    )
  end)

  it("browsers may send 64 KB of headers", function()
    cluster = live.cluster({ agents = 0 })
    assert.matches(
      " 200$",
      secure.curl(cluster, "info", { "-H", "X-Assertion: " .. ("c"):rep(65000) })
    )
  end)
end)

local Kdc = require("spec.support.kdc")
local base64 = require("heddle.util.base64")
local live = require("spec.support.live")
local process = require("spec.support.process")
local rpc = require("spec.support.hadoop_rpc")
local secure = require("spec.support.secure")
local socket = require("spec.support.socket")

describe("under Kerberos,", function()
  local cluster, kdc

  local function user_seen(user, variables)
    return cluster:json({ "queue", "acls", user = user, env = variables }).user
  end

  local function acting_for(user, proxy)
    return { "queue", "acls", user = proxy, env = { HADOOP_PROXY_USER = user } }
  end

  lazy_setup(function()
    cluster = live.configure({
      queues = { ["root.acl_administer_queue"] = " " },
      site = {
        ["yarn.admin.acl"] = "boss",
        ["hadoop.security.auth_to_local"] = "RULE:[2:$1/$2](.*/admin)s/.*/boss/\nDEFAULT",
        ["hadoop.user.group.static.mapping.overrides"] = "tim=weavers;",
        ["hadoop.proxyuser.oozie.groups"] = "weavers",
        ["hadoop.proxyuser.oozie.hosts"] = "10.1.0.0/16, localhost",
        ["hadoop.proxyuser.hive.users"] = "*",
        ["hadoop.proxyuser.hive.hosts"] = "10.1.0.0/16",
      },
    })
    kdc = Kdc.protect(cluster)
    cluster:start_manager()
    cluster:start_agent()
  end)

  lazy_teardown(function()
    socket.close_all()
    cluster:stop()
  end)

  it("a user is who the ticket says, whatever else is claimed", function()
    assert.equal("tim", user_seen("tim", { HADOOP_USER_NAME = "boss" }))
    assert.equal("boss", user_seen("ann/admin"))
    assert.matches("User tim may not reload", cluster:refused({ "reload", user = "tim" }))
    assert.equal("woven\n", cluster:heddle({ "run", "--", "echo", "woven", user = "tim" }))
  end)

  it("nothing is said to a caller with no ticket, not even to the manager's own uid", function()
    local claim = { HADOOP_USER_NAME = "tim" }
    assert.matches("get one with kinit", cluster:refused({ "queue", "acls", env = claim }))
    local reply = secure.curl(cluster, "/ws/v1/cluster/apps?user.name=tim", { "-i" })
    assert.matches("WWW%-Authenticate: Negotiate\r.* 401$", reply)
    for name, protocol in pairs({ address = rpc.CLIENTS, ["admin.address"] = rpc.ADMIN }) do
      local client = rpc.connect(cluster.ports[name], protocol, { user = "boss" })
      local _, complaint = client:call("getClusterMetrics", "empty", {})
      assert.matches("SIMPLE authentication is not enabled", complaint)
    end
  end)

  it("a ticket cannot be made up, or shown twice", function()
    local function present(token)
      return secure.curl(cluster, "acls", { "-H", "Authorization: Negotiate " .. token })
    end
    local url = ("http://127.0.0.1:%d/heddle/v1/acls"):format(cluster.ports["webapp.address"])
    local curl = { "curl", "-sv", "--noproxy", "*", "--negotiate", "-u", ":", url }
    local overheard = process.run(curl, { env = cluster:environment("tim") })
    assert.matches('"user":"tim"', overheard.stdout)
    assert.matches("< WWW%-Authenticate: Negotiate %S+", overheard.stderr)
    assert.matches(
      "replay.* 403$",
      present(overheard.stderr:match("> Authorization: Negotiate (%S+)"))
    )
    assert.matches("ticket is refused.* 403$", present(base64.encode("tim@" .. Kdc.REALM)))
  end)

  it("a proxy acts only for its users, and from its hosts", function()
    assert.equal("tim", cluster:json(acting_for("tim", "oozie")).user)
    assert.matches(
      "oozie is not allowed to impersonate boss",
      cluster:refused(acting_for("boss", "oozie"))
    )
    assert.matches(
      "Unauthorized connection for super%-user: hive",
      cluster:refused(acting_for("tim", "hive"))
    )
    assert.matches("tim is not allowed to impersonate", cluster:refused(acting_for("boss", "tim")))
  end)

  it("only a node's principal may run a node", function()
    local agent = cluster:start({
      "agent",
      "-Dyarn.nodemanager.principal=tim/localhost",
      "-Dyarn.nodemanager.keytab=" .. kdc:enrol("impostor", { "tim/localhost" }),
    })
    agent:wait_for("tim/localhost@%S+ may not run a node")
    agent:signal("sigterm"):wait()
  end)

  it("a daemon says what is wrong with its keytab or its settings", function()
    -- MIT's library leaks a principal that the keytab lacks, so these runs are not sanitized.
    local function complaint(setting)
      return cluster:refused({ "manager", "-D" .. setting, unsanitized = true })
    end
    assert.matches(
      "has no key for rm/localhost@",
      complaint("yarn.resourcemanager.keytab=" .. kdc:keytab("node"))
    )
    assert.matches("integrity or privacy, not 'tls'", complaint("hadoop.rpc.protection=tls"))
    assert.matches(
      "this is not a rule: RULE:%[x",
      complaint("hadoop.security.auth_to_local=DEFAULT RULE:[x")
    )
  end)

  it("an agent signs in again with a new manager", function()
    cluster:restart_manager()
    assert.equal("again\n", cluster:heddle({ "run", "--", "echo", "again", user = "tim" }))
  end)
end)

local live = require("spec.support.live")
local process = require("spec.support.process")
local secure = require("spec.support.secure")
local socket = require("spec.support.socket")
local uv = require("luv")

-- Accounts that every Debian machine has.
local DAEMON, GAMES = 1, 5

-- Sends bytes to a port, and returns all that comes back before the other side closes.
local function exchange(port, bytes)
  return socket.connect(port):send(bytes):rest()
end

describe("a daemon with no set-up", function()
  local cluster

  before_each(function()
    cluster = live.configure({})
  end)

  after_each(function()
    socket.close_all()
    cluster:stop()
  end)

  it("refuses to listen beyond loopback until it is told whom to trust", function()
    assert.matches(
      "bind%-host would listen on 0.0.0.0.* set heddle.trusted%-networks",
      cluster:refused({ "manager", "-Dyarn.resourcemanager.bind-host=0.0.0.0" })
    )
    assert.matches(
      "Set heddle.cluster%-key%-file, or set heddle.trusted%-networks",
      cluster:refused({ "agent", "-Dyarn.nodemanager.hostname=0.0.0.0" })
    )
    assert.matches(
      "must list IPv4 networks",
      cluster:refused({ "manager", "-Dheddle.trusted-networks=*" })
    )
    assert.matches(
      "yarn.resourcemanager.principal must be a principal",
      cluster:refused({ "manager", "-Dhadoop.security.authentication=kerberos" })
    )
  end)

  it("turns away web pages and malformed requests", function()
    cluster:start_manager()
    local function curl(route, ...)
      return secure.curl(cluster, route, { ... })
    end
    assert.matches('"generation":1.* 200$', curl("info"))
    assert.matches(
      "web pages may not.* 403$",
      curl("reload", "-d", "{}", "-H", "Origin: http://page.example")
    )
    assert.matches("does not go by the name.* 403$", curl("info", "-H", "Host: page.example"))
    assert.matches("needs a POST.* 405$", curl("reload"))
    assert.matches("must be given as string.* 400$", curl("kill", "-d", '{"app": 5}'))
    assert.matches(
      "nested too deeply.* 400$",
      curl("kill", "--data-binary", "@" .. cluster.conf:write("deep", ("["):rep(100000)))
    )
    assert.matches(
      "at most 4 MB 413$",
      curl("kill", "--data-binary", "@" .. cluster.conf:write("large", ("x"):rep(5000000)))
    )
  end)

  it(
    "hangs up on what is not Hadoop RPC, and demands a token of masters and of an agent's callers",
    function()
      cluster:start_manager()
      local agent_port = tonumber(cluster:start_agent().id:match("%d+$"))
      local plain_hello = "hrpc\9\0\0" .. "\0\0\0\5" .. "\4\24\5\34\0"
      assert.equal("", exchange(cluster.ports.address, "GET / HTTP/1.1\r\n\r\n"))
      assert.equal("", exchange(cluster.ports.address, "hrpc\9\0\0\255\255\255\255"))
      assert.matches(
        "SIMPLE authentication is not enabled",
        exchange(cluster.ports["scheduler.address"], plain_hello)
      )
      assert.matches("SIMPLE authentication is not enabled", exchange(agent_port, plain_hello))
      cluster:heddle({ "run", "--", "true" })
    end
  )
end)

describe("among several users", function()
  if not process.IS_ROOT then
    pending("needs root")
    return
  end
  local cluster

  local function start(options, uid)
    cluster = live.configure(options)
    cluster:share_executable()
    uv.fs_chmod(cluster.conf.path, tonumber("777", 8))
    cluster.uid = uid
    cluster:start_manager()
  end

  after_each(function()
    cluster:stop()
  end)

  it("a container runs as its submitter, or as nobody for root and for strangers", function()
    start({})
    local agent = cluster:start_agent()
    assert.equal("games\n", cluster:heddle({ "run", "--", "id", "-un", uid = GAMES }))
    assert.equal(
      "nobody nogroup\n",
      cluster:heddle({ "run", "--", "sh", "-c", "echo $(id -un) $(id -Gn)" })
    )
    assert.equal("nobody\n", cluster:heddle({ "run", "--", "id", "-un", user = "stranger" }))
    agent:signal("sigterm"):wait()
    cluster:start_agent({ ["heddle.agent.allow-root"] = "true" })
    assert.equal("root\n", cluster:heddle({ "run", "--", "id", "-un" }))
  end)

  it(
    "an ordinary user cannot use another name, administer, read others' output or run a node",
    function()
      start({ queues = { ["root.acl_administer_queue"] = " " } })
      cluster:start_agent()
      local id = cluster:detach({ "--", "sleep", "600", user = "tim" })
      assert.matches(
        "games may not act as tim",
        cluster:refused({ "run", "--", "true", user = "tim", uid = GAMES })
      )
      assert.matches("User games may not kill", cluster:refused({ "app", "kill", id, uid = GAMES }))
      assert.matches(
        "User games may not read the output",
        cluster:refused({ "logs", id, uid = GAMES })
      )
      assert.matches("User games may not reload", cluster:refused({ "reload", uid = GAMES }))
      assert.matches(
        "User games may not use the REPL",
        cluster:refused({ "repl", "-e", "1", uid = GAMES })
      )
      cluster
        :start({ "agent", "-Dheddle.state-dir=games", uid = GAMES })
        :wait_for("only root and the manager's own user may run a node")

      cluster.conf:write_xml(
        "core-site.xml",
        { ["yarn.admin.acl"] = " games", ["heddle.repl.group"] = "games" }
      )
      cluster:heddle({ "reload" })
      cluster:heddle({ "app", "kill", id, uid = GAMES })
      assert.equal("1\n", cluster:heddle({ "repl", "-e", "#cluster.nodes", uid = GAMES }))
    end
  )

  it("a container cannot have the agent read a file for it", function()
    start({})
    cluster:start_agent()
    local secret = cluster.conf:write("secret", "hidden")
    uv.fs_chmod(secret, tonumber("600", 8))
    local result =
      cluster:try({ "run", "--", "sh", "-c", 'ln -sf "$0" "$LOG_DIRS/stdout"', secret })
    assert.equal("", result.stdout)
    assert.matches("cannot read stdout", result.stderr)
  end)

  it("an agent obeys no manager that an ordinary user runs, unless it is told whose", function()
    start({}, DAEMON)
    cluster:start({ "agent" }):wait_for("it runs as uid 1, which is neither root")
    cluster.processes[#cluster.processes]:signal("sigterm"):wait()
    cluster.uid = nil
    cluster:start_agent({ ["heddle.agent.manager-user"] = "daemon" })
    assert.equal("games\n", cluster:heddle({ "run", "--", "id", "-un", uid = GAMES }))
  end)

  it("an agent that is not root does not lend its account to other users", function()
    start({}, DAEMON)
    cluster:start_agent()
    assert.equal(
      "daemon\n",
      cluster:heddle({ "run", "--", "id", "-un", uid = DAEMON, user = "tim" })
    )
    assert.matches(
      "would run games's work under its own account",
      cluster:refused({ "run", "--", "id", uid = GAMES })
    )
  end)
end)

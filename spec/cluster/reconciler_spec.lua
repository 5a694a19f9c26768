-- What befalls a running service.
local files = require("heddle.util.files")
local process = require("spec.support.process")
local services = require("spec.support.services")

local SERVER = "exec memcached -l ${THIS_HOST} -p ${PORT.a}"
local ESCALATE = "yarn.placement.escalate.seconds"

describe("the reconciler", function()
  local cluster, service

  local function create(roles)
    service = services.named(cluster, "s")
    service:call("create", services.arguments(roles, "--wait"))
    return service:status()
  end

  local function servers(options)
    options.command, options["ready.port"] = options.command or SERVER, "a"
    return create({ a = options })
  end

  local function agent_of(member)
    return cluster.agents[tonumber(member.host:match("%d+$")) - 10]
  end

  before_each(function()
    cluster = services.cluster({ agents = 3 })
  end)

  after_each(function()
    cluster:stop()
  end)

  it(
    "replaces a process that exits or hangs on its host, and one whose node is lost elsewhere",
    function()
      local member = servers({ count = 2, [ESCALATE] = 1 }).members[1]
      services.signal(member, "sigkill")
      local again = service:wait_for_replacement(member).members[1]
      assert.same({ member.host, member.ports }, { again.host, again.ports })

      agent_of(again):signal("sigterm"):wait()
      assert.not_equal(member.host, service:wait_for_replacement(again).members[1].host)
    end
  )

  it("replaces one that stops answering, and does not wait for ever for it to stop", function()
    local command =
      "trap '' TERM; memcached -l ${THIS_HOST} -p ${PORT.a} -P $LOG_DIRS/pid -d; exec sleep 600"
    local member = servers({ command = command, ["stop.seconds"] = 0.3 }).members[1]
    local pid_file = ("%s/agent%d/logs/%s/pid"):format(
      cluster.conf.path,
      member.host:match("%d+$") - 10,
      member.container
    )
    require("luv").kill(tonumber(files.read(pid_file, 1)), "sigkill")
    assert.matches(
      "failed 3 liveness probes",
      service:wait_for_replacement(member).last_failure.summary
    )
  end)

  it("ends a crash loop with the exit code and the log's tail", function()
    service = services.named(cluster, "s")
    local complaint = service:refused(
      "create",
      services.arguments({ a = { command = "echo no licence >&2; exit 7" } }, "--wait")
    )
    assert.matches("s is FAILED.*more than 5 times.*exited with status 7.*| no licence", complaint)
    assert.equal(7, service:status().last_failure.exit_code)
  end)

  it("forgets failures as they leave the window", function()
    local window = { "--option", "yarn.container.failure.window.seconds", "0.3" }
    service = services.named(cluster, "s")
    service:call(
      "create",
      services.arguments(
        { a = { command = "sleep 0.35; exit 1", ["yarn.container.failure.threshold"] = 1 } },
        unpack(window)
      )
    )
    cluster:wait_until(function()
      return select(2, cluster.manager.stderr:gsub("exited with status 1", "")) >= 4
    end)
    assert.not_equal("FAILED", service:status().state)
  end)

  it("blacklists a bad node, and keeps the service", function()
    local command = ("[ ${THIS_HOST} = %s ] && exit 1; %s"):format(services.host(1), SERVER)
    local report = servers({ count = 9, command = command })
    assert.same({ "STABLE", { services.host(1) } }, { report.state, report.shunned })
  end)

  it("keeps members apart, and waits for a host if there is none left", function()
    local hosts = {}
    for _, member in ipairs(servers({ count = 3, ["yarn.component.placement.policy"] = 4 }).members) do
      assert.is_nil(hosts[member.host])
      hosts[member.host] = true
    end
    assert.matches(
      "time is up.*a%-3: every host",
      service:refused("flex", "--component", "a", "4", "--wait", "1")
    )
    services.add_agent(cluster, 4)
    assert.equal(services.host(4), service:call("thaw", "--wait").members[4].host)
  end)

  it("waits for a strict member's host, however long", function()
    local member = servers({ ["yarn.component.placement.policy"] = 1, [ESCALATE] = 0 }).members[1]
    service:call("freeze", "--wait")
    cluster:json({ "node", "drain", member.host })
    assert.matches("waits for its earlier host", service:refused("thaw", "--wait", "1.2"))
    cluster:json({ "node", "resume", member.host })
    assert.equal(member.host, service:call("thaw", "--wait").members[1].host)
  end)

  it(
    "rolls an upgrade by readiness, and at the first failure puts back what it has replaced",
    function()
      local log = cluster:shared_directory() .. "/log"
      local function version(number, guard)
        return ("echo %d $HEDDLE_MEMBER >>%s; %s sleep 0.2; %s"):format(
          number,
          log,
          guard or "",
          SERVER
        )
      end
      servers({ count = 3, command = version(1) })
      os.remove(log)
      service:call("upgrade", "--compopt", "a", "command", version(2))
      local report = service:wait_until(function(now)
        assert.is_true(now.ready >= 2)
        return now.state == "STABLE"
      end)
      assert.same({ 2, "2 a-0\n2 a-1\n2 a-2\n" }, { report.revision, files.read(log, 1) })

      os.remove(log)
      local broken = version(3, "[ $HEDDLE_MEMBER = a-1 ] && exit 9;")
      assert.matches(
        "upgrade to revision 3 has stopped.*status 9",
        service:refused("upgrade", "--compopt", "a", "command", broken, "--wait")
      )
      local after = service:status()
      assert.matches("^3 a%-0\n3 a%-1\n2 a%-%d\n2 a%-%d\n$", files.read(log, 1))
      assert.same(
        { 2, 2, 2 },
        { after.revision, after.members[1].revision, after.members[2].revision }
      )
      assert.equal(report.members[3].container, service:status().members[3].container)
    end
  )

  it(
    "carries on across kill -9 of the manager, and a fresh one thaws from the files alone",
    function()
      local log = cluster:shared_directory() .. "/log"
      local report = create({
        init = { command = "echo once >>" .. log, restart = "once" },
        a = { command = SERVER, ["ready.port"] = "a", count = 3, after = "init" },
      })
      local hosts = service:hosts()
      cluster.manager:crash()
      services.signal(report.members["a-0"], "sigkill")
      cluster:start_manager()
      assert.equal(
        report.members["a-1"].container,
        service:wait_for_replacement(report.members["a-0"]).members["a-1"].container
      )

      service:call("freeze", "--wait")
      cluster.manager:signal("sigterm"):wait()
      process.run({ "rm", "-r", cluster:store_path("") })
      cluster:start_manager()
      assert.equal("FROZEN", cluster:json({ "service", "list" })[1].state)
      service:call("thaw", "--wait")
      assert.same({ hosts, "once\n" }, { service:hosts(), files.read(log, 1) })
    end
  )

  it("refuses changes while the file system is away, and keeps the service running", function()
    local member = servers({}).members[1]
    cluster.conf:write_xml("core-site.xml", {
      ["fs.defaultFS"] = "hdfs://127.0.0.1:1",
      ["dfs.namenode.http-address"] = "127.0.0.1:" .. process.free_port(),
      ["heddle.service.hdfs-patience-ms"] = 0,
    })
    cluster:json({ "reload" })
    assert.matches(
      "hdfs://.* is unavailable, so services cannot be changed",
      service:refused("flex", "--component", "a", "2")
    )
    services.signal(member, "sigkill")
    assert.equal(1, service:wait_for_replacement(member).wanted)
  end)
end)

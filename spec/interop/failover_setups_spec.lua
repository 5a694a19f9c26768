-- Ways into HA and out of it, and other ways to set it up.
local files = require("heddle.util.files")
local Gated = require("spec.support.gated")
local hadoop = require("spec.interop.hadoop")
local live = require("spec.support.live")
local Managers = require("spec.interop.managers")
local native = require("heddle.native")
local process = require("spec.support.process")
local secure = require("spec.support.secure")

local RELEASED = files.absolute("build/released/build/heddle")
local PREFIX = "yarn.resourcemanager."

describe("HA #full", function()
  local cluster, managers

  local function configure(site, options)
    cluster = live.configure({ site = site })
    managers = Managers.configure(cluster, options or {})
  end

  after_each(function()
    if managers then
      managers:stop()
    end
    managers = nil
  end)

  it("is reached by a rolling upgrade from the last release, with nothing stopped", function()
    if not files.exists(RELEASED) then
      return pending("needs the release's commit; see tools/released.sh")
    end
    cluster = live.configure({
      site = { ["yarn.nodemanager.address"] = "127.0.0.1:" .. process.free_port() },
    })
    local current, job = cluster.executable, Gated.new(cluster, "long")
    cluster.executable = RELEASED
    cluster:start_manager()
    cluster:start_agent()
    local id = cluster:detach(job:command("-n", "2"))
    job:wait_for_starts(2)

    cluster.executable, managers = current, Managers.configure(cluster, {})
    assert.matches("another manager is using", cluster:refused({ "store", "import" }))
    cluster.manager:signal("sigterm"):wait()
    assert.matches(
      "store in ZooKeeper is empty.*heddle store import",
      managers:start("rm1"):wait().stderr
    )
    assert.matches("copied %d+ rows", cluster:heddle({ "store", "import" }))
    managers:start("rm1")
    managers:active()
    assert.equal("hello\n", cluster:heddle({ "run", "--", "echo", "hello" })) -- On the released agent.

    cluster.agents[1]:signal("sigusr2"):wait()
    cluster:replace_agent(1):wait_for("is registered")
    managers:start("rm2")
    managers:settle()
    cluster:heddle({ "failover" })
    managers:active("rm1")
    assert.equal("hello\n", cluster:heddle({ "run", "--", "echo", "hello" }))
    job:open()
    cluster:wait_for_app(id, { final_status = "SUCCEEDED" })
    assert.equal(2, #job:starts())
  end)

  it(
    "guards its store with a password, and is backed up, restored and left by copying it",
    function()
      configure({
        ["hadoop.zk.acl"] = "auth::rwcda",
        ["hadoop.zk.auth"] = "@zk-auth",
        ["heddle.cluster-key-file"] = "cluster.key",
      }, { count = 3 })
      cluster.conf:write("zk-auth", "digest:rm:a secret\n")
      secure.write_secret(cluster, "cluster.key", ("k"):rep(64))
      managers:start_all()
      cluster:start_agent()
      assert.matches(
        "its ACL denies access",
        select(2, managers.ensemble:read("/heddle/spec/log/0"))
      )
      local backup, wrong = cluster.conf.path .. "/backup", "-Dhadoop.zk.auth=digest:rm:a guess"
      assert.matches(
        "its ACL denies access; see hadoop.zk.auth",
        cluster:refused({ "store", "export", backup, wrong })
      )
      assert.equal("rm3", cluster:json({ "failover", "rm3" }).to)
      cluster:heddle({ "run", "--name", "kept", "--", "true" })
      cluster:heddle({ "store", "export", backup })
      assert.matches("has a store already", cluster:refused({ "store", "export", backup }))
      cluster:heddle({ "run", "--name", "later", "--", "true" })
      assert.matches(
        "a manager is active",
        cluster:refused({ "store", "import", backup, "--force" })
      )

      local function stop_managers()
        for _, id in ipairs(managers.ids) do
          assert.equal(0, managers[id].process:signal("sigterm"):wait().status)
        end
      end
      local function names()
        local listed = cluster:json({ "app", "list", "--all" })
        for index, app in ipairs(listed) do
          listed[index] = app.name
        end
        return listed
      end
      stop_managers()
      assert.matches("has a store already", cluster:refused({ "store", "import", backup }))
      cluster:heddle({ "store", "import", backup, "--force" })
      managers:start_all()
      assert.same({ "kept" }, names())

      stop_managers()
      cluster:heddle({ "store", "export" })
      cluster.site[PREFIX .. "ha.enabled"] = false
      cluster.conf:write_xml("yarn-site.xml", cluster.site)
      cluster:start_manager()
      assert.same({ "kept" }, names())
    end
  )

  it("without automatic failover waits for an operator", function()
    configure({ [PREFIX .. "ha.automatic-failover.enabled"] = false })
    hadoop.configure(cluster, "file:///")
    managers:start("rm1")
    managers:start("rm2")
    assert.matches("failover is not automatic", cluster:refused({ "app", "list" }))
    hadoop.run(cluster, "yarn rmadmin", { "-transitionToActive", "rm2" })
    assert.equal("rm2", managers:settle())
    local second =
      hadoop.try(cluster, "yarn rmadmin", { "-transitionToActive", "--forceactive", "rm1" })
    assert.matches("rm1 is a standby, and rm2 is active", second.stderr)
    hadoop.run(cluster, "yarn rmadmin", { "-transitionToStandby", "rm2" })
    assert.matches("failover is not automatic", cluster:refused({ "app", "list" }))
    assert.equal("rm1 is active\n", cluster:heddle({ "failover", "rm1" }))
    managers:settle()
    assert.same({ from = "rm1", to = "rm2" }, cluster:json({ "failover" }))
  end)

  it("shares its election with a ResourceManager, so that only one of them is active", function()
    configure({})
    hadoop.configure(cluster, "file:///")
    cluster:set_queues({ ["root.queues"] = "default", ["root.default.capacity"] = 100 })
    managers:start("rm1")
    managers:active()
    local yarn = hadoop.start(cluster, "yarn resourcemanager", { ("-D%sha.id=rm2"):format(PREFIX) })
    yarn:wait_for("Already in standby state", 90)
    managers.patience_ms = 10000
    assert.equal(405, managers:get("rm2", "/isActive"))

    managers.rm1.process:signal("sigterm"):wait()
    assert.equal("rm2", managers:active("rm1"))
    managers:start("rm1"):wait_for("rm2 is the active manager")
    assert.equal(405, managers:get("rm1", "/isActive"))
    yarn:crash()
    assert.equal("rm1", managers:active("rm2"))
  end)

  local function write_znode(operation, path, data)
    local fields =
      { operation = operation, path = "/heddle" .. path, version = -1, data = data, size = #data }
    local change = native.new("struct znode_change", fields)
    assert.equal(
      0,
      tonumber(native.C.zookeeper_write(managers.ensemble.client, change, 1, native.err))
    )
  end

  it("reads a store of version 1, and takes no lock on a later one", function()
    configure({})
    for _, znode in ipairs(dofile("spec/fixtures/zookeeper-store-1.lua")) do
      write_znode("ZNODE_CREATE", znode[1], znode[2] or "")
    end
    cluster:heddle({ "store", "export" })
    assert.equal(
      "a/x|later\nc|whole",
      cluster:query_store("select key, value from entries order by key")
    )

    write_znode("ZNODE_SET", "/spec/index", "version 2")
    managers:start("rm2"):wait_for("is of version 2, from a later Heddle")
    assert.matches("from a later Heddle", cluster:refused({ "app", "list" }))
    assert.same({ nil, "absent" }, { managers.ensemble:read(Managers.LOCK) })
  end)

  it("carries 100,000 applications through an import, a compaction and failovers", function()
    cluster = live.configure({})
    cluster:set_queues({
      ["maximum-applications"] = 200000,
      ["root.queues"] = "default",
      ["root.default.capacity"] = 100,
    })
    cluster:start_manager()
    cluster:detach({ "--", "echo", "part" })
    cluster.manager:signal("sigterm"):wait()
    local copying =
      { process.HEDDLE, "lua", "spec/limits/copy_job.lua", cluster.conf.path .. "/state", "100000" }
    assert.equal(0, process.start(copying):wait(120).status)
    managers = Managers.configure(cluster, { session_ms = 10000 })
    managers.patience_ms = 60000
    assert.equal(0, cluster:start({ "store", "import" }):wait(120).status)
    local first = managers:start_all()
    managers:wait_until(function()
      return (managers.ensemble:read("/heddle/spec/index") or ""):find("trimmed [1-9]")
    end, 120)
    assert.equal(first, managers:settle())
    for _ = 1, 2 do
      assert.equal(0, cluster:start({ "failover" }):wait(120).status)
      managers:settle()
      assert.equal(100000, cluster:eval("#cluster.apps"))
    end
  end)

  it("is joined by heddle up, whose containers run on when it steps down", function()
    configure({})
    local job = Gated.new(cluster, "long")
    managers.rm1.process = cluster:start({ "up", ("-D%sha.id=rm1"):format(PREFIX) })
    managers:active()
    managers:start("rm2")
    managers:settle()
    local id = cluster:detach(job:command())
    job:wait_for_starts(1)
    cluster:heddle({ "failover" })
    managers:settle()
    job:open()
    cluster:wait_for_app(id, { final_status = "SUCCEEDED" })
    assert.equal(1, #job:starts())
  end)
end)

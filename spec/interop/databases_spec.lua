-- HBase and Accumulo as services, on real HDFS and ZooKeeper.
local files = require("heddle.util.files")
local hadoop = require("spec.interop.hadoop")
local live = require("spec.support.live")
local process = require("spec.support.process")
local services = require("spec.support.services")

local LEAN = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.net.preferIPv4Stack=true"

describe("on HDFS and ZooKeeper #full", function()
  local cluster, quorum, namenode

  local function children_of(znode)
    local listing = process
      .start({
        "java",
        "-cp",
        hadoop.ZOOKEEPER,
        "org.apache.zookeeper.ZooKeeperMain",
        "-server",
        quorum,
        "ls",
        znode,
      })
      :wait(60)
    return listing.stdout:match("\n(%b[])")
  end

  local function in_hdfs(path)
    return hadoop.run(cluster, "hdfs dfs", { "-ls", "-C", path })
  end

  setup(function()
    cluster = live.configure({
      site = { ["yarn.resourcemanager.nodemanagers.heartbeat-interval-ms"] = 500 },
    })
    cluster.patience = 180
    quorum = hadoop.start_zookeeper(cluster)
    namenode = hadoop.start_hdfs(cluster)
    hadoop.make_homes(cluster)
    cluster.site["hadoop.zk.address"] = quorum
    cluster.conf:write_xml("yarn-site.xml", cluster.site)
    cluster:start_manager()
    for number = 1, 3 do
      services.add_agent(cluster, number)
    end
  end)

  teardown(function()
    cluster:stop()
  end)

  it(
    "HBase keeps every row through flexing, a kill, a freeze and a thaw, beside another version",
    function()
      local jars, main, other =
        hadoop.jars_of(cluster, "hbase"),
        services.named(cluster, "main", "tim"),
        services.named(cluster, "other", "tim")
      local function client(service, ...)
        local directory = cluster.conf.path .. "/client-" .. service.name
        service:call("config", "--out", directory)
        return hadoop.java(
          ("%s:%s/*"):format(directory, jars),
          "spec/interop/HBaseClient.java",
          ...
        )
      end
      local function wait_for_rows(servers)
        cluster:wait_until(function()
          return client(main, "read") == ("1000 rows, %d servers\n"):format(servers)
        end, 180)
      end
      cluster.conf:write_xml(
        "base/hbase-site.xml",
        { ["zookeeper.session.timeout"] = 8000, ["hbase.rootdir"] = "/shared-by-mistake" }
      )
      local common = {
        "--provider",
        "hbase",
        "--appconf",
        cluster.conf.path .. "/base",
        "--option",
        "jvm.opts=" .. LEAN,
        "--wait",
      }

      main:call("create", "--apphome", jars, unpack(common))
      client(main, "write", "1000")
      main:call("flex", "--component", "regionserver", "3", "--wait")
      wait_for_rows(3)
      main:call("flex", "--remove", "regionserver-0", "--wait")
      wait_for_rows(2)
      local victim = main:status().members["regionserver-1"]
      services.signal(victim, "sigkill")
      main:wait_for_replacement(victim, 120)
      wait_for_rows(2)

      local hosts = main:hosts()
      main:call("freeze", "--wait")
      main:call("thaw", "--wait")
      assert.same(hosts, main:hosts())
      wait_for_rows(2)

      other:call(
        "create",
        "--apphome",
        hadoop.jars_of(cluster, "hbase-older"),
        "--component",
        "worker",
        "1",
        "--option",
        "site.hbase-site.hbase.regionserver.handler.count=5",
        unpack(common)
      )
      assert.same(
        { "0 tables in 2.6.1-hadoop3\n", "1 tables in 2.6.4-hadoop3\n" },
        { client(other, "tables"), client(main, "tables") }
      )
      other:call("freeze", "--wait")
      other:call("destroy", "--force")
      assert.equal("[main]", children_of("/services/heddle/users/tim"))
      assert.equal("/user/tim/.heddle/services/main\n", in_hdfs("/user/tim/.heddle/services"))
      wait_for_rows(2)
      main:call("freeze", "--wait")
    end
  )

  it(
    "HBase has a bad upgrade undone while a client reads, and is unhealthy without HDFS",
    function()
      local jars, db = hadoop.jars_of(cluster, "hbase"), services.named(cluster, "db", "bob")
      local directory = cluster.conf.path .. "/client-db"
      local class_path = ("%s:%s/*"):format(directory, jars)
      db:call(
        "create",
        "--provider",
        "hbase",
        "--apphome",
        jars,
        "--option",
        "jvm.opts",
        LEAN,
        "--option",
        "site.hbase-site.zookeeper.session.timeout=8000",
        "--wait"
      )
      db:call("config", "--out", directory)
      hadoop.java(class_path, "spec/interop/HBaseClient.java", "write", "1000")
      local reader = hadoop.start_java(class_path, "spec/interop/HBaseClient.java", "watch")
      table.insert(cluster.processes, reader)
      local function await_reading()
        local before = #reader.stdout
        cluster:wait_until(function()
          return #reader.stdout > before or reader.status
        end, 180)
        assert.equal("", (reader.stdout:gsub("1000 rows\n", "")))
        assert.is_nil(reader.status, reader.stderr:sub(-3000))
      end
      await_reading()

      local bad = "site.hbase-site.hbase.coprocessor.region.classes=com.acme.Missing"
      local upgrade = cluster:start(db:command("upgrade", "--option", bad, "--wait")):wait(400)
      assert.not_equal(0, upgrade.status)
      assert.matches("has stopped.*com.acme.Missing", upgrade:output())
      local report = db:wait_until(function(now)
        return now.state == "STABLE"
      end, 180)
      for _, member in ipairs(report.members) do
        assert.equal(1, member.revision)
      end
      await_reading()

      local good = "site.hbase-site.hbase.regionserver.handler.count=5"
      upgrade = cluster:start(db:command("upgrade", "--option", good, "--wait")):wait(400)
      assert.equal(0, upgrade.status, upgrade:output())
      await_reading()
      reader:signal("sigkill")

      namenode:signal("sigstop")
      finally(function()
        namenode:signal("sigcont")
        db:call("freeze", "--wait")
      end)
      db:wait_until(function(now)
        return now.state == "UNHEALTHY" and now.data_failure
      end, 120)
    end
  )

  it("Accumulo keeps its rows for a manager that has nothing but HDFS, and is destroyed", function()
    local jars, store = hadoop.jars_of(cluster, "accumulo"), services.named(cluster, "store", "ann")
    local function shell(commands)
      local directory = cluster.conf.path .. "/client-store"
      store:call("config", "--out", directory)
      files.write(directory .. "/commands", commands .. "\nexit\n")
      return hadoop.java(
        jars .. "/*",
        "org.apache.accumulo.start.Main",
        "shell",
        "--config-file",
        directory .. "/accumulo-client.properties",
        "-f",
        directory .. "/commands"
      )
    end
    store:call(
      "create",
      "--provider",
      "accumulo",
      "--apphome",
      jars,
      "--component",
      "tserver",
      "1",
      "--option",
      "jvm.opts=" .. LEAN,
      "--option",
      "site.instance.zookeeper.timeout=10s",
      "--wait"
    )
    shell("createtable t\ninsert r1 f q one\ninsert r2 f q two")
    local secret = hadoop
      .run(cluster, "hdfs dfs", { "-cat", "/user/ann/.heddle/services/store/secrets.json" })
      :match('"instance":"(%x+)"')
    local app = store:status().app
    for _, shown in ipairs({
      store:run("status", "--json"),
      store:run("config", "--json"),
      cluster:heddle({ "logs", app, "--json" }),
      cluster.manager:output(),
      process.run({ "ps", "axww" }).stdout,
    }) do
      assert.is_nil(shown:find(secret, 1, true))
    end
    store:call("freeze", "--wait")

    cluster.manager:signal("sigterm"):wait()
    process.run({ "rm", "-r", cluster:store_path("") })
    cluster:start_manager()
    store:call("thaw", "--wait")
    assert.matches("r1 f:q %[%]%s+one%s+r2 f:q %[%]%s+two", shell("scan -t t"))

    store:call("freeze", "--wait")
    store:call("destroy", "--force")
    assert.same(
      { "[]", "" },
      { children_of("/services/heddle/users/ann"), in_hdfs("/user/ann/.heddle/services") }
    )
    assert.same(
      { "[instances]", "[]" },
      { children_of("/accumulo"), children_of("/accumulo/instances") }
    )
  end)
end)

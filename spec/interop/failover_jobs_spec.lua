-- Unmodified jobs and services live through each thing that can befall the managers or ZooKeeper.
local hadoop = require("spec.interop.hadoop")
local Kdc = require("spec.support.kdc")
local live = require("spec.support.live")
local Load = require("spec.soak.load")
local Managers = require("spec.interop.managers")
local services = require("spec.support.services")
local Team = require("spec.interop.team")
local uv = require("luv")
local verdict = require("spec.soak.verdict")

local USER, QUEUE = Team.QUEUES.user, Team.QUEUES.own
local MAPS = 24
local LEAN = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.net.preferIPv4Stack=true"

-- It sums again and again until a file appears. Its last sum needs an executor that it asks for then.
local SPARK_JOB = [[
import os, time
from pyspark import SparkContext
context = SparkContext()
def check():
    pairs = context.parallelize(range(1001), 4).map(lambda number: (number %% 3, number))
    assert pairs.reduceByKey(lambda one, other: one + other).values().sum() == 500500
check()
print("summing", flush=True)
while not os.path.exists("%s"):
    time.sleep(5)
    check()
scala = context._jsc.sc()
scala.requestExecutors(3)
while scala.getExecutorMemoryStatus().size() < 4:
    time.sleep(0.2)
check()
context.stop()
]]

-- Each is given the active manager's id, and `progress`, which waits until work is seen to go on.
local FAULTS = {
  function(managers, active, progress) -- It is killed.
    managers[active].process:crash()
    progress(active)
    managers:start(active)
  end,
  function(managers, active, progress) -- It freezes.
    managers[active].process:signal("sigstop")
    progress(active)
    managers[active].process:signal("sigcont")
  end,
  function(managers, active, progress) -- It loses ZooKeeper, but not its nodes.
    managers.ensemble:cut(managers[active].cable)
    progress(active)
    managers.ensemble:mend(managers[active].cable)
  end,
  function(managers, _, progress) -- ZooKeeper's leader is killed.
    local ensemble = managers.ensemble
    local leader = ensemble:leader()
    ensemble.servers[leader]:crash()
    progress()
    ensemble:start_server(leader)
    ensemble.servers[leader]:wait_for("following %- broadcast", 90)
  end,
  function(managers, active, progress) -- ZooKeeper loses its quorum.
    for number = 1, 2 do
      managers.ensemble.servers[number]:crash()
    end
    managers:wait_until(function()
      return managers:get(active, "/isActive") == 405
    end)
    for number = 1, 2 do
      managers.ensemble:start_server(number)
    end
    progress()
  end,
}

local function configure()
  local cluster = live.configure({
    queues = {
      ["root.queues"] = "default," .. QUEUE,
      ["root.default.capacity"] = 50,
      [("root.%s.capacity"):format(QUEUE)] = 50,
      ["maximum-am-resource-percent"] = 1,
    },
    site = {
      ["yarn.resourcemanager.nodemanagers.heartbeat-interval-ms"] = 300,
      ["ipc.client.rpc-timeout.ms"] = 15000, -- Else two minutes, for a frozen manager.
    },
  })
  cluster.patience = 240
  return cluster
end

-- Runs TeraSort and a stream of `heddle run` through all the faults, and checks what came of them.
local function sort_through_faults(cluster, managers, team)
  team:succeed(team:start_example("teragen", "-Dmapreduce.job.maps=2", "48000", "/rows"))
  local sort = team:start_example(
    "terasort",
    "-Dmapreduce.input.fileinputformat.split.maxsize=" .. 48000 * 100 / MAPS,
    "-Dmapreduce.job.running.map.limit=1",
    "-Dmapreduce.map.speculative=false",
    "/rows",
    "/sorted"
  )
  local app, load, timer = Team.app_of(sort), Load.new(cluster, { "waiting" }, USER), uv.new_timer()
  timer:start(0, 250, function()
    load:advance()
  end)

  local function progress(former)
    managers:active(former)
    local jobs, maps = #load.jobs, select(2, sort.stderr:gsub(" map %d+%%", ""))
    managers:wait_until(function()
      assert(not sort.status, "TeraSort has ended early:\n" .. sort.stderr:sub(-3000))
      return #load.jobs > jobs + 1 and select(2, sort.stderr:gsub(" map %d+%%", "")) > maps + 1
    end, 120)
  end
  progress()
  for _, fault in ipairs(FAULTS) do
    fault(managers, managers:settle(), progress)
  end
  managers:settle()
  timer:close()
  load.stopping = true
  managers:wait_until(function()
    return load:advance()
  end)

  assert.matches("Launched map tasks=" .. MAPS .. "\n", team:succeed(sort).stderr)
  assert.equal(1, cluster:app(app).attempt)
  team:validate("/sorted")
  local jobs = {}
  for _, listed in ipairs(cluster:json({ "app", "list", "--all", user = USER })) do
    jobs[#jobs + 1] = listed.name:find("^job%-") and listed or nil
  end
  assert.same({}, (verdict.judge(load, jobs)))
end

describe(
  "through a killed, a frozen and a cut-off manager, and ZooKeeper's own faults, #full",
  function()
    local managers, nodemanager

    after_each(function()
      if nodemanager then
        nodemanager:signal("sigkill") -- It would take 18 seconds to stop by itself.
      end
      managers:stop()
    end)

    it("TeraSort, Spark, HBase and heddle run come through, on agents and a NodeManager", function()
      local cluster = configure()
      managers = Managers.configure(cluster, { session_ms = 10000, has_own_cables = true })
      cluster.jars = hadoop.jars_of(cluster, "hadoop")
      hadoop.start_hdfs(cluster)
      local team = Team.move_in(cluster)
      managers:start_all()
      services.add_agent(cluster, 1)
      services.add_agent(cluster, 2)

      local jars, hbase = hadoop.jars_of(cluster, "hbase"), services.named(cluster, "main", USER)
      local function use_hbase(...)
        local directory = cluster.conf.path .. "/hbase-client"
        hbase:call("config", "--out", directory)
        return hadoop.java(
          ("%s:%s/*"):format(directory, jars),
          "spec/interop/HBaseClient.java",
          ...
        )
      end
      hbase:call(
        "create",
        "--provider",
        "hbase",
        "--apphome",
        jars,
        "--option",
        "jvm.opts=" .. LEAN,
        "--wait"
      )
      use_hbase("write", "1000")
      local members = hbase:status().members
      nodemanager = hadoop.start_nodemanager(cluster)
      local signal = cluster:shared_directory() .. "/stop-summing"
      local spark = team:start_spark(
        "client",
        hadoop.jars_of(cluster, "python") .. "/pyspark",
        SPARK_JOB:format(signal)
      )
      spark:wait_for("summing", 180)

      sort_through_faults(cluster, managers, team)

      cluster.conf:write("shared/stop-summing", "")
      team:succeed(spark)
      assert.equal(3, cluster:eval("#cluster.nodes"))
      assert.same(members, hbase:status().members)
      hbase:call("flex", "--component", "regionserver", "2", "--wait")
      cluster:wait_until(function()
        return use_hbase("read") == "1000 rows, 2 servers\n"
      end, 180)
    end)

    it(
      "TeraSort and heddle run come through under Kerberos, and the store is closed to others",
      function()
        local cluster = configure()
        Kdc.protect(cluster)
        cluster.site["hadoop.zk.acl"] = "sasl:rm:rwcda"
        cluster.site["hadoop.zk.server.principal"] = "zookeeper/localhost"
        managers, nodemanager =
          Managers.configure(cluster, { session_ms = 10000, has_own_cables = true }), nil
        cluster.jars = hadoop.jars_of(cluster, "hadoop")
        hadoop.start_hdfs(cluster)
        local team = Team.move_in(cluster)
        managers:start_all()
        cluster:start_agent({
          ["yarn.nodemanager.admin-env"] = "JAVA_TOOL_OPTIONS="
            .. cluster:environment().JAVA_TOOL_OPTIONS,
        })
        assert.matches(
          "its ACL denies access",
          select(2, managers.ensemble:read("/heddle/spec/log/0"))
        )

        sort_through_faults(cluster, managers, team)

        assert.matches(
          "active",
          hadoop.run(cluster, "yarn rmadmin", { "-getAllServiceState", user = "rm" })
        )
        assert.matches(
          "copied",
          cluster:heddle({
            "store",
            "export",
            "-Dyarn.resourcemanager.ha.id=rm1",
            cluster.conf.path .. "/backup",
          })
        )
      end
    )
  end
)

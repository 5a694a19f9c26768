-- MapReduce, Spark and YARN's tools, unmodified, on two stock NodeManagers and real HDFS.
local files = require("heddle.util.files")
local hadoop = require("spec.interop.hadoop")
local live = require("spec.support.live")
local process = require("spec.support.process")
local secure = require("spec.support.secure")
local services = require("spec.support.services")

local LEAGUE = "../shared/data/league/capacity-scheduler.xml"
local HOSTS = { "127.0.0.2", "127.0.0.3" }
local ROLL = "yarn.resourcemanager.%s-tokens.master-key-rolling-interval-secs"

-- Without the league's queues, the studio's play their part.
local TEAM = files.exists(LEAGUE)
    and { file = LEAGUE, user = "tim", own = "Duncan", other = "James" }
  or {
    file = "examples/studio/capacity-scheduler.xml",
    user = "rosa",
    own = "render",
    other = "denoise",
  }

describe("in a ResourceManager's place,", function()
  local cluster
  local nodemanagers = {}

  local function as_user(command, arguments)
    arguments.user = TEAM.user
    return hadoop.run(cluster, command, arguments)
  end

  local function start_example(name, ...)
    local arguments = {
      hadoop.jar("mapreduce-examples"),
      name,
      "-Dmapreduce.job.queuename=" .. TEAM.own,
      user = TEAM.user,
      ...,
    }
    return hadoop.start(cluster, "yarn jar", arguments)
  end

  local function succeed(job)
    assert(
      job:wait(400).status == 0,
      job:output():sub(-5000) .. cluster.manager:output():sub(-3000)
    )
    return job
  end

  local function app_of(job)
    return job:wait_for("Submitted application (application_[%d_]+)", 90)
  end

  -- Waits for a running container that passes a test in the REPL, and has a process.
  local function await_container(app, condition)
    local query =
      "cluster.containers:where(function(c) return c.app.id == %q and %s end):map(function(c) return {container = c.id, host = c.host} end)"
    local found
    cluster:wait_until(function()
      found = cluster:eval(query:format(app, condition))[1]
      return found and services.pid_of(found)
    end, 200)
    return found
  end

  local function kill_processes(container)
    process.run({
      "sh",
      "-c",
      'grep -lsz "^CONTAINER_ID=$0$" /proc/[0-9]*/environ | cut -d/ -f3 | xargs -r kill -9',
      container.container,
    })
  end

  local function start_nodemanager(index)
    local host, heat = HOSTS[index], cluster.conf.path .. "/heat" .. index
    files.write(heat, "#!/bin/sh\necho NODE_ATTRIBUTE:temperature,STRING,$(cat $0.celsius)")
    files.write(heat .. ".celsius", "40")
    process.run({ "chmod", "+x", heat })
    local options = {
      "-conf",
      files.absolute("examples/nodemanager/yarn-site.xml"),
      "-Dyarn.nodemanager.node-attributes.provider.script.path=" .. heat,
    }
    nodemanagers[index] = hadoop.start_nodemanager(cluster, options, host)
  end

  setup(function()
    cluster = live.configure({
      queue_file = TEAM.file,
      site = {
        ["yarn.log-aggregation-enable"] = true,
        ["yarn.node-labels.enabled"] = true,
        ["yarn.cluster.max-application-priority"] = 5,
        ["yarn.nm.liveness-monitor.expiry-interval-ms"] = 15000,
        ["yarn.resourcemanager.am.max-attempts"] = 3,
        ["yarn.resourcemanager.nodes.exclude-path"] = "excluded",
        ["yarn.resourcemanager.nodemanagers.heartbeat-interval-ms"] = 300,
        ["yarn.nodemanager.resource.memory-mb"] = 6144,
        ["yarn.resourcemanager.connect.retry-interval.ms"] = 500,
        ["yarn.client.nodemanager-connect.max-wait-ms"] = 2000, -- Else minutes, for a lost node.
        ["yarn.client.nodemanager-connect.retry-interval-ms"] = 500,
        ["ipc.client.connect.max.retries"] = 2,
        [ROLL:format("am-rm")] = 30,
        [ROLL:format("nm")] = 45,
      },
      files = { excluded = "" },
    })
    hadoop.start_hdfs(cluster)
    hadoop.run(cluster, "hdfs dfs", { "-chmod", "1777", "/" })
    hadoop.run(
      cluster,
      "hdfs dfs",
      { "-mkdir", "-p", "/user", "/tmp/logs", cluster.conf.path .. "/staging" }
    )
    hadoop.run(cluster, "hdfs dfs", { "-chmod", "-R", "1777", "/user", "/tmp" })
    as_user("hdfs dfs", { "-put", cluster.conf:write("words", "warp weft warp\n"), "/words" })
    cluster:start_manager()
    start_nodemanager(1)
    start_nodemanager(2)
  end)

  teardown(function()
    for _, nodemanager in ipairs(nodemanagers) do
      nodemanager:signal("sigkill") -- It would take 18 seconds to stop by itself.
    end
    cluster:stop()
  end)

  it("wordcount gives the right counts in its user's queue, and is refused in another", function()
    local app = app_of(succeed(start_example("wordcount", "/words", "/counts")))
    assert.equal("warp\t2\nweft\t1\n", as_user("hdfs dfs", { "-cat", "/counts/part-r-00000" }))
    local refused = start_example(
      "wordcount",
      "-Dmapreduce.job.queuename=" .. TEAM.other,
      "/words",
      "/refused"
    ):wait(90)
    assert.matches("User " .. TEAM.user .. " does not have permission to submit", refused:output())
    cluster:wait_until(function()
      return hadoop
        .try(cluster, "yarn logs", { "-applicationId", app, user = TEAM.user }).stdout
        :find("_000003 on .*LogAggregationType: AGGREGATED")
    end, 120)
  end)

  it("TeraSort validates after losing a task, its master, the manager and a node #full", function()
    succeed(start_example("teragen", "-Dmapreduce.job.maps=6", "60000", "/rows"))
    local job = start_example(
      "terasort",
      "-Dmapreduce.job.reduces=3",
      "-Dmapreduce.job.running.map.limit=2",
      "-Dmapreduce.am.max-attempts=3",
      "/rows",
      "/sorted"
    )
    local app = app_of(job)
    kill_processes(await_container(app, "not c.master"))
    kill_processes(await_container(app, "c.master"))
    await_container(app, "not c.master and c.app.attempt == 2")
    cluster:restart_manager()
    local master = await_container(app, "c.master")
    local victim = master.host == HOSTS[1] and 2 or 1
    local task = await_container(app, ("not c.master and c.host == %q"):format(HOSTS[victim]))
    nodemanagers[victim]:crash()
    kill_processes(task)
    succeed(job)
    assert.matches("is gone: LOST", cluster.manager.stderr)
    assert.equal(2, cluster:app(app).attempt)
    start_nodemanager(victim)
    succeed(start_example("teravalidate", "/sorted", "/verdict"))
    assert.matches("^checksum\t%x+\n$", as_user("hdfs dfs", { "-cat", "/verdict/part-r-00000" }))
  end)

  it(
    "a job's next containers follow a reload and a hot node, while the tools look on #full",
    function()
      local job = start_example("pi", "-Dmapreduce.job.running.map.limit=1", "200", "1")
      local app = app_of(job)
      local function next_hosts()
        local since = cluster:eval("now()")
        local query =
          "cluster.finished:where(function(c) return c.id:find(%q) and c.started > %f end):map('host')"
        local hosts
        cluster:wait_until(function()
          hosts = cluster:eval(query:format(app:sub(#"application" + 1), since))
          return #hosts >= 2
        end, 120)
        return { hosts[1], hosts[2] }
      end
      local master = await_container(app, "c.master")
      cluster.conf:write(
        "policies/only.lua",
        ("return { accepts = function(node) return node.host == %q end }"):format(HOSTS[2])
      )
      cluster:heddle({ "reload" })
      assert.same({ HOSTS[2], HOSTS[2] }, next_hosts())
      files.write(cluster.conf.path .. "/heat2.celsius", "99")
      cluster:wait_until(function()
        return cluster:eval(("cluster.nodes[%q].share"):format(HOSTS[2])) == 0
      end)
      os.remove(cluster.conf.path .. "/policies/only.lua")
      cluster:heddle({ "reload" })
      assert.same({ HOSTS[1], HOSTS[1] }, next_hosts())
      files.write(cluster.conf.path .. "/heat2.celsius", "40")

      local attempt = as_user("yarn applicationattempt", { "-list", app }):match(
        "(appattempt_[%d_]+)%s+RUNNING%s+" .. master.container
      )
      assert.matches(
        "AMContainer : " .. master.container,
        as_user("yarn applicationattempt", { "-status", attempt })
      )
      assert.matches(
        master.container .. ".*RUNNING",
        as_user("yarn container", { "-list", attempt })
      )
      assert.matches(
        "Host : " .. master.host,
        as_user("yarn container", { "-status", master.container })
      )
      as_user("yarn application", { "-appId", app, "-updatePriority", "3" })
      as_user("yarn application", { "-appId", app, "-updateLifetime", "1000" })
      local status = as_user("yarn application", { "-status", app })
      assert.matches("Application Priority : 3.*RemainingTime : %d%d%d%d?seconds", status)
      local page = secure.curl(
        cluster,
        job:wait_for("url to track the job: http://[^/]*(/proxy/%S+)") .. "ws/v1/mapreduce/jobs",
        { "-L" }
      )
      assert.matches('"name":"QuasiMonteCarlo".* 200$', page)
      hadoop
        .start(cluster, "yarn top", { "-rows", "30", "-cols", "200" })
        :wait_for("2 active.*1 running.*" .. app, 60)
      as_user("yarn application", { "-kill", app })
    end
  )

  for _, mode in ipairs({ "client", "cluster" }) do
    it(("Spark runs in %s mode #full"):format(mode), function()
      local home = hadoop.PYTHON .. "/pyspark"
      local script = cluster.conf:write(
        "sum.py",
        "from pyspark import SparkContext\ncontext = SparkContext()\nassert context.parallelize(range(1001), 4).sum() == 500500\ncontext.stop()\n"
      )
      local argv = {
        "bash",
        home .. "/bin/spark-submit",
        "--master",
        "yarn",
        "--deploy-mode",
        mode,
        "--queue",
        TEAM.own,
        "--num-executors",
        "2",
      }
      for key, value in pairs({
        ["yarn.jars"] = "local:" .. home .. "/jars/*",
        ["pyspark.python"] = "python3",
        ["driver.memory"] = "512m",
        ["executor.memory"] = "512m",
        ["ui.enabled"] = "false",
        ["yarn.appMasterEnv.SPARK_LOCAL_IP"] = "127.0.0.1",
        ["executorEnv.SPARK_LOCAL_IP"] = "127.0.0.1",
        ["executor.extraJavaOptions"] = "-XX:TieredStopAtLevel=1",
      }) do
        table.move({ "--conf", ("spark.%s=%s"):format(key, value) }, 1, 2, #argv + 1, argv)
      end
      table.insert(argv, script)
      local env = {
        HADOOP_CONF_DIR = cluster.conf.path,
        SPARK_HOME = home,
        SPARK_LOCAL_IP = "127.0.0.1",
        HADOOP_USER_NAME = TEAM.user,
        PYSPARK_PYTHON = "python3",
      }
      succeed(process.start(argv, { env = env, cwd = cluster.conf.path }))
      local app = table.remove(cluster:json({ "app", "list" }))
      cluster:wait_for_app(app.id, { type = "SPARK", final_status = "SUCCEEDED" })
    end)
  end

  it("rmadmin labels a node, and decommissions it gracefully #full", function()
    hadoop.run(cluster, "yarn rmadmin", { "-addToClusterNodeLabels", "ssd(exclusive=false)" })
    hadoop.run(cluster, "yarn rmadmin", { "-replaceLabelsOnNode", HOSTS[2] .. "=ssd" })
    assert.matches(
      "<ssd:exclusivity=false>",
      hadoop.run(cluster, "yarn cluster", { "--list-node-labels" })
    )
    local node = cluster:json({ "node", "status", HOSTS[2] })[1].id
    assert.matches("Node%-Labels : ssd", hadoop.run(cluster, "yarn node", { "-status", node }))
    assert.matches("root : root", hadoop.run(cluster, "yarn rmadmin", { "-getGroups", "root" }))
    cluster.conf:write("excluded", HOSTS[2] .. " # for repairs\n")
    hadoop.run(cluster, "yarn rmadmin", { "-refreshNodes", "-g", "60", "-client" })
    nodemanagers[2]:wait_for("Disallowed NodeManager", 60)
    assert.matches(
      node .. "%s+DECOMMISSIONED",
      hadoop.run(cluster, "yarn node", { "-list", "-all" })
    )
  end)
end)

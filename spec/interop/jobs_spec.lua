-- MapReduce, Spark and YARN's tools, unmodified, on two stock NodeManagers and real HDFS.
local Team = require("spec.interop.team")
local files = require("heddle.util.files")
local hadoop = require("spec.interop.hadoop")
local live = require("spec.support.live")
local process = require("spec.support.process")
local secure = require("spec.support.secure")

local TEAM = Team.QUEUES
local HOSTS = { "127.0.0.2", "127.0.0.3" }
local ROLL = "yarn.resourcemanager.%s-tokens.master-key-rolling-interval-secs"

describe("in a ResourceManager's place,", function()
  local cluster, team
  local nodemanagers = {}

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
    team = Team.move_in(cluster)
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
    local app = team:count_words("/counts")
    local refused = team
      :start_example("wordcount", "-Dmapreduce.job.queuename=" .. TEAM.other, "/words", "/refused")
      :wait(90)
    assert.matches("User " .. TEAM.user .. " does not have permission to submit", refused:output())
    cluster:wait_until(function()
      return hadoop
        .try(cluster, "yarn logs", { "-applicationId", app, user = TEAM.user }).stdout
        :find("_000003 on .*LogAggregationType: AGGREGATED")
    end, 120)
  end)

  it("TeraSort validates after losing a task, its master, the manager and a node #full", function()
    team:succeed(team:start_example("teragen", "-Dmapreduce.job.maps=6", "60000", "/rows"))
    local job = team:start_example(
      "terasort",
      "-Dmapreduce.job.reduces=3",
      "-Dmapreduce.job.running.map.limit=2",
      "-Dmapreduce.am.max-attempts=3",
      "/rows",
      "/sorted"
    )
    local app = Team.app_of(job)
    Team.kill_processes(team:await_container(app, "not c.master"))
    Team.kill_processes(team:await_container(app, "c.master"))
    team:await_container(app, "not c.master and c.app.attempt == 2")
    cluster:restart_manager()
    local master = team:await_container(app, "c.master")
    local victim = master.host == HOSTS[1] and 2 or 1
    local task = team:await_container(app, ("not c.master and c.host == %q"):format(HOSTS[victim]))
    nodemanagers[victim]:crash()
    Team.kill_processes(task)
    team:succeed(job)
    assert.matches("is gone: LOST", cluster.manager.stderr)
    assert.equal(2, cluster:app(app).attempt)
    start_nodemanager(victim)
    team:validate("/sorted")
  end)

  it(
    "a job's next containers follow a reload and a hot node, while the tools look on #full",
    function()
      local job = team:start_example("pi", "-Dmapreduce.job.running.map.limit=1", "200", "1")
      local app = Team.app_of(job)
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
      local master = team:await_container(app, "c.master")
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

      local attempt = team
        :run("yarn applicationattempt", { "-list", app })
        :match("(appattempt_[%d_]+)%s+RUNNING%s+" .. master.container)
      assert.matches(
        "AMContainer : " .. master.container,
        team:run("yarn applicationattempt", { "-status", attempt })
      )
      assert.matches(
        master.container .. ".*RUNNING",
        team:run("yarn container", { "-list", attempt })
      )
      assert.matches(
        "Host : " .. master.host,
        team:run("yarn container", { "-status", master.container })
      )
      team:run("yarn application", { "-appId", app, "-updatePriority", "3" })
      team:run("yarn application", { "-appId", app, "-updateLifetime", "1000" })
      local status = team:run("yarn application", { "-status", app })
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
      team:run("yarn application", { "-kill", app })
    end
  )

  for _, mode in ipairs({ "client", "cluster" }) do
    it(("Spark runs in %s mode #full"):format(mode), function()
      team:run_spark(mode, hadoop.PYTHON .. "/pyspark")
    end)
  end

  it("wordcount goes on while refreshQueues changes to the FairScheduler #full", function()
    local job = team:start_example("wordcount", "/words", "/fair-counts")
    local app = cluster:wait_until(function()
      local report = cluster:app(Team.app_of(job))
      return report.containers > 0 and report
    end, 90)
    local queues = ""
    for name in app.queue:reverse():gmatch("[^.]+") do
      queues = ('<queue name="%s">%s</queue>'):format(name:reverse(), queues)
    end
    local site = files.read(cluster.conf.path .. "/yarn-site.xml", 1)
    local class =
      "<property><name>yarn.resourcemanager.scheduler.class</name><value>FairScheduler</value></property>"
    cluster.conf:write("fair-scheduler.xml", "<allocations>" .. queues .. "</allocations>")
    cluster.conf:write("yarn-site.xml", (site:gsub("</configuration>", class .. "%0")))
    hadoop.run(cluster, "yarn rmadmin", { "-refreshQueues" })
    assert.equal("fair", cluster:eval("cluster.queues.root.policy"))
    team:succeed(job)
    assert.equal("root." .. TEAM.own, cluster:app(team:count_words("/on-demand-counts")).queue)
    cluster.conf:write("yarn-site.xml", site)
    cluster:heddle({ "rollback" })
  end)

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

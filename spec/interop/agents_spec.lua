-- MapReduce, Spark and DistributedShell, unmodified, on two of Heddle's agents and real HDFS.
local Team = require("spec.interop.team")
local files = require("heddle.util.files")
local hadoop = require("spec.interop.hadoop")
local live = require("spec.support.live")
local mounts = require("spec.support.mounts")
local process = require("spec.support.process")
local text = require("heddle.util.text")

local HOSTS = { "127.0.0.2", "127.0.0.3" }

-- From the output of strace, the disks that each container's processes have touched. Those are its
-- supervisor, which is known by the directory that it makes, and all that descend from that.
local function disks_by_container(trace)
  local parents, containers, touched = {}, {}, {}
  for pid, call in trace:gmatch("(%d+) +([^\n]*)") do
    local child = (call:find("^[^(]*clone") or call:find("^[^(]*fork")) and call:match("= (%d+)$")
    parents[child or ""] = pid
    containers[pid] = containers[pid] or call:match('^mkdir%(".-/local/(container_[%w_]+)"')
  end
  for pid, call in trace:gmatch("(%d+) +([^\n]*)") do
    while parents[pid] and not containers[pid] do
      pid = parents[pid]
    end
    for disk in (containers[pid] and call or ""):gmatch("/(disk[%d.-]+)/local") do
      touched[containers[pid]] = touched[containers[pid]] or {}
      touched[containers[pid]][disk] = true
    end
  end
  return touched
end

describe("with no NodeManager,", function()
  if not mounts.are_allowed() then
    pending("needs root")
    return
  end
  local cluster, team
  local disks = {}

  local function start_agent(host)
    local own = {}
    for index = 1, 3 do
      own[index] = mounts.tmpfs(("%s/disk%d-%s"):format(cluster.conf.path, index, host), "256m")
        .. "/local"
      table.insert(disks, own[index])
    end
    cluster:start_agent({
      ["yarn.nodemanager.hostname"] = host,
      ["yarn.nodemanager.local-dirs"] = table.concat(own, ","),
    })
  end

  local function start_terasort(output)
    local job = team:start_example(
      "terasort",
      "-Dmapreduce.job.reduces=3",
      "-Dmapreduce.job.running.map.limit=2",
      "/rows",
      output
    )
    return job, Team.app_of(job)
  end

  -- Its output is then on that host.
  local function await_ended_map(app, host)
    local query = "#cluster.finished:where(function(c) return c.id:find(%q) and c.host == %q end)"
    cluster:wait_until(function()
      return cluster:eval(query:format(app:sub(#"application" + 1), host)) > 0
    end, 120)
  end

  setup(function()
    cluster = live.configure({
      queue_file = Team.QUEUES.file,
      site = {
        ["yarn.nm.liveness-monitor.expiry-interval-ms"] = 10000,
        ["yarn.nodemanager.resource.memory-mb"] = 6144,
        ["yarn.client.nodemanager-connect.max-wait-ms"] = 5000, -- Else minutes, for a lost node.
        ["yarn.client.nodemanager-connect.retry-interval-ms"] = 500,
        ["ipc.client.connect.max.retries"] = 2,
      },
    })
    cluster.jars = hadoop.jars_of(cluster, "hadoop")
    hadoop.start_hdfs(cluster)
    team = Team.move_in(cluster)
    cluster:start_manager()
    start_agent(HOSTS[1])
    start_agent(HOSTS[2])
  end)

  teardown(function()
    mounts.unmount_all()
    cluster:stop()
  end)

  it(
    "wordcount gives the right counts, touches one disk for each task, and leaves only logs",
    function()
      local trace = cluster.conf.path .. "/trace"
      local pids = cluster.agents[1].pid .. "," .. cluster.agents[2].pid
      local strace = process.start({
        "strace",
        "-f",
        "-y",
        "-e",
        "trace=%file,%process",
        "-o",
        trace,
        "-p",
        pids,
      })
      strace:wait_for("attached.*attached")
      local app = team:count_words("/counts")
      strace:signal("sigterm"):wait()

      local touched = disks_by_container(files.read(trace, 200))
      assert.equal(3, #text.sorted_keys(touched))
      for container, own in pairs(touched) do
        assert.equal(1, #text.sorted_keys(own), container)
      end
      assert.matches(
        "Map%-Reduce Framework",
        cluster:heddle({ "logs", "--name", "syslog", text.sorted_keys(touched)[2] })
      )
      cluster:wait_until(function()
        local search = { "find", unpack(disks) }
        table.move(
          { cluster.conf.path .. "/state", "-name", app .. "*" },
          1,
          3,
          #search + 1,
          search
        )
        return process.run(search).stdout == ""
      end)
    end
  )

  it("DistributedShell runs a script of its user's #full", function()
    local script =
      cluster.conf:write("greet.sh", 'echo "$1 from $USER in $GREETING" && test -d "$LOCAL_DIRS"')
    local job = team:start_shell(
      "-num_containers",
      "2",
      "-shell_script",
      script,
      "-shell_args",
      "hello",
      "-shell_env",
      "GREETING=$NM_HOST"
    )
    local app = Team.app_of(team:succeed(job))
    assert.matches("hello from " .. Team.QUEUES.user .. " in 127", cluster:heddle({ "logs", app }))
  end)

  it("TeraSort loses no map to an agent's restart #full", function()
    team:succeed(team:start_example("teragen", "-Dmapreduce.job.maps=6", "60000", "/rows"))
    local job, app = start_terasort("/sorted")
    for index, host in ipairs(HOSTS) do
      await_ended_map(app, host)
      cluster.agents[index]:crash()
      cluster:replace_agent(index):wait_for("is registered")
    end
    assert.not_matches("Too [Mm]any fetch", team:succeed(job):output())
    assert.matches("Failed Shuffles=0", job:output())
    team:validate("/sorted")
  end)

  for _, mode in ipairs({ "client", "cluster" }) do
    it(("Spark runs in %s mode #full"):format(mode), function()
      team:run_spark(mode, hadoop.jars_of(cluster, "python") .. "/pyspark")
    end)
  end

  it("TeraSort runs again the maps of an agent that is lost #full", function()
    local job, app = start_terasort("/sorted-again")
    local victim = team:await_container(app, "c.master").host == HOSTS[1] and 2 or 1
    await_ended_map(app, HOSTS[victim])
    cluster.agents[victim]:crash()
    team:succeed(job)
    assert.matches("is gone: LOST", cluster.manager.stderr)
    assert.is_true(tonumber(job:output():match("Launched map tasks=(%d+)")) > 6)
    team:validate("/sorted-again")
  end)

  it("TeraSort shuffles between an agent and a stock NodeManager #full", function()
    local nodemanager = hadoop.start_nodemanager(cluster, {}, "127.0.0.4")
    finally(function()
      nodemanager:signal("sigkill")
    end)
    local job, app = start_terasort("/sorted-mixed")
    assert.matches("Failed Shuffles=0", team:succeed(job):output())
    local hosts =
      "cluster.finished:where(function(c) return c.id:find(%q) and not c.master end):group('host')"
    assert.equal(2, #cluster:eval(hosts:format(app:sub(#"application" + 1))))
    team:validate("/sorted-mixed")
  end)
end)

local json = require("heddle.util.json")
local live = require("spec.support.live")
local secure = require("spec.support.secure")

local CLASS = "yarn.resourcemanager.scheduler.class"
local FAIR = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler"

local function allocations(percent)
  local file = [[<allocations>
    <queue name="a"><maxResources>%s%%</maxResources><maxRunningApps>1</maxRunningApps></queue>
    <queue name="b"><weight>3</weight></queue>
  </allocations>]]
  return file:format(percent)
end

describe("a live cluster under the FairScheduler", function()
  local cluster

  local function sleepers(queue)
    return cluster:detach({ "--queue", queue, "-n", "9", "--", "sleep", "600" })
  end

  after_each(function()
    cluster:stop()
  end)

  it("reads its file again when that changes, and nothing else, and reports its shares", function()
    cluster = live.cluster({
      site = { [CLASS] = FAIR },
      files = { ["fair-scheduler.xml"] = allocations(20) },
    })
    local job, held = sleepers("a"), sleepers("a")
    cluster:wait_for_app(job, { containers = 2 })
    assert.matches(
      "root.a has reached its limit of 1 running applications",
      cluster:heddle({ "why", held })
    )

    cluster.conf:write("policies/half_edited.lua", "return {")
    cluster.conf:write("fair-scheduler.xml", allocations("many"))
    cluster.manager:wait_for("is refused: %S*fair%-scheduler.xml:2: <maxResources> must be like")
    cluster.conf:write("fair-scheduler.xml", allocations(40))
    cluster:wait_for_app(job, { containers = 4 })

    assert.matches(
      "root.a +RUNNING +fair +1 +2560 +4096 +40%% +4096 +2",
      cluster:heddle({ "queue", "list" })
    )
    assert.matches("steady_fair_share", cluster:heddle({ "repl", "-e", "cluster.queues" }):lower())
    local metrics = secure.curl(cluster, "/metrics")
    assert.matches('queue_fair_share_memory_bytes{queue="root.a"} 4294967296', metrics, 1, true)
    assert.matches(
      'queue_steady_fair_share_memory_bytes{queue="root.b"} 8053063680',
      metrics,
      1,
      true
    )
    local info = json.decode(secure.curl(cluster, "/ws/v1/cluster/scheduler"):match("^(.*) 200$"))
    local queue = info.scheduler.schedulerInfo.rootQueue.childQueues.queue[1]
    assert.same(
      { "root.a", 1, 1, 1 },
      { queue.queueName, queue.maxApps, queue.numActiveApps, queue.numPendingApps }
    )
    assert.same({ 4096, 2560 }, { queue.fairResources.memory, queue.steadyFairResources.memory })

    -- The half-edited script refuses the files, so the stored generation is what goes on.
    cluster:restart_manager()
    cluster:wait_for_node({ containers = 4 })
    assert.same(
      { 40, 0 },
      { cluster:eval("cluster.queues.a.maximum"), cluster:app(held).containers }
    )
  end)

  it("can be tried, reloaded and rolled back under running jobs", function()
    cluster = live.cluster({
      queues = { ["root.queues"] = "a,b", ["root.a.capacity"] = 10, ["root.b.capacity"] = 90 },
      files = { ["fair-scheduler.xml"] = allocations(50) },
    })
    local job = sleepers("a")
    cluster:wait_for_app(job, { containers = 1 })
    cluster.site[CLASS] = FAIR
    cluster.conf:write_xml("yarn-site.xml", cluster.site)
    assert.matches(
      job .. "%s+%S+%s+root.a%s+4%s+user limit",
      cluster:heddle({ "reload", "--dry-run" })
    )
    local runs = cluster:json({
      "sim",
      "--live",
      "--task-time",
      "1m",
      "--tick",
      "1s",
      "--compare",
      cluster.conf.path,
    })
    assert.near(9 * 60, runs[1].span, 10)
    assert.near(2 * 60, runs[2].span, 3)

    local reload = cluster:try({ "reload" })
    assert.matches("how vcores are counted.* when the manager restarts", reload.stderr)
    cluster:wait_for_app(job, { containers = 5 })
    cluster:heddle({ "rollback" })
    assert.matches("user limit", cluster:heddle({ "why", job }))
    assert.equal(5, cluster:app(job).containers)
  end)
end)

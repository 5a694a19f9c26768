-- The last release's manager and agent give way to this one's, while work goes on.
local files = require("heddle.util.files")
local live = require("spec.support.live")
local rpc = require("spec.support.hadoop_rpc")
local services = require("spec.support.services")

local RELEASED = files.absolute("build/released/build/heddle")

describe("a cluster of the last release #full", function()
  if not files.exists(RELEASED) then
    return pending("needs the release's commit; see tools/released.sh")
  end

  it("keeps its applications, containers and services through an upgrade", function()
    local cluster = live.configure({ files = { ["policies/own.lua"] = "return {}" } })
    finally(function()
      cluster:stop()
    end)
    local current, shared = cluster.executable, cluster:shared_directory()
    cluster.executable = RELEASED
    cluster:start_manager()
    services.add_agent(cluster, 1)

    local ended = cluster:detach({ "--", "sh", "-c", "echo over; exit 3" })
    cluster:wait_for_app(ended, { state = "FINISHED" })
    local task = 'echo ran >>"$0/runs"; until test -e "$0/go"; do sleep 0.1; done; echo done'
    local job = cluster:detach({ "-n", "2", "--", "sh", "-c", task, shared })
    rpc.master(cluster, "ann")
    local service = services.named(cluster, "web")
    service:run("create", services.arguments({ web = { command = "sleep 1000" } }, "--wait", "1m"))
    local member = service:status().members[1]
    local pid = services.pid_of(member)
    cluster:wait_until(function()
      return files.exists(shared .. "/runs") and files.read(shared .. "/runs", 1) == "ran\nran\n"
    end)
    cluster:heddle({ "node", "drain", services.host(1) })
    local before = cluster:json({ "app", "list", "--all" })

    local function check_all_is_there()
      local node = cluster:wait_for_node({ state = "DRAINING", containers = 3 })
      cluster:wait_until(function()
        return cluster:json({ "node", "status", node.id })[1].last_heard > node.last_heard
      end)
      for index, app in ipairs(cluster:json({ "app", "list", "--all" })) do
        app.memory_seconds, app.vcore_seconds =
          before[index].memory_seconds, before[index].vcore_seconds
        for field, value in pairs(before[index]) do -- A later release may have more.
          assert.same(value, app[field], field)
        end
      end
      assert.same({ member, pid }, { service:status().members[1], services.pid_of(member) })
    end

    cluster.manager:signal("sigterm"):wait()
    cluster.executable = current
    cluster:start_manager()
    check_all_is_there()

    cluster.agents[1]:crash()
    cluster:replace_agent(1):wait_for("is registered")
    check_all_is_there()

    assert.equal("over\n", cluster:heddle({ "logs", ended }))
    cluster.conf:write("shared/go", "")
    cluster:wait_for_app(job, { final_status = "SUCCEEDED" })
    assert.equal("ran\nran\n", files.read(shared .. "/runs", 1))
    service:run("freeze", "--wait", "1m")
    cluster:heddle({ "node", "resume", services.host(1) })
    service:run("thaw", "--wait", "1m")
    assert.equal("STABLE", service:status().state)
  end)
end)

-- docs/migration.md, followed on one configuration directory and one NodeManager.
local hadoop = require("spec.interop.hadoop")
local live = require("spec.support.live")

describe("moving from the real ResourceManager #full", function()
  it("keeps the NodeManager, stops what was left running, and can be undone", function()
    local cluster = live.configure({ queue_file = "examples/studio/capacity-scheduler.xml" })
    local jar, nodemanager = hadoop.jar("yarn-applications-distributedshell"), nil
    finally(function()
      for _, child in ipairs(cluster.processes) do
        child:signal(child == cluster.manager and "sigterm" or "sigkill")
      end
      cluster:stop()
    end)

    local function start_shell(command)
      local arguments = {
        jar,
        "-jar",
        jar,
        "-queue",
        "render",
        "-master_memory",
        "512",
        "-shell_command",
        command,
        user = "rosa",
      }
      return hadoop.start(cluster, "yarn jar", arguments)
    end
    local function run_shell()
      local job = start_shell("true"):wait(180)
      assert(job.status == 0, job:output():sub(-3000) .. nodemanager:output():sub(-3000))
    end

    hadoop.configure(cluster)
    local resourcemanager = hadoop.start(cluster, "yarn resourcemanager", {})
    nodemanager = hadoop.start_nodemanager(cluster)
    local left_running = start_shell("sleep 600")
    local task =
      nodemanager:wait_for("(container_[%d_]+_000002) transitioned from %u+ to RUNNING", 90)
    left_running:crash()
    resourcemanager:crash()

    cluster:start_manager()
    nodemanager:wait_for(task .. " transitioned from [%u_]+ to DONE", 90)
    run_shell()

    cluster.manager:signal("sigterm"):wait()
    hadoop.start(cluster, "yarn resourcemanager", {})
    run_shell()
  end)
end)

local files = require("heddle.util.files")
local hadoop = require("spec.interop.hadoop")
local live = require("spec.support.live")

describe("a stock NodeManager", function()
  local cluster, nodemanager

  local function distributed_shell(user, ...)
    local jar = hadoop.jar("yarn-applications-distributedshell")
    return hadoop.try(
      cluster,
      "yarn jar",
      { jar, "-jar", jar, "-queue", "render", "-master_memory", "512", user = user, ... }
    )
  end

  local function last_app()
    return table.remove(cluster:json({ "app", "list" }))
  end

  setup(function()
    cluster = live.cluster({ queue_file = "examples/studio/capacity-scheduler.xml", agents = 0 })
    hadoop.configure(cluster)
    nodemanager = hadoop.start_nodemanager(cluster)
  end)

  teardown(function()
    nodemanager:signal("sigkill") -- It would take 18 seconds to stop by itself.
    cluster:stop()
  end)

  it("runs a job of `heddle run`, whose arguments reach it untouched", function()
    local awkward = [[it's "$HOME" `id` {{X}} <LOG_DIR> 100% \n]]
    local script = 'printf "%s\\n" "$1"; echo "task $HEDDLE_TASK" >&2; exit 3'
    local result = cluster:try({
      "run",
      "--queue",
      "render",
      "--",
      "sh",
      "-c",
      script,
      "sh",
      awkward,
      user = "rosa",
    })
    assert.equal(awkward .. "\n", result.stdout)
    assert.matches("^task 1\n", result.stderr)
    assert.equal(3, result.status)
  end)

  it("runs DistributedShell, master and all", function()
    local marks = cluster.conf.path .. "/marks"
    files.make_directory(marks)
    local result =
      distributed_shell("rosa", "-num_containers", "2", "-shell_command", "mktemp -p " .. marks)
    assert.equal(0, result.status, result:output())
    assert.equal(2, #files.list(marks))
    cluster:wait_for_app(
      last_app().id,
      { final_status = "SUCCEEDED", containers = 0, queue = "root.production.render" }
    )
  end)

  it("is refused DistributedShell for a user whom the ACLs do not name #full", function()
    local result = distributed_shell("dana", "-shell_command", "true")
    assert.not_equal(0, result.status)
    assert.matches(
      "User dana cannot submit applications to queue root.production.render",
      result:output()
    )
  end)

  it("runs MapReduce #full", function()
    cluster.conf:write("input/text", "warp weft warp\n")
    local path = "file://" .. cluster.conf.path
    hadoop.run(cluster, "yarn jar", {
      hadoop.jar("mapreduce-examples"),
      "wordcount",
      "-Dmapreduce.job.queuename=render",
      path .. "/input",
      path .. "/output",
      user = "rosa",
    })
    assert.equal("warp\t2\nweft\t1\n", files.read(cluster.conf.path .. "/output/part-r-00000", 1))
  end)
end)

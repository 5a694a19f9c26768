local hadoop = require("spec.interop.hadoop")
local live = require("spec.support.live")
local process = require("spec.support.process")

describe("a job's files in HDFS #full", function()
  local cluster, namenode

  local function dfs(...)
    hadoop.run(cluster, "hdfs dfs", { "-fs", cluster.file_system, ... })
  end

  local function opens()
    return select(2, namenode:output():gsub("cmd=open", ""))
  end

  setup(function()
    cluster = live.configure({})
    hadoop.configure(cluster)
    namenode, cluster.file_system = hadoop.start_hdfs(cluster)
    cluster:start_manager()
    cluster:start_agent()
    cluster.conf:write("jobs/50% a+b é", "warp\n")
    cluster.conf:write("jobs/private", "secret\n")
    process.run({ "tar", "czf", "jobs/all.tgz", "jobs/private" }, { cwd = cluster.conf.path })
    dfs("-put", cluster.conf.path .. "/jobs", "/")
    dfs("-chmod", "600", "/jobs/private")
  end)

  teardown(function()
    cluster:stop()
  end)

  it("are fetched once for all its tasks, and again when they have changed", function()
    local job = {
      "run",
      "-n",
      "3",
      "--file",
      "hdfs:///jobs/50% a+b é#note",
      "--",
      "cat",
      "note",
      user = "ann",
    }
    assert.equal("warp\nwarp\nwarp\n", cluster:heddle(job))
    cluster:heddle(job)
    local once = opens()
    assert.is_true(once == 1 or once == 2) -- The NameNode and the DataNode each look it up.
    dfs("-appendToFile", cluster.conf:write("more", "weft\n"), "/jobs/50% a+b é")
    assert.equal(("warp\nweft\n"):rep(3), cluster:heddle(job))
  end)

  it("are unpacked", function()
    local archive = cluster.file_system .. "/jobs/all.tgz#all"
    assert.equal(
      "secret\n",
      cluster:heddle({ "run", "--archive", archive, "--", "cat", "all/jobs/private" })
    )
  end)

  it("are read with the user's rights", function()
    local complaint =
      cluster:refused({ "run", "--file", "hdfs:///jobs/private", "--", "true", user = "ann" })
    assert.matches("HDFS does not let ann read it", complaint)
    assert.matches(
      "does not exist",
      cluster:refused({ "run", "--file", "hdfs:///none", "--", "true" })
    )
  end)
end)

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

describe("a job's file in an HDFS with two NameNodes #full", function()
  local cluster, namenodes

  -- Each name is new to the agent's cache.
  local function put(name, replicas)
    local copies = "-Ddfs.replication=" .. replicas
    hadoop.run(cluster, "hdfs dfs", { copies, "-put", cluster.conf:write("note", "warp\n"), name })
    return { "run", "--file", ("hdfs://pair%s#note"):format(name), "--", "cat", "note" }
  end

  setup(function()
    cluster = live.configure({ site = { ["heddle.agent.hdfs-patience-ms"] = 120000 } })
    namenodes = hadoop.start_hdfs_pair(cluster)
    hadoop.run(cluster, "hdfs haadmin", { "-transitionToActive", "one" })
    cluster:start_manager()
    cluster:start_agent()
  end)

  teardown(function()
    cluster:stop()
  end)

  it("is not taken from there if its URL names another", function()
    put("/namesake", 1)
    local job = { "run", "--file", "hdfs://127.0.0.9/namesake", "--", "true" }
    assert.matches("127.0.0.9:9870", cluster:refused(job))
  end)

  it("is fetched past a dead DataNode", function()
    local doomed, jobs = hadoop.add_datanode(cluster, "127.0.0.5"), {}
    for index = 1, 8 do -- The NameNode may name either.
      jobs[index] = put("/twice-" .. index, 2)
    end
    doomed:crash()
    for _, job in ipairs(jobs) do
      assert.equal("warp\n", cluster:heddle(job))
    end
  end)

  it("is fetched once the other NameNode has taken over", function()
    cluster:heddle({ "node", "drain", cluster.agents[1].id })
    local job = cluster:start(put("/late", 1))
    local app = job:wait_for("application_[%d_]+")
    namenodes[1]:crash()
    cluster:heddle({ "node", "resume", cluster.agents[1].id })
    cluster:wait_for_app(app, { containers = 1 })
    hadoop.run(cluster, "hdfs haadmin", { "-transitionToActive", "--forceactive", "two" })
    assert.equal("warp\n", job:wait(120).stdout)
  end)
end)

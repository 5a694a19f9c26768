-- A stock NodeManager at a site that has turned on more of Hadoop than the defaults do.
local hadoop = require("spec.interop.hadoop")
local live = require("spec.support.live")
local process = require("spec.support.process")
local Team = require("spec.interop.team")

local TIMELINE = "org.apache.hadoop.yarn.server.timelineservice."

describe("with RPC encrypted, the timeline service and reported labels, #full", function()
  local cluster, team, nodemanager

  setup(function()
    cluster = live.configure({
      queue_file = Team.QUEUES.file,
      site = {
        ["hadoop.rpc.protection"] = "privacy",
        ["yarn.node-labels.enabled"] = true,
        ["yarn.node-labels.configuration-type"] = "distributed",
        ["yarn.timeline-service.enabled"] = true,
        ["yarn.timeline-service.version"] = "2.0f",
        ["yarn.timeline-service.writer.class"] = TIMELINE .. "storage.FileSystemTimelineWriterImpl",
        ["yarn.timeline-service.fs-writer.root-dir"] = "/entities",
        ["mapreduce.job.emit-timeline-data"] = true,
      },
    })
    hadoop.start_hdfs(cluster)
    cluster.conf:write("webapps/timeline/.keep", "")
    team = Team.move_in(cluster)
    cluster:start_manager()
    nodemanager = hadoop.start_nodemanager(cluster, {
      "-Dyarn.nodemanager.aux-services=mapreduce_shuffle,timeline_collector",
      ("-Dyarn.nodemanager.aux-services.timeline_collector.class=%scollector.PerNodeTimelineCollectorsAuxService"):format(
        TIMELINE
      ),
      "-Dyarn.nodemanager.collector-service.address=127.0.0.2:" .. process.free_port(),
      "-Dyarn.timeline-service.collector.bind-host=127.0.0.1",
      "-Dyarn.nodemanager.node-labels.provider=script",
      "-Dyarn.nodemanager.node-labels.provider.fetch-interval-ms=500",
      "-Dyarn.nodemanager.node-labels.provider.script.path=/bin/cat",
      "-Dyarn.nodemanager.node-labels.provider.script.opts=" .. cluster.conf:write("label", ""),
    })
  end)

  teardown(function()
    nodemanager:signal("sigkill")
    cluster:stop()
  end)

  it("wordcount finds its collector, and is filed under its flow", function()
    local app = team:count_words("/counts")
    local listing = team:run("hdfs dfs", { "-ls", "-C", "-R", "/entities" })
    assert.matches("/word count/1/%d+/" .. app .. "/MAPREDUCE_JOB/job_", listing)
  end)

  it("a node takes the label that its NodeManager reports, and loses it", function()
    local node = cluster:json({ "node", "list" })[1]
    hadoop.run(cluster, "yarn rmadmin", { "-addToClusterNodeLabels", "CORE" })
    cluster.conf:write("label", "NODE_PARTITION:CORE\n")
    cluster:wait_for_node({ label = "CORE" }, node)
    cluster:restart_manager()
    cluster.manager:wait_for("node %S+ joined", 120)
    cluster:wait_for_node({ label = "CORE" }, node)
    cluster.conf:write("label", "")
    cluster:wait_until(function()
      return cluster:json({ "node", "list" })[1].label ~= "CORE"
    end)
  end)
end)

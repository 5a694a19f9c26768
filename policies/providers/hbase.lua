--- HBase 2.6. Region servers do not wait for the master, which is not up until it has one of them.
local formats = require("providers.lib.formats")
local java = require("providers.lib.java")
local site = require("providers.lib.site")

--- For each role: its word for bin/hbase, its class, and the keys of its two ports.
local DAEMONS = {
  master = { "master", "master.HMaster", "hbase.master.port", "hbase.master.info.port" },
  regionserver = {
    "regionserver",
    "regionserver.HRegionServer",
    "hbase.regionserver.port",
    "hbase.regionserver.info.port",
  },
  rest = { "rest", "rest.RESTServer", "hbase.rest.port", "hbase.rest.info.port" },
  thrift = {
    "thrift",
    "thrift.ThriftServer",
    "hbase.regionserver.thrift.port",
    "hbase.thrift.info.port",
  },
  thrift2 = {
    "thrift2",
    "thrift2.ThriftServer",
    "hbase.regionserver.thrift.port",
    "hbase.thrift.info.port",
  },
}

local FLAGS =
  "-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true -XX:+ExitOnOutOfMemoryError"
for package in
  ("java.io java.nio sun.nio.ch java.lang java.lang.reflect java.util java.util.concurrent jdk.internal.ref jdk.internal.misc"):gmatch(
    "%S+"
  )
do
  FLAGS = ("%s --add-opens=java.base/%s=ALL-UNNAMED"):format(FLAGS, package)
end

local OUTDATED = { SecureBulkLoadEndpoint = "HBase 2 does that itself" }

--- bin/hbase reads this file only from the directory that it is given, and insists on JAVA_HOME.
local ENVIRONMENT = [[
heddle_heap=$HBASE_HEAPSIZE heddle_logs=$HBASE_LOG_DIR
if [ -f "$HEDDLE_HOME/conf/hbase-env.sh" ]; then . "$HEDDLE_HOME/conf/hbase-env.sh"; fi
export HBASE_HEAPSIZE=$heddle_heap HBASE_LOG_DIR=$heddle_logs
]]
local FIND_JAVA = [[

export JAVA_HOME="${JAVA_HOME:-$(dirname "$(dirname "$(readlink -f "$(command -v java)")")")}"
]]

local METRICS = "/jmx?qry=Hadoop:service=HBase,name="

--- Regions are in transition for a moment whenever the balancer runs.
local STUCK_MS = 5000

---@param instances integer
---@param aliases string[]
---@param metrics? string # The beans that show its health.
---@param after? string[]
---@return heddle.Role
local function role(instances, aliases, metrics, after)
  return {
    instances = instances,
    memory = 1024,
    aliases = aliases,
    after = after,
    ports = { "rpc", "web" },
    ready = { port = "rpc" },
    health = metrics and { port = "web", path = METRICS .. metrics },
  }
end

---@type heddle.Provider
local provider = {
  zookeeper = true,
  needs_data = true,
  roles = {
    master = role(1, { "HBASE_MASTER" }, "Master,sub=*"),
    regionserver = role(2, { "HBASE_REGIONSERVER", "worker" }, "RegionServer,sub=Server"),
    rest = role(0, { "HBASE_REST" }, nil, { "master" }),
    thrift = role(0, { "HBASE_THRIFT" }, nil, { "master" }),
    thrift2 = role(0, { "HBASE_THRIFT2" }, nil, { "master" }),
  },
}

--- The instance's own roots come after the base directory, which instances share.
---@param service heddle.Service
---@param options table<string, string>
---@return table<string, any>
local function settings_of(service, options)
  local own = {
    ["hbase.cluster.distributed"] = true,
    ["hbase.rootdir"] = service.data .. "/hbase",
    ["hbase.zookeeper.quorum"] = service.zookeeper,
    ["zookeeper.znode.parent"] = service.zookeeper_root,
    ["hbase.unsafe.stream.capability.enforce"] = service.data:find("^file:") and "false",
  }
  local chosen = site.of_main_file(options, "hbase-site", "")
  site.drop(chosen, OUTDATED)
  return site.merge(service.base["hbase-site.xml"], own, chosen)
end

function provider.launch(task)
  local word, class, rpc_key, web_key = unpack(DAEMONS[task.role])
  local files, heap =
    java.files(task), java.heap(task, ("site.hbase-env.hbase_%s_heapsize"):format(task.role))
  local local_settings = {
    ["hbase.tmp.dir"] = task.work .. "/tmp",
    ["hbase.assignment.rit.chore.interval.msec"] = 1000, -- It updates the metrics that `judge` reads.
    ["hbase.master.hostname"] = task.host,
    ["hbase.unsafe.regionserver.hostname"] = task.host,
    [("hbase.%s.ipc.address"):format(task.role)] = task.host,
    [("hbase.%s.info.bindAddress"):format(task.role)] = task.host,
  }
  local ports = { [rpc_key] = task.ports.rpc, [web_key] = task.ports.web }
  files["conf/hbase-site.xml"] =
    formats.xml(site.merge(local_settings, settings_of(task.service, task.options), ports))
  files["conf/hbase-env.sh"] = (files["conf/hbase-env.sh"] or ENVIRONMENT) .. FIND_JAVA
  for _, folder in ipairs({ task.role, "static" }) do
    files[("stubs/hbase-webapps/%s/index.html"):format(folder)] = "" -- The jars lack these.
  end
  return {
    command = { task.home .. "/bin/hbase", "--config", task.work .. "/conf", word, "start" },
    otherwise = java.command(
      task,
      ("-Xmx%s %s"):format(heap, FLAGS),
      "org.apache.hadoop.hbase." .. class,
      { "start" }
    ),
    env = {
      HBASE_HEAPSIZE = heap,
      HBASE_LOG_DIR = task.logs,
      HBASE_OPTS = task.options["jvm.opts"],
    },
    files = files,
  }
end

--- The master speaks for the whole database, unless it only stands by.
function provider.judge(role_name, page)
  local function metric(name)
    return tonumber(page:match('"' .. name .. '"%s*:%s*(%d+)')) or 0
  end
  if role_name ~= "master" then
    return not page:find('"regionCount"') and "it has not joined a master" or nil
  elseif page:find('"tag.isActiveMaster"%s*:%s*"false"') then
    return nil
  elseif metric("masterFinishedInitializationTime") == 0 then
    return "it has not finished starting"
  elseif metric("numRegionServers") == 0 then
    return "it has no region server"
  elseif
    metric("ServerCrashSubmittedCount")
    > metric("ServerCrashTime_num_ops") + metric("ServerCrashFailedCount")
  then
    return "it is recovering the regions of a server that has gone"
  elseif metric("ritCount") > 0 and metric("ritOldestAge") > STUCK_MS then
    return ("%d regions are in transition"):format(metric("ritCount"))
  end
end

function provider.publish(service)
  local settings = settings_of(service, service.options)
  for key, value in pairs(settings) do
    settings[key] = not tostring(value):find("${AGENT_", 1, true) and value or nil
  end
  return java.with_hdfs(service, { ["hbase-site.xml"] = formats.xml(settings) })
end

return provider

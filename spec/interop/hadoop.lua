-- Stock Hadoop's commands and daemons, pointed at a live Heddle cluster. tools/interop.sh fetches
-- the jars.
local process = require("spec.support.process")

local hadoop = {}

local JARS = assert(os.getenv("HADOOP_JARS"), "run these specs with make interop")
local VERSION = "3.4.2"

local MAIN_CLASSES = {
  ["hdfs datanode"] = "hdfs.server.datanode.DataNode",
  ["hdfs dfs"] = "fs.FsShell",
  ["hdfs namenode"] = "hdfs.server.namenode.NameNode",
  ["mapred queue"] = "mapred.JobQueueClient",
  ["yarn application"] = "yarn.client.cli.ApplicationCLI",
  ["yarn jar"] = "util.RunJar",
  ["yarn node"] = "yarn.client.cli.NodeCLI",
  ["yarn nodemanager"] = "yarn.server.nodemanager.NodeManager",
  ["yarn queue"] = "yarn.client.cli.QueueCLI",
  ["yarn rmadmin"] = "yarn.client.cli.RMAdminCLI",
}

local JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.net.preferIPv4Stack=true "
  .. "--add-opens=java.base/java.lang=ALL-UNNAMED -Xmx256m"

local LOG4J = [[
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
]]

function hadoop.jar(name)
  return ("%s/hadoop-%s-%s.jar"):format(JARS, name, VERSION)
end

-- Adds what Hadoop needs to the cluster's configuration directory.
function hadoop.configure(cluster)
  local path = cluster.conf.path
  local classpath = ("%s,%s/*"):format(path, JARS)
  cluster.conf:write("log4j.properties", LOG4J)
  cluster.conf:write_xml("core-site.xml", {
    ["hadoop.tmp.dir"] = path .. "/tmp",
    ["fs.permissions.umask-mode"] = "022",
    ["yarn.application.classpath"] = classpath,
    ["yarn.resourcemanager.connect.retry-interval.ms"] = 500, -- Else 30 s, after a restart.
  })
  cluster.conf:write_xml("mapred-site.xml", {
    ["mapreduce.framework.name"] = "yarn",
    ["mapreduce.application.classpath"] = classpath,
    ["mapreduce.jobhistory.address"] = "${env.NO_HISTORY_SERVER:-}",
    ["yarn.app.mapreduce.am.staging-dir"] = path .. "/staging",
    ["yarn.app.mapreduce.am.resource.mb"] = 1024,
    ["yarn.app.mapreduce.am.command-opts"] = JVM_OPTIONS,
    ["mapreduce.map.java.opts"] = JVM_OPTIONS,
    ["mapreduce.reduce.java.opts"] = JVM_OPTIONS,
  })
end

-- Starts a command such as "yarn node", or a Java source file. `arguments.user` is who runs it.
function hadoop.start(cluster, command, arguments)
  local argv = require("heddle.util.text").split("java " .. JVM_OPTIONS, " ")
  local main = {
    "-Duser.home=" .. cluster.conf.path,
    "-cp",
    ("%s:%s/*"):format(cluster.conf.path, JARS),
    MAIN_CLASSES[command] and "org.apache.hadoop." .. MAIN_CLASSES[command]
      or require("luv").cwd() .. "/" .. command,
  }
  main[#main + 1] = command == "yarn application" and "application" or nil
  table.move(main, 1, #main, #argv + 1, argv)
  table.move(arguments, 1, #arguments, #argv + 1, argv)
  local child =
    process.start(argv, { cwd = cluster.conf.path, env = { HADOOP_USER_NAME = arguments.user } })
  table.insert(cluster.processes, child)
  return child
end

function hadoop.try(cluster, command, arguments)
  return hadoop.start(cluster, command, arguments):wait(180)
end

-- Returns the output of a command that must succeed.
function hadoop.run(cluster, command, arguments)
  local result = hadoop.try(cluster, command, arguments)
  assert(
    result.status == 0,
    result:output() .. (cluster.manager and cluster.manager:output() or "")
  )
  return result.stdout
end

-- Makes a NameNode and a DataNode the cluster's default file system.
function hadoop.start_hdfs(cluster)
  local function address()
    return "127.0.0.1:" .. process.free_port()
  end
  local file_system = "hdfs://" .. address()
  cluster.conf:write_xml("hdfs-site.xml", {
    ["fs.defaultFS"] = file_system,
    ["dfs.replication"] = 1,
    ["dfs.namenode.http-address"] = address(),
    ["dfs.datanode.address"] = address(),
    ["dfs.datanode.http.address"] = address(),
    ["dfs.datanode.ipc.address"] = address(),
    ["dfs.datanode.hostname"] = "127.0.0.1",
  })
  for _, name in ipairs({ "hdfs", "datanode", "static" }) do
    cluster.conf:write(("webapps/%s/.keep"):format(name), "") -- The jars lack these.
  end
  hadoop.run(cluster, "hdfs namenode", { "-format" })
  local namenode = hadoop.start(cluster, "hdfs namenode", {})
  hadoop.start(cluster, "hdfs datanode", {})
  namenode:wait_for("processReport", 90)
  return namenode, file_system
end

-- `arguments` are more options for it.
function hadoop.start_nodemanager(cluster, arguments)
  arguments = arguments or {}
  for key, value in pairs({
    hostname = "127.0.0.2",
    ["bind-host"] = "127.0.0.2",
    address = "127.0.0.2:" .. process.free_port(),
    ["localizer.address"] = "127.0.0.2:" .. process.free_port(),
    ["webapp.address"] = "127.0.0.2:" .. process.free_port(),
    ["local-dirs"] = cluster.conf.path .. "/nm-local",
    ["log-dirs"] = cluster.conf.path .. "/nm-logs",
    ["vmem-check-enabled"] = "false",
    ["disk-health-checker.enable"] = "false",
    ["aux-services"] = "mapreduce_shuffle",
    ["aux-services.mapreduce_shuffle.class"] = "org.apache.hadoop.mapred.ShuffleHandler",
  }) do
    table.insert(arguments, ("-Dyarn.nodemanager.%s=%s"):format(key, value))
  end
  local nodemanager = hadoop.start(cluster, "yarn nodemanager", arguments)
  nodemanager:wait_for("Registered with ResourceManager")
  return nodemanager
end

return hadoop

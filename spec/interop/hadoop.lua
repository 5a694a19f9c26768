-- Stock Hadoop's commands and daemons, pointed at a live Heddle cluster. tools/interop.sh fetches
-- the jars.
local process = require("spec.support.process")

local hadoop = {}

local JARS = assert(os.getenv("HADOOP_JARS"), "run these specs with make interop")
local VERSION = "3.4.2"

hadoop.FETCHED = JARS .. "/.."
hadoop.PYTHON = hadoop.FETCHED .. "/python"
hadoop.ZOOKEEPER = "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar"

local MAIN_CLASSES = {
  ["hdfs datanode"] = "hdfs.server.datanode.DataNode",
  ["hdfs dfs"] = "fs.FsShell",
  ["hdfs dfsadmin"] = "hdfs.tools.DFSAdmin",
  ["hdfs haadmin"] = "hdfs.tools.DFSHAAdmin",
  ["hdfs namenode"] = "hdfs.server.namenode.NameNode",
  ["mapred queue"] = "mapred.JobQueueClient",
  ["yarn application"] = "yarn.client.cli.ApplicationCLI",
  ["yarn applicationattempt"] = "yarn.client.cli.ApplicationCLI",
  ["yarn cluster"] = "yarn.client.cli.ClusterCLI",
  ["yarn container"] = "yarn.client.cli.ApplicationCLI",
  ["yarn logs"] = "yarn.client.cli.LogsCLI",
  ["yarn resourcemanager"] = "yarn.server.resourcemanager.ResourceManager",
  ["yarn top"] = "yarn.client.cli.TopCLI",
  ["yarn jar"] = "util.RunJar",
  ["yarn node"] = "yarn.client.cli.NodeCLI",
  ["yarn nodemanager"] = "yarn.server.nodemanager.NodeManager",
  ["yarn queue"] = "yarn.client.cli.QueueCLI",
  ["yarn rmadmin"] = "yarn.client.cli.RMAdminCLI",
}

local JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.net.preferIPv4Stack=true "
  .. "--add-opens=java.base/java.lang=ALL-UNNAMED -Xmx256m"

hadoop.JVM_OPTIONS = JVM_OPTIONS

local LOG4J = [[
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
]]

function hadoop.jar(name)
  return ("%s/hadoop-%s-%s.jar"):format(JARS, name, VERSION)
end

-- Another of the directories that tools/interop.sh fetches, as a copy that any account can read.
function hadoop.jars_of(cluster, name)
  local copy = cluster.conf.path .. "/" .. name
  assert(
    process.start({ "cp", "-rLuT", hadoop.FETCHED .. "/" .. name, copy }):wait(120).status == 0
  )
  return copy
end

function hadoop.start_java(class_path, ...)
  local argv = require("heddle.util.text").split(
    "java " .. JVM_OPTIONS .. " --add-opens=java.base/java.nio=ALL-UNNAMED -cp",
    " "
  )
  table.move({ class_path, ... }, 1, select("#", ...) + 1, #argv + 1, argv)
  return process.start(argv)
end

-- Runs a Java program that must succeed, and returns its output.
function hadoop.java(class_path, ...)
  local result = hadoop.start_java(class_path, ...):wait(300)
  assert(result.status == 0, result:output():sub(-6000))
  return result.stdout
end

-- Returns its address.
function hadoop.start_zookeeper(cluster)
  local port, path = process.free_port(), cluster.conf.path
  local settings =
    "tickTime=1000\ndataDir=%s/zookeeper\nclientPort=%d\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\nmaxClientCnxns=0\n"
  cluster.conf:write("zoo.cfg", settings:format(path, port))
  local server = process.start({
    "java",
    "-Xmx128m",
    "-cp",
    hadoop.ZOOKEEPER,
    "org.apache.zookeeper.server.ZooKeeperServerMain",
    path .. "/zoo.cfg",
  })
  table.insert(cluster.processes, server)
  server:wait_for("Snapshotting")
  return "127.0.0.1:" .. port
end

local function with(settings, more)
  for key, value in pairs(more) do
    settings[key] = value
  end
  return settings
end

-- Adds what Hadoop needs to the cluster's configuration directory.
function hadoop.configure(cluster, file_system)
  local path = cluster.conf.path
  local classpath = ("%s,%s/*"):format(path, cluster.jars or JARS)
  cluster.conf:write("log4j.properties", LOG4J)
  cluster.conf:write_xml("core-site.xml", {
    ["hadoop.security.authentication"] = cluster.kdc and "kerberos",
    ["hadoop.rpc.protection"] = cluster.site["hadoop.rpc.protection"],
    ["fs.defaultFS"] = file_system,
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
    ["mapreduce.job.reduce.slowstart.completedmaps"] = 1,
    ["mapreduce.task.io.sort.mb"] = 16,
    ["yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms"] = 200,
    ["mapreduce.map.java.opts"] = JVM_OPTIONS,
    ["mapreduce.reduce.java.opts"] = JVM_OPTIONS,
  })
end

-- Starts a command such as "yarn node", or a Java source file. `arguments.user` is who runs it,
-- `arguments.env` has more variables, `arguments.input` is typed, and `arguments.jvm` replaces the options that make a JVM
-- start quickly.
function hadoop.start(cluster, command, arguments)
  local argv = require("heddle.util.text").split("java " .. (arguments.jvm or JVM_OPTIONS), " ")
  local main = {
    "-Duser.home=" .. cluster.conf.path,
    "-cp",
    ("%s:%s/*"):format(cluster.conf.path, JARS),
    MAIN_CLASSES[command] and "org.apache.hadoop." .. MAIN_CLASSES[command]
      or require("luv").cwd() .. "/" .. command,
  }
  main[#main + 1] = (MAIN_CLASSES[command] or ""):find("ApplicationCLI")
      and command:sub(#"yarn " + 1)
    or nil
  table.move(main, 1, #main, #argv + 1, argv)
  table.move(arguments, 1, #arguments, #argv + 1, argv)
  local env = cluster:environment(arguments.user, with({ TERM = "xterm" }, arguments.env or {}))
  local child = process.start(argv, { cwd = cluster.conf.path, env = env, input = arguments.input })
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

local function address()
  return "127.0.0.1:" .. process.free_port()
end

local function configure_hdfs(cluster, settings)
  settings["dfs.replication"], settings["dfs.datanode.hostname"] = 1, "127.0.0.1"
  for _, key in ipairs({ "address", "http.address", "ipc.address" }) do
    settings["dfs.datanode." .. key] = address()
  end
  hadoop.configure(cluster, settings["fs.defaultFS"]) -- The shell looks only in core-site.xml.
  cluster.conf:write_xml("hdfs-site.xml", settings)
  for _, name in ipairs({ "hdfs", "datanode", "static" }) do
    cluster.conf:write(("webapps/%s/.keep"):format(name), "") -- The jars lack these.
  end
end

-- The DataNode does without the privileged ports, or the HTTPS, that it would insist on.
local function secured_hdfs(kdc)
  local keytab = kdc:enrol("hdfs-daemons", { "hdfs/localhost", "HTTP/localhost", "HTTP/127.0.0.1" })
  return {
    ["dfs.block.access.token.enable"] = true,
    ["dfs.namenode.kerberos.principal"] = "hdfs/localhost@" .. kdc.REALM,
    ["dfs.namenode.keytab.file"] = keytab,
    ["dfs.datanode.kerberos.principal"] = "hdfs/localhost@" .. kdc.REALM,
    ["dfs.datanode.keytab.file"] = keytab,
    ["dfs.web.authentication.kerberos.principal"] = "HTTP/localhost@" .. kdc.REALM,
    ["dfs.web.authentication.kerberos.keytab"] = keytab,
    ["hadoop.http.authentication.type"] = "kerberos",
    ["hadoop.http.authentication.kerberos.principal"] = "*",
    ["hadoop.http.authentication.kerberos.keytab"] = keytab,
    ["ignore.secure.ports.for.testing"] = true,
  }
end

-- Makes a NameNode and a DataNode the cluster's default file system. They obey its KDC, if any.
function hadoop.start_hdfs(cluster, settings)
  local file_system = "hdfs://" .. address()
  settings = with(settings or {}, cluster.kdc and secured_hdfs(cluster.kdc) or {})
  settings["fs.defaultFS"], settings["dfs.namenode.http-address"] = file_system, address()
  configure_hdfs(cluster, settings)
  hadoop.run(cluster, "hdfs namenode", { "-format" })
  local namenode = hadoop.start(cluster, "hdfs namenode", {})
  hadoop.start(cluster, "hdfs datanode", {})
  namenode:wait_for("processReport", 90)
  return namenode, file_system
end

-- The same with two NameNodes, "one" and "two", both standing by.
function hadoop.start_hdfs_pair(cluster)
  local path, namenodes = cluster.conf.path, {}
  local settings = {
    ["fs.defaultFS"] = "hdfs://pair",
    ["dfs.nameservices"] = "pair",
    ["dfs.ha.namenodes.pair"] = "one,two",
    ["dfs.namenode.shared.edits.dir"] = "file://" .. path .. "/edits",
    ["dfs.client.failover.proxy.provider.pair"] = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
  }
  for _, id in ipairs({ "one", "two" }) do
    settings["dfs.namenode.rpc-address.pair." .. id], settings["dfs.namenode.http-address.pair." .. id] =
      address(), address()
    settings["dfs.namenode.name.dir.pair." .. id] = ("file://%s/name-%s"):format(path, id)
  end
  configure_hdfs(cluster, settings)
  hadoop.run(cluster, "hdfs namenode", { "-Ddfs.ha.namenode.id=one", "-format" })
  process.run({ "cp", "-r", path .. "/name-one", path .. "/name-two" })
  for index, id in ipairs({ "one", "two" }) do
    namenodes[index] = hadoop.start(cluster, "hdfs namenode", { "-Ddfs.ha.namenode.id=" .. id })
  end
  hadoop.start(cluster, "hdfs datanode", {})
  for _, namenode in ipairs(namenodes) do
    namenode:wait_for("processReport", 90)
  end
  return namenodes
end

-- Another DataNode, on a host of its own.
function hadoop.add_datanode(cluster, host)
  local arguments = {
    "-Ddfs.datanode.hostname=" .. host,
    ("-Ddfs.datanode.data.dir=%s/data-%s"):format(cluster.conf.path, host),
  }
  for _, key in ipairs({ "address", "http.address", "ipc.address" }) do
    table.insert(arguments, ("-Ddfs.datanode.%s=%s:%d"):format(key, host, process.free_port()))
  end
  local datanode = hadoop.start(cluster, "hdfs datanode", arguments)
  datanode:wait_for("Successfully sent block report", 90)
  return datanode
end

-- Gives users their homes in HDFS.
function hadoop.make_homes(cluster)
  hadoop.run(cluster, "hdfs dfs", { "-mkdir", "-p", "/user" })
  hadoop.run(cluster, "hdfs dfs", { "-chmod", "1777", "/user" })
end

-- `arguments` are more options for it, which win. Each needs a host of its own.
function hadoop.start_nodemanager(cluster, arguments, host)
  arguments, host = arguments or {}, host or "127.0.0.2"
  table.insert(arguments, "-Dmapreduce.shuffle.port=" .. process.free_port())
  for key, value in pairs({
    hostname = host,
    ["bind-host"] = host,
    address = host .. ":" .. process.free_port(),
    ["localizer.address"] = host .. ":" .. process.free_port(),
    ["webapp.address"] = host .. ":" .. process.free_port(),
    ["local-dirs"] = cluster.conf.path .. "/nm-local-" .. host,
    ["log-dirs"] = cluster.conf.path .. "/nm-logs-" .. host,
    ["vmem-check-enabled"] = "false",
    ["disk-health-checker.enable"] = "false",
    ["aux-services"] = "mapreduce_shuffle",
    ["aux-services.mapreduce_shuffle.class"] = "org.apache.hadoop.mapred.ShuffleHandler",
  }) do
    table.insert(arguments, 1, ("-Dyarn.nodemanager.%s=%s"):format(key, value))
  end
  local nodemanager = hadoop.start(cluster, "yarn nodemanager", arguments)
  nodemanager:wait_for("Registered with ResourceManager")
  return nodemanager
end

return hadoop

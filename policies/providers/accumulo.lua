--- Accumulo 2.1. It always keeps its state in ZooKeeper under /accumulo/ID, and takes no chroot.
local formats = require("providers.lib.formats")
local java = require("providers.lib.java")
local site = require("providers.lib.site")
local thrift = require("providers.lib.thrift")

local OUTDATED = {
  ["^instance%.secret="] = "each instance has a generated one",
  ["^accumulo%.password="] = "use the option root.password",
  ["=org%.apache%.slider"] = "it is a class of Slider's",
  ["^general%.security%.credential"] = "the secrets are generated",
  ["^general%.kerberos.*=%${"] = "it is a placeholder",
  ["^general%.classpaths="] = "Accumulo 2 has no such setting",
  ["^trace%."] = "Accumulo 2.1 has no tracer",
  ["^master%."] = "the master is the manager now",
  ["^monitor%.port%.log4j="] = "Accumulo 2 has no such setting",
  ["^instance%.zookeeper%.host="] = "instances use the shared ZooKeeper",
}

--- bin/accumulo insists on this file, and leaves the class path to it. Hadoop has ZooKeeper's jars too.
local ENVIRONMENT = [[
export MALLOC_ARENA_MAX="${MALLOC_ARENA_MAX:-1}"
export HADOOP_HOME="${HADOOP_HOME:-$basedir}"
export ZOOKEEPER_HOME="${ZOOKEEPER_HOME:-$HADOOP_HOME/share/hadoop/common}"
CLASSPATH="${conf}:${lib}/*:${HADOOP_HOME}/share/hadoop/client/*"
for jar in "$ZOOKEEPER_HOME"/{,lib/}{zookeeper,netty}*.jar; do
  if [ -f "$jar" ]; then CLASSPATH="$CLASSPATH:$jar"; fi
done
export CLASSPATH
read -r -a JAVA_OPTS <<<"$HEDDLE_JAVA_FLAGS"
]]

--- Field numbers: in the reply to getManagerStats, and in its result. Then a ManagerState.
local RESULT, NOT_ACTIVE = 0, 2
local SERVERS, STATE, UNASSIGNED = 2, 4, 6
local NORMAL = 3

---@param instances integer
---@param aliases string[]
---@param after string
---@param method? string # Of Thrift's, that shows its health and needs no credentials.
---@return heddle.Role
local function role(instances, aliases, after, method)
  return {
    instances = instances,
    memory = 1024,
    aliases = aliases,
    after = { after },
    ports = { "client" },
    ready = { port = "client" },
    health = method and { port = "client", send = thrift.call(method) },
  }
end

---@type heddle.Provider
local provider = {
  zookeeper = true,
  needs_data = true,
  secrets = { "instance", "root" },
  identity_folder = "accumulo/instance_id",
  roles = {
    init = { restart = "once", memory = 1024 },
    manager = role(1, { "master", "ACCUMULO_MASTER" }, "init", "mgr:getManagerStats"),
    tserver = role(2, { "ACCUMULO_TSERVER" }, "init", "client:getInstanceId"),
    gc = role(1, { "ACCUMULO_GC" }, "manager"),
    monitor = role(0, { "ACCUMULO_MONITOR" }, "manager"),
  },
}

---@param service heddle.Service
---@return table<string, string>
local function client_settings(service)
  return {
    ["instance.name"] = service.options["site.client.instance.name"]
      or service.user .. "-" .. service.name,
    ["instance.zookeepers"] = service.zookeeper,
    ["auth.type"] = "password",
    ["auth.principal"] = "root",
    ["auth.token"] = service.options["root.password"] or service.secrets.root,
  }
end

---@param task heddle.Task
---@return table<string, any>
local function server_settings(task)
  local service, chosen =
    task.service, site.of_main_file(task.options, "accumulo-site", "client proxy")
  local defaults =
    { ["tserver.memory.maps.native.enabled"] = false, ["tserver.memory.maps.max"] = "25%" }
  local roots = {
    ["instance.volumes"] = service.data .. "/accumulo",
    ["instance.zookeeper.host"] = service.zookeeper,
    ["instance.secret"] = service.secrets.instance,
  }
  site.drop(chosen, OUTDATED)
  return site.merge(
    defaults,
    service.base["accumulo.properties"],
    roots,
    chosen,
    { [task.role .. ".port.client"] = task.ports.client }
  )
end

function provider.launch(task)
  local files, client = java.files(task), client_settings(task.service)
  local flags = ("-Xmx%s -XX:+ExitOnOutOfMemoryError"):format(
    java.heap(task, ("site.accumulo-env.%s_heapsize"):format(task.role))
  )
  local arguments = { task.role, "-a", task.host }
  if task.role == "init" then
    -- In a file, the password is in no list of processes.
    files["conf/init-arguments"] = ("--instance-name\n%s\n--password\n%s\n"):format(
      client["instance.name"],
      client["auth.token"]
    )
    arguments = { "init", "@conf/init-arguments" }
  end
  files["conf/accumulo.properties"] = formats.properties(server_settings(task))
  files["conf/accumulo-env.sh"] = files["conf/accumulo-env.sh"] or ENVIRONMENT
  return {
    command = { task.home .. "/bin/accumulo", unpack(arguments) },
    otherwise = java.command(task, flags, "org.apache.accumulo.start.Main", arguments),
    env = {
      ACCUMULO_CONF_DIR = task.work .. "/conf",
      ACCUMULO_LOG_DIR = task.logs,
      HEDDLE_JAVA_FLAGS = flags .. " " .. (task.options["jvm.opts"] or ""),
    },
    files = files,
  }
end

--- The manager speaks for the whole database, unless it only stands by.
function provider.judge(role_name, reply)
  local outcome = thrift.outcome(reply) or {}
  local status = outcome[RESULT]
  if not status then
    return not (role_name == "manager" and outcome[NOT_ACTIVE]) and "it does not answer its clients"
      or nil
  elseif role_name ~= "manager" then
    return nil
  elseif status[STATE] ~= NORMAL then
    return "it is starting, in safe mode or stopping"
  elseif status[SERVERS] == 0 then
    return "it has no tablet server"
  elseif status[UNASSIGNED] > 0 then
    return ("%d tablets have no server"):format(status[UNASSIGNED])
  end
end

function provider.publish(service)
  local properties = formats.properties(client_settings(service))
  return java.with_hdfs(service, { ["accumulo-client.properties"] = properties })
end

--- The name goes only once the secret has opened the rest, and only if it still stands for this id.
function provider.other_znodes(service, names)
  local id = ("/%s/"):format(table.concat(names, "/")):match("/(%x+%-%x+%-%x+%-%x+%-%x+)/")
  if not id then
    return {}
  end
  return {
    { path = "/accumulo/" .. id, login = "accumulo:" .. service.secrets.instance },
    { path = "/accumulo/instances/" .. client_settings(service)["instance.name"], holding = id },
  }
end

return provider

--- Accumulo 2.1. It always keeps its state in ZooKeeper under /accumulo/ID, and takes no chroot.
local formats = require("providers.lib.formats")
local java = require("providers.lib.java")
local site = require("providers.lib.site")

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

--- bin/accumulo insists on this file, and leaves the class path to it.
local ENVIRONMENT = [[
export CLASSPATH="${conf}:${lib}/*:${ZOOKEEPER_HOME:-}/*:${ZOOKEEPER_HOME:-}/lib/*:${HADOOP_HOME:-}/share/hadoop/client/*"
read -r -a JAVA_OPTS <<<"$HEDDLE_JAVA_FLAGS"
]]

---@param instances integer
---@param aliases string[]
---@param after string
---@return heddle.Role
local function role(instances, aliases, after)
  return {
    instances = instances,
    memory = 1024,
    aliases = aliases,
    after = { after },
    ports = { "client" },
    ready = { port = "client" },
  }
end

---@type heddle.Provider
local provider = {
  zookeeper = true,
  secrets = { "instance", "root" },
  identity_folder = "accumulo/instance_id",
  roles = {
    init = { restart = "once", memory = 1024 },
    manager = role(1, { "master", "ACCUMULO_MASTER" }, "init"),
    tserver = role(2, { "ACCUMULO_TSERVER" }, "init"),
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

function provider.publish(service)
  return { ["accumulo-client.properties"] = formats.properties(client_settings(service)) }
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

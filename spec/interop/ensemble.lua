-- Three of Debian's ZooKeeper servers, in a network namespace of their own. Each manager has a cable
-- to it, which can be cut without touching the rest of that manager's network.
local hadoop = require("spec.interop.hadoop")
local machines = require("spec.support.machines")
local native = require("heddle.native")
local process = require("spec.support.process")

local C = native.C

local Ensemble = {}
Ensemble.__index = Ensemble

local SERVERS, CABLES = 3, 3
local OPEN_TO_ALL = { permissions = 31, scheme = "world", id = "anyone" }

local JAAS = [[
Server {
  com.sun.security.auth.module.Krb5LoginModule required
  useKeyTab=true storeKey=true isInitiator=false keyTab="%s" principal="zookeeper/localhost";
};
]]

local function shell(script)
  local result = process.run({ "sh", "-ec", 'PATH="$PATH:/usr/sbin"; ' .. script })
  assert(result.status == 0, result.stderr)
end

-- Cable 0 is for everybody else.
function Ensemble:address(cable) -- luacheck: no self
  local servers = {}
  for number = 1, SERVERS do
    servers[number] = ("10.77.%d.2:%d"):format(cable or 0, 2180 + number)
  end
  return table.concat(servers, ",")
end

function Ensemble:lay_cables()
  for cable = 0, CABLES do
    local values = { name = "zk" .. cable, net = "10.77." .. cable, pid = self.machine.keeper.pid }
    local near = "ip link add $name type veth peer name $name netns $pid; "
      .. "ip address add $net.1/24 dev $name; ip link set $name up"
    local far = "ip address add $net.2/24 dev $name; ip link set $name up; ip link set lo up"
    shell((near:gsub("%$(%a+)", values)))
    self.machine:shell((far:gsub("%$(%a+)", values)))
  end
end

-- What is sent on it vanishes, and neither end is told.
function Ensemble:cut(cable)
  self.machine:shell(("ip address del 10.77.%d.2/24 dev zk%d"):format(cable, cable))
end

function Ensemble:mend(cable)
  self.machine:shell(("ip address add 10.77.%d.2/24 dev zk%d"):format(cable, cable))
end

function Ensemble:configure(number, tick_ms)
  local conf, kdc = self.cluster.conf, self.cluster.kdc
  local lines = {
    "tickTime=" .. tick_ms,
    "initLimit=20",
    "syncLimit=10",
    "dataDir=" .. conf:write(("zookeeper%d/myid"):format(number), tostring(number)):match("(.*)/"),
    "clientPort=" .. 2180 + number,
    "maxClientCnxns=0",
    "admin.enableServer=false",
  }
  for other = 1, SERVERS do
    table.insert(lines, ("server.%d=127.0.0.1:%d:%d"):format(other, 2880 + other, 3880 + other))
  end
  if kdc then
    table.insert(
      lines,
      "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider"
    )
    table.insert(lines, "kerberos.removeHostFromPrincipal=true")
    table.insert(lines, "kerberos.removeRealmFromPrincipal=true")
  end
  conf:write(("zoo%d.cfg"):format(number), table.concat(lines, "\n") .. "\n")
end

function Ensemble:start_server(number)
  local path, argv = self.cluster.conf.path, self.machine:entrance()
  for _, word in ipairs({
    "java",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    self.is_tuned and "-server" or "-XX:TieredStopAtLevel=1",
    self.cluster.kdc and ("-Djava.security.auth.login.config=%s/zookeeper.jaas"):format(path)
      or "-ea",
    "-cp",
    hadoop.ZOOKEEPER,
    "org.apache.zookeeper.server.quorum.QuorumPeerMain",
    ("%s/zoo%d.cfg"):format(path, number),
  }) do
    table.insert(argv, word)
  end
  self.servers[number] = process.start(argv, { env = self.cluster:environment() })
  table.insert(self.cluster.processes, 1, self.servers[number]) -- So that it is stopped last.
end

local function role_of(server)
  return not server.status and server.stderr:match(".*Peer state changed: (%a+ %- %a+)")
end

-- The number of the server that leads a quorum.
function Ensemble:leader()
  return process.wait_until(function()
    for number, server in ipairs(self.servers) do
      if role_of(server) == "leading - broadcast" then
        return number
      end
    end
  end, function()
    return self.servers[1].stderr:sub(-3000)
  end, 60)
end

-- Reads a znode as somebody who has not logged in. Returns its data and its owner, or nil and why not.
function Ensemble:read(path)
  local node, paths = native.new("struct znode"), native.new("const char *[1]", { path })
  local is_read = C.zookeeper_read(self.client, paths, 1, node, native.err) == C.ZOOKEEPER_OK
  if not (is_read and node.exists) then
    return nil, is_read and "absent" or native.failure()
  end
  return native.take(node.data, node.size), tostring(node.owner)
end

-- Call it before the cluster is stopped.
function Ensemble:remove()
  for cable = 0, CABLES do
    shell("ip link del zk" .. cable)
  end
  for _, server in ipairs(self.servers) do
    server:crash()
  end
  C.zookeeper_destroy(self.client)
  self.machine:remove()
end

-- A session lasts from 2 to 20 ticks.
function Ensemble.start(cluster, tick_ms, is_tuned)
  local fields =
    { cluster = cluster, machine = machines.create(), servers = {}, is_tuned = is_tuned }
  local self = setmetatable(fields, Ensemble)
  self:lay_cables()
  if cluster.kdc then
    local keytab = cluster.kdc:enrol("zookeeper", { "zookeeper/localhost" })
    cluster.conf:write("zookeeper.jaas", JAAS:format(keytab))
  end
  for number = 1, SERVERS do
    self:configure(number, tick_ms)
    self:start_server(number)
  end
  self.servers_text = self:address()
  self.client = C.zookeeper_create(native.new("struct zookeeper_settings", {
    servers = self.servers_text,
    session_ms = 10000,
    acls = { OPEN_TO_ALL },
    acl_count = 1,
  }))
  self:leader()
  return self
end

return Ensemble

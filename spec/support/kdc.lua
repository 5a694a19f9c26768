-- An MIT KDC on loopback, for one cluster.
local process = require("spec.support.process")

local Kdc = {}
Kdc.__index = Kdc

Kdc.REALM = "HEDDLE.TEST"

-- By keytab. Commands call the manager by its address, and Hadoop's servers by their name.
local SERVICES = {
  manager = { "rm/localhost", "HTTP/localhost", "HTTP/127.0.0.1" },
  node = { "nm/localhost" },
}

local CLIENTS = [[
[libdefaults]
  default_realm = $realm
  dns_lookup_kdc = false
  dns_canonicalize_hostname = false
  qualify_shortname = ""
  rdns = false
  udp_preference_limit = 1
[realms]
  $realm = {
    kdc = 127.0.0.1:$port
  }
]]

local SERVER = [[
[kdcdefaults]
  kdc_listen = ""
  kdc_tcp_listen = 127.0.0.1:$port
[realms]
  $realm = {
    database_name = $path/principals
    key_stash_file = $path/stash
    supported_enctypes = aes128-cts-hmac-sha1-96:normal
  }
[logging]
  kdc = STDERR
]]

function Kdc:variables(cache)
  return {
    KRB5_CONFIG = self.path .. "/krb5.conf",
    KRB5_KDC_PROFILE = self.path .. "/kdc.conf",
    KRB5CCNAME = ("FILE:%s/%s.ticket"):format(self.path, (cache:gsub("/", "-"))),
    KRB5RCACHEDIR = self.path,
    JAVA_TOOL_OPTIONS = ("-Djava.security.krb5.conf=%s/krb5.conf"):format(self.path),
  }
end

function Kdc:run(argv, cache, input)
  local result = process.run(argv, { env = self:variables(cache or "none"), input = input })
  assert(result.status == 0, result:output())
end

function Kdc:keytab(name)
  return ("%s/%s.keytab"):format(self.path, (name:gsub("/", "-")))
end

-- Returns the path of a keytab that has these principals, which are made if they are new.
function Kdc:enrol(name, principals)
  local requests = {}
  for _, principal in ipairs(principals) do
    table.insert(requests, ("addprinc -randkey %s\n"):format(principal))
    table.insert(requests, ("ktadd -norandkey -k %s %s\n"):format(self:keytab(name), principal))
  end
  self:run({ "/usr/sbin/kadmin.local" }, nil, table.concat(requests))
  return self:keytab(name)
end

-- That of a user who has run kinit, or else of somebody who has not.
function Kdc:environment(user)
  if user and not self.has_ticket[user] then
    self:run({ "kinit", "-k", "-t", self:enrol(user, { user }), user }, user)
    self.has_ticket[user] = true
  end
  return self:variables(user or "none")
end

function Kdc:configure(cluster)
  cluster.kdc = self
  cluster.site["yarn.resourcemanager.principal"] = "rm/_HOST@" .. Kdc.REALM
  cluster.site["yarn.resourcemanager.keytab"] = self:keytab("manager")
  cluster.site["yarn.nodemanager.principal"] = "nm/_HOST@" .. Kdc.REALM
  cluster.site["yarn.nodemanager.keytab"] = self:keytab("node")
  cluster.conf:write_xml("yarn-site.xml", cluster.site)
  cluster.conf:write_xml("core-site.xml", { ["hadoop.security.authentication"] = "kerberos" })
end

-- Starts one, and puts a cluster that has not yet started under it.
function Kdc.protect(cluster)
  local self = setmetatable({ path = cluster.conf.path .. "/kdc", has_ticket = {} }, Kdc)
  local values = { realm = Kdc.REALM, port = process.free_port(), path = self.path }
  cluster.conf:write("kdc/krb5.conf", (CLIENTS:gsub("%$(%a+)", values)))
  cluster.conf:write("kdc/kdc.conf", (SERVER:gsub("%$(%a+)", values)))
  self:run({ "/usr/sbin/kdb5_util", "create", "-s", "-P", "not a secret" })
  for name, principals in pairs(SERVICES) do
    self:enrol(name, principals)
  end
  self.server = process.start({ "/usr/sbin/krb5kdc", "-n" }, { env = self:variables("none") })
  table.insert(cluster.processes, self.server)
  self.server:wait_for("commencing operation")
  self:configure(cluster)
  return self
end

return Kdc

-- What an operator makes before opening a cluster to other machines, and ways to look at the result.
local files = require("heddle.util.files")
local json = require("heddle.util.json")
local process = require("spec.support.process")
local uv = require("luv")

local secure = {}

function secure.write_secret(cluster, name, content)
  local path = cluster.conf:write(name, content)
  uv.fs_chmod(path, tonumber("600", 8))
  return path
end

-- Writes NAME.crt, which is its own authority, and NAME.key.
function secure.certify(cluster, name, address)
  local command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    .. ' -subj /CN=heddle -addext "subjectAltName=IP:$1" -out "$0.crt" -keyout "$0.key"'
  local result = process.run({ "sh", "-c", command, cluster.conf.path .. "/" .. name, address })
  assert(result.status == 0, result.stderr)
end

-- Has the manager serve HTTPS too, and the commands believe it.
function secure.add_https(cluster, address)
  secure.certify(cluster, "manager", address)
  cluster.ports["webapp.https.address"] = process.free_port()
  cluster.https_address = ("%s:%d"):format(address, cluster.ports["webapp.https.address"])
  cluster.site["yarn.resourcemanager.webapp.https.address"] = cluster.https_address
  cluster.site["heddle.https.ca-file"] = "manager.crt"
  cluster.site["heddle.https.certificate-file"] = "manager.crt"
  cluster.site["heddle.https.key-file"] = "manager.key"
  cluster.conf:write_xml("yarn-site.xml", cluster.site)
end

-- Calls a route, and returns the reply and then its status. The named options are https and uid.
function secure.curl(cluster, route, arguments)
  arguments = arguments or {}
  local base = arguments.https and "https://" .. cluster.https_address
    or "http://127.0.0.1:" .. cluster.ports["webapp.address"]
  local argv = { "curl", "-s", "--noproxy", "*", "-w", " %{http_code}", unpack(arguments) }
  table.insert(argv, base .. (route:find("^/") and "" or "/heddle/v1/") .. route)
  local env = { CURL_CA_BUNDLE = arguments.https and cluster.conf.path .. "/manager.crt" or nil }
  return process.run(argv, { env = env, uid = arguments.uid }).stdout
end

function secure.audit_lines(cluster)
  local lines = {}
  for line in files.read(cluster.conf.path .. "/state/audit.log", 64):gmatch("[^\n]+") do
    table.insert(lines, assert(json.decode(line)))
  end
  return lines
end

return secure

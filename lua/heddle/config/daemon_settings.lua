--- Where the daemons listen and keep their files.
local access = require("heddle.config.access")
local engine_settings = require("heddle.config.engine_settings")
local ffi = require("ffi")
local kerberos = require("heddle.config.kerberos")
local keys = require("heddle.config.keys")
local machine_settings = require("heddle.config.machine_settings")
local native = require("heddle.native")
local text = require("heddle.util.text")

local C = native.C

local settings = {}

--- What the agent leaves to the system when it sizes itself, as a NodeManager does.
local MEMORY_SHARE = 0.8

local MANAGER_PORTS = {
  { name = "clients", key = "yarn.resourcemanager.address", port = 8032 },
  { name = "masters", key = "yarn.resourcemanager.scheduler.address", port = 8030 },
  { name = "nodes", key = "yarn.resourcemanager.resource-tracker.address", port = 8031 },
  { name = "admin", key = "yarn.resourcemanager.admin.address", port = 8033 },
  { name = "web", key = "yarn.resourcemanager.webapp.address", port = 8088 },
  { name = "secure_web", key = "yarn.resourcemanager.webapp.https.address", port = 8090 },
}

--- The strings that settings point to, which must never be collected.
local pinned = {}

---@param config heddle.Config
---@return string
function settings.state_directory(config)
  local configured = keys.read(config, "heddle.state-dir")
  if configured then
    return config:locate(configured) --[[@as string]]
  elseif C.geteuid() == 0 then
    return "/var/lib/heddle"
  end
  return (os.getenv("XDG_STATE_HOME") or (os.getenv("HOME") or "") .. "/.local/state") .. "/heddle"
end

---@param config heddle.Config
---@param key string
---@param default_port integer
---@return string host
---@return integer port
local function address(config, key, default_port)
  local value = keys.read(config, key)
  local host, port = value:match("^([%w._-]+):(%d+)$")
  host, port = host or value:match("^[%w._-]+$"), tonumber(port or default_port)
  if not host or port > 65535 then
    config:refuse(key, "must be host:port, with a name or an IPv4 address, not '%s'", value)
  end
  return host, port --[[@as integer]]
end

---@param daemon any # Its settings.
---@param fields table
local function add(daemon, fields)
  table.insert(pinned, fields)
  for name, value in pairs(fields) do
    daemon[name] = value
  end
end

---@return string
function settings.machine_name()
  local name = native.new("char[256]")
  C.gethostname(name, 255)
  return ffi.string(name)
end

--- The name that the manager goes by in its principal.
---@param config heddle.Config
---@return string
function settings.manager_host(config)
  local host = address(config, "yarn.resourcemanager.address", 0)
  return host == "0.0.0.0" and settings.machine_name() or host
end

--- Where to reach one of the manager's ports.
---@param config heddle.Config
---@param name "nodes"|"web"|"secure_web"
---@return string host
---@return integer port
function settings.manager_address(config, name)
  for _, listener in ipairs(MANAGER_PORTS) do
    if listener.name == name then
      local host, port = address(config, listener.key, listener.port)
      return host == "0.0.0.0" and "127.0.0.1" or host, port
    end
  end
  error("the manager has no port " .. name)
end

--- Resolves where to listen, and refuses anything but loopback while no other machine could be trusted.
---@param config heddle.Config
---@param listener {key: string, port: integer}
---@param daemon "resourcemanager"|"nodemanager"
---@param trust any
---@return any endpoint
local function listening_endpoint(config, listener, daemon, trust)
  local host, port = address(config, listener.key, listener.port)
  local bind_key = ("yarn.%s.bind-host"):format(daemon)
  local bind_host = keys.read(config, bind_key)
  local cause = bind_host and bind_key
    or config.origins[listener.key] and listener.key
    or ("yarn.%s.hostname"):format(daemon)
  local endpoint = native.new("struct endpoint", { port = port })
  if C.endpoint_resolve(bind_host or host, endpoint, native.err) < 0 then
    config:refuse(cause, "cannot be listened on: %s", native.failure())
  end
  local ip = ffi.string(endpoint.ip)
  if not text.starts_with(ip, "127.") and trust.count == 0 and not trust.admits_strangers then
    local complaint = "would listen on %s, where whoever can connect could run code as any user. "
      .. "Set heddle.cluster-key-file, or set heddle.trusted-networks to the networks whose "
      .. "machines you trust, such as 10.1.0.0/16, or listen on 127.0.0.1"
    config:refuse(cause, complaint, ip)
  end
  return endpoint
end

---@param config heddle.Config
---@return any # A struct manager_settings.
function settings.manager(config)
  local function rolling_ms(kind)
    return keys.read(
      config,
      ("yarn.resourcemanager.%s-tokens.master-key-rolling-interval-secs"):format(kind)
    ) * 1000
  end
  local manager = native.new("struct manager_settings", {
    engine = engine_settings(config),
    master_key_ms = rolling_ms("am-rm"),
    node_keys_ms = math.min(rolling_ms("container"), rolling_ms("nm")),
    master_expiry_ms = keys.read(config, "yarn.am.liveness-monitor.expiry-interval-ms"),
    launch_expiry_ms = keys.read(
      config,
      "yarn.resourcemanager.rm.container-allocation.expiry-interval-ms"
    ),
  })
  access.read(config, manager)
  local certificate, key = access.https(config)
  add(manager, { certificate = certificate, key = key })
  add(manager, kerberos.of_manager(config, settings.manager_host(config)))
  manager.serves_http = not (certificate and access.is_https_only(config))
  for _, listener in ipairs(MANAGER_PORTS) do
    if certificate or listener.name ~= "secure_web" then
      manager[listener.name] =
        listening_endpoint(config, listener, "resourcemanager", manager.trust)
    end
  end
  return manager
end

---@param config heddle.Config
---@param agent any
local function read_node_size(config, agent)
  local machine = C.agent_machine_size()
  local memory = keys.read(config, "yarn.nodemanager.resource.memory-mb")
  local vcores = keys.read(config, "yarn.nodemanager.resource.cpu-vcores")
  agent.total.of[C.MEMORY] = memory >= 0 and memory
    or math.floor(tonumber(machine.of[C.MEMORY]) * MEMORY_SHARE)
  agent.total.of[C.VCORES] = vcores >= 0 and vcores or machine.of[C.VCORES]
  for kind = C.VCORES + 1, agent.cluster.kinds - 1 do
    local key = "yarn.nodemanager.resource-type." .. ffi.string(agent.cluster.kind[kind].name)
    agent.total.of[kind] = keys.amount(config, key, 0)
  end
end

---@param config heddle.Config
---@return any # A struct agent_settings.
function settings.agent(config)
  local listener = { key = "yarn.nodemanager.address", port = 0 }
  local host = address(config, listener.key, listener.port)
  local manager_host, manager_port = settings.manager_address(config, "nodes")
  local fields = {
    cluster = engine_settings(config),
    host = host == "0.0.0.0" and settings.machine_name() or host,
    manager_host = manager_host,
    manager_port = manager_port,
    manager_user = keys.read(config, "heddle.agent.manager-user"),
    state_directory = settings.state_directory(config),
    inherited_variables = keys.read(config, "yarn.nodemanager.env-whitelist"),
    grace_ms = keys.read(config, "yarn.nodemanager.sleep-delay-before-sigkill.ms"),
    log_retention_seconds = keys.read(config, "yarn.nodemanager.log.retain-seconds"),
    allow_root = keys.read(config, "heddle.agent.allow-root"),
    fencing = C["FENCE_" .. keys.read(config, "heddle.agent.fencing"):upper()],
    share_account = keys.read(config, "heddle.agent.share-account"),
  }
  machine_settings.add(fields, config)
  table.insert(pinned, fields)
  local agent = native.new("struct agent_settings", fields)
  access.read(config, agent)
  add(agent, kerberos.of_agent(config, fields.host, settings.manager_host(config)))
  read_node_size(config, agent)
  agent.listen = listening_endpoint(config, listener, "nodemanager", agent.trust)
  return agent
end

return settings

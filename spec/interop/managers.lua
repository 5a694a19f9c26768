-- The managers of a live cluster with HA, and what can befall them. They share a configuration
-- directory, and differ in their ids, their state directories and their cables to ZooKeeper.
local Ensemble = require("spec.interop.ensemble")
local files = require("heddle.util.files")
local native = require("heddle.native")
local process = require("spec.support.process")
local uv = require("luv")

local C = native.C

local Managers = {}
Managers.__index = Managers

local PREFIX = "yarn.resourcemanager."

Managers.LOCK = "/yarn-leader-election/spec/ActiveStandbyElectorLock"

function Managers:start(id, overrides)
  local cluster, own = self.cluster, self[id]
  local arguments =
    { "manager", ("-D%sha.id=%s"):format(PREFIX, id), "-Dheddle.state-dir=" .. own.state }
  if self.has_own_cables then
    table.insert(arguments, "-Dhadoop.zk.address=" .. self.ensemble:address(own.cable))
  end
  for key, value in pairs(overrides or {}) do
    table.insert(arguments, ("-D%s=%s"):format(key, value))
  end
  if self.log_file then
    arguments.wrapper = { "sh", "-c", 'exec "$@" 2>>"$0"', self.log_file }
  end
  own.process = cluster:start(arguments)
  cluster.manager = cluster.manager or own.process
  self:wait_until(function()
    return own.process.status or self:get(id, "/healthz")
  end)
  return own.process
end

-- Returns the status and the body, or nothing if it does not answer.
function Managers:get(id, path)
  local reply = native.new("struct http_reply")
  local url = ("http://127.0.0.1:%d%s"):format(self[id].ports["webapp.address"], path)
  if C.http_peek(self.http, url, self.patience_ms, reply, native.err) == 0 then
    return reply.status, native.take(reply.body, reply.size)
  end
end

function Managers:logs()
  local parts = {}
  for index, id in ipairs(self.ids) do
    parts[index] = ("%s:\n%s"):format(id, self[id].process and self[id].process.stderr:sub(-5000))
  end
  return table.concat(parts, "\n")
end

function Managers:wait_until(condition, seconds)
  return process.wait_until(condition, function()
    return self:logs()
  end, seconds)
end

-- Waits until one is active, other than `former`, and returns its id. It becomes the cluster's `manager`.
function Managers:active(former)
  local id = self:wait_until(function()
    for _, id in ipairs(self.ids) do
      if id ~= former and self:get(id, "/isActive") == 200 then
        return id
      end
    end
  end, 60)
  self.cluster.manager, self.cluster.ports = self[id].process, self[id].ports
  self.cluster.state = self[id].state
  return id
end

function Managers:other_than(id)
  return self.ids[1] == id and self.ids[2] or self.ids[1]
end

function Managers:metric(id, name)
  local _, page = self:get(id, "/metrics")
  return tonumber((page or ""):match("\nheddle_" .. name .. "[^ ]* (%S+)") or "")
end

-- Waits until one is active and all the others are ready to take over, and returns its id.
function Managers:settle()
  local active
  self:wait_until(function()
    active = self:active()
    for _, id in ipairs(self.ids) do
      if id ~= active and self:metric(id, "ha_zookeeper_up") ~= 1 then
        return false
      end
    end
    return self.cluster.kdc or self:metric(active, "ha_standbys") == #self.ids - 1
  end, 60)
  return active
end

-- As if its machine had failed: the process that would close its session dies first.
function Managers:lose_machine(id)
  local mark = ("%s\0-D%sha.id=%s\0"):format(self.cluster.conf.path, PREFIX, id)
  for _, pid in ipairs(files.list("/proc")) do
    local is_read, name = pcall(files.read, ("/proc/%s/comm"):format(pid), 1)
    local line = is_read
      and name == "session-closer\n"
      and io.open(("/proc/%s/cmdline"):format(pid))
    if line and (line:read("*a") or ""):find(mark, 1, true) then
      uv.kill(tonumber(pid), "sigkill")
    end
  end
  self[id].process:crash()
end

function Managers:stop()
  local cluster = self.cluster
  for _, id in ipairs(self.ids) do
    local own = self[id].process
    cluster.manager = own and not own.status and own or cluster.manager
  end
  cluster.manager = cluster.manager and not cluster.manager.status and cluster.manager or nil
  for index = #cluster.processes, 1, -1 do
    local child = cluster.processes[index]
    if child.arguments then
      child:signal("sigcont"):signal("sigterm"):wait()
    end
  end
  self.ensemble:remove()
  C.http_client_destroy(self.http)
  cluster:stop()
end

-- The first manager keeps the cluster's own ports and state directory. Options: count, session_ms,
-- has_own_cables, is_tuned. It starts ZooKeeper, and no manager.
function Managers.configure(cluster, options)
  local session_ms, site = options.session_ms or 4000, cluster.site
  local self =
    setmetatable({ cluster = cluster, ids = {}, has_own_cables = options.has_own_cables }, Managers)
  self.patience_ms = 300 -- For one that may be frozen.
  self.http = C.http_client_create(native.new("struct http_options"))
  self.ensemble = Ensemble.start(cluster, session_ms / 5, options.is_tuned)
  for number = 1, options.count or 2 do
    local id, ports = "rm" .. number, {}
    for name, port in pairs(cluster.ports) do
      ports[name] = number == 1 and port or process.free_port()
      site[("%s%s.%s"):format(PREFIX, name, id)] = "127.0.0.1:" .. ports[name]
    end
    self.ids[number] = id
    self[id] = { ports = ports, cable = number, state = number == 1 and "state" or "state-" .. id }
  end
  site[PREFIX .. "ha.enabled"], site[PREFIX .. "ha.rm-ids"] = true, table.concat(self.ids, ",")
  site[PREFIX .. "cluster-id"] = "spec"
  site["hadoop.zk.address"], site["hadoop.zk.timeout-ms"] = self.ensemble:address(), session_ms
  site["yarn.client.failover-sleep-base-ms"], site["yarn.client.failover-sleep-max-ms"] = 200, 500
  site["yarn.client.failover-max-attempts"] = 600
  cluster.conf:write_xml("yarn-site.xml", site)
  return self
end

function Managers:start_all()
  for _, id in ipairs(self.ids) do
    self:start(id)
  end
  return self:settle()
end

return Managers

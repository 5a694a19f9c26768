--- Makes a simulated cluster of a snapshot, with the policy that ruled when it was taken.
--- The cluster is paused: nothing is placed until `paused` is cleared.
local Faults = require("heddle.scheduler.policies.faults")
local SimApp = require("heddle.sim.app")
local ffi = require("ffi")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local set_readings = require("heddle.sim.readings")
local sim = require("heddle.sim")
local snapshots = require("heddle.scheduler.snapshot")

local C = native.C

---@param cluster heddle.Sim
---@param described table
---@param nodes table<integer, any>
---@param sizes table<number, any> # Each a struct container_spec.
local function restore_app(cluster, described, nodes, sizes)
  local core, engine = cluster.core, cluster.engine
  described.master_size = core:vector(described.master or {})
  local object = core:add_app(described, {
    submitted = described.submitted * 1000,
    memory_seconds = described.memory_seconds,
    vcore_seconds = described.vcore_seconds,
  })
  described.master_size = nil
  C.engine_accept_app(engine, object, described.queue, described.priority)

  local containers = described.containers
  for index = 1, #containers, 2 do
    local node, spec = nodes[containers[index]], sizes[containers[index + 1]]
    native.check(C.engine_restore_container(engine, object, node, spec, native.err))
  end
  local app = SimApp.new(cluster, object)
  for _, row in ipairs(described.requests) do
    if row.master then
      app:ask_for_master()
    else
      core:request(object, setmetatable({ size = core:vector(row.size) }, { __index = row }))
    end
  end
  app:blacklist(described.blacklist)
  cluster.apps[described.number], cluster.apps_ever = app, described.number
end

---@param snapshot table
---@return heddle.Sim
return function(snapshot)
  local settings = native.new("struct engine_settings")
  if snapshot.version ~= snapshots.VERSION or #snapshot.engine_settings ~= ffi.sizeof(settings) then
    refusal.raise("the manager is of another version than this command")
  end
  ffi.copy(settings, snapshot.engine_settings, #snapshot.engine_settings)
  local cluster = sim.open(settings, { start = snapshot.time })
  local core, nodes, sizes = cluster.core, {}, {}
  cluster.paused = true

  for _, node in ipairs(snapshot.nodes) do
    local spec = {
      host = node.host,
      port = node.port,
      rack = node.rack,
      label = node.label,
      total = core:vector(node.total),
    }
    nodes[node.slot] = core:add_node(spec)
    nodes[node.slot].partition.shared = node.shared
    cluster:set_attributes(nodes[node.slot], node.attributes)
    set_readings(cluster.engine, nodes[node.slot], node)
    C.engine_drain_node(cluster.engine, nodes[node.slot], node.state == "DRAINING")
    C.engine_heartbeat(cluster.engine, nodes[node.slot], node.state ~= "UNHEALTHY")
  end
  for key, size in pairs(snapshot.sizes) do
    sizes[key] = native.new("struct container_spec", { size = core:vector(size) })
  end
  for _, app in ipairs(snapshot.apps) do
    restore_app(cluster, app, nodes, sizes)
  end

  local policies = core.policies
  for _, name in ipairs({ "states", "disabled", "overrides" }) do
    for key, value in pairs(snapshot[name]) do
      policies[name][key] = value
    end
  end
  for id, reservation in pairs(snapshot.reservations or {}) do
    policies.bookings:set(id, reservation)
  end
  snapshot.generation.faults = Faults.new(snapshot.stopped_scripts)
  policies.generations[1], policies.loads = snapshot.generation, snapshot.generation.number
  policies:resume()
  policies.last_failure = policies.stops > 0 and policies.last_failure or nil
  return cluster
end

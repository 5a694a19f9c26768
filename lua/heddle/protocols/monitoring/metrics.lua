--- /metrics.
local C = require("heddle.native").C
local Exposition = require("heddle.protocols.monitoring.exposition")
local demand = require("heddle.protocols.monitoring.demand")
local health = require("heddle.protocols.monitoring.health")
local readings = require("heddle.facts.readings")
local reloads = require("heddle.daemon.reloads")
local server = require("heddle.daemon.server")
local text = require("heddle.util.text")

local MB = 2 ^ 20

---@param out heddle.Exposition
local function add_manager(out)
  local engine = server.engine
  out:metric("ready", "Whether a submission could be accepted.")(health.obstacle() and 0 or 1)
  out:metric("start_time_seconds", "When this manager started.")(server.started / 1000)
  out:metric("applications", "Those that run or wait.")(engine.app_pool.count)
  out:metric("containers", "Those that are granted.")(engine.container_pool.count)
  out:metric("placements_total", "Containers placed.")(tonumber(engine.placements))
  out:histogram(
    "placement_wait_seconds",
    "From when an ask was made, or last grew, until a container of it was placed.",
    engine.waits,
    1e3
  )
  out:histogram(
    "placement_pass_seconds",
    "The passes of the placement loop that placed something.",
    C.manager_passes(server.manager),
    1e6
  )
end

---@param out heddle.Exposition
local function add_partitions(out)
  local memory = out:metric("memory_bytes", "Of the open nodes.", "label")
  local used_memory = out:metric("used_memory_bytes", "Held by containers.", "label")
  local vcores = out:metric("vcores", "Of the open nodes.", "label")
  local used_vcores = out:metric("used_vcores", "Held by containers.", "label")
  for _, partition in ipairs(server.cluster:partitions()) do
    memory(partition.total.memory * MB, partition.label)
    used_memory(partition.used.memory * MB, partition.label)
    vcores(partition.total.vcores, partition.label)
    used_vcores(partition.used.vcores, partition.label)
  end
end

---@param out heddle.Exposition
local function add_queues(out)
  local function metric(name, help)
    return out:metric("queue_" .. name, help, "queue")
  end
  local guaranteed = metric("guaranteed_memory_bytes", "Its guarantee.")
  local maximum = metric("maximum_memory_bytes", "The most that it may hold.")
  local memory = metric("used_memory_bytes", "Held in it.")
  local vcores = metric("used_vcores", "Held in it.")
  local apps = metric("applications", "Those that run or wait in it.")
  local waiting = metric("waiting_containers", "Asked for, and not yet placed.")
  local longest = metric("longest_wait_seconds", "Of the asks that wait now.")
  local demands, total = demand(), server.cluster:partitions()[1].total
  for _, queue in ipairs(server.cluster.policies:queues(true)) do
    local path, wanted = queue.path, demands[queue.path]
    guaranteed((queue.guaranteed_memory or 0) * MB, path)
    maximum(math.floor(total.memory * (queue.absolute_maximum or 100) / 100) * MB, path)
    memory((queue.memory or 0) * MB, path)
    vcores(queue.vcores, path)
    apps(queue.apps, path)
    waiting(wanted and wanted.containers or 0, path)
    longest(wanted and (server.now() - wanted.since) / 1000 or 0, path)
  end
end

---@param out heddle.Exposition
---@param name string
---@param help string
---@param counts table<string, integer>
local function add_states(out, name, help, counts)
  local add = out:metric(name, help, "state")
  for _, state in ipairs(text.sorted_keys(counts)) do
    add(counts[state], state)
  end
end

--- A node's disks are summed: a large cluster has too many for a series each.
---@param out heddle.Exposition
local function add_nodes(out)
  local function metric(name, help)
    return out:metric("node_" .. name, help, "node", "rack")
  end
  local temperature = metric("temperature_celsius", "Of its hottest sensor.")
  local share = metric("usable_ratio", "The share of it that scripts allow.")
  local free = metric("disk_free_bytes", "On its good disks.")
  local bad = metric("bad_disks", "Its disks that take no containers.")
  local node_states, disk_states = { running = 0, draining = 0, unhealthy = 0 }, {}
  for _, state in ipairs(readings.DISK_STATES) do
    disk_states[state] = 0
  end
  for _, node in ipairs(server.cluster.facts:nodes()) do
    local id, rack, disks, free_mb, bad_disks = node.id, node.rack, node.disks, 0, 0
    node_states[node.state:lower()] = node_states[node.state:lower()] + 1
    for _, disk in ipairs(disks) do
      disk_states[disk.state] = disk_states[disk.state] + 1
      free_mb = free_mb + (disk.state == "good" and disk.free or 0)
      bad_disks = bad_disks + (disk.state == "good" and 0 or 1)
    end
    temperature(node.temperature, id, rack)
    share(node.share, id, rack)
    free(disks[1] and free_mb * MB, id, rack)
    bad(disks[1] and bad_disks, id, rack)
  end
  add_states(out, "nodes", "Those that are registered.", node_states)
  add_states(out, "disks", "Those that agents report.", disk_states)
end

---@param out heddle.Exposition
local function add_generations(out)
  local policies = server.cluster.policies
  local generation = policies:current()
  out:metric("policy_generation", "The one that is active.")(generation.number)
  out:metric("policy_stops_total", "Times that a script or a part was stopped.")(policies.stops)
  local minimal = out:metric("policy_minimal", "1 while the minimal scheduler has taken over.")
  minimal(generation.faults.minimal and 1 or 0)
  local stopped =
    out:metric("policy_stopped", "1 for each that is set aside or set back.", "kind", "name")
  for _, name in ipairs(text.sorted_keys(generation.faults.scripts)) do
    stopped(1, "script", name)
  end
  for _, name in ipairs(text.sorted_keys(generation.faults.parts)) do
    stopped(1, "part", name)
  end
  local reloaded = out:metric("reloads_total", "Reloads and rollbacks.", "outcome")
  for _, outcome in ipairs(text.sorted_keys(reloads.tally)) do
    reloaded(reloads.tally[outcome], outcome)
  end
end

---@param out heddle.Exposition
local function add_scripts(out)
  local errors = out:metric("script_errors_total", "Raised by its hooks.", "script")
  local objections =
    out:metric("script_objections_total", "Its objections and actions.", "script", "hook")
  local calls = out:metric("hook_calls_total", "Calls of a script's hook.", "script", "hook")
  local seconds = out:metric("hook_seconds_total", "Time in them, by sampling.", "script", "hook")
  local own = out:metric("script_metric", "From heddle.gauge and heddle.count.", "script", "name")
  for _, script in ipairs(server.cluster.policies:ask("scripts") or {}) do
    errors(script.errors, script.name)
    for _, hook in ipairs(script.hooks) do
      calls(script.times[hook].calls, script.name, hook)
      seconds(script.times[hook].seconds, script.name, hook)
    end
    for _, hook in ipairs(text.sorted_keys(script.objections)) do
      objections(script.objections[hook], script.name, hook)
    end
    for _, name in ipairs(text.sorted_keys(script.metrics)) do
      own(script.metrics[name], script.name, name)
    end
  end
end

---@type heddle.Route
return {
  parameters = {},
  surveys = true,
  type = Exposition.TYPE,
  handle = function()
    local out = Exposition.new()
    add_manager(out)
    add_partitions(out)
    add_queues(out)
    add_nodes(out)
    add_generations(out)
    add_scripts(out)
    return out:text()
  end,
}

-- The second standard cluster, with every feature on. It has nodes, queues and reservations, and the
-- default limits on scripts; mixed_workload.lua gives it applications.
local sim = require("heddle.sim")

local NODES, LABELLED_NODES, NODES_PER_RACK = 10000, 4000, 20
local GPUS, RACKS_PER_GPU_RACK = 8, 5
local FANOUT = 10
local RESERVATIONS, ACTIVE_RESERVATIONS = 500, 100

-- A tree three deep. Odd leaves are elastic. Even ones hold their applications back: alternately by
-- the user limit and by the queue's maximum.
local function add_declared(queues, count)
  local leaves = {}
  local function branch(path, fanouts, depth)
    local names = {}
    for index = 1, fanouts[depth] do
      local child = ("%s.q%d"):format(path, index)
      names[index], queues[child .. ".capacity"] = "q" .. index, "1w"
      if fanouts[depth + 1] then
        branch(child, fanouts, depth + 1)
      else
        leaves[#leaves + 1] = child
      end
    end
    queues[path .. ".queues"] = table.concat(names, ",")
  end
  branch("root.teams", { FANOUT, FANOUT, count / FANOUT ^ 2 }, 1)
  for index, leaf in ipairs(leaves) do
    queues[leaf .. ".user-limit-factor"] = index % 4 == 0 and 0.16 or 10
    queues[leaf .. ".maximum-capacity"] = index % 4 == 2 and 56 / count or nil
  end
  return leaves
end

-- Each label belongs to five elastic leaves. Every other one is shared.
local function add_labels(queues, leaves, count)
  local labels = {}
  for number = 1, count do
    local label = { name = "l" .. number, is_shared = number % 2 == 0, leaves = {} }
    for index = 1, 5 do
      local path = leaves[((number - 1) * 10 + 2 * index - 2) % #leaves + 1]
      label.leaves[index] = path
      while path ~= "root" do
        queues[("%s.accessible-node-labels.%s.capacity"):format(path, label.name)] = "1w"
        path = path:match("^(.*)%.")
      end
    end
    labels[number] = label
  end
  return labels
end

local function add_nodes(cluster, labels, node_size)
  for rack = 1, NODES / NODES_PER_RACK do
    local label = rack * NODES_PER_RACK <= LABELLED_NODES and labels[(rack - 1) % #labels + 1] or {}
    local has_gpus = not label.name and rack % RACKS_PER_GPU_RACK == 0
    cluster:add_nodes({
      count = NODES_PER_RACK,
      rack = "/rack" .. rack,
      label = label.name,
      shared = label.is_shared,
      memory = 65536 * node_size,
      vcores = 32 * node_size,
      resources = { gpu = has_gpus and GPUS * node_size or 0 },
    })
  end
  cluster:advance(1)
end

-- Returns the ids of those that are active from now on. The others come an hour apart.
local function add_reservations(cluster)
  local active = {}
  for number = 1, RESERVATIONS do
    local is_active = number <= ACTIVE_RESERVATIONS
    local booking = assert(cluster:reserve({
      queue = "plan",
      at = is_active and 0 or 3600 * number,
      seconds = 86400,
      count = 40,
      memory = 4096,
      vcores = 2,
    }))
    active[#active + 1] = is_active and booking.id or nil
  end
  return active
end

return function(scale)
  local queues = {
    ["resource-calculator"] = "DominantResourceCalculator",
    ["global-queue-max-application"] = 1000000,
    ["root.queues"] = "teams,users,plan",
    ["root.teams.capacity"] = "7w",
    ["root.users.capacity"] = "2w",
    ["root.users.auto-queue-creation-v2.enabled"] = true,
    ["root.users.auto-queue-creation-v2.max-queues"] = scale.queues,
    ["root.plan.capacity"] = "1w",
    ["root.plan.reservable"] = true,
    ["root.plan.user-limit-factor"] = 10,
  }
  local leaves = add_declared(queues, scale.queues)
  local labels = add_labels(queues, leaves, scale.labels)
  local cluster = sim.cluster({
    queues = queues,
    settings = {
      ["yarn.resource-types"] = "gpu",
      ["heddle.backfill.enabled"] = scale.backfills,
      ["yarn.node-labels.enabled"] = true,
      ["yarn.resourcemanager.reservation-system.enable"] = true,
      ["yarn.resourcemanager.scheduler.monitor.enable"] = true,
      ["yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill"] = 1000,
      ["yarn.resourcemanager.monitor.capacity.preemption.intra-queue-preemption.enabled"] = true,
    },
  })
  add_nodes(cluster, labels, scale.node_size)
  return cluster, leaves, labels, add_reservations(cluster)
end

--- /ws/v1/cluster itself, with its metrics, nodes and labels.
local cluster_info = require("heddle.protocols.yarn_rest.cluster_info")
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local rest = require("heddle.protocols.yarn_rest.rest")
local text = require("heddle.util.text")
local View = require("heddle.protocols.yarn_view")

local routes, route, forked_get = rest.new_routes()

---@param view heddle.YarnView
local function info(view)
  return cluster_info(view.manager)
end
route("GET", "", info)
route("GET", "info", info)

---@param view heddle.YarnView
---@param field "total"|"used"
---@return heddle.Resources
local function across_partitions(view, field)
  local sum = {}
  for _, partition in ipairs(view.scheduler:partitions()) do
    for name, amount in pairs(partition[field]) do
      sum[name] = (sum[name] or 0) + amount
    end
  end
  return sum
end

--- What agents measure, as amounts of their nodes.
---@param view heddle.YarnView
---@return number memory
---@return number vcores
local function utilized(view)
  local memory, vcores = 0, 0
  for _, node in ipairs(view.scheduler.facts:nodes()) do
    memory, vcores =
      memory + (node.memory_load or 0) * node.total.memory,
      vcores + (node.cpu_load or 0) * node.total.vcores
  end
  return math.floor(memory), math.floor(vcores)
end

forked_get("metrics", function(view)
  local tally, nodes, total, used =
    view:tallies().root, view:count_nodes(), view:default_partition()
  local memory, vcores = utilized(view)
  local metrics = {
    appsSubmitted = tally.submitted,
    appsCompleted = tally.completed,
    appsPending = tally.pending,
    appsRunning = tally.running,
    appsFailed = tally.failed,
    appsKilled = tally.killed,
    totalMB = total.memory,
    allocatedMB = used.memory,
    availableMB = math.max(total.memory - used.memory, 0),
    pendingMB = tally.pending_mb,
    utilizedMB = memory,
    utilizedMBPercent = math.floor(memory * 100 / math.max(total.memory, 1)),
    totalVirtualCores = total.vcores,
    allocatedVirtualCores = used.vcores,
    availableVirtualCores = total.vcores - used.vcores,
    pendingVirtualCores = tally.pending_vcores,
    utilizedVirtualCores = vcores,
    utilizedVirtualCoresPercent = math.floor(vcores * 100 / math.max(total.vcores, 1)),
    containersAllocated = tally.containers,
    containersPending = tally.pending_containers,
    totalNodes = 0,
    activeNodes = nodes.RUNNING,
    totalUsedResourcesAcrossPartition = rest.resource(
      view.scheduler,
      across_partitions(view, "used")
    ),
    totalClusterResourcesAcrossPartition = rest.resource(
      view.scheduler,
      across_partitions(view, "total")
    ),
    totalReservedResourcesAcrossPartition = rest.resource(view.scheduler, {}),
    totalAllocatedContainersAcrossPartition = tally.containers,
    crossPartitionMetricsAvailable = true,
    rmSchedulerBusyPercent = -1,
    containerAssignedPerSecond = -1,
  }
  for state, count in pairs(nodes) do
    metrics.totalNodes = metrics.totalNodes + count
    metrics[state:lower() .. "Nodes"] = state ~= "NEW" and state ~= "RUNNING" and count or nil
  end
  -- Heddle has neither reserved containers nor queues of events.
  for name in
    ("reservedMB reservedVirtualCores containersReserved rmEventQueueSize schedulerEventQueueSize"):gmatch(
      "%S+"
    )
  do
    metrics[name] = 0
  end
  return { clusterMetrics = metrics }
end)

---@param view heddle.YarnView
---@param node table
---@return table
local function describe_node(view, node)
  local free, attributes = {}, {}
  for name, amount in pairs(node.total) do
    free[name] = amount - node.used[name]
  end
  for index, name in ipairs(text.sorted_keys(node.attributes or {})) do
    attributes[index] =
      { prefix = "nm.yarn.io", name = name, type = "STRING", value = node.attributes[name] }
  end
  return {
    id = node.id,
    rack = node.rack,
    state = node.state,
    nodeHostName = node.host,
    nodeHTTPAddress = ("%s:%d"):format(node.host, node.http_port),
    lastHealthUpdate = node.last_heard,
    healthReport = node.health,
    version = rest.VERSION,
    numContainers = node.containers,
    usedMemoryMB = node.used.memory,
    availMemoryMB = free.memory,
    usedVirtualCores = node.used.vcores,
    availableVirtualCores = free.vcores,
    memUtilization = (node.memory_load or 0) * 100,
    cpuUtilization = (node.cpu_load or 0) * 100,
    numRunningOpportContainers = 0,
    usedMemoryOpportGB = 0,
    usedVirtualCoresOpport = 0,
    numQueuedContainers = 0,
    nodeLabels = (node.label or "") ~= "" and { node.label } or nil,
    allocationTags = json.object({}),
    nodeAttributesInfo = json.object({ nodeAttributeInfo = attributes[1] and attributes }),
    usedResource = rest.resource(view.scheduler, node.used),
    availableResource = rest.resource(view.scheduler, free),
    totalResource = rest.resource(view.scheduler, node.total),
  }
end

forked_get("nodes", function(view, request)
  local found = view:nodes(request:list("states", View.NODE_STATES))
  for index, node in ipairs(found) do
    found[index] = json.deferred(function()
      return describe_node(view, node)
    end)
  end
  return { nodes = json.object({ node = found[1] and found }) }
end)

forked_get("nodes/*", function(view, _, id)
  for _, node in ipairs(view:nodes()) do
    if node.id == id then
      return { node = describe_node(view, node) }
    end
  end
  refusal.raise_as("unknown", "nodeId, %s, is not found", text.excerpt(id))
end)

--- These replies are written by JAXB in its other manner: every value is a string, and a list of one is
--- that one.
---@param items any[]
---@return any
local function jaxb(items)
  return items[2] and items or items[1]
end

---@param view heddle.YarnView
---@param name string
---@return table
local function label_info(view, name)
  return { name = name, exclusivity = tostring(view.scheduler.labels.declared[name]) }
end

---@param view heddle.YarnView
---@param name string
---@return table
local function partition_info(view, name)
  local partition = view.scheduler:partition(name)
  return {
    resourceAvailable = rest.resource(
      view.scheduler,
      view.scheduler.facts:resources(partition.total)
    ),
  }
end

---@param view heddle.YarnView
local function all_labels(view)
  local listed = text.sorted_keys(view.scheduler.labels.declared)
  for index, name in ipairs(listed) do
    listed[index] = label_info(view, name)
    listed[index].partitionInfo = partition_info(view, name)
  end
  return { nodeLabelInfo = jaxb(listed) }
end
route("GET", "get-node-labels", all_labels)
route("GET", "get-rm-node-labels", all_labels)

forked_get("get-node-to-labels", function(view)
  local of_nodes = view.scheduler.labels:of_nodes()
  local listed = text.sorted_keys(of_nodes)
  for index, address in ipairs(listed) do
    listed[index] =
      { key = address, value = { nodeLabelInfo = label_info(view, of_nodes[address]) } }
  end
  return { nodeToLabels = json.object({ entry = jaxb(listed) }) }
end)

forked_get("label-mappings", function(view, request)
  local of_nodes, by_label, listed, is_wanted =
    view.scheduler.labels:of_nodes(), {}, {}, View.any_of(request:list("labels"))
  for _, address in ipairs(text.sorted_keys(of_nodes)) do
    by_label[of_nodes[address]] = by_label[of_nodes[address]] or {}
    table.insert(by_label[of_nodes[address]], address)
  end
  for _, name in ipairs(text.sorted_keys(by_label)) do
    listed[#listed + 1] = is_wanted(name)
        and {
          key = label_info(view, name),
          value = { nodes = jaxb(by_label[name]), partitionInfo = partition_info(view, name) },
        }
      or nil
  end
  return { labelsToNodes = json.object({ entry = jaxb(listed) }) }
end)

route("GET", "nodes/*/get-labels", function(view, _, id)
  local label = view.scheduler.labels:of_nodes()[id]
  return { nodeLabelInfo = label and label_info(view, label) }
end)

route("POST", "add-node-labels", function(view, request)
  local added = rest.list_of(request.body.nodeLabelInfo or {})
  for index, label in ipairs(added) do
    refusal.check(
      type(label) == "table" and type(label.name) == "string",
      "each nodeLabelInfo needs a name"
    )
    added[index] = { name = label.name, exclusive = tostring(label.exclusivity) ~= "false" }
  end
  view:change_labels("add", added)
end)

route("POST", "remove-node-labels", function(view, request)
  view:change_labels("remove", request:list("labels"))
end)

---@param address any
---@param names any[]
---@return table
local function relabelling(address, names)
  local host, port = tostring(address):match("^([^:]*):?(%d?%d?%d?%d?%d?)$")
  return {
    node = {
      host = refusal.check(host, "a nodeId is HOST or HOST:PORT"),
      port = tonumber(port) or 0,
    },
    labels = names,
  }
end

route("POST", "nodes/*/replace-labels", function(view, request, id)
  view:change_labels("replace", { relabelling(id, request:list("labels")) })
end)

route("POST", "replace-node-to-labels", function(view, request)
  local listed = rest.list_of(request.body.nodeToLabels or {})
  for index, entry in ipairs(listed) do
    refusal.check(type(entry) == "table", "each of nodeToLabels needs a nodeId")
    listed[index] = relabelling(entry.nodeId, rest.list_of(entry.labels or {}))
  end
  view:change_labels("replace", listed)
end)

return routes

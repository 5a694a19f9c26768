--- The tree of queues, as YARN's FairScheduler describes it. It knows no labels, so this is about the
--- nodes that have none.
local rest = require("heddle.protocols.yarn_rest.rest")

local UNLIMITED = 2147483647

--- What it holds and wants, up to its maximum.
---@param queue heddle.Queue
---@param pending table<string, number>
---@param maximum table<string, number>
---@return table<string, number>
local function demand_of(queue, pending, maximum)
  local demand = {}
  for _, name in ipairs({ "memory", "vcores" }) do
    local is_capped = queue.maximum_resources and maximum[name]
    demand[name] = math.min(queue[name] + (pending[name] or 0), is_capped or math.huge)
  end
  return demand
end

---@param scheduler heddle.HostScheduler
---@param tree heddle.QueueTree
---@param queue heddle.Queue
---@param total heddle.Resources
---@return table
local function describe(scheduler, tree, queue, total)
  local details, tally, largest =
    queue.details or {}, tree.tallies[queue.path], scheduler:largest_container()
  for name, amount in pairs(details.terms and details.terms.largest or {}) do
    largest[name] = math.min(largest[name] or amount, amount)
  end
  ---@type table<string, any>
  local info = {
    queueName = queue.path,
    schedulingPolicy = queue.policy == "drf" and "DRF"
      or queue.policy == "fifo" and "FIFO"
      or "fair",
    maxApps = math.min(queue.max_running or UNLIMITED, UNLIMITED),
    preemptable = queue.preemptable == true,
    allocatedContainers = tally.containers,
    pendingContainers = tally.pending_containers,
    reservedContainers = 0,
  }
  -- YARN gives the limits of a container along with a minimum that is not set.
  local minimum = details.minimum or { memory = 0, vcores = 0 }
  local is_set = minimum.memory > 0 or minimum.vcores > 0
  info.minResources = (is_set and rest.resource or rest.configured_resource)(scheduler, minimum)
  for field, amounts in pairs({
    maxResources = details.maximum or total,
    usedResources = queue.resources or queue,
    amUsedResources = details.masters or {},
    amMaxResources = queue.apps > 0 and details.master_limit or {},
    demandResources = demand_of(
      queue,
      (tree.pending[queue.path] or {})[""] or {},
      details.maximum or {}
    ),
    steadyFairResources = details.steady or {},
    fairResources = details.instantaneous or {},
    clusterResources = total,
    reservedResources = {},
    maxContainerAllocation = largest,
  }) do
    info[field] = rest.resource(scheduler, amounts)
  end
  if queue.leaf then
    info.type, info.numActiveApps =
      "fairSchedulerLeafQueueInfo", queue.apps - (details.inactive or 0)
    info.numPendingApps = details.inactive or 0
  end
  local children = {}
  for index, child in ipairs(tree.children[queue]) do
    children[index] = describe(scheduler, tree, child, total)
  end
  info.childQueues = children[1] and { queue = children }
  return info
end

---@param scheduler heddle.HostScheduler
---@param tree heddle.QueueTree
---@return table
return function(scheduler, tree)
  local root = describe(scheduler, tree, tree.root, scheduler:partitions()[1].total)
  return { type = "fairScheduler", rootQueue = root }
end

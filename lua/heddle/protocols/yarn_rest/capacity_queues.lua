--- The tree of queues, as YARN's CapacityScheduler describes it.
local json = require("heddle.util.json")
local rest = require("heddle.protocols.yarn_rest.rest")
local text = require("heddle.util.text")

local UNLIMITED = 2147483647
local MODES = { weight = "weight", absolute = "absolute" }

--- For whatever a scheduler's script leaves out of a queue's details.
local PLAIN = {
  terms = {},
  guarantee = {},
  maximum = {},
  acls = { submit = "*", administer = "*" },
  master_limit = {},
  user_master_limit = {},
}
local PLAIN_USER = { used = {}, limit = {}, masters = {}, apps = 0, inactive = 0 }

---@param given? table
---@param defaults table
---@return table
local function with_defaults(given, defaults)
  return setmetatable(given or {}, { __index = defaults })
end

---@param queue heddle.Queue
---@return table
local function details_of(queue)
  return with_defaults(queue.details, PLAIN)
end

--- YARN never reports a limit of no vcores, even where it counts only memory.
---@param scheduler heddle.HostScheduler
---@param limit heddle.Resources
---@return table
local function limit_of(scheduler, limit)
  local amounts = setmetatable({ vcores = math.max(limit.vcores or 0, 1) }, { __index = limit })
  return rest.resource(scheduler, amounts)
end

---@param queue heddle.Queue
---@return table
local function vector_of(queue)
  local details, entries, words = details_of(queue), {}, {}
  for index, name in ipairs({ "memory", "vcores" }) do
    local share = details.mode == "absolute" and (details.share[name] or 0)
      or details.mode == "weight" and details.share
      or queue.capacity
    local unit = details.mode == "weight" and "w" or details.mode == "absolute" and "" or "%"
    entries[index] = {
      resourceName = index == 1 and "memory-mb" or name,
      resourceValue = ("%.1f%s"):format(share, unit),
    }
    words[index] = entries[index].resourceName .. "=" .. entries[index].resourceValue
  end
  return {
    configuredCapacityVector = "[" .. table.concat(words, ",") .. "]",
    capacityVectorEntries = entries,
  }
end

--- The fields that a queue has both by itself and for each partition.
---@param queue heddle.Queue
---@param into table
---@return table
local function add_capacities(queue, into)
  local details = details_of(queue)
  into.capacity, into.usedCapacity, into.maxCapacity =
    queue.capacity, queue.used_capacity, queue.maximum
  into.absoluteCapacity, into.absoluteMaxCapacity = queue.absolute_capacity, queue.absolute_maximum
  into.absoluteUsedCapacity = queue.used_capacity * queue.absolute_capacity / 100
  into.weight = details.mode == "weight" and details.share or -1
  into.normalizedWeight = details.mode == "weight" and queue.capacity / 100 or 0
  return into
end

--- A label that `partitions` leaves out has no entry: the queue has no capacity there.
---@param scheduler heddle.HostScheduler
---@param queue heddle.Queue
---@return table
local function capacities_of(scheduler, queue)
  local listed = {}
  for index, label in ipairs({ "", unpack(text.sorted_keys(queue.partitions or {})) }) do
    local part = label == "" and queue or queue.partitions[label]
    local details = details_of(part)
    listed[index] = add_capacities(part, {
      partitionName = label,
      queueCapacityVectorInfo = vector_of(part),
      maxAMLimitPercentage = (details.master_share or 0) * 100,
      configuredMinResource = rest.configured_resource(
        scheduler,
        details.mode == "absolute" and details.share or {}
      ),
      configuredMaxResource = rest.configured_resource(scheduler, {}),
      effectiveMinResource = rest.resource(scheduler, details.guarantee),
      effectiveMaxResource = rest.resource(scheduler, details.maximum),
    })
  end
  return { queueCapacitiesByPartition = listed }
end

---@param scheduler heddle.HostScheduler
---@param label string
---@param used table
---@param pending table
---@param masters? table
---@param details table
---@return table
local function usage_of(scheduler, label, used, pending, masters, details)
  local usage = {
    partitionName = label,
    used = rest.resource(scheduler, used),
    reserved = rest.resource(scheduler, {}),
    pending = rest.resource(scheduler, pending),
  }
  if masters then
    usage.amUsed, usage.amLimit =
      rest.resource(scheduler, masters), limit_of(scheduler, details.master_limit)
    usage.userAmLimit = limit_of(scheduler, details.user_master_limit)
  end
  return usage
end

---@param scheduler heddle.HostScheduler
---@param queue heddle.Queue
---@param pending table<string, heddle.Resources> # By label.
---@return table
local function usages_of(scheduler, queue, pending)
  local parts, listed = { [""] = queue }, {}
  for label in pairs(pending) do
    parts[label] = parts[label] or {}
  end
  for label, part in pairs(queue.partitions or {}) do
    parts[label] = part
  end
  for index, label in ipairs(text.sorted_keys(parts)) do
    local details = details_of(parts[label])
    listed[index] =
      usage_of(scheduler, label, parts[label], pending[label] or {}, details.masters, details)
  end
  return { resourceUsagesByPartition = listed }
end

---@param scheduler heddle.HostScheduler
---@param queue heddle.Queue
---@param tally table
---@param info table
local function add_leaf_fields(scheduler, queue, tally, info)
  local details, users = details_of(queue), {}
  info.type, info.numContainers, info.maxApplications =
    "capacitySchedulerLeafQueueInfo", tally.containers, queue.max_apps
  info.numActiveApplications, info.numPendingApplications =
    queue.apps - (details.inactive or 0), details.inactive or 0
  info.preemptionDisabled, info.intraQueuePreemptionDisabled =
    not queue.preemptable, not queue.preemptable_within
  if not details.users then
    return
  end
  for index, given in ipairs(details.users) do
    local user = with_defaults(given, PLAIN_USER)
    users[index] = {
      username = user.name,
      resourcesUsed = rest.resource(scheduler, user.used),
      numActiveApplications = user.apps - user.inactive,
      numPendingApplications = user.inactive,
      AMResourceUsed = rest.resource(scheduler, user.masters),
      userResourceLimit = limit_of(scheduler, user.limit),
      resources = {
        resourceUsagesByPartition = {
          usage_of(scheduler, "", user.used, {}, user.masters, details),
        },
      },
      userWeight = user.weight,
      isActive = user.busy,
    }
  end
  info.users, info.maxApplicationsPerUser =
    json.object({ user = users[1] and users }), details.max_apps_per_user
  info.userLimit, info.userLimitFactor, info.configuredMaxAMResourceLimit =
    details.minimum_percent, details.factor, details.master_share
  info.AMResourceLimit, info.usedAMResource =
    limit_of(scheduler, details.master_limit), rest.resource(scheduler, details.masters or {})
  info.userAMResourceLimit = limit_of(scheduler, details.user_master_limit)
  info.defaultPriority, info.isAutoCreatedLeafQueue =
    details.default_priority, queue.created == true
  info.maxApplicationLifetime = details.terms.max_lifetime or -1
  info.defaultApplicationLifetime = details.terms.lifetime or details.terms.max_lifetime or -1
  info.defaultNodeLabelExpression = details.terms.label
end

--- What root has too.
---@param scheduler heddle.HostScheduler
---@param queue heddle.Queue
---@return table
local function describe_common(scheduler, queue)
  local details, largest = details_of(queue), scheduler:largest_container()
  for name, amount in pairs(details.terms.largest or {}) do
    largest[name] = amount
  end
  local acls = {
    { accessType = "ADMINISTER_QUEUE", accessControlList = details.acls.administer },
    { accessType = "APPLICATION_MAX_PRIORITY", accessControlList = "*" },
    { accessType = "SUBMIT_APP", accessControlList = details.acls.submit },
  }
  return add_capacities(queue, {
    queueName = queue.name,
    queuePath = queue.path,
    maxParallelApps = queue.max_running or UNLIMITED,
    isAbsoluteResource = details.mode == "absolute",
    capacities = capacities_of(scheduler, queue),
    maximumAllocation = rest.resource(scheduler, largest),
    queueAcls = { queueAcl = acls },
    queuePriority = details.priority or 0,
    orderingPolicyInfo = details.by_priority and "priority-utilization"
      or not queue.leaf and "utilization"
      or details.fair and "fair"
      or "fifo",
    mode = MODES[details.mode] or "percentage",
    queueType = queue.leaf and "leaf" or "parent",
    creationMethod = not queue.created and "static"
      or details.mode == "weight" and "dynamicFlexible"
      or "dynamicLegacy",
    autoCreationEligibility = details.creates or "off",
    autoQueueTemplateProperties = json.object({}),
    autoQueueParentTemplateProperties = json.object({}),
    autoQueueLeafTemplateProperties = json.object({}),
  })
end

---@param scheduler heddle.HostScheduler
---@param queue heddle.Queue
---@param tally table
---@param pending table<string, heddle.Resources> # By label.
---@return table
local function describe(scheduler, queue, tally, pending)
  local info, details = describe_common(scheduler, queue), details_of(queue)
  info.state, info.numApplications, info.nodeLabels =
    queue.state, queue.apps, queue.labels or { "*" }
  info.resourcesUsed = rest.resource(scheduler, queue)
  info.resources = usages_of(scheduler, queue, pending)
  info.allocatedContainers, info.pendingContainers, info.reservedContainers =
    tally.containers, tally.pending_containers, 0
  info.minEffectiveCapacity, info.maxEffectiveCapacity =
    rest.resource(scheduler, details.guarantee), rest.resource(scheduler, details.maximum)
  info.hideReservationQueues, info.autoCreateChildQueueEnabled =
    queue.reservable == true, details.creates == "legacy"
  info.leafQueueTemplate = json.object({})
  if queue.leaf then
    add_leaf_fields(scheduler, queue, tally, info)
  end
  return info
end

---@param scheduler heddle.HostScheduler
---@param tree heddle.QueueTree
---@return table
return function(scheduler, tree)
  local function with_children(info, parent)
    local listed = {}
    for index, queue in ipairs(tree.children[parent]) do
      local own =
        describe(scheduler, queue, tree.tallies[queue.path], tree.pending[queue.path] or {})
      listed[index] = with_children(own, queue)
    end
    info.queues = listed[1] and { queue = listed }
    return info
  end
  local info = with_children(describe_common(scheduler, tree.root), tree.root)
  info.absoluteCapacity, info.absoluteMaxCapacity, info.absoluteUsedCapacity = nil, nil, nil
  info.type, info.queueCapacityVectorInfo = "capacityScheduler", vector_of(tree.root)
  return info
end

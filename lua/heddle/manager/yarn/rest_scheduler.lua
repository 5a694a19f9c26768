--- /ws/v1/cluster/scheduler: the tree of queues, as YARN's CapacityScheduler describes it.
local changes = require("heddle.manager.yarn.changes")
local json = require("heddle.util.json")
local rest = require("heddle.manager.yarn.rest")
local server = require("heddle.manager.server")
local text = require("heddle.util.text")
local views = require("heddle.manager.yarn.views")

local UNLIMITED = 2147483647
local MODES = { weight = "weight", absolute = "absolute" }

--- For a scheduler's script that gives no details.
local PLAIN =
  { terms = {}, guarantee = {}, maximum = {}, acls = { submit = "*", administer = "*" } }

--- YARN never reports a limit of no vcores, even where it counts only memory.
---@param limit heddle.Resources
---@return table
local function limit_of(limit)
  local amounts = setmetatable({ vcores = math.max(limit.vcores or 0, 1) }, { __index = limit })
  return rest.resource(amounts)
end

--- A configured amount comes with the least and the most that a container may have.
---@param amounts table<string, number>
---@return table
local function configured(amounts)
  local resource, settings = rest.resource(amounts), server.engine.settings
  for index, kind in ipairs(resource.resourceInformations.resourceInformation) do
    kind.minimumAllocation = tonumber(settings.minimum.of[index - 1])
    kind.maximumAllocation = tonumber(settings.maximum.of[index - 1])
  end
  return resource
end

---@param queue heddle.Queue
---@return table
local function vector_of(queue)
  local details, entries, words = queue.details or PLAIN, {}, {}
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
  local details = queue.details or PLAIN
  into.capacity, into.usedCapacity, into.maxCapacity =
    queue.capacity, queue.used_capacity, queue.maximum
  into.absoluteCapacity, into.absoluteMaxCapacity = queue.absolute_capacity, queue.absolute_maximum
  into.absoluteUsedCapacity = queue.used_capacity * queue.absolute_capacity / 100
  into.weight = details.mode == "weight" and details.share or -1
  into.normalizedWeight = details.mode == "weight" and queue.capacity / 100 or 0
  return into
end

---@param queue heddle.Queue
---@return table
local function capacities_of(queue)
  local listed = {}
  for index, label in ipairs({ "", unpack(text.sorted_keys(queue.partitions or {})) }) do
    local part = label == "" and queue or queue.partitions[label]
    local details = part.details or PLAIN
    listed[index] = add_capacities(part, {
      partitionName = label,
      queueCapacityVectorInfo = vector_of(part),
      maxAMLimitPercentage = (details.master_share or 0) * 100,
      configuredMinResource = configured(details.mode == "absolute" and details.share or {}),
      configuredMaxResource = configured({}),
      effectiveMinResource = rest.resource(details.guarantee),
      effectiveMaxResource = rest.resource(details.maximum),
    })
  end
  return { queueCapacitiesByPartition = listed }
end

---@param used table
---@param pending table
---@param masters? table
---@param details table
---@return table
local function usages_of(used, pending, masters, details)
  local usage = {
    partitionName = "",
    used = rest.resource(used),
    reserved = rest.resource({}),
    pending = rest.resource(pending),
  }
  if masters then
    usage.amUsed, usage.amLimit = rest.resource(masters), limit_of(details.master_limit)
    usage.userAmLimit = limit_of(details.user_master_limit)
  end
  return { resourceUsagesByPartition = { usage } }
end

---@param queue heddle.Queue
---@param tally table
---@param info table
local function add_leaf_fields(queue, tally, info)
  local details, users = queue.details or PLAIN, {}
  info.type, info.numContainers, info.maxApplications =
    "capacitySchedulerLeafQueueInfo", tally.containers, queue.max_apps
  info.numActiveApplications, info.numPendingApplications =
    queue.apps - (details.inactive or 0), details.inactive or 0
  info.preemptionDisabled, info.intraQueuePreemptionDisabled =
    not queue.preemptable, not queue.preemptable_within
  if not details.users then
    return
  end
  for index, user in ipairs(details.users) do
    users[index] = {
      username = user.name,
      resourcesUsed = rest.resource(user.used),
      numActiveApplications = user.apps - user.inactive,
      numPendingApplications = user.inactive,
      AMResourceUsed = rest.resource(user.masters),
      userResourceLimit = limit_of(user.limit),
      resources = usages_of(user.used, {}, user.masters, details),
      userWeight = user.weight,
      isActive = user.busy,
    }
  end
  info.users, info.maxApplicationsPerUser =
    json.object({ user = users[1] and users }), details.max_apps_per_user
  info.userLimit, info.userLimitFactor, info.configuredMaxAMResourceLimit =
    details.minimum_percent, details.factor, details.master_share
  info.AMResourceLimit, info.usedAMResource =
    limit_of(details.master_limit), rest.resource(details.masters)
  info.userAMResourceLimit = limit_of(details.user_master_limit)
  info.defaultPriority, info.isAutoCreatedLeafQueue =
    details.default_priority, queue.created == true
  info.maxApplicationLifetime = details.terms.max_lifetime or -1
  info.defaultApplicationLifetime = details.terms.lifetime or details.terms.max_lifetime or -1
  info.defaultNodeLabelExpression = details.terms.label
end

--- What root has too.
---@param queue heddle.Queue
---@return table
local function describe_common(queue)
  local details, largest = queue.details or PLAIN, changes.largest_container()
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
    maxParallelApps = UNLIMITED,
    isAbsoluteResource = details.mode == "absolute",
    capacities = capacities_of(queue),
    maximumAllocation = rest.resource(largest),
    queueAcls = { queueAcl = acls },
    queuePriority = 0,
    orderingPolicyInfo = not queue.leaf and "utilization" or details.fair and "fair" or "fifo",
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

---@param queue heddle.Queue
---@param tally table
---@return table
local function describe(queue, tally)
  local info, details = describe_common(queue), queue.details or PLAIN
  info.state, info.numApplications, info.nodeLabels =
    queue.state, queue.apps, queue.labels or { "*" }
  info.resourcesUsed = rest.resource(queue)
  info.resources = usages_of(
    queue,
    { memory = tally.pending_mb, vcores = tally.pending_vcores },
    details.masters,
    details
  )
  info.allocatedContainers, info.pendingContainers, info.reservedContainers =
    tally.containers, tally.pending_containers, 0
  info.minEffectiveCapacity, info.maxEffectiveCapacity =
    rest.resource(details.guarantee), rest.resource(details.maximum)
  info.hideReservationQueues, info.autoCreateChildQueueEnabled =
    queue.reservable == true, details.creates == "legacy"
  info.leafQueueTemplate = json.object({})
  if queue.leaf then
    add_leaf_fields(queue, tally, info)
  end
  return info
end

rest.survey("scheduler", function(_, account)
  local queues = server.cluster.policies:ask(
    "describe",
    { user = account.user, groups = account.groups }
  ) or {}
  local tallies, infos, root = views.tallies(), {}, { type = "fifoScheduler" }
  for _, queue in ipairs(queues) do
    local parent = infos[queue.parent]
    if not queue.parent then
      root = describe_common(queue)
      root.absoluteCapacity, root.absoluteMaxCapacity, root.absoluteUsedCapacity = nil, nil, nil
      root.type, root.queueCapacityVectorInfo, infos[queue.path] =
        "capacityScheduler", vector_of(queue), root
    elseif parent and not queue.hidden then
      infos[queue.path], parent.queues =
        describe(queue, tallies[queue.path]), parent.queues or { queue = {} }
      table.insert(parent.queues.queue, infos[queue.path])
    end
  end
  return { scheduler = { schedulerInfo = root } }
end)

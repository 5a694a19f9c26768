--- What the policy says of itself: its queues, why an ask waits, and whether its books are right.
local acl = require("capacity.acl")
local admission = require("capacity.admission")
local amounts = require("capacity.amounts")
local follower = require("reservation.follower")
local masters = require("capacity.masters")
local order = require("capacity.order")
local preemption = require("preemption.settings")
local shares = require("capacity.shares")
local tree = require("capacity.tree")
local users = require("capacity.users")

local report = {}

---@param part number
---@param whole number
---@return number
local function percent(part, whole)
  return whole > 0 and math.floor(part / whole * 1e8 + 0.5) / 1e6 or 0
end

--- The queue's maximum, as a percentage of its parent's and of the cluster.
---@param queue capacity.Queue
---@return number
---@return number
local function maximum_of(queue)
  local parent, relative = queue.parent, queue.share.maximum
  if not parent then
    return 100, 100
  elseif type(relative) == "table" then
    relative = percent(queue.maximum.memory, parent.maximum.memory)
  end
  return relative, percent(relative * select(2, maximum_of(parent)), 1e4)
end

---@param queue capacity.Queue
---@return table[]
local function users_of(queue)
  local listed = {}
  for name, user in pairs(queue.users.by_name) do
    local limit = users.limit(user)
    table.insert(listed, {
      name = name,
      used = user.used,
      limit = { memory = limit.memory, vcores = limit.vcores },
      masters = user.masters_used,
      apps = user.apps,
      inactive = user.inactive_count,
      weight = user.weight,
      busy = user.busy_apps > 0,
    })
  end
  table.sort(listed, function(a, b)
    return a.name < b.name
  end)
  return listed
end

--- Users cost time, and are only for a caller.
---@param queue capacity.Queue
---@param with_users boolean
---@return table
local function details_of(queue, with_users)
  local details = { mode = queue.share.mode, terms = queue.terms, creates = queue.creates }
  if with_users then
    details.guarantee, details.maximum, details.share =
      queue.guarantee, queue.maximum, queue.share.value
    details.acls, details.fair =
      { submit = queue.acls.submit.text, administer = queue.acls.administer.text }, queue.fair
  end
  if with_users and not queue.children then
    details.users, details.max_apps_per_user = users_of(queue), select(2, admission.max_apps(queue))
    details.inactive, details.user_master_limit = 0, masters.user_limit(queue, 1)
    for _, user in ipairs(details.users) do
      details.inactive = details.inactive + user.inactive
    end
    details.minimum_percent, details.factor, details.default_priority =
      queue.minimum_percent, queue.factor, queue.default_priority
    details.master_share, details.masters, details.master_limit =
      queue.master_share, queue.masters.used, masters.queue_limit(queue)
  end
  return details
end

---@param queue capacity.Queue
---@param caller? heddle.Caller
---@return heddle.Queue
local function describe(queue, caller)
  local parent, share = queue.parent, queue.share
  local maximum, absolute_maximum = maximum_of(queue)
  return {
    path = queue.path,
    name = queue.name,
    parent = parent and parent.path,
    leaf = not queue.children,
    configured = share.mode ~= "none" and not queue.created and not (parent and parent.plan),
    created = queue.created,
    labels = queue.terms.labels,
    closed_to = caller
        and (queue.plan or not queue.children and not assert(parent).plan)
        and acl.narrowing(queue)
      or nil,
    details = details_of(queue, caller ~= nil),
    reservable = queue.plan ~= nil,
    hidden = parent and parent.plan and not (queue.reserved and parent.plan.shows_queues),
    preemptable = preemption.enabled and queue.preemptable,
    preemptable_within = preemption.enabled
      and preemption.within_queues
      and queue.preemptable_within,
    state = not queue.stopped and "RUNNING" or queue.apps > 0 and "DRAINING" or "STOPPED",
    capacity = share.mode == "percent" and share.value
      or percent(queue.fraction, assert(parent).fraction),
    maximum = maximum,
    absolute_capacity = percent(queue.fraction, 1),
    absolute_maximum = absolute_maximum,
    used_capacity = percent(amounts.size(queue.used), queue.guarantee_size),
    guaranteed_memory = queue.guarantee.memory,
    memory = queue.used.memory,
    vcores = queue.used.vcores,
    apps = queue.apps,
    max_apps = not queue.children and admission.max_apps(queue) or nil,
    submit = caller and acl.grants(queue, "submit", caller),
    administer = caller and acl.grants(queue, "administer", caller),
  }
end

--- Parents come before their children.
---@param caller? heddle.Caller
---@return heddle.Queue[]
function report.describe(caller)
  local queues = {}
  for index, queue in ipairs(tree.all) do
    queues[index] = describe(queue, caller)
  end
  return queues
end

---@param entry capacity.Entry
---@return number memory
---@return number vcores
function report.headroom(entry)
  local queue, limit, room = entry.queue, users.limit(entry.user), {}
  for _, resource in ipairs({ "memory", "vcores" }) do
    room[resource] = shares.reach(queue, resource) - queue.used[resource]
    if resource == "memory" or not heddle.memory_only then
      room[resource] = math.min(room[resource], limit[resource] - entry.user.used[resource])
    end
  end
  return room.memory, room.vcores
end

---@param entry capacity.Entry
---@param ask heddle.Ask
---@return string? reason
---@return string? gist
---@return string? file
function report.explain(entry, ask)
  local queue, user = entry.queue, entry.user
  local unbegun = queue.reserved and follower.explain(queue, heddle.now())
  local size = amounts.zero()
  amounts.add(size, ask.resources, ask.gang and ask.count or 1)
  if unbegun then
    return unbegun, "its reservation has not begun"
  elseif not entry.active then
    local whose, used, limit = masters.obstacle(entry)
    if not (whose and used and limit) then
      return "an earlier application of " .. user.name .. " waits for the master limit",
        "master limit"
    end
    local resource = amounts.dominant(used)
    local reason = "masters of %s hold %d of a %d %s master limit"
    return reason:format(whose, used[resource], limit[resource], amounts.unit(resource)),
      "master limit"
  elseif tree.root.maximum.memory == 0 then
    return nil
  elseif users.is_at_limit(user) then
    local resource, limit = amounts.dominant(user.used), users.limit(user)
    local reason = "%s holds %d of a %d %s user limit in %s"
    reason = reason:format(
      user.name,
      user.used[resource],
      limit[resource],
      amounts.unit(resource),
      queue.path
    )
    return reason, "user limit", queue.users.limit_set_by
  end

  if ask.gang and order.gang_excess(user, size) then
    local reason = "%s holds %d MB, and with this gang would pass the %d that a user may have in %s"
    return reason:format(user.name, amounts.size(user.used), users.ceiling(user), queue.path),
      "user limit"
  elseif user.parked then
    return ("an earlier gang of %s waits until it fits their user limit"):format(user.name),
      "user limit"
  end
  local full, resource = order.full_queue(queue, size)
  if full and resource then
    local reason = "%s holds %d of a %d %s maximum, and this needs %d"
    local used, limit = full.used[resource], full.maximum[resource]
    return reason:format(full.path, used, limit, amounts.unit(resource), size[resource]),
      "queue maximum"
  end
  repeat
    if queue.full then
      return queue.path .. " keeps what is left of its maximum for an earlier, larger ask",
        "queue maximum"
    end
    queue = queue.parent
  until not queue
end

--- What the core says that an application holds and wants among the nodes of one label.
---@param app heddle.App
---@param label string
---@return {memory: number, vcores: number, containers: integer, pending: integer}
local function stake_of(app, label)
  local stake = { memory = 0, vcores = 0, containers = 0, pending = 0 }
  for _, container in ipairs(app.running) do
    if container.node.label == label then
      stake.memory, stake.vcores, stake.containers =
        stake.memory + container.memory, stake.vcores + container.vcores, stake.containers + 1
    end
  end
  for _, ask in ipairs(app.asks) do
    stake.pending = stake.pending + (ask.label == label and ask.count or 0)
  end
  return stake
end

--- Compares the policy's totals with the core's.
---@param entries table<heddle.App, capacity.Entry>
---@param label string
---@param is_only_label boolean
---@return boolean
---@return string? discrepancy
function report.audit(entries, label, is_only_label)
  local sums = {}
  local function count(holder, app)
    sums[holder] = sums[holder] or { memory = 0, vcores = 0, apps = 0 }
    sums[holder].memory = sums[holder].memory + app.memory
    sums[holder].vcores = sums[holder].vcores + app.vcores
    sums[holder].apps = sums[holder].apps + 1
  end
  for _, app in ipairs(cluster.apps) do
    local entry, stake = entries[app], is_only_label and app or stake_of(app, label)
    local books = entry or label ~= "" and { containers = 0, pending = false }
    if
      not books
      or books.containers ~= stake.containers
      or books.pending ~= (stake.pending > 0)
    then
      return false, app.id .. " is not as the core has it"
    end
    local queue = entry and entry.queue
    if entry then
      count(entry.user, stake)
    end
    while queue do
      count(queue, stake)
      queue = queue.parent
    end
  end
  for _, queue in ipairs(tree.all) do
    sums[queue] = sums[queue] or { memory = 0, vcores = 0, apps = 0 }
  end
  for holder, sum in pairs(sums) do
    if
      holder.used.memory ~= sum.memory
      or holder.used.vcores ~= sum.vcores
      or holder.apps ~= sum.apps
    then
      return false, holder.name .. " holds other than the sum of its applications"
    end
  end
  return true
end

return report

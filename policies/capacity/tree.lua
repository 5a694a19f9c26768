--- The tree of queues: reading it from its source, and finding a queue by name.
local Plan = require("reservation.plan")
local acl = require("capacity.acl")
local amounts = require("capacity.amounts")
local settings = require("shipped.settings")
local shares = require("capacity.shares")
local users = require("capacity.users")

---@class capacity.Queue
---@field name string
---@field path string
---@field parent? capacity.Queue
---@field children? capacity.Queue[] # nil in a leaf.
---@field stopped boolean
---@field configured_state? string
---@field acls {submit: capacity.Acl, administer: capacity.Acl}
---@field administered_by_default boolean
---@field share capacity.Share
---@field fair boolean
---@field minimum_percent number
---@field factor number
---@field weights table<string, number>
---@field max_apps? integer
---@field master_share number
---@field depth integer
---@field preemptable boolean
---@field preemptable_within boolean
---@field plan? reservation.Plan # If it is reservable. Its children are then the plan's.
---@field reserved? boolean # It is a reservation's leaf.
---
---@field fraction number # Of the cluster, guaranteed.
---@field guarantee heddle.Resources
---@field maximum heddle.Resources
---@field guarantee_size number
---@field capped boolean # Its maximum is less than the cluster.
---@field precedence integer # Among its siblings, when they are equally well served.
---
---@field used heddle.Resources
---@field apps integer
---@field line heddle.Line # Of its children; in a leaf, of its users.
---@field in_line boolean
---@field full boolean # Its next container would exceed its maximum.
---@field users capacity.Users # In a leaf.
---@field masters capacity.Masters # In a leaf.

local tree = {
  ---@type capacity.Queue[] # Parents before children.
  all = {},
  ---@type table<string, capacity.Queue>
  by_path = {},
  ---@type capacity.Queue[]
  leaves = {},
  ---@type reservation.Plan[]
  plans = {},
}

local MAX_DEPTH, MAX_QUEUES = 32, 100000
local AMBIGUOUS = false

local RESERVATIONS_KEY = "yarn.resourcemanager.reservation-system.enable"

local LEAF_ORDERS = {
  fifo = "fifo",
  fair = "fair",
  ["fifo-with-partitions"] = "fifo",
  ["fifo-for-pending-apps"] = "fifo",
  FifoOrderingPolicy = "fifo",
  FairOrderingPolicy = "fair",
}
local PARENT_ORDERS = { utilization = "fifo", ["priority-utilization"] = "fifo" }

local by_name = {}

---@type capacity.Source
local source

--- The keys of user weights, by the path of their queue.
---@type table<string, table<string, string>>
local weight_keys = {}

---@param queue capacity.Queue
local function read_state(queue)
  local key = queue.path .. ".state"
  local word = source:word(key)
  local state = word and word:upper()
  local inherited = queue.parent ~= nil and queue.parent.stopped
  if state and state ~= "RUNNING" and state ~= "STOPPED" then
    source:refuse(key, "the state of %s must be RUNNING or STOPPED, not '%s'", queue.path, word)
  elseif state == "RUNNING" and inherited then
    local complaint =
      "The parent queue:%s cannot be STOPPED as the child queue:%s is in RUNNING state."
    source:refuse(key, complaint, queue.parent.path, queue.path)
  end
  queue.configured_state = state
  queue.stopped = state == "STOPPED" or inherited
end

---@param queue capacity.Queue
local function read_acls(queue)
  local default = queue.parent and " " or "*"
  local administer = source:text(queue.path .. ".acl_administer_queue")
  queue.administered_by_default = administer == nil
  queue.acls = {
    submit = acl.parse(source:text(queue.path .. ".acl_submit_applications") or default),
    administer = acl.parse(administer or default),
  }
end

---@param queue capacity.Queue
---@param has_children boolean
local function read_order(queue, has_children)
  local key = queue.path .. ".ordering-policy"
  local word = source:word(key)
  -- YARN takes a queue that creates its own children for a parent.
  local is_parent = has_children
    or source:word(queue.path .. ".auto-create-child-queue.enabled") == "true"
  local order = word and (is_parent and PARENT_ORDERS or LEAF_ORDERS)[word:match("[^.]*$")]
  if word and not order then
    local choices = is_parent and "utilization, since it is a parent" or "fifo or fair"
    source:refuse(key, "the ordering-policy of %s must be %s, not '%s'", queue.path, choices, word)
  end
  queue.fair = order == "fair"
end

--- A queue's own setting, or else the scheduler's.
---@param queue capacity.Queue
---@param name string
---@param high number
---@return number?
local function number_or_default(queue, name, high)
  return source:number(queue.path .. "." .. name, 0, high) or source:number(name, 0, high)
end

---@param queue capacity.Queue
---@param has_children boolean
local function read_limits(queue, has_children)
  local max_apps = source:number(queue.path .. ".maximum-applications", 0, math.huge)
  queue.max_apps = max_apps ~= -1 and max_apps or nil
  queue.minimum_percent = number_or_default(queue, "minimum-user-limit-percent", 100) or 100
  queue.factor = number_or_default(queue, "user-limit-factor", math.huge) or 1
  queue.master_share = number_or_default(queue, "maximum-am-resource-percent", math.huge) or 0.1

  queue.weights = {}
  for user, weight in pairs(queue.parent and queue.parent.weights or {}) do
    queue.weights[user] = weight
  end
  for user, key in pairs(weight_keys[queue.path] or {}) do
    queue.weights[user] = source:number(key, 0, math.huge)
  end
  for user, weight in pairs(has_children and {} or queue.weights) do
    if weight < 0 or weight * queue.minimum_percent > 100 then
      local key = (weight_keys[queue.path] or {})[user]
        or queue.path .. ".minimum-user-limit-percent"
      local complaint =
        "the weight of %s in %s is %g, but must be from 0 to 100 / minimum-user-limit-percent, which is %g"
      source:refuse(key, complaint, user, queue.path, weight, 100 / queue.minimum_percent)
    end
  end
end

---@param queue capacity.Queue
local function read_preemption(queue)
  local parent = queue.parent or { preemptable = true, preemptable_within = true }
  queue.preemptable = not source:flag(queue.path .. ".disable_preemption", not parent.preemptable)
  local within = queue.path .. ".intra-queue-preemption.disable_preemption"
  queue.preemptable_within = not source:flag(within, not parent.preemptable_within)
end

--- A queue that has no settings yet.
---@param path string
---@param parent? capacity.Queue
---@param has_children boolean
---@return any
local function create(path, parent, has_children)
  local queue = {
    name = path:match("[^.]*$"),
    path = path,
    parent = parent,
    depth = parent and parent.depth + 1 or 0,
    children = has_children and {} or nil,
    used = amounts.zero(),
    apps = 0,
    line = heddle.line(),
    in_line = false,
    full = false,
  }
  table.insert(tree.all, queue)
  tree.by_path[path] = queue
  if parent then
    table.insert(parent.children, queue)
  end
  if not has_children then
    queue.users, queue.masters =
      users.new(), { used = amounts.zero(), line = heddle.line(), unsettled = false }
    table.insert(tree.leaves, queue)
  end
  return queue
end

---@param path string
---@param parent? capacity.Queue
---@param has_children boolean
---@param is_plan? boolean
---@return capacity.Queue
local function add(path, parent, has_children, is_plan)
  local queue = create(path, parent, has_children or is_plan == true)
  read_state(queue)
  read_acls(queue)
  read_order(queue, has_children)
  read_limits(queue, has_children)
  read_preemption(queue)
  by_name[queue.name] = by_name[queue.name] == nil and queue or AMBIGUOUS
  return queue
end

local INHERITED = {
  "stopped",
  "fair",
  "minimum_percent",
  "factor",
  "weights",
  "max_apps",
  "master_share",
  "preemptable",
  "preemptable_within",
}

--- A plan's leaves have the settings of its queue.
---@param plan reservation.Plan
---@param name string
---@return capacity.Queue
local function add_to_plan(plan, name)
  local leaf, nobody = create(plan.queue.path .. "." .. name, plan.queue, false), acl.parse(" ")
  for _, field in ipairs(INHERITED) do
    leaf[field] = plan.queue[field]
  end
  leaf.acls = { submit = nobody, administer = nobody }
  return leaf
end

--- The cluster has to be divided again before the leaf is used.
---@param plan reservation.Plan
---@param id string
---@return capacity.Queue
function tree.add_reserved(plan, id)
  local leaf = add_to_plan(plan, id)
  leaf.reserved, leaf.master_share = true, 1
  leaf.share = { mode = "absolute", value = {}, maximum = 100 }
  plan.leaves[id] = leaf
  return leaf
end

--- It must have no applications.
---@param leaf capacity.Queue
function tree.remove_reserved(leaf)
  local parent = leaf.parent --[[@as capacity.Queue]]
  for _, list in ipairs({ tree.all, tree.leaves, parent.children }) do
    for index = #list, 1, -1 do
      if list[index] == leaf then
        table.remove(list, index)
        break
      end
    end
  end
  parent.line:put(leaf, 0, 0, 0)
  tree.by_path[leaf.path], parent.plan.leaves[leaf.name] = nil, nil
end

---@param path string
---@param is_leaf boolean
---@return boolean
local function is_reservable(path, is_leaf)
  local key = path .. ".reservable"
  if not source:flag(key, false) then
    return false
  elseif not is_leaf then
    source:refuse(key, "Only Leaf Queues can be reservable for %s", path)
  elseif not settings.flag(RESERVATIONS_KEY) then
    heddle.warn(
      source:about(key, "%s takes no reservations until %s is true", path, RESERVATIONS_KEY)
    )
  end
  return settings.flag(RESERVATIONS_KEY)
end

---@param queue capacity.Queue
local function open_plan(queue)
  queue.plan = Plan.read(source, queue)
  queue.plan.default = add_to_plan(queue.plan, queue.name .. "-default")
  queue.plan.default.share = { mode = "remainder", value = 0, maximum = 100 }
  table.insert(tree.plans, queue.plan)
end

---@param path string
---@param parent? capacity.Queue
---@param depth integer
local function read_queue(path, parent, depth)
  local key = path .. ".queues"
  local names = heddle.split(source:text(key) or "", ",")
  local unconfigured = not parent and #names == 0
  local has_children = #names > 0 or unconfigured
  local is_plan = is_reservable(path, not has_children)
  local queue = add(path, parent, has_children, is_plan)
  queue.share = shares.read(source, queue)
  if is_plan then
    open_plan(queue)
  end
  if depth > MAX_DEPTH or #tree.all > MAX_QUEUES then
    source:refuse(
      path .. ".capacity",
      "there may be at most %d queues, %d deep",
      MAX_QUEUES,
      MAX_DEPTH
    )
  end
  if unconfigured then
    read_queue("root.default", queue, 1)
    queue.children[1].share.value = 100
  end
  for _, name in ipairs(names) do
    if name:find("[.%s%c]") then
      source:refuse(
        key,
        "'%s' cannot name a queue: names have no dots or spaces, and commas divide them",
        name
      )
    elseif not tree.by_path[path .. "." .. name] then
      read_queue(path .. "." .. name, queue, depth + 1)
    end
  end
end

--- Raises an error with the file and line of the first mistake.
---@param from capacity.Source
function tree.read(from)
  source = from
  for _, key in ipairs(source.keys) do
    local path, user = key:match("^(.-)%.user%-settings%.(.+)%.weight$")
    if path then
      weight_keys[path] = weight_keys[path] or {}
      weight_keys[path][user] = key
    end
  end
  read_queue("root", nil, 0)
  tree.root = tree.all[1]
  for _, queue in ipairs(tree.all) do
    shares.check_children(source, queue)
  end
  tree.max_apps = source:number("maximum-applications", 0, math.huge) or 10000
  tree.max_apps_per_queue = source:number("global-queue-max-application", 0, math.huge) or -1
end

--- Finds a queue by its path, or by its name while no other queue has that name.
---@param name string
---@return capacity.Queue?
---@return boolean ambiguous
function tree.find(name)
  local queue = tree.by_path[name] or by_name[name]
  return queue or nil, queue == AMBIGUOUS
end

--- The plan that a path beneath it names a reservation of, and that reservation's id.
---@param path string
---@return reservation.Plan?
---@return string?
function tree.find_reserved(path)
  local above, id = path:match("^(.*)%.(reservation_[%d_]+)$")
  return above and tree.by_path[above] and tree.by_path[above].plan, id
end

--- The leaf that an application runs in. After a rollback, or under another scheduler's script,
--- that may be one which is not configured: it then drains, with no guarantee.
---@param name string
---@return capacity.Queue
---@return boolean is_new
function tree.leaf_for(name)
  local queue = tree.find(name)
  local plan, id = tree.find_reserved(name)
  local above = tree.by_path[name:match("^(.*)%.[^.]*$")]
  if queue and not queue.children then
    return queue, false
  elseif queue and queue.plan then
    return queue.plan.default, false
  elseif plan and id then
    return tree.add_reserved(plan, id), true
  elseif above and not above.children and (id or name:find("%-default$")) then
    return above, false -- It was reservable.
  elseif queue then
    return tree.leaf_for(queue.path .. ".(draining)")
  end
  queue = add(name, tree.root, false)
  queue.stopped = true
  queue.share = { mode = "none", value = 0, maximum = 100 }
  return queue, true
end

return tree

--- The tree of queues: reading it from its source, and finding a queue by name.
local Plan = require("reservation.plan")
local acl = require("capacity.acl")
local amounts = require("capacity.amounts")
local creation = require("capacity.creation")
local rules = require("capacity.rules")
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
---@field terms heddle.QueueTerms
---@field default_priority integer
---@field priority_acls? {acl: capacity.Acl, most: integer, default: integer?}[]
---@field creates? "legacy"|"flexible" # It makes children for the applications that come.
---@field created? boolean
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

local RESERVATIONS_KEY = "yarn.resourcemanager.reservation-system.enable"

local by_name = {}

---@type capacity.Source
local source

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
  rules.read(queue, has_children)
  by_name[queue.name] = by_name[queue.name] or {}
  table.insert(by_name[queue.name], queue)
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
  "terms",
  "default_priority",
  "priority_acls",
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
function tree.remove(leaf)
  local parent = leaf.parent --[[@as capacity.Queue]]
  for _, list in ipairs({ tree.all, tree.leaves, parent.children, by_name[leaf.name] }) do
    for index = #list, 1, -1 do
      if list[index] == leaf then
        table.remove(list, index)
        break
      end
    end
  end
  parent.line:put(leaf, 0, 0, 0)
  tree.by_path[leaf.path], source.templates[leaf.path] = nil, nil
  by_name[leaf.name] = (by_name[leaf.name] or {})[1] and by_name[leaf.name] or nil
  if parent.plan then
    parent.plan.leaves[leaf.name] = nil
  end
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
  local creates = creation.kind(source, path)
  local unconfigured = not parent and #names == 0 and not creates
  local has_children = #names > 0 or unconfigured or creates ~= nil
  local is_plan = is_reservable(path, not has_children)
  local queue = add(path, parent, has_children, is_plan)
  queue.creates = creates
  queue.share = shares.read(source, queue)
  if creates == "legacy" and (not parent or #names > 0) then
    source:refuse(
      key,
      "%s makes its own children, so it can be neither root nor have any declared",
      path
    )
  elseif is_plan then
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
  rules.open(source)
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
  local named = by_name[name] or {}
  return tree.by_path[name] or not named[2] and named[1] or nil, named[2] ~= nil
end

--- The plan that a path beneath it names a reservation of, and that reservation's id.
---@param path string
---@return reservation.Plan?
---@return string?
function tree.find_reserved(path)
  local above, id = path:match("^(.*)%.(reservation_[%d_]+)$")
  return above and tree.by_path[above] and tree.by_path[above].plan, id
end

--- The path that a name would have, and the queue that would make it; or nothing.
---@param name string
---@return string?
---@return capacity.Queue?
function tree.find_creatable(name)
  local first, rest = name:match("^([^.]+)(%..+)$")
  local start = first and tree.find(first)
  local path = start and start.path .. rest
  local maker = path and #tree.all < MAX_QUEUES and creation.maker(source, tree.by_path, path)
  return maker and path or nil, maker or nil
end

--- The cluster has to be divided again before it is used.
---@param path string
---@param is_leaf boolean
---@return capacity.Queue
local function add_created(path, is_leaf)
  local above = path:match("^(.*)%.")
  local parent = tree.by_path[above] or add_created(above, false)
  source.templates[path] = creation.template(parent, is_leaf)
  local queue = add(path, parent, not is_leaf)
  queue.created, queue.creates = true, not is_leaf and "flexible" or nil
  queue.share = shares.read(source, queue)
  return queue
end

--- Returns whether any went.
---@return boolean
function tree.remove_idle()
  local count = #tree.all
  for index = next(source.templates) and count or 0, 1, -1 do
    if tree.all[index].created and tree.all[index].apps == 0 then
      tree.remove(tree.all[index])
    end
  end
  return #tree.all < count
end

--- Makes and removes a child of each queue that makes them, so that a bad template refuses the load.
function tree.try_templates()
  for index = 1, #tree.all do
    local queue = tree.all[index]
    if queue.creates then
      add_created(queue.path .. (queue.creates == "legacy" and ".(new)" or ".(new).(new)"), true)
      add_created(queue.path .. ".(newer)", true)
    end
  end
  tree.remove_idle()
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
  elseif not queue and tree.find_creatable(name) then
    return add_created(tree.find_creatable(name) --[[@as string]], true), true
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

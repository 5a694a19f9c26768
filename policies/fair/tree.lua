--- The tree of queues: those that are declared, those that last only while they have applications,
--- and the leaves of reservations.
local Model = require("lib.queues.model")
local Plan = require("lib.reservation.plan")
local acl = require("lib.queues.acl")
local elements = require("fair.elements")
local overrides = require("fair.overrides")
local settings = require("shipped.settings")
local shares = require("fair.shares")

---@class fair.Queue: queues.Queue
---@field parent? fair.Queue
---@field children? fair.Queue[] # In the order of their names.
---@field shares table<string, fair.Share>
---@field declared fair.Declaration
---@field created? boolean # On demand.
---@field maker? string # The user whose application made it.
---@field stray? boolean # It could not be, and only lets applications from before a reload finish.
---@field tie number # Its place among its siblings.
---@field policy "fair"|"fifo"|"drf"
---@field weight number
---@field minimum? fair.Amounts
---@field maximum? fair.Amounts
---@field master_share number
---@field terms heddle.QueueTerms
---@field minimum_timeout number
---@field fair_timeout number
---@field threshold number

---@class fair.Model: queues.Model
---@field root fair.Queue
---@field by_path table<string, fair.Queue>
---@field partitions fair.Partition[]
---@field by_label table<string, fair.Partition>
---@field entries table<heddle.App, fair.Entry>

---@class fair.Tree
---@field model fair.Model
---@field defaults table
---@field made_by table<string, integer> # How many queues each user has made.
local Tree = {}
Tree.__index = Tree

local MAX_QUEUES, MAX_DEPTH, MAX_NAME = 20000, 32, 255
local STEPS_PER_QUEUE = 50

local RESERVATIONS_KEY = "yarn.resourcemanager.reservation-system.enable"

local NOBODY, EVERYBODY = acl.parse(" "), acl.parse("*")
local UNDECLARED = { children = {} }
local ABOVE_ROOT = { preemptable = true, terms = {} }
local INHERITED = { minimum_timeout = math.huge, fair_timeout = math.huge, threshold = 0.5 }

--- Moves a new queue to its place by name, which is how YARN settles ties.
---@param queue fair.Queue
local function sort_in(queue)
  local siblings = queue.parent.children --[[@as fair.Queue[] ]]
  local low, high = 1, #siblings
  while low < high do
    local middle = math.floor((low + high) / 2)
    if siblings[middle].name < queue.name then
      low = middle + 1
    else
      high = middle
    end
  end
  table.insert(siblings, low, table.remove(siblings))
  local before, after = siblings[low - 1], siblings[low + 1]
  if before and after then
    queue.tie = (before.tie + after.tie) / 2
  else
    queue.tie = before and before.tie + 1 or after and after.tie - 1 or 0
  end
end

--- Limits come from the file's defaults, and what concerns preemption or containers from the parent.
---@param path string
---@param parent? fair.Queue
---@param has_children boolean
---@param declared fair.Declaration
---@return fair.Queue
function Tree:add(path, parent, has_children, declared)
  local queue = self.model:add_queue(path, parent, has_children)
  local defaults, above = self.defaults, parent or ABOVE_ROOT
  queue.declared, queue.weight, queue.minimum = declared, declared.weight or 1, declared.minimum
  queue.maximum = declared.maximum or defaults.maximum
  queue.policy = declared.policy or defaults.policy or "fair"
  queue.max_running = declared.max_running or defaults.max_running
  queue.master_share = declared.master_share or defaults.master_share or 0.5

  for field, unset in pairs(INHERITED) do
    queue[field] = declared[field] or above[field] or defaults[field] or unset
  end
  queue.terms = declared.largest and { largest = declared.largest } or above.terms
  queue.preemptable = above.preemptable and declared.preemptable ~= false
  queue.stopped = above.stopped

  local unset = parent and NOBODY or EVERYBODY
  queue.acls = { submit = declared.submit or unset, administer = declared.administer or unset }
  queue.administered_by_default, queue.always_checks_submitters = not declared.administer, true
  if parent then
    sort_in(queue)
  end
  return queue
end

--- For a queue whose settings are complete.
---@param queue fair.Queue
---@return fair.Queue
function Tree:open(queue)
  overrides.apply(queue)
  self.model:share(queue, "")
  return queue
end

--- It must have no applications and no children.
---@param queue fair.Queue
function Tree:remove(queue)
  for _, share in pairs(queue.shares) do
    shares.outdate(share.parent)
  end
  self.model:remove_queue(queue)
end

---@param plan fair.Queue
---@param name string
---@return fair.Queue
function Tree:add_plan_leaf(plan, name)
  local leaf = self:add(plan.path .. "." .. name, plan, false, UNDECLARED)
  leaf.policy, leaf.master_share, leaf.maximum = plan.policy, plan.master_share, nil
  return leaf
end

---@param queue fair.Queue
function Tree:open_plan(queue)
  local declared = queue.declared
  local acls = {
    submit = declared.submit_reservations,
    list = declared.list_reservations,
    administer = declared.administer_reservations,
  }
  Plan.open(
    self.model,
    queue,
    self:open(self:add_plan_leaf(queue, queue.name .. "-default")),
    { acls = acls }
  )
end

---@param declared fair.Declaration
---@param parent? fair.Queue
function Tree:add_declared(declared, parent)
  local path, element = parent and parent.path .. "." .. declared.name or "root", declared.element
  local is_plan = declared.is_reservable and settings.flag(RESERVATIONS_KEY)
  local queue = self:open(self:add(path, parent, declared.is_parent or is_plan == true, declared))
  if element and (queue.depth > MAX_DEPTH or self.model.queue_count > MAX_QUEUES) then
    elements.refuse(element, "there may be at most %d queues, %d deep", MAX_QUEUES, MAX_DEPTH)
  elseif is_plan then
    self:open_plan(queue)
  elseif element and declared.is_reservable then
    elements.warn(element, "%s takes no reservations until %s is true", path, RESERVATIONS_KEY)
  end
  if element and parent and queue.policy == "drf" and parent.policy ~= "drf" then
    elements.warn(
      element,
      "YARN would not make %s, which is drf beneath a fair parent; Heddle does",
      path
    )
  end
  local names = {}
  for name in pairs(declared.children) do
    table.insert(names, name)
  end
  table.sort(names)
  heddle.yield(STEPS_PER_QUEUE)
  for _, name in ipairs(names) do
    self:add_declared(declared.children[name], queue)
  end
end

---@param path string
---@return boolean
function Tree:is_declared(path)
  local queue = self.model.by_path[path]
  return queue ~= nil and queue.declared ~= UNDECLARED
end

--- The queue itself, or else the lowest above it that exists.
---@param path? string
---@return fair.Queue
function Tree:nearest(path)
  return self.model.by_path[path or "root"] or self:nearest(assert(path):match("^(.*)%."))
end

--- Why a queue that does not exist cannot be made.
---@param path string
---@return string?
function Tree:obstacle_to_making(path)
  local above, depth = self:nearest(path), -1
  for name in (path .. "."):gmatch("([^.]*)%.") do
    depth = depth + 1
    if name == "" or #name > MAX_NAME or name ~= elements.trim(name) then
      return ("Illegal node name '%s' for queue name %s"):format(name, path)
    end
  end
  if not above.children or above.plan or not path:find("^root%.") then
    return path .. " is not a leaf queue"
  elseif depth > MAX_DEPTH or self.model.queue_count + depth - above.depth > MAX_QUEUES then
    return ("%s cannot be made: there may be at most %d queues, %d deep"):format(
      path,
      MAX_QUEUES,
      MAX_DEPTH
    )
  end
end

---@param path string
---@param is_leaf boolean
---@param user? string
---@return fair.Queue
function Tree:add_created(path, is_leaf, user)
  local above = path:match("^(.*)%.")
  local parent = self.model.by_path[above] or self:add_created(above, false, user)
  local queue = self:add(path, parent, not is_leaf, UNDECLARED)
  queue.created, queue.maximum = true, parent.declared.child_maximum or queue.maximum
  if user then
    queue.maker, self.made_by[user] = user, (self.made_by[user] or 0) + 1
  end
  return self:open(queue)
end

--- It lies as near to where it was as can be, so that the maxima and ACLs above it still hold.
---@param path string
---@return fair.Queue
function Tree:add_stray(path)
  local above = self:nearest(path)
  local queue =
    self:add(path, (above.plan or not above.children) and above.parent or above, false, UNDECLARED)
  queue.created, queue.stray, queue.stopped = true, true, true
  return self:open(queue)
end

--- The leaf that an application runs in, which is made now if it has to be.
---@param path string
---@param user? string # Whose application it is for.
---@return fair.Queue
function Tree:leaf_for(path, user)
  local queue = self.model.by_path[path]
  if queue and queue.plan then
    return queue.plan.default --[[@as fair.Queue]]
  elseif queue then
    local draining = path .. ".(draining)"
    return not queue.children and queue or self.model.by_path[draining] or self:add_stray(draining)
  end
  local above, id = self:nearest(path), path:match("%.(reservation_[%d_]+)$")
  if id and above.plan then
    return above.plan:leaf(id)
  elseif
    not above.children and (id or path == ("%s.%s-default"):format(above.path, above.name))
  then
    return above -- It was reservable.
  end
  return self:obstacle_to_making(path) and self:add_stray(path)
    or self:add_created(path, true, user)
end

--- Removes what was made for applications that have all left.
---@param queue fair.Queue
function Tree:prune(queue)
  if queue.created and queue.apps == 0 then
    self:remove(queue)
    if queue.maker then
      local made = self.made_by[queue.maker] - 1
      self.made_by[queue.maker] = made > 0 and made or nil
    end
    return self:prune(queue.parent)
  end
end

---@param allocations fair.Allocations
---@param callbacks queues.Scheduler
---@return fair.Tree
function Tree.new(allocations, callbacks)
  local tree = setmetatable(
    { model = Model.new(callbacks), defaults = allocations.defaults, made_by = {} },
    Tree
  )
  tree:add_declared(allocations.root, nil)
  return tree
end

return Tree

--- The tree of queues: reading it from its source, finding a queue by name, and making and removing
--- the queues that come with their applications.
local Model = require("lib.queues.model")
local Plan = require("lib.reservation.plan")
local capacities = require("capacity.capacities")
local creation = require("capacity.creation")
local masters = require("capacity.masters")
local order = require("capacity.order")
local parallel = require("capacity.parallel")
local plans = require("capacity.plans")
local rules = require("capacity.rules")
local shares = require("capacity.shares")
local users = require("capacity.users")

---@class capacity.Queue: queues.Queue
---@field parent? capacity.Queue
---@field children? capacity.Queue[]
---@field shares table<string, capacity.Share>
---@field configured_state? string
---@field capacities table<string, capacity.Capacity> # By label, for those that it has one on.
---@field other_capacity? capacity.Capacity # On all other labels.
---@field minimum_percent number
---@field factor number
---@field weights table<string, number>
---@field max_apps? integer
---@field master_share number
---@field master_shares? table<string, number> # By label, where it is another.
---@field priority? number # Among its siblings,
---@field by_priority? boolean # if their parent goes by that.
---@field terms heddle.QueueTerms
---@field default_priority integer
---@field priority_acls? {acl: heddle.Acl, most: integer, default: integer?}[]
---@field creates? "legacy"|"flexible" # It makes children for the applications that come.
---@field created? boolean
---@field apps_of table<string, integer> # By user, in a leaf.

---@class capacity.Model: queues.Model
---@field root capacity.Queue
---@field by_path table<string, capacity.Queue>
---@field partitions capacity.Partition[]
---@field by_label table<string, capacity.Partition>
---@field entries table<heddle.App, capacity.Entry>

---@class capacity.Tree
---@field source capacity.Source
---@field model capacity.Model
---@field by_name table<string, table<capacity.Queue, boolean>>
---@field idle capacity.Queue[] # Created queues that may have no applications.
---@field running? queues.Running # If max-parallel-apps is set.
---@field swept_at number
---@field max_apps number
---@field max_apps_per_queue number
local Tree = {}
Tree.__index = Tree

local MAX_DEPTH, MAX_QUEUES = 32, 100000
local MOST_REMOVED_AT_ONCE = 1000
local STEPS_PER_QUEUE = 100

---@param path string
---@param parent? capacity.Queue
---@param has_children boolean
---@param is_plan? boolean
---@return capacity.Queue
function Tree:add(path, parent, has_children, is_plan)
  local queue = self.model:add_queue(path, parent, has_children or is_plan == true)
  queue.apps_of = not queue.children and {} or nil
  rules.read(self.source, queue, has_children)
  capacities.read(self.source, queue)
  self.by_name[queue.name] = self.by_name[queue.name] or {}
  self.by_name[queue.name][queue] = true
  return queue
end

--- Gives it a share wherever it has a capacity of its own.
---@param queue capacity.Queue
function Tree:add_shares(queue)
  for _, label in ipairs(capacities.labels(queue)) do
    self.model:share(queue, label)
  end
end

--- For a queue that comes once the tree has been read.
---@param queue capacity.Queue
function Tree:open(queue)
  shares.count_queue(queue, 1)
  self:add_shares(queue)
end

--- It must have no applications and no children.
---@param queue capacity.Queue
function Tree:remove(queue)
  for _, share in pairs(queue.shares) do
    order.catch_up(share.partition)
  end
  shares.count_queue(queue, -1)
  self.model:remove_queue(queue)
  self.source.templates[queue.path] = nil
  local named = self.by_name[queue.name] or {}
  named[queue] = nil
  self.by_name[queue.name] = next(named) and named or nil
end

---@param path string
---@param parent? capacity.Queue
function Tree:read_queue(path, parent)
  local source, key = self.source, path .. ".queues"
  local names = heddle.split(source:text(key) or "", ",")
  local creates = creation.kind(source, path)
  local unconfigured = not parent and #names == 0 and not creates
  local has_children = #names > 0 or unconfigured or creates ~= nil
  local is_plan = plans.is_reservable(source, path, not has_children)
  local queue = self:add(path, parent, has_children, is_plan)
  queue.creates = creates
  if creates == "legacy" and (not parent or #names > 0) then
    local complaint = "%s makes its own children, so it can be neither root nor have any declared"
    source:refuse(key, complaint, path)
  elseif queue.depth > MAX_DEPTH or self.model.queue_count > MAX_QUEUES then
    local complaint = "there may be at most %d queues, %d deep"
    source:refuse(path .. ".capacity", complaint, MAX_QUEUES, MAX_DEPTH)
  elseif is_plan then
    plans.open(self, queue)
  elseif unconfigured then
    self:read_queue("root.default", queue)
    queue.children[1].capacities[""].value = 100
  end
  heddle.yield(STEPS_PER_QUEUE)
  for _, name in ipairs(names) do
    if name:find("[.%s%c]") then
      local complaint =
        "'%s' cannot name a queue: names have no dots or spaces, and commas divide them"
      source:refuse(key, complaint, name)
    elseif not self.model.by_path[path .. "." .. name] then
      self:read_queue(path .. "." .. name, queue)
    end
  end
end

--- Finds a queue by its path, or by its name while no other queue has that name.
---@param name string
---@return capacity.Queue?
---@return boolean ambiguous
function Tree:find(name)
  local named = self.by_name[name]
  local first = named and next(named)
  local is_ambiguous = first ~= nil and next(named, first) ~= nil
  return self.model.by_path[name] or not is_ambiguous and first or nil, is_ambiguous
end

--- The path that a name would have, and the queue that would make it; or nothing.
---@param name string
---@return string?
---@return capacity.Queue?
function Tree:find_creatable(name)
  local first, rest = name:match("^([^.]+)(%..+)$")
  local start = first and self:find(first)
  local path = start and self.model.queue_count < MAX_QUEUES and start.path .. rest
  local maker = path and creation.maker(self.source, self.model.by_path, path)
  return maker and path or nil, maker or nil
end

---@param path string
---@param is_leaf boolean
---@return capacity.Queue
function Tree:add_created(path, is_leaf)
  local above = path:match("^(.*)%.")
  local parent = self.model.by_path[above] or self:add_created(above, false)
  self.source.templates[path] = creation.template(parent, is_leaf)
  local queue = self:add(path, parent, not is_leaf)
  queue.created, queue.creates = true, not is_leaf and "flexible" or nil
  self:open(queue)
  table.insert(self.idle, queue)
  return queue
end

--- Removes the created queues that have no applications.
function Tree:remove_idle()
  local removed = 0
  self.swept_at = heddle.now()
  while self.idle[1] and removed < MOST_REMOVED_AT_ONCE do
    local queue = table.remove(self.idle)
    local is_there = self.model.by_path[queue.path] == queue
    if is_there and queue.apps == 0 and not (queue.children and queue.children[1]) then
      self:remove(queue)
      self.idle[#self.idle + 1] = queue.parent.created and queue.parent or nil
      removed = removed + 1
    end
  end
end

---@param leaf capacity.Queue
---@param user string
---@param sign integer
function Tree.count_user(leaf, user, sign)
  local count = (leaf.apps_of[user] or 0) + sign
  leaf.apps_of[user] = count > 0 and count or nil
end

--- A leaf keeps a share on a label only while it has a capacity or an application there.
---@param first capacity.Entry # Of the application that has left.
function Tree:note_left(first)
  local entry = first
  repeat
    local share = entry.share
    order.catch_up(share.partition)
    if not share.entries[1] and not share.queue.capacities[share.label] then
      Model.remove_share(share)
    end
    entry = entry.sibling
  until not entry
  if first.queue.created and first.queue.apps == 0 then
    table.insert(self.idle, first.queue)
  end
end

--- The leaf that an application runs in, which is made now if it has to be. After a rollback, or
--- under another scheduler's script, that may be one which is not configured: it then drains, with
--- no guarantee.
---@param name string
---@return capacity.Queue
function Tree:leaf_for(name)
  local queue = self:find(name)
  if queue and not queue.children then
    return queue
  end
  local plan, id = Plan.of_path(self.model, name)
  local above = self.model.by_path[name:match("^(.*)%.[^.]*$")]
  local creatable = not queue and self:find_creatable(name)
  if queue and queue.plan then
    return queue.plan.default --[[@as capacity.Queue]]
  elseif plan and id then
    return plan:leaf(id)
  elseif creatable then
    return self.model.by_path[creatable] or self:add_created(creatable, true)
  elseif above and not above.children and (id or name:find("%-default$")) then
    return above -- It was reservable.
  elseif queue then
    return self:leaf_for(queue.path .. ".(draining)")
  end
  queue = self:add(name, self.model.root, false)
  queue.stopped, queue.capacities = true, { [""] = capacities.UNCONFIGURED }
  self:open(queue)
  return queue
end

--- Makes and removes a child of each queue that makes them, so that a bad template refuses the load.
---@param declared capacity.Queue[]
function Tree:try_templates(declared)
  for _, queue in ipairs(declared) do
    if queue.creates then
      local deepest = queue.creates == "legacy" and ".(new)" or ".(new).(new)"
      self:add_created(queue.path .. deepest, true)
      self:add_created(queue.path .. ".(newer)", true)
      self:remove_idle()
      heddle.yield(3 * STEPS_PER_QUEUE)
    end
  end
end

---@param entry capacity.Entry
---@param is_first boolean
function Tree:set_up_entry(entry, is_first)
  local app = entry.app
  entry.key, entry.memory = 0, 0
  entry.needs, entry.needs_in_line, entry.busy = 0, 0, false
  if app.gang then
    entry.gang = true
  end
  if self.running then
    entry.active = not (is_first or self.running:holds(self.model.entries[app]))
  elseif is_first then
    masters.join(entry)
  end
end

--- Raises an error with the file and line of the first mistake.
---@param source capacity.Source
---@return capacity.Tree
function Tree.read(source)
  local tree = setmetatable({ source = source, by_name = {}, idle = {}, swept_at = 0 }, Tree)
  local scheduler = {
    share_added = shares.set_up,
    user_added = users.set_up,
    entry_added = function(entry, is_first)
      tree:set_up_entry(entry, is_first)
    end,
    user_limit = users.limit_at,
    user_ceiling = users.ceiling,
    user_due = users.due,
  }
  plans.add_callbacks(scheduler, tree)
  tree.model = Model.new(scheduler) --[[@as capacity.Model]]
  tree:read_queue("root", nil)
  local declared = tree.model:queues()
  for _, queue in ipairs(declared) do
    capacities.check_children(source, queue)
    tree:add_shares(queue)
    heddle.yield(STEPS_PER_QUEUE / 4)
  end
  tree.max_apps = source:number("maximum-applications", 0, math.huge) or 10000
  tree.max_apps_per_queue = source:number("global-queue-max-application", 0, math.huge) or -1
  tree.running = parallel.read(source, tree.model)
  tree:try_templates(declared)
  return tree
end

return Tree

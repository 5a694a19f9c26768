--- Passes the scheduler's events on to the queue model and to this policy's parts, and does the work
--- that they have put off.
local Follower = require("lib.reservation.follower")
local Running = require("lib.queues.running")
local Tree = require("fair.tree")
local amounts = require("lib.queues.amounts")
local demand = require("fair.demand")
local masters = require("fair.masters")
local order = require("fair.order")
local shares = require("fair.shares")
local user_limits = require("fair.user_limits")

---@class fair.Books
---@field tree fair.Tree
---@field model fair.Model
---@field running queues.Running
---@field apps_of table<string, integer> # By user.
---@field follower reservation.Follower
local Books = {}
Books.__index = Books

---@param share fair.Share
local function set_up_share(share)
  share.starved_since = false
  shares.set_up(share)
  order.set_up(share)
  demand.set_up(share)
  masters.set_up(share)
end

--- An application's entry on a label may come before or after it has been let run.
---@param entry fair.Entry
local function let_run(entry)
  entry.runs, entry.active = true, true
  shares.count_running(entry.share, 1)
  order.line_up(entry)
end

---@param first fair.Entry
local function start(first)
  ---@type fair.Entry?
  local entry = first
  while entry do
    let_run(entry)
    entry = entry.sibling
  end
  masters.join(first)
end

--- A reservation is a leaf with that minimum and no weight, so the plan's default leaf has the rest.
---@param callbacks queues.Scheduler
function Books:add_plan_callbacks(callbacks)
  function callbacks.add_reserved(plan, id)
    local leaf = self.tree:add_plan_leaf(plan.queue --[[@as fair.Queue]], id)
    leaf.weight, leaf.minimum, leaf.master_share = 0, { of = {} }, 1
    return self.tree:open(leaf)
  end

  ---@param leaf fair.Queue
  function callbacks.resize_reserved(leaf, reserved, is_closed)
    local share = leaf.shares[""]
    leaf.minimum.of, share.closed = reserved, is_closed
    shares.set_limits(share)
    order.review(share)
    masters.unsettle(share)
  end

  ---@param leaf fair.Queue
  function callbacks.remove_reserved(leaf)
    self.tree:remove(leaf)
  end
end

---@param allocations fair.Allocations
---@return fair.Books
function Books.new(allocations)
  local self, callbacks = setmetatable({ apps_of = {} }, Books), { share_added = set_up_share }
  ---@param entry fair.Entry
  function callbacks.entry_added(entry, is_first)
    entry.used, entry.needs, entry.wanted, entry.runs, entry.active =
      amounts.zero(), 0, 0, false, false
    if not is_first and self.model.entries[entry.app].runs then
      let_run(entry)
    end
  end
  self:add_plan_callbacks(callbacks)
  self.tree = Tree.new(allocations, callbacks)
  self.model, self.follower = self.tree.model, Follower.new(self.tree.model)
  self.running = Running.new(self.model, start, function(user)
    return allocations.user_max_running[user] or allocations.defaults.user_max_running
  end)
  return self
end

---@param user string
---@param sign integer
function Books:count_app(user, sign)
  local count = (self.apps_of[user] or 0) + sign
  self.apps_of[user] = count > 0 and count or nil
end

---@param app heddle.App
function Books:join(app)
  local leaf = self.tree:leaf_for(app.queue, app.user)
  self:count_app(app.user, 1)
  self.follower:note_apps(leaf)
  self.running:join(self.model:join(app, leaf, app.label))
end

---@param app heddle.App
function Books:leave(app)
  local first = self.model:leave(app)
  self:count_app(first.user.name, -1)
  self.running:leave(first)
  masters.leave(first)
  local entry = first
  repeat
    order.catch_up(entry.share.partition)
    if entry.runs then
      shares.count_running(entry.share, -1)
    end
    entry = entry.sibling
  until not entry
  self.follower:note_apps(first.queue)
  self.tree:prune(first.queue)
end

---@param app heddle.App
---@param needs integer
---@param label string
---@param pending boolean
function Books:note_waiting(app, needs, label, pending)
  if heddle.defines("user_limit") then
    user_limits.note_waiting(self.model:entry(app, label), pending)
  end
  local entry = self.model:note_waiting(app, label, pending) ---@type fair.Entry
  local leaf = entry.share
  entry.needs, entry.priority = needs, app.priority + heddle.rank(app)
  if not pending and (entry.starved_since or leaf.starved_since) then
    entry.starved_since, leaf.starved_since = nil, leaf.waiting > 0 and leaf.starved_since
  elseif pending and not entry.runs then
    self.running:note_wanting(self.model.entries[app])
  end
  if leaf.tracks_demand then
    demand.read(entry)
  end
  order.note_needs(entry)
end

---@param app heddle.App
---@param change heddle.Resources
---@param label string
---@param containers integer
function Books:charge(app, change, label, containers)
  local entry = self.model:charge(app, change, label, containers) ---@type fair.Entry
  amounts.add(entry.used, change, 1)
  if containers < 0 then
    order.note_release(entry.share)
  elseif entry.wanted > 0 then
    demand.note_grant(entry, change.memory)
  end
  order.line_up(entry)
end

---@param share fair.Share
local function resize(share)
  shares.set_limits(share)
  for _, child in ipairs(share.children or {}) do
    resize(child)
  end
  if not share.children then
    order.review_entries(share)
    masters.unsettle(share)
  end
  order.review(share)
end

--- Call it before choosing in a partition, or reading its limits.
---@param partition fair.Partition
function Books:catch_up(partition)
  if self.follower.is_outdated then
    self.follower:publish(heddle.now())
  end
  if partition.must_size then
    partition.sized, partition.must_size = partition.total, false
    resize(partition.root)
  end
  if self.running.is_unsettled then
    self.running:settle()
  end
  if partition.unsettled[1] then
    masters.settle(partition)
  end
  order.catch_up(partition)
end

--- The same for all partitions, with the small changes that could wait.
function Books:make_exact()
  for _, partition in ipairs(self.model.partitions) do
    partition.must_size = partition.sized ~= partition.total
    self:catch_up(partition)
    shares.publish(partition)
  end
end

---@param share fair.Share
local function penalize(share)
  for _, child in ipairs(share.children or {}) do
    child.penalty = heddle.queue_penalty(child.queue.path)
    penalize(child)
    order.review(child)
  end
end

--- Fair shares move with what other queues run, and penalties with the clock.
---@param now number
function Books:tick(now)
  self.follower:publish(now)
  for _, partition in ipairs(self.model.partitions) do
    order.review_limited(partition)
    for _, leaf in ipairs(partition.leaves) do
      masters.unsettle(leaf)
    end
    if heddle.defines("queue_penalty") then
      penalize(partition.root)
    end
  end
  self:make_exact()
  heddle.part("demand", demand.read_in_turns, self.model)
  self.follower:tick(now)
end

return Books

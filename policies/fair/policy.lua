--- The fair policy's hooks. Start reading here: each is a few lines, and names the module that does
--- the work. order.lua chooses who is next; the queue model, ACLs, limits on running applications,
--- preemption, lending and reservations are in lib/, as for the capacity policy.
local Admission = require("fair.admission")
local Books = require("fair.books")
local Preemption = require("lib.preemption.rounds")
local acl = require("lib.queues.acl")
local audit = require("lib.queues.audit")
local handover = require("lib.queues.handover")
local lend = require("lib.queues.lending")
local order = require("fair.order")
local placement = require("fair.placement")
local report = require("fair.report")
local settings = require("shipped.settings")
local shares = require("fair.shares")
local starvation = require("fair.preemption")
local user_limits = require("fair.user_limits")

local MONITOR_KEY = "yarn.resourcemanager.scheduler.monitor.enable"

--- The hooks that keep the books, and choose.
---@param policy heddle.Scheduler
---@param books fair.Books
local function add_placement(policy, books)
  local model = books.model

  function policy.resized(total, label)
    shares.note_resize(model:resize(total, label))
  end

  function policy.joined(app)
    books:join(app)
  end

  function policy.left(app)
    books:leave(app)
  end

  function policy.waiting(app, needs, label, pending)
    return books:note_waiting(app, needs, label, pending)
  end

  function policy.charged(app, change, label, containers)
    return books:charge(app, change, label, containers)
  end

  function policy.next(fit_mask, label)
    local partition = model.by_label[label] or model:partition(label)
    books:catch_up(partition)
    local entry, is_placeable = order.next(partition, fit_mask)
    if entry then
      return entry.app, is_placeable and not user_limits.reached(entry.user, entry.user.used)
    end
  end

  local preemption = Preemption.new(model, starvation)
  function policy.tick(now)
    books:tick(now)
    preemption:tick(now)
    if model.partitions[2] then
      heddle.part("lending", lend, model)
    end
  end
end

---@param policy heddle.Scheduler
---@param books fair.Books
---@param rules fair.Rule[]
local function add_admission(policy, books, rules)
  local tree = books.tree
  local admission = Admission.new(books, rules)

  function policy.route(app, is_first)
    return admission:route(app, is_first)
  end

  function policy.admit(app)
    books:catch_up(books.model:partition(""))
    return admission:admit(app)
  end

  function policy.may(caller, name)
    local queue = tree:nearest(placement.path_of(name))
    return acl.may_submit(queue, caller), acl.may_administer(queue, caller)
  end

  local function terms(path)
    return tree:nearest(path).terms
  end
  -- Most files limit no container's size, and are spared the asking.
  for _, queue in pairs(books.model.by_path) do
    if queue.terms.largest then
      policy.terms = terms
    end
  end

  -- Coming from another scheduler, only a queue that was made on demand there is made so here.
  function policy.inherit(previous)
    return handover.check(books.model, previous, "fair", function(leaf, before)
      return leaf.stray or (leaf.created and before and before.configured)
    end)
  end
end

---@param policy heddle.Scheduler
---@param books fair.Books
local function add_reservations(policy, books)
  local function find(name)
    return books.model.by_path[placement.path_of(name)]
  end
  books.follower:add_hooks(policy, find, function()
    books:make_exact()
  end)
end

---@param policy heddle.Scheduler
---@param books fair.Books
local function add_reports(policy, books)
  local model = books.model

  function policy.headroom(app)
    local entry, memory, vcores = model.entries[app], 0, 0
    repeat
      books:catch_up(entry.share.partition)
      memory = memory + report.headroom(entry.share, "memory")
      vcores = vcores + report.headroom(entry.share, "vcores")
      entry = entry.sibling
    until not entry
    return memory, vcores
  end

  function policy.describe(caller, is_brief)
    books:make_exact()
    return report.describe(model, caller, is_brief)
  end

  function policy.explain(app, ask)
    local entry = model:entry(app, ask.label)
    books:catch_up(entry.share.partition)
    return report.explain(entry, ask, books.running)
  end

  function policy.line_key(app, label)
    local entry = model:entry(app, label)
    return order.key(entry), entry.number
  end

  function policy.audit()
    return audit(model)
  end
end

---@param allocations fair.Allocations
---@return heddle.Policy
return function(allocations)
  local rules, books = placement.read(allocations.rules), Books.new(allocations)
  ---@type heddle.Scheduler
  local policy = { on_error = "refuse" }
  add_placement(policy, books)
  add_admission(policy, books, rules)
  add_reservations(policy, books)
  add_reports(policy, books)
  if settings.flag(MONITOR_KEY) and not starvation.enabled then
    local warning =
      "%s: %s does nothing under the FairScheduler; set yarn.scheduler.fair.preemption"
    heddle.warn(warning:format(select(2, heddle.setting(MONITOR_KEY)), MONITOR_KEY))
  end
  return policy
end

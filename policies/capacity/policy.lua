--- The capacity policy's hooks. Start reading here: each is a few lines, and names the module that
--- does the work.
local acl = require("capacity.acl")
local admission = require("capacity.admission")
local amounts = require("capacity.amounts")
local follower = require("reservation.follower")
local keys = require("capacity.keys")
local labels = require("capacity.labels")
local mappings = require("capacity.mappings")
local masters = require("capacity.masters")
local order = require("capacity.order")
local preempt = require("preemption.round")
local report = require("capacity.report")
local reserving = require("reservation.admission")
local settings = require("shipped.settings")
local shares = require("capacity.shares")
local succession = require("capacity.succession")
local tree = require("capacity.tree")
local users = require("capacity.users")

--- Dividing the cluster again touches every queue, so a smaller change waits for the next tick.
local NOTICEABLE_CHANGE = 0.01

local OWN_LABEL = require("capacity.partition").label

---@type heddle.Scheduler
local policy = { on_error = "refuse", route = admission.route }

---@type table<heddle.App, capacity.Entry>
local entries = {}

local leaves = tree.leaves

--- The cluster's size, and the size that the queues were last worked out for.
local total, divided = amounts.zero(), amounts.zero()
local must_divide, must_follow = false, true

---@param leaf capacity.Queue
local function review(leaf)
  leaf.users.limit_is_current = false
  masters.unsettle(leaf)
  order.review(leaf)
end

local function divide()
  order.catch_up()
  divided, must_divide = total, false
  shares.resize(tree.root, total)
  for _, leaf in ipairs(leaves) do
    for _, user in pairs(leaf.users.by_name) do
      users.line_up(user)
    end
    review(leaf)
  end
end

--- Does the work that was put off.
local function catch_up()
  if must_follow then
    order.catch_up()
    must_divide, must_follow = follower.publish(heddle.now()) or must_divide, false
  end
  if must_divide then
    divide()
  end
  masters.settle()
  order.catch_up()
end

---@param queue? capacity.Queue
---@param sign integer
local function count_app(queue, sign)
  while queue do
    queue.apps = queue.apps + sign
    queue = queue.parent
  end
end

---@param queue? capacity.Queue
---@param change heddle.Resources
local function charge_path(queue, change)
  if queue then
    amounts.add(queue.used, change, 1)
    return charge_path(queue.parent, change)
  end
end

--- A queue that is made only when it is needed is made now. If nobody joins it, it goes at the next tick.
---@param path string
---@return capacity.Queue
local function leaf_at(path)
  local queue, is_new = tree.leaf_for(path)
  if is_new then
    divide()
    must_follow = true
  end
  return queue
end

function policy.admit(app)
  return admission.admit(app, leaf_at(app.queue), entries[app])
end

function policy.resized(size, label)
  if label ~= OWN_LABEL then
    return labels.policy(label).resized(size, label)
  end
  total = size
  for name, amount in pairs(size) do
    must_divide = must_divide
      or math.abs(amount - divided[name]) > divided[name] * NOTICEABLE_CHANGE
  end
end

---@param app heddle.App
---@param queue capacity.Queue
---@return string
local function masters_label(app, queue)
  return app.label ~= "" and app.label or queue.terms.label or ""
end

function policy.joined(app)
  local queue = leaf_at(app.queue)
  local master = masters_label(app, queue) == OWN_LABEL and app.master or nil
  entries[app] = {
    app = app,
    number = app.number,
    own_priority = app.priority,
    priority = app.priority + heddle.rank(app),
    key = 0,
    queue = queue,
    user = users.join(queue, app.user),
    memory = 0,
    containers = 0,
    master = master,
    master_in_container = master ~= nil and not app.unmanaged,
    gang = app.gang,
    needs = 0,
    needs_in_line = 0,
    pending = false,
    active = false,
    busy = false,
  }
  count_app(queue, 1)
  masters.join(entries[app])
end

function policy.left(app)
  local entry = entries[app]
  entries[app] = nil
  labels.left(app)
  count_app(entry.queue, -1)
  masters.leave(entry)
  users.leave(entry.user)
  must_follow = must_follow or entry.queue.reserved == true
end

function policy.waiting(app, needs, label, pending)
  if label ~= OWN_LABEL then
    return labels.policy(label, app).waiting(app, needs, label, pending)
  end
  local entry = entries[app]
  entry.needs, entry.pending = needs, pending
  entry.priority = entry.own_priority + heddle.rank(app)
  order.line_up(entry)
end

function policy.charged(app, change, label, containers)
  if label ~= OWN_LABEL then
    return labels.policy(label, app).charged(app, change, label, containers)
  end
  local entry = entries[app]
  local user, before = entry.user, entry.containers
  entry.containers = before + containers
  if entry.master_in_container then
    user.bare_masters = user.bare_masters
      + (entry.containers == 1 and 1 or 0)
      - (before == 1 and 1 or 0)
  end
  entry.memory = entry.memory + change.memory
  users.charge(user, change)
  charge_path(user.queue, change)
  order.note_usage(entry, user)
end

function policy.next(room, label)
  if label ~= OWN_LABEL then
    return labels.policy(label).next(room, label)
  end
  catch_up()
  return order.next(room)
end

--- Limits also move with what other queues hold, and with scripts that read the clock.
function policy.tick(now)
  order.catch_up()
  must_divide, must_follow = tree.remove_idle() or must_divide or total ~= divided, true
  catch_up()
  for _, leaf in ipairs(leaves) do
    if leaf.users.parked_count > 0 or leaf.masters.line:first() then
      review(leaf)
    end
  end
  follower.enforce(entries, now)
  preempt(entries, now)
  labels.tick(entries, now)
end

function policy.may_reserve(caller, name)
  local queue = tree.find(name)
  local complaint =
    "The specified queue: %s is not managed by reservation system. Please try again with a valid reservable queue."
  return queue and queue.plan and queue.plan:rights(caller), complaint:format(name)
end

function policy.plan(reservation)
  must_divide = must_divide or total ~= divided
  if must_divide then
    divide()
  end
  return reserving.admit(tree.by_path[reservation.queue].plan, reservation, heddle.now())
end

function policy.booked(reservation)
  follower.booked(reservation)
  must_follow = must_follow
    or reservation.arrival <= heddle.now()
    or tree.by_path[reservation.queue .. "." .. reservation.id] ~= nil
end

function policy.cancelled(id)
  follower.cancelled(id)
  must_follow = true
end

function policy.headroom(app)
  local label = masters_label(app, entries[app].queue)
  if label ~= OWN_LABEL then
    return labels.policy(label, app).headroom(app)
  end
  catch_up()
  return report.headroom(entries[app])
end

function policy.may(caller, path)
  local queue = tree.find(path) or select(2, tree.find_creatable(path)) or tree.root
  return acl.may_submit(queue, caller), acl.may_administer(queue, caller)
end

function policy.describe(caller)
  catch_up()
  return labels.describe(report.describe(caller), caller)
end

function policy.explain(app, ask)
  if ask.label ~= OWN_LABEL then
    return labels.policy(ask.label, app).explain(app, ask)
  end
  catch_up()
  return report.explain(entries[app], ask)
end

function policy.audit()
  for _, instance in pairs(labels.instances) do
    local is_right, discrepancy = instance.policy.audit()
    if not is_right then
      return false, discrepancy
    end
  end
  return report.audit(entries, OWN_LABEL, OWN_LABEL == "" and not next(labels.instances))
end

---@param source capacity.Source
---@return heddle.Policy
return function(source)
  tree.read(source)
  tree.try_templates()
  divide()
  if OWN_LABEL ~= "" then
    return policy
  end
  mappings.read(source)
  labels.read(source)
  keys.warn_of_ignored(source, tree.by_path)

  -- Most clusters set no terms, and are spared the asking.
  if settings.flag("yarn.node-labels.enabled") or keys.set_terms(source) then
    function policy.terms(path)
      return leaf_at(path).terms
    end
  end
  function policy.inherit(previous)
    return succession.inherit(source, previous)
  end
  return policy
end

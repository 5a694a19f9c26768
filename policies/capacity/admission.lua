--- Who may submit where. The sentences are YARN's, since clients and runbooks match on them.
local Mappings = require("capacity.mappings")
local Plan = require("lib.reservation.plan")
local Workflows = require("capacity.workflows")
local acl = require("lib.queues.acl")
local settings = require("shipped.settings")
local shares = require("capacity.shares")

---@class capacity.Admission
---@field tree capacity.Tree
---@field mappings capacity.Mappings
---@field workflows capacity.Workflows
---@field typed_name string # The last queue's name as its user gave it, for YARN's sentence.
local Admission = {}
Admission.__index = Admission

local TOP_PRIORITY = settings.number("yarn.cluster.max-application-priority") or 0

--- Ticks remove idle queues, except under the minimal scheduler, which passes none on.
local SWEEP_SECONDS = 2

--- A tree of any size has to be searched within a call's time, so only so many are compared.
local MOST_NAMES_COMPARED = 2000

---@param tree capacity.Tree
---@return capacity.Admission
function Admission.new(tree)
  return setmetatable({
    tree = tree,
    mappings = Mappings.read(tree),
    workflows = Workflows.read(tree),
    typed_name = "",
  }, Admission)
end

---@param tree capacity.Tree
---@param typo string
---@return string?
local function hint_for(tree, typo)
  local queues, names = tree.model:queues(), {}
  for index = 1, math.min(#queues, MOST_NAMES_COMPARED) do
    names[index] = typo:find("%.") and queues[index].path or queues[index].name
  end
  local nearest = heddle.nearest(typo, names)
  return nearest and ("; did you mean '%s'?"):format(nearest)
end

--- Mappings are for the queue that a submission comes with, and not for a move or a script's choice.
---@param app heddle.App
---@param is_first boolean
---@return string? path
---@return string? reason
function Admission:route(app, is_first)
  local tree = self.tree
  if heddle.now() > tree.swept_at + SWEEP_SECONDS then
    tree:remove_idle()
  end
  ---@type string?, string?
  local name, rejection = app.queue, nil
  local plan, id = Plan.of_path(tree.model, app.queue)
  self.typed_name = app.queue
  if is_first and not plan then
    name, rejection = self.mappings:place(app)
  end
  if not name then
    return nil, rejection
  end
  local queue, ambiguous = tree:find(name)
  local complaint = "Application %s submitted by user %s to unknown queue: %s"
  if plan and id then
    return plan:route(id)
  elseif queue and (queue.plan or not queue.children) then
    return queue.plan and queue.plan.default.path or queue.path
  elseif queue then
    complaint = "Application %s submitted by user : %s to non-leaf queue : %s"
  elseif tree:find_creatable(name) then
    return (tree:find_creatable(name))
  elseif ambiguous then
    complaint =
      "Application %s submitted by user %s to ambiguous queue: %s please use full queue path instead."
  end
  local hint = not queue and not ambiguous and hint_for(tree, name) or ""
  return nil, complaint:format(app.id, app.user, app.queue) .. hint
end

--- Its largest guarantee, as a part of that partition.
---@param queue capacity.Queue
---@return number
local function largest_fraction(queue)
  local fraction = 0
  for label in pairs(queue.capacities) do
    fraction = math.max(fraction, queue.shares[label].fraction)
  end
  return fraction
end

--- How many applications a leaf takes, pending and running: in all, and from one user.
---@param tree capacity.Tree
---@param queue capacity.Queue
---@return integer
---@return integer
function Admission.max_apps(tree, queue)
  local most = queue.max_apps
  local fraction = largest_fraction(queue.parent.plan and queue.parent or queue)
  if not most and tree.max_apps_per_queue > 0 then
    most = tree.max_apps_per_queue
  end
  most = most
    or math.floor(tree.max_apps * (queue.created and fraction == 0 and 1 or fraction) + 1e-6)
  local part = queue.factor == -1 and 1 or math.min(1, queue.factor * queue.minimum_percent / 100)
  return most, math.floor(most * part + 1e-6)
end

--- The highest priority that the queue's ACL gives a user, and their default.
---@param queue capacity.Queue
---@param caller heddle.Caller
---@return number most
---@return integer default
local function priorities_of(queue, caller)
  local most, default = acl.enforced and queue.priority_acls and -1 or math.huge, nil
  for _, entry in ipairs(queue.priority_acls or {}) do
    if acl.names(entry.acl, caller) then
      most, default = math.max(most, entry.most), default or entry.default
    end
  end
  return most, math.min(default or queue.default_priority, TOP_PRIORITY)
end

--- A priority of 0 is taken for none.
---@param app heddle.App
---@param queue capacity.Queue
---@param is_new boolean
---@param mapped? integer # For its workflow.
---@return boolean|heddle.Changes
---@return string? reason
---@return string? kind
local function admit_priority(app, queue, is_new, mapped)
  local most, default = priorities_of(queue, { user = app.user, groups = app.groups })
  local priority = is_new and app.priority == 0 and default or app.priority
  priority = mapped and math.min(mapped, TOP_PRIORITY) or priority
  if priority > most then
    local complaint = "User %s does not have permission to submit/update %s for %d"
    return false, complaint:format(app.user, app.id, priority), "denied"
  end
  return priority == app.priority or { priority = priority }
end

---@param app heddle.App
---@return boolean|heddle.Changes
---@return string? reason
---@return string? kind
function Admission:admit(app)
  local queue, entry = self.tree:leaf_for(app.queue), self.tree.model.entries[app]
  if entry and entry.queue == queue then
    return admit_priority(app, queue, false)
  end
  shares.catch_up(queue.shares[""].partition)
  local of_user = queue.apps_of[app.user] or 0
  local most, most_per_user = Admission.max_apps(self.tree, queue)

  if not acl.may_submit(queue, { user = app.user, groups = app.groups }) then
    local complaint = "User %s cannot submit applications to queue %s. "
      .. "User %s does not have permission to submit %s to queue %s"
    return false,
      complaint:format(
        app.user,
        (queue.parent.plan and queue.parent or queue).path,
        app.user,
        app.id,
        self.typed_name
      ),
      "denied"
  elseif queue.stopped then
    local complaint = "Queue %s is STOPPED. Cannot accept submission of application: %s"
    return false, complaint:format(queue.path, app.id)
  elseif queue.apps >= most then
    local complaint =
      "Queue %s already has %d applications, cannot accept submission of application: %s"
    return false, complaint:format(queue.path, queue.apps, app.id)
  elseif of_user >= most_per_user then
    local complaint =
      "Queue %s already has %d applications from user %s cannot accept submission of application: %s"
    return false, complaint:format(queue.path, of_user, app.user, app.id)
  end
  return admit_priority(
    app,
    queue,
    not entry,
    not entry and self.workflows:priority_of(app, queue) or nil
  )
end

return Admission

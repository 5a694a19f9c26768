--- Who may submit where, and what may move. The sentences are YARN's, since clients and runbooks
--- match on them.
local Plan = require("lib.reservation.plan")
local Running = require("lib.queues.running")
local acl = require("lib.queues.acl")
local amounts = require("lib.queues.amounts")
local placement = require("fair.placement")
local settings = require("shipped.settings")

---@class fair.Admission
---@field tree fair.Tree
---@field apps_of table<string, integer>
---@field rules fair.Rule[]
local Admission = {}
Admission.__index = Admission

--- YARN has neither limit. Without them, one user could take all that the cluster has of either.
local APPS_KEY, QUEUES_KEY = "heddle.fair.max-user-applications", "heddle.fair.max-user-queues"
local MOST_APPS, MOST_QUEUES =
  settings.number(APPS_KEY) or 100000, settings.number(QUEUES_KEY) or 1000

---@param books fair.Books
---@param rules fair.Rule[]
---@return fair.Admission
function Admission.new(books, rules)
  return setmetatable({ tree = books.tree, apps_of = books.apps_of, rules = rules }, Admission)
end

--- The rules are for the queue that a submission comes with. A script may name any queue instead,
--- and a move any that exists. No queue is made until an application has been admitted to it.
---@param app heddle.App
---@param is_first boolean
---@return string? path
---@return string? reason
function Admission:route(app, is_first)
  local tree, entry = self.tree, self.tree.model.entries[app]
  ---@type string?, string?
  local path, reason = placement.path_of(app.queue), nil
  local plan, id = Plan.of_path(tree.model, app.queue)
  if plan and id then
    return plan:route(id)
  elseif is_first then
    path, reason = placement.place(self.rules, app, tree)
  end
  local queue = tree.model.by_path[path]
  if not path then
    return nil, reason
  elseif queue and (queue.plan or not queue.children) then
    return queue.plan and queue.plan.default.path or path
  elseif entry then
    return nil, ("Target queue %s not found or is not a leaf queue."):format(app.queue)
  elseif not queue and (tree.made_by[app.user] or 0) >= MOST_QUEUES then
    return nil,
      ("%s has made %d queues already, which %s allows"):format(app.user, MOST_QUEUES, QUEUES_KEY)
  end
  reason = queue and path .. " is not a leaf queue" or tree:obstacle_to_making(path)
  return not reason and path or nil, reason
end

---@param queue? queues.Queue
---@param leaf queues.Queue
---@return boolean
local function contains(queue, leaf)
  return queue == leaf or leaf.parent ~= nil and contains(queue, leaf.parent)
end

--- The limit that a running application would break, in a queue that does not have it already.
---@param first fair.Entry
---@param queue fair.Queue
---@return string? limit
---@return fair.Queue?
local function broken_by_move(first, queue)
  if contains(queue, first.queue) then
    return nil
  elseif Running.is_full(queue) then
    return "maxRunningApps", queue
  end
  ---@type fair.Entry?
  local entry = first
  while entry do
    local share = entry.containers > 0 and queue.shares[entry.share.label]
    if share and amounts.excess(share.used, entry.used, share.own_maximum) then
      return "maxShare", queue
    end
    entry = entry.sibling
  end
  return broken_by_move(first, queue.parent)
end

--- Whether the queue may hold none of a resource that the master needs.
---@param app heddle.App
---@param queue fair.Queue
---@return boolean
local function shuts_out_master(app, queue)
  for resource, amount in pairs(queue.maximum and not app.unmanaged and app.master or {}) do
    if amount > 0 and queue.maximum.of[resource] == 0 and not queue.minimum then
      return true
    end
  end
  return false
end

---@param app heddle.App
---@return boolean
---@return string? reason
---@return string? kind
function Admission:admit(app)
  local path, first = app.queue, self.tree.model.entries[app]
  local queue = self.tree:nearest(path)
  local is_checked = acl.enforced or not first -- With ACLs off, YARN still checks all but a move.
  if first and first.queue.path == path then
    return true
  elseif is_checked and not acl.may_submit(queue, { user = app.user, groups = app.groups }) then
    local complaint =
      "User %s does not have permission to submit %s to queue %s denied by ACL for queue %s"
    return false, complaint:format(app.user, app.id, path, queue.path), "denied"
  elseif not first and (self.apps_of[app.user] or 0) >= MOST_APPS then
    return false,
      ("%s has %d applications already, which %s allows"):format(app.user, MOST_APPS, APPS_KEY)
  elseif queue.stopped then
    return false,
      ("Queue %s is STOPPED. Cannot accept submission of application: %s"):format(path, app.id)
  elseif queue.path == path and shuts_out_master(app, queue) then
    local complaint =
      "Cannot submit application %s to queue %s because it has zero amount of resource for a requested resource!"
    return false, complaint:format(app.id, path)
  elseif first and first.runs then
    local limit, where = broken_by_move(first, queue)
    local complaint = "Moving %s to queue %s would violate queue %s constraints on queue %s"
    return not where, where and complaint:format(app.id, path, limit, where.path)
  end
  return true
end

return Admission

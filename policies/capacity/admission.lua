--- Who may submit where. The sentences are YARN's, since clients and runbooks match on them.
local acl = require("capacity.acl")
local occurrences = require("reservation.occurrences")
local tree = require("capacity.tree")

local admission = {}

--- The queue's name as the user gave it, for YARN's sentence about permission.
local typed_name

---@param app heddle.App
---@return string? path
---@return string? reason
function admission.route(app)
  local queue, ambiguous = tree.find(app.queue)
  local complaint = "Application %s submitted by user %s to unknown queue: %s"
  local plan, id = tree.find_reserved(app.queue)
  typed_name = app.queue
  if plan then
    local reservation = plan.reservations[id]
    local is_to_come = reservation
      and select(2, occurrences.next(reservation, heddle.now())) > heddle.now()
    return is_to_come and app.queue or nil, ("%s has ended, or is unknown"):format(id)
  elseif queue and (queue.plan or not queue.children) then
    return queue.plan and queue.plan.default.path or queue.path
  elseif queue then
    complaint = "Application %s submitted by user : %s to non-leaf queue : %s"
  elseif ambiguous then
    complaint =
      "Application %s submitted by user %s to ambiguous queue: %s please use full queue path instead."
  end
  return nil, complaint:format(app.id, app.user, app.queue)
end

--- How many applications a leaf takes, pending and running: in all, and from one user.
---@param queue capacity.Queue
---@return integer
---@return integer
function admission.max_apps(queue)
  local most, fraction = queue.max_apps, (queue.parent.plan and queue.parent or queue).fraction
  if not most and tree.max_apps_per_queue > 0 then
    most = tree.max_apps_per_queue
  end
  most = most or math.floor(tree.max_apps * fraction + 1e-6)
  local part = queue.factor == -1 and 1 or math.min(1, queue.factor * queue.minimum_percent / 100)
  return most, math.floor(most * part + 1e-6)
end

---@param app heddle.App
---@return boolean
---@return string? reason
---@return string? kind
function admission.admit(app)
  -- A reservation has no leaf until it is needed. It will have the default leaf's settings.
  local leaf = tree.by_path[app.queue]
  local queue = leaf or assert(tree.find_reserved(app.queue)).default
  local user = leaf and leaf.users.by_name[app.user]
  local most, most_per_user = admission.max_apps(queue)

  if not acl.may_submit(queue, { user = app.user, groups = app.groups }) then
    local complaint = "User %s cannot submit applications to queue %s. "
      .. "User %s does not have permission to submit %s to queue %s"
    return false,
      complaint:format(
        app.user,
        (queue.parent.plan and queue.parent or queue).path,
        app.user,
        app.id,
        typed_name
      ),
      "denied"
  elseif queue.stopped then
    local complaint = "Queue %s is STOPPED. Cannot accept submission of application: %s"
    return false, complaint:format(queue.path, app.id)
  elseif (leaf and leaf.apps or 0) >= most then
    local complaint =
      "Queue %s already has %d applications, cannot accept submission of application: %s"
    return false, complaint:format(queue.path, queue.apps, app.id)
  elseif (user and user.apps or 0) >= most_per_user then
    local complaint =
      "Queue %s already has %d applications from user %s cannot accept submission of application: %s"
    return false, complaint:format(queue.path, user and user.apps or 0, app.user, app.id)
  end
  return true
end

return admission

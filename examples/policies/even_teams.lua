--- A scheduler of its own, on the shipped library: teams share every label evenly, only their members
--- may submit, and preemption and lending work as they do for the capacity scheduler.
--- Save it as policies/capacity.lua.
local Model = require("lib.queues.model")
local Preemption = require("lib.preemption.rounds")
local acl = require("lib.queues.acl")
local amounts = require("lib.queues.amounts")
local audit = require("lib.queues.audit")
local lend = require("lib.queues.lending")

--- Each team's ACL: users, a space, and groups.
local TEAMS = { red = "ann,bob", blue = " analysts" }

---@param share queues.Share
local function divide(share)
  local total = share.partition.total
  local part = share.parent and 1 / #share.queue.parent.children or 1
  for _, name in ipairs(heddle.resources) do
    share.guarantee[name], share.maximum[name] = math.floor(total[name] * part), total[name]
  end
  share.guarantee_size = amounts.size(share.guarantee, share.worth)
  for _, child in ipairs(share.children or {}) do
    divide(child)
  end
end

local model = Model.new({ share_added = divide })
local root = model:add_queue("root", nil, true)
for name, members in pairs(TEAMS) do
  local team = model:add_queue("root." .. name, root, false)
  team.acls = { submit = acl.parse(members), administer = acl.parse(" ") }
end
local preemption = Preemption.new(model)

--- The waiting applications of each share, oldest first.
---@type table<queues.Share, heddle.Line>
local lines = {}

---@type heddle.Scheduler
local policy = {}

function policy.route(app)
  local team = model.by_path[app.queue] or model.by_path["root." .. app.queue]
  return team and team ~= root and team.path or nil, "there is no team " .. app.queue
end

function policy.admit(app)
  local is_member =
    acl.may_submit(model.by_path[app.queue], { user = app.user, groups = app.groups })
  return is_member, app.user .. " is not in " .. app.queue, "denied"
end

function policy.resized(total, label)
  divide(model:resize(total, label).root)
end

--- One that was admitted by another scheduler gets a queue to finish in.
function policy.joined(app)
  local team = model.by_path[app.queue]
  team = team ~= root and team or model:add_queue(app.queue, root, false)
  model:join(app, team, app.label)
end

function policy.left(app)
  model:leave(app)
end

function policy.charged(app, change, label, containers)
  model:charge(app, change, label, containers)
end

function policy.waiting(app, needs, label, pending)
  local share = model:note_waiting(app, label, pending).share
  lines[share] = lines[share] or heddle.line()
  lines[share]:put(app, needs, app.number)
end

--- There are few teams, so it can afford to look at each.
function policy.next(fit_mask, label)
  local chosen, least = nil, math.huge
  for _, share in ipairs(model:partition(label).leaves) do
    local first = lines[share] and lines[share]:first(fit_mask)
    if first and Model.served(share) < least then
      chosen, least = first, Model.served(share)
    end
  end
  return chosen
end

function policy.tick(now)
  preemption:tick(now)
  heddle.part("lending", lend, model)
end

function policy.audit()
  return audit(model)
end

return policy

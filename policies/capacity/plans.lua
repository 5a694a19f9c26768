--- Reservable queues: their keys, and the leaves that their plans add to the tree.
local Plan = require("lib.reservation.plan")
local acl = require("lib.queues.acl")
local settings = require("shipped.settings")
local shares = require("capacity.shares")

local plans = {}

local RESERVATIONS_KEY = "yarn.resourcemanager.reservation-system.enable"

local INHERITED = {
  "stopped",
  "fair",
  "minimum_percent",
  "factor",
  "weights",
  "max_apps",
  "master_share",
  "master_shares",
  "terms",
  "default_priority",
  "priority_acls",
  "preemptable",
  "preemptable_within",
}

local REMAINDER = { mode = "remainder", value = 0, maximum = 100 }

---@param source capacity.Source
---@param path string
---@param is_leaf boolean
---@return boolean
function plans.is_reservable(source, path, is_leaf)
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

---@param source capacity.Source
---@param key string
---@return number
local function read_share(source, key)
  local percent = source:number(key, 0, 100) or 100
  if percent > 0 and percent <= 1 then
    heddle.warn(source:about(key, "%s is a percentage, so %g is not the whole plan", key, percent))
  end
  return percent < 0 and 1 or percent / 100
end

---@param source capacity.Source
---@param key string
---@return number?
local function read_seconds(source, key)
  local milliseconds = source:number(key, 1000, 366 * 86400000) or -1
  return milliseconds >= 0 and math.floor(milliseconds / 1000) or nil
end

---@param source capacity.Source
---@param prefix string
---@return reservation.Options
local function read_options(source, prefix)
  local acls = {}
  for _, right in ipairs({ "submit", "list", "administer" }) do
    local text = source:text(("%sacl_%s_reservations"):format(prefix, right))
    acls[right] = text and acl.parse(text)
  end
  return {
    instantaneous = read_share(source, prefix .. "instantaneous-max-capacity"),
    average = read_share(source, prefix .. "average-capacity"),
    window = read_seconds(source, prefix .. "reservation-window"),
    enforcement_window = read_seconds(source, prefix .. "reservation-enforcement-window"),
    moves_on_expiry = source:flag(prefix .. "reservation-move-on-expiry", true),
    shows_queues = source:flag(prefix .. "show-reservations-as-queues", false),
    acls = acls,
  }
end

--- A plan's leaves have the settings of its queue.
---@param tree capacity.Tree
---@param queue capacity.Queue
---@param name string
---@return capacity.Queue
local function add_leaf(tree, queue, name)
  local leaf, nobody = tree.model:add_queue(queue.path .. "." .. name, queue, false), acl.parse(" ")
  for _, field in ipairs(INHERITED) do
    leaf[field] = queue[field]
  end
  leaf.acls, leaf.apps_of = { submit = nobody, administer = nobody }, {}
  return leaf
end

---@param tree capacity.Tree
---@param queue capacity.Queue
function plans.open(tree, queue)
  local default = add_leaf(tree, queue, queue.name .. "-default")
  default.capacities, default.other_capacity = { [""] = REMAINDER }, REMAINDER
  Plan.open(tree.model, queue, default, read_options(tree.source, queue.path .. "."))
end

---@param scheduler queues.Scheduler
---@param tree capacity.Tree
function plans.add_callbacks(scheduler, tree)
  function scheduler.add_reserved(plan, id)
    local leaf = add_leaf(tree, plan.queue --[[@as capacity.Queue]], id)
    leaf.master_share = 1
    leaf.capacities = { [""] = { mode = "absolute", value = {}, maximum = 100 } }
    tree:open(leaf)
    return leaf
  end

  -- The plan is divided in one step, so what shrinks and what grows never add up to more than it.
  ---@param leaf capacity.Queue
  function scheduler.resize_reserved(leaf, amounts, is_closed)
    local share = leaf.shares[""]
    leaf.capacities[""].value, share.closed = amounts, is_closed
    shares.outdate(share.parent, #leaf.parent.children)
  end

  ---@param leaf capacity.Queue
  function scheduler.remove_reserved(leaf)
    tree:remove(leaf)
  end
end

return plans

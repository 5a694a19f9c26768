--- A queue's settings, other than its capacities: state, ACLs, order, limits and terms.
local acl = require("lib.queues.acl")
local settings = require("shipped.settings")

local rules = {}

local LEAF_ORDERS = {
  fifo = "fifo",
  fair = "fair",
  ["fifo-with-partitions"] = "fifo",
  ["fifo-for-pending-apps"] = "fifo",
  FifoOrderingPolicy = "fifo",
  FairOrderingPolicy = "fair",
}
local PARENT_ORDERS = { utilization = "utilization", ["priority-utilization"] = "priority" }
local MOST_PRIORITY = 1000000

local LABELS_KEY = "yarn.node-labels.enabled"
local LARGEST = { memory = { "mb", 8192 }, vcores = { "vcores", 4 } }

---@param source capacity.Source
---@param queue capacity.Queue
local function read_state(source, queue)
  local key = queue.path .. ".state"
  local word = source:word(key)
  local state = word and word:upper()
  local inherited = queue.parent ~= nil and queue.parent.stopped
  if state and state ~= "RUNNING" and state ~= "STOPPED" then
    source:refuse(key, "the state of %s must be RUNNING or STOPPED, not '%s'", queue.path, word)
  elseif state == "RUNNING" and inherited then
    local complaint =
      "The parent queue:%s cannot be STOPPED as the child queue:%s is in RUNNING state."
    source:refuse(key, complaint, queue.parent.path, queue.path)
  end
  queue.configured_state = state
  queue.stopped = state == "STOPPED" or inherited
end

---@param source capacity.Source
---@param queue capacity.Queue
local function read_acls(source, queue)
  local default = queue.parent and " " or "*"
  local administer = source:text(queue.path .. ".acl_administer_queue")
  queue.administered_by_default = administer == nil
  queue.acls = {
    submit = acl.parse(source:text(queue.path .. ".acl_submit_applications") or default),
    administer = acl.parse(administer or default),
  }
  for right, name in pairs({ submit = "submit_applications", administer = "administer_queue" }) do
    if queue.acls[right].users["*"] or queue.acls[right].groups["*"] then
      local key, warning =
        queue.path .. ".acl_" .. name, "%s has * beside other names, where it is only a name"
      heddle.warn(source:about(key, warning, key))
    end
  end
end

---@param source capacity.Source
---@param queue capacity.Queue
---@param has_children boolean
local function read_order(source, queue, has_children)
  local key = queue.path .. ".ordering-policy"
  local word = source:word(key)
  local order = word and (has_children and PARENT_ORDERS or LEAF_ORDERS)[word:match("[^.]*$")]
  if word and not order then
    local choices = has_children and "utilization or priority-utilization, since it is a parent"
      or "fifo or fair"
    source:refuse(key, "the ordering-policy of %s must be %s, not '%s'", queue.path, choices, word)
  end
  queue.fair = order == "fair"
  local is_ordered_by_priority = queue.parent ~= nil and queue.parent.by_priority
  queue.by_priority = has_children and (order == "priority" or not order and is_ordered_by_priority)
    or nil
  queue.priority = source:number(queue.path .. ".priority", -MOST_PRIORITY, MOST_PRIORITY)
  if (queue.priority or 0) ~= 0 and not is_ordered_by_priority then
    local warning =
      "the priority of %s does nothing until its parent's ordering-policy is priority-utilization"
    heddle.warn(source:about(queue.path .. ".priority", warning, queue.path))
  end
end

--- A queue's own setting, or else the scheduler's.
---@param source capacity.Source
---@param queue capacity.Queue
---@param name string
---@param high number
---@return number?
local function number_or_default(source, queue, name, high)
  return source:number(queue.path .. "." .. name, 0, high) or source:number(name, 0, high)
end

---@param source capacity.Source
---@param queue capacity.Queue
---@param has_children boolean
local function read_limits(source, queue, has_children)
  local max_apps = source:number(queue.path .. ".maximum-applications", 0, math.huge)
  queue.max_apps = max_apps ~= -1 and max_apps or nil
  queue.minimum_percent = number_or_default(source, queue, "minimum-user-limit-percent", 100) or 100
  queue.factor = number_or_default(source, queue, "user-limit-factor", math.huge) or 1
  queue.master_share = number_or_default(source, queue, "maximum-am-resource-percent", math.huge)
    or 0.1
  for _, label in ipairs(source:labels_of(queue.path, source.master_labels)) do
    local key = ("%s.accessible-node-labels.%s.maximum-am-resource-percent"):format(
      queue.path,
      label
    )
    if label ~= "" then
      queue.master_shares = queue.master_shares or {}
      queue.master_shares[label] = source:number(key, 0, math.huge)
    end
  end
  local parallel = source:limit(queue.path .. ".max-parallel-apps")
    or source:limit("max-parallel-apps")
  queue.max_running = parallel ~= math.huge and parallel or nil

  queue.weights = {}
  for user, weight in pairs(queue.parent and queue.parent.weights or {}) do
    queue.weights[user] = weight
  end
  for user, key in pairs(source.weight_keys[queue.path] or {}) do
    queue.weights[user] = source:number(key, 0, math.huge)
  end
  for user, weight in pairs(has_children and {} or queue.weights) do
    if weight < 0 or weight * queue.minimum_percent > 100 then
      local key = (source.weight_keys[queue.path] or {})[user]
        or queue.path .. ".minimum-user-limit-percent"
      local complaint =
        "the weight of %s in %s is %g, but must be from 0 to 100 / minimum-user-limit-percent, which is %g"
      source:refuse(key, complaint, user, queue.path, weight, 100 / queue.minimum_percent)
    end
  end
end

---@param source capacity.Source
---@param queue capacity.Queue
local function read_preemption(source, queue)
  local parent = queue.parent or { preemptable = true, preemptable_within = true }
  queue.preemptable = not source:flag(queue.path .. ".disable_preemption", not parent.preemptable)
  local within = queue.path .. ".intra-queue-preemption.disable_preemption"
  queue.preemptable_within = not source:flag(within, not parent.preemptable_within)
end

--- Reads "[user=ann group=ops max_priority=5 default_priority=2] [...]".
---@param source capacity.Source
---@param queue capacity.Queue
local function read_priorities(source, queue)
  local key = queue.path .. ".acl_application_max_priority"
  queue.default_priority =
    math.max(source:number(queue.path .. ".default-application-priority", 0, 2 ^ 31) or 0, 0)
  for entry in (source:word(key) or ""):gmatch("%[(.-)%]") do
    local fields = {}
    for name, value in entry:gmatch("([%w_]+)=(%S+)") do
      fields[name:lower()] = value
    end
    if not tonumber(fields.max_priority or "") then
      source:refuse(key, "each part of the priority ACL of %s needs a max_priority", queue.path)
    end
    queue.priority_acls = queue.priority_acls or {}
    table.insert(queue.priority_acls, {
      acl = acl.parse(("%s %s"):format(fields.user or "", fields.group or "")),
      most = tonumber(fields.max_priority),
      default = tonumber(fields.default_priority or ""),
    })
  end
end

---@param source capacity.Source
---@param queue capacity.Queue
---@param inherited table<string, number>
---@return table<string, number>
local function read_largest(source, queue, inherited)
  local key, largest = queue.path .. ".maximum-allocation", {}
  for name, amount in (source:word(key) or ""):gmatch("([%w./_-]+)%s*=%s*(%d+%a*)") do
    largest[name == "memory-mb" and "memory" or name] = tonumber(amount:match("%d+"))
      * (amount:find("G") and 1024 or 1)
  end
  for name, form in pairs(LARGEST) do
    local own_key, most =
      key .. "-" .. form[1],
      settings.number("yarn.scheduler.maximum-allocation-" .. form[1]) or form[2]
    local own = largest[name] or source:number(own_key, 1, math.huge) or -1
    if own > most then
      source:refuse(
        largest[name] and key or own_key,
        "Queue maximum allocation cannot be larger than the cluster setting for queue %s",
        queue.path
      )
    end
    largest[name] = own > 0 and own or nil
  end
  for name, amount in pairs(inherited) do
    largest[name] = largest[name] or amount
  end
  return largest
end

---@param source capacity.Source
---@param queue capacity.Queue
---@param terms heddle.QueueTerms
---@param above heddle.QueueTerms
local function read_labels(source, queue, terms, above)
  local key, default_key =
    queue.path .. ".accessible-node-labels", queue.path .. ".default-node-label-expression"
  local listed = queue.parent and source:text(key)
  terms.labels = not listed and above.labels
    or listed and not listed:find("*", 1, true) and heddle.split(listed, ",")
    or nil
  for _, label in ipairs(above.labels and terms.labels or {}) do
    if not rules.may_use(above, label) then
      source:refuse(
        key,
        "Some labels of child queue is not a subset of parent queue: %s has %s",
        queue.path,
        label
      )
    end
  end
  local default = source:word(default_key)
  if default and not rules.may_use(terms, default) then
    source:refuse(
      default_key,
      "Invalid default label expression of queue=%s: it may not use %s",
      queue.path,
      default
    )
  end
  terms.label = settings.flag(LABELS_KEY)
      and (default or above.label and rules.may_use(terms, above.label) and above.label)
    or nil
end

--- Each is inherited.
---@param source capacity.Source
---@param queue capacity.Queue
local function read_terms(source, queue)
  local above, key =
    queue.parent and queue.parent.terms or {}, queue.path .. ".default-application-lifetime"
  local most = source:number(queue.path .. ".maximum-application-lifetime", -math.huge, math.huge)
    or -1
  local default = source:number(key, -math.huge, math.huge) or -1
  local terms = {
    largest = read_largest(source, queue, above.largest or {}),
    max_lifetime = most > 0 and most or most < 0 and above.max_lifetime or nil,
  }
  if default > (terms.max_lifetime or math.huge) then
    source:refuse(
      key,
      "Default lifetime %d can't exceed maximum lifetime %d",
      default,
      terms.max_lifetime
    )
  end
  terms.lifetime = default > 0 and default or default < 0 and above.lifetime or nil
  read_labels(source, queue, terms, above)
  queue.terms = terms
end

---@param terms heddle.QueueTerms
---@param label string
---@return boolean
function rules.may_use(terms, label)
  for _, each in ipairs(terms.labels or { label }) do
    if each == label then
      return true
    end
  end
  return false
end

---@param source capacity.Source
---@param queue capacity.Queue
---@param has_children boolean
function rules.read(source, queue, has_children)
  read_state(source, queue)
  read_acls(source, queue)
  read_order(source, queue, has_children)
  read_limits(source, queue, has_children)
  read_preemption(source, queue)
  read_priorities(source, queue)
  read_terms(source, queue)
end

return rules

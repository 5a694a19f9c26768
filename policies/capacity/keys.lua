--- The scheduler's keys, and warnings of those that YARN would ignore in silence.
local keys = {}

local PREFIX = "yarn.scheduler.capacity."

---@param words string
---@return table<string, boolean>
local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do
    set[word] = true
  end
  return set
end

keys.OF_QUEUE = set_of([[
  queues capacity maximum-capacity state acl_submit_applications acl_administer_queue
  minimum-user-limit-percent user-limit-factor maximum-applications maximum-am-resource-percent
  ordering-policy allow-zero-capacity-sum disable_preemption
  intra-queue-preemption.disable_preemption reservable instantaneous-max-capacity average-capacity
  reservation-window reservation-enforcement-window reservation-move-on-expiry
  show-reservations-as-queues acl_submit_reservations acl_list_reservations
  acl_administer_reservations
]])

local OF_SCHEDULER = set_of([[
  maximum-applications global-queue-max-application maximum-am-resource-percent
  minimum-user-limit-percent user-limit-factor resource-calculator node-locality-delay
  rack-locality-additional-delay
]])

--- The first words of YARN's keys that do nothing here.
local UNSUPPORTED = set_of([[
  accessible-node-labels acl_application_max_priority application auto-create-child-queue
  auto-queue-creation-v2 default-application-lifetime default-application-priority
  default-node-label-expression lazy-preemption-enabled leaf-queue-template
  legacy-queue-mode mapping-rule-format mapping-rule-json mapping-rule-json-file
  max-parallel-apps maximum-allocation maximum-allocation-mb maximum-allocation-vcores
  maximum-application-lifetime multi-node-placement-enabled multi-node-sorting ordering-policy
  per-node-heartbeat priority queue-mappings queue-mappings-override rack-locality-full-reset
  reservation-agent reservation-planner reservation-policy reservations-continue-look-all-nodes
  schedule-asynchronously user workflow-priority-mappings
  workflow-priority-mappings-override
]])

--- Values with which an unsupported setting asks for nothing.
local HARMLESS = set_of("false -1 *")

---@param set table<string, any>
---@return string[]
function keys.names(set)
  local names = {}
  for name in pairs(set) do
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

--- Splits a key after the longest path of a declared queue that it starts with.
---@param key string
---@param by_path table<string, capacity.Queue>
---@return capacity.Queue?
---@return string rest
local function split(key, by_path)
  local queue, rest = nil, key
  for dot in key:gmatch("()%.") do
    if not by_path[key:sub(1, dot - 1)] then
      break
    end
    queue, rest = by_path[key:sub(1, dot - 1)], key:sub(dot + 1)
  end
  return queue, rest
end

---@param queue? capacity.Queue
---@param rest string
---@return string
local function diagnose(queue, rest)
  local head, tail = rest:match("^([^.]*)%.?(.*)")
  local names = keys.names(queue and keys.OF_QUEUE or OF_SCHEDULER)
  local nearest = heddle.nearest(rest, names) or heddle.nearest(rest, keys.names(UNSUPPORTED))
  if nearest then
    return ("is not a setting; did you mean %s%s%s?"):format(
      PREFIX,
      queue and queue.path .. "." or "",
      nearest
    )
  elseif tail == "" then
    return "is not a setting that Heddle knows"
  elseif not queue then
    return "names no queue: a queue's path starts with root"
  end
  local children = {}
  for index, child in ipairs(queue.children or {}) do
    children[index] = child.name
  end
  local sibling = heddle.nearest(head, children)
  local advice = sibling and ("; did you mean %s?"):format(sibling) or ""
  return ("is for a queue %s that %s.queues does not declare%s"):format(head, queue.path, advice)
end

---@param source capacity.Source
---@param by_path table<string, capacity.Queue>
function keys.warn_of_ignored(source, by_path)
  for _, key in ipairs(source.keys) do
    local queue, rest = split(key, by_path)
    local is_weight = queue and rest:find("^user%-settings%..+%.weight$")
    if not is_weight and not (queue and keys.OF_QUEUE or OF_SCHEDULER)[rest] then
      local value = source:word(key)
      if not UNSUPPORTED[rest:match("^[^.]*")] then
        heddle.warn(source:about(key, "%s %s", PREFIX .. key, diagnose(queue, rest)))
      elseif value and not HARMLESS[value] then
        heddle.warn(source:about(key, "%s is not supported, and does nothing", PREFIX .. key))
      end
    end
  end
end

return keys

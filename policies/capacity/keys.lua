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
  acl_administer_reservations accessible-node-labels default-node-label-expression
  default-application-priority acl_application_max_priority default-application-lifetime
  maximum-application-lifetime maximum-allocation maximum-allocation-mb maximum-allocation-vcores
  auto-create-child-queue.enabled auto-create-child-queue.max-queues auto-queue-creation-v2.enabled
  auto-queue-creation-v2.max-queues auto-queue-creation-v2.maximum-queue-depth
]])

keys.OF_SCHEDULER = set_of([[
  maximum-applications global-queue-max-application maximum-am-resource-percent
  minimum-user-limit-percent user-limit-factor resource-calculator node-locality-delay
  rack-locality-additional-delay legacy-queue-mode.enabled queue-mappings
  queue-mappings-override.enable queue-placement-rules.app-name mapping-rule-format
  mapping-rule-json mapping-rule-json-file auto-queue-creation-v2.maximum-queue-depth
]])

--- The first words of YARN's keys for things that Heddle does anyway, or in another way.
keys.NEEDLESS = set_of([[
  application auto-create-child-queue auto-queue-creation-v2 lazy-preemption-enabled
  multi-node-placement-enabled multi-node-sorting per-node-heartbeat rack-locality-full-reset
  queue reservation-agent reservation-planner reservation-policy reservations-continue-look-all-nodes
  schedule-asynchronously skip-allocate-on-nodes-with-reserved-containers user-metrics
]])

--- And of those for things that it does not do.
keys.UNSUPPORTED = set_of([[
  accessible-node-labels max-parallel-apps ordering-policy priority user
  workflow-priority-mappings workflow-priority-mappings-override
]])

local TERMS = { "%.maximum%-allocation", "%-application%-lifetime$", "%.accessible%-node%-labels$" }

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
  local names = keys.names(queue and keys.OF_QUEUE or keys.OF_SCHEDULER)
  local nearest = heddle.nearest(rest, names) or heddle.nearest(rest, keys.names(keys.UNSUPPORTED))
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

--- What a key of a template, or of a label, would be as a queue's own.
---@param rest string
---@return string
local function plain(rest)
  rest = rest
    :gsub("^[*.]*auto%-queue%-creation%-v2%.[%a-]*template%.", "")
    :gsub("^leaf%-queue%-template%.", "")
  return rest:match("^accessible%-node%-labels%.[^.]+%.(capacity)$")
    or rest:match("^accessible%-node%-labels%.[^.]+%.(maximum%-capacity)$")
    or rest
end

---@param source capacity.Source
---@param by_path table<string, capacity.Queue>
function keys.warn_of_ignored(source, by_path)
  for _, key in ipairs(source.keys) do
    heddle.yield(5)
    local queue, rest = split(key, by_path)
    rest = plain(rest)
    local is_weight = queue and rest:find("^user%-settings%..+%.weight$")
    local is_of_child = queue and queue.creates and keys.OF_QUEUE[rest:match("[^.]*$")]
    if
      not is_weight
      and not is_of_child
      and not (queue and keys.OF_QUEUE or keys.OF_SCHEDULER)[rest]
    then
      local value, first = source:word(key), rest:match("^[^.]*")
      if not keys.UNSUPPORTED[first] and not keys.NEEDLESS[first] then
        heddle.warn(source:about(key, "%s %s", PREFIX .. key, diagnose(queue, rest)))
      elseif value and not HARMLESS[value] then
        local verdict = keys.NEEDLESS[first] and "needless here" or "not supported"
        heddle.warn(source:about(key, "%s is %s, and does nothing", PREFIX .. key, verdict))
      end
    end
  end
end

--- Whether any key could give a queue terms.
---@param source capacity.Source
---@return boolean
function keys.set_terms(source)
  for _, key in ipairs(source.keys) do
    for _, pattern in ipairs(TERMS) do
      if key:find(pattern) then
        return true
      end
    end
  end
  return false
end

return keys

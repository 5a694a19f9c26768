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

---@class capacity.Key
---@field unset? string # Its default, in Markdown.
---@field meaning string

--- What follows a queue's path. Here and below, `unset` and `meaning` are for docs/keys.md.
---@type table<string, capacity.Key>
keys.OF_QUEUE = {
  ["queues"] = {
    unset = "for root, one queue named `default`",
    meaning = "The names of its children, divided by commas.",
  },
  ["capacity"] = {
    unset = "0",
    meaning = "Its guarantee: a percentage, where siblings total 100; a weight, `2w`; an amount, `[memory=10240,vcores=12]`; or a vector, `[memory=50%,vcores=2w]`.",
  },
  ["maximum-capacity"] = {
    unset = "100",
    meaning = "The most that it may hold: a percentage of its parent's maximum, or an amount.",
  },
  ["allow-zero-capacity-sum"] = {
    unset = "false",
    meaning = "Lets all of its children have no guarantee.",
  },
  ["state"] = {
    unset = "`RUNNING`",
    meaning = "`STOPPED` refuses new applications, in it and beneath it.",
  },
  ["acl_submit_applications"] = {
    unset = "`*` on root, else nobody",
    meaning = "Who may submit to it: users, a space, then groups. A grant by any ancestor is enough.",
  },
  ["acl_administer_queue"] = {
    unset = "`*` on root, else nobody",
    meaning = "Who may kill and move its applications, in the same form. A grant by any ancestor is enough.",
  },
  ["minimum-user-limit-percent"] = {
    unset = "the scheduler's",
    meaning = "Its busy users share it evenly, down to this percentage each.",
  },
  ["user-limit-factor"] = {
    unset = "the scheduler's",
    meaning = "One user may hold this multiple of its guarantee; -1 lifts the limit.",
  },
  ["maximum-applications"] = {
    unset = "its share of the scheduler's",
    meaning = "How many applications may run or wait in it.",
  },
  ["max-parallel-apps"] = {
    unset = "the scheduler's",
    meaning = "How many applications may run at once, in it and beneath it. Further ones are accepted, and wait.",
  },
  ["priority"] = {
    unset = "0",
    meaning = "Its priority among its siblings, where higher goes first, if its parent's `ordering-policy` is `priority-utilization`. From -1000000 to 1000000.",
  },
  ["maximum-am-resource-percent"] = {
    unset = "the scheduler's",
    meaning = "The fraction of it that ApplicationMasters may hold. The first one always starts.",
  },
  ["ordering-policy"] = {
    unset = "`fifo`; in a parent, its parent's, or `utilization`",
    meaning = "In a leaf, `fifo` serves applications by priority and then by arrival, and `fair` whichever holds least memory. In a parent, `utilization` serves the child that holds least of its guarantee. With `priority-utilization`, children below their guarantee still go first, and `priority` decides among those, and among the rest.",
  },
  ["default-application-priority"] = {
    unset = "0",
    meaning = "The priority of an application that asks for none.",
  },
  ["acl_application_max_priority"] = {
    meaning = "Who may use which priorities, as in `[user=ann group=ops max_priority=5 default_priority=2]`.",
  },
  ["default-application-lifetime"] = {
    unset = "its parent's",
    meaning = "The seconds after which an application that names no lifetime is killed.",
  },
  ["maximum-application-lifetime"] = {
    unset = "its parent's",
    meaning = "The longest lifetime that an application may have, in seconds; 0 is no limit.",
  },
  ["maximum-allocation"] = {
    unset = "its parent's",
    meaning = "Its largest container, as in `memory-mb=4096,vcores=2`. It wins over the two keys for memory and vcores.",
  },
  ["maximum-allocation-mb"] = {
    unset = "its parent's",
    meaning = "The most memory that one of its containers may have. It may not exceed the cluster's limit.",
  },
  ["maximum-allocation-vcores"] = {
    unset = "its parent's",
    meaning = "The most vcores that one of its containers may have. It may not exceed the cluster's limit.",
  },
  ["accessible-node-labels"] = {
    unset = "its parent's; root has all",
    meaning = "The node labels that it may use, divided by commas, or `*`.",
  },
  ["default-node-label-expression"] = {
    unset = "its parent's",
    meaning = "The node label of asks that name none.",
  },
  ["disable_preemption"] = {
    unset = "its parent's, or false",
    meaning = "Its containers are not preempted for other queues.",
  },
  ["intra-queue-preemption.disable_preemption"] = {
    unset = "its parent's, or false",
    meaning = "Its containers are not preempted for its own applications.",
  },
  ["auto-create-child-queue.enabled"] = {
    unset = "false",
    meaning = "A submission to a child that does not exist creates it. The queue may not be root, or declare children.",
  },
  ["auto-create-child-queue.max-queues"] = {
    unset = "1000",
    meaning = "The most children that it may create so.",
  },
  ["auto-queue-creation-v2.enabled"] = {
    unset = "false",
    meaning = "A submission to a queue beneath it that does not exist creates that, with a weight of 1 by default.",
  },
  ["auto-queue-creation-v2.max-queues"] = {
    unset = "1000",
    meaning = "No queue is created beneath it once it has this many children.",
  },
  ["auto-queue-creation-v2.maximum-queue-depth"] = {
    unset = "the scheduler's",
    meaning = "How many levels may be created beneath it.",
  },
  ["reservable"] = {
    unset = "false",
    meaning = "This leaf queue takes [reservations](reservations.md). Each gets a leaf beneath it, with its limits and ordering.",
  },
  ["instantaneous-max-capacity"] = {
    unset = "100",
    meaning = "The percentage of it that one user may have reserved at any moment.",
  },
  ["average-capacity"] = {
    unset = "100",
    meaning = "The percentage of it that one user may have reserved on average, over its `reservation-window`.",
  },
  ["reservation-window"] = {
    unset = "86400000, a day",
    meaning = "The milliseconds over which `average-capacity` is measured.",
  },
  ["reservation-enforcement-window"] = {
    unset = "3600000, an hour",
    meaning = "How many milliseconds ahead reservations are moved or displaced when it shrinks.",
  },
  ["reservation-move-on-expiry"] = {
    unset = "true",
    meaning = "An application whose reservation ends moves to the queue's default leaf; if false, it is killed.",
  },
  ["show-reservations-as-queues"] = {
    unset = "false",
    meaning = "Lists the reservations' leaves to Hadoop's clients.",
  },
  ["acl_submit_reservations"] = {
    unset = "whoever may submit to it",
    meaning = "Who may reserve in it.",
  },
  ["acl_list_reservations"] = {
    unset = "everybody",
    meaning = "Who may see its reservations. Owners always see their own.",
  },
  ["acl_administer_reservations"] = {
    unset = "nobody",
    meaning = "Who may change, or run in, other users' reservations, besides the cluster's administrators.",
  },
}

--- What follows a queue's path, and has a name of the operator's choosing in place of the capitals.
---@type table<string, capacity.Key>
keys.OF_QUEUE_WITH_NAMES = {
  ["user-settings.USER.weight"] = {
    unset = "1",
    meaning = "Scales that user's limit, in it and beneath it.",
  },
  ["accessible-node-labels.LABEL.capacity"] = {
    unset = "0",
    meaning = "Its guarantee on the nodes of that label, in the forms of `capacity`.",
  },
  ["accessible-node-labels.LABEL.maximum-capacity"] = {
    unset = "100",
    meaning = "The most that it may hold on the nodes of that label.",
  },
  ["accessible-node-labels.LABEL.maximum-am-resource-percent"] = {
    unset = "the queue's",
    meaning = "The fraction of its share of that label that ApplicationMasters may hold.",
  },
  ["leaf-queue-template.KEY"] = {
    meaning = "Sets KEY, such as `capacity`, in each child that `auto-create-child-queue.enabled` creates.",
  },
  ["auto-queue-creation-v2.template.KEY"] = {
    meaning = "Sets KEY in each child that `auto-queue-creation-v2.enabled` creates. The last names of the path may be `*`.",
  },
  ["auto-queue-creation-v2.leaf-template.KEY"] = {
    meaning = "The same, for created leaves only. It wins over `template`.",
  },
  ["auto-queue-creation-v2.parent-template.KEY"] = {
    meaning = "The same, for created parents only. It wins over `template`.",
  },
}

--- What takes no path. The host reads and describes those that are only `true`.
---@type table<string, capacity.Key|true>
keys.OF_SCHEDULER = {
  ["maximum-applications"] = {
    unset = "10000",
    meaning = "How many applications may run or wait. Each leaf queue gets a part of this, in proportion to its guarantee.",
  },
  ["global-queue-max-application"] = {
    meaning = "How many may run or wait in each leaf queue that sets no limit of its own, instead of that part.",
  },
  ["maximum-am-resource-percent"] = {
    unset = "0.1",
    meaning = "The fraction of a queue that ApplicationMasters may hold, where the queue does not say.",
  },
  ["minimum-user-limit-percent"] = {
    unset = "100",
    meaning = "The default of [each queue's key](#each-queue) of that name.",
  },
  ["user-limit-factor"] = {
    unset = "1",
    meaning = "The default of [each queue's key](#each-queue) of that name.",
  },
  ["max-parallel-apps"] = {
    unset = "no limit",
    meaning = "The default of [each queue's key](#each-queue) of that name, root's too.",
  },
  ["user.max-parallel-apps"] = {
    unset = "no limit",
    meaning = "How many applications one user may run at once, in all queues.",
  },
  ["user.USER.max-parallel-apps"] = { meaning = "The same for that user." },
  ["workflow-priority-mappings"] = {
    meaning = "Priorities by workflow, as `WORKFLOW:QUEUE:PRIORITY`, divided by commas. One applies to a submission with the tag `workflowid:WORKFLOW`, in the queue of that full path or beneath it.",
  },
  ["workflow-priority-mappings-override.enable"] = {
    unset = "false",
    meaning = "Turns those mappings on. They then replace the priority that a submission asks for.",
  },
  ["legacy-queue-mode.enabled"] = {
    unset = "true",
    meaning = "If false, siblings may mix percentages, weights and amounts, and a capacity may be a vector.",
  },
  ["queue-mappings"] = {
    meaning = "Rules that choose a submission's queue, such as `u:USER:QUEUE` or `g:GROUP:QUEUE`, divided by commas.",
  },
  ["queue-placement-rules.app-name"] = {
    meaning = "Such rules by the application's name, as `NAME:QUEUE`.",
  },
  ["queue-mappings-override.enable"] = {
    unset = "false",
    meaning = "Mapping rules also apply to a submission that names a queue other than `default`.",
  },
  ["mapping-rule-format"] = {
    unset = "`legacy`",
    meaning = "With `json`, the mapping rules are YARN's JSON, and the two lists of rules are not read.",
  },
  ["mapping-rule-json"] = { meaning = "The mapping rules, as JSON." },
  ["mapping-rule-json-file"] = {
    meaning = "A file of that JSON, which is read if the key for the JSON itself is unset.",
  },
  ["auto-queue-creation-v2.maximum-queue-depth"] = {
    unset = "2",
    meaning = "How many levels may be created beneath a queue that does not say.",
  },
  ["resource-calculator"] = true,
  ["node-locality-delay"] = true,
  ["rack-locality-additional-delay"] = true,
}

--- The first words of YARN's keys for things that Heddle does anyway, or in another way.
keys.NEEDLESS = set_of([[
  application auto-create-child-queue auto-queue-creation-v2 lazy-preemption-enabled
  multi-node-placement-enabled multi-node-sorting per-node-heartbeat rack-locality-full-reset
  queue reservation-agent reservation-planner reservation-policy reservations-continue-look-all-nodes
  schedule-asynchronously skip-allocate-on-nodes-with-reserved-containers user-metrics
]])

--- And of those for things that it does not do.
keys.UNSUPPORTED = set_of([[
  accessible-node-labels ordering-policy user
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

--- What a key of a template, of a label or of a user is listed as.
---@param rest string
---@return string
local function plain(rest)
  rest = rest
    :gsub("^[*.]*auto%-queue%-creation%-v2%.[%a-]*template%.", "")
    :gsub("^leaf%-queue%-template%.", "")
  return rest:match("^accessible%-node%-labels%.[^.]+%.(capacity)$")
    or rest:match("^accessible%-node%-labels%.[^.]+%.(maximum%-capacity)$")
    or rest:match("^accessible%-node%-labels%.[^.]+%.(maximum%-am%-resource%-percent)$")
    or rest:find("^user%..+%.max%-parallel%-apps$") and "user.USER.max-parallel-apps"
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

--- Node labels. The nodes of each label are a cluster of their own under the same tree of queues, so
--- each has its own instance of this whole policy. The instance for nodes with no label admits
--- applications, and passes on to the others what concerns them.
local amounts = require("capacity.amounts")

local labels = {}

local MOST_LENT_A_TICK = 2000

---@type capacity.Source
local source

--- By label.
---@type table<string, {policy: heddle.Scheduler, apps: table<heddle.App, boolean>}>
local instances = {}
labels.instances = instances

---@param label string
---@param app? heddle.App # That it is about to hear of.
---@return any # A heddle.Scheduler that has all of its hooks.
function labels.policy(label, app)
  local instance = instances[label]
  if not instance then
    local fresh_require = heddle.fresh_require()
    fresh_require("capacity.partition").label = label
    instance = { policy = fresh_require("capacity.policy")(source:for_label(label)), apps = {} }
    instances[label] = instance
  end
  if app and not instance.apps[app] then
    instance.apps[app] = true
    instance.policy.joined(app)
  end
  return instance.policy
end

--- The labels that the files give capacities are read at once, so that a mistake refuses the load.
---@param from capacity.Source
function labels.read(from)
  source = from
  for _, key in ipairs(source.keys) do
    local label = key:match("%.accessible%-node%-labels%.([^.]+)%.capacity$")
    if label then
      labels.policy(label)
    end
  end
end

---@param app heddle.App
function labels.left(app)
  for _, instance in pairs(instances) do
    if instance.apps[app] then
      instance.apps[app] = nil
      instance.policy.left(app)
    end
  end
end

--- Each queue gets its `partitions`.
---@param queues heddle.Queue[]
---@param caller? heddle.Caller
---@return heddle.Queue[]
function labels.describe(queues, caller)
  for label, instance in pairs(instances) do
    local by_path = {}
    for _, queue in ipairs(instance.policy.describe(caller)) do
      by_path[queue.path] = queue
    end
    for _, queue in ipairs(queues) do
      queue.partitions = queue.partitions or {}
      queue.partitions[label] = by_path[queue.path]
    end
  end
  return queues
end

--- The asks that could borrow, those of the least served queues first.
---@param entries table<heddle.App, capacity.Entry>
---@return {ask: heddle.Ask, size: heddle.Resources, count: integer}[]
local function borrowers(entries)
  local found = {}
  for app, entry in pairs(entries) do
    for _, ask in ipairs(entry.busy and entry.queue.maximum.memory > 0 and app.asks or {}) do
      if ask.label == "" and not ask.master and not ask.gang and heddle.permits(ask) then
        local served = amounts.size(entry.queue.used) / math.max(entry.queue.guarantee_size, 1)
        table.insert(
          found,
          { ask = ask, size = ask.resources, count = ask.count, served = served, id = ask.id }
        )
      end
    end
  end
  table.sort(found, function(a, b)
    return a.served < b.served or (a.served == b.served and a.id < b.id)
  end)
  return found
end

--- Deals out the room that is idle on the nodes of labels that are not exclusive, a container at a time.
---@param entries table<heddle.App, capacity.Entry>
local function lend(entries)
  local wanting, turn, lent = nil, 0, 0
  for _, node in ipairs(cluster.nodes) do
    local free, refusals = node.shared and node.state == "RUNNING" and node.free, 0
    wanting = wanting or free and borrowers(entries)
    while free and refusals < #wanting and lent < MOST_LENT_A_TICK do
      local borrower = wanting[turn % #wanting + 1]
      local fits = borrower.count > 0 and not amounts.excess(amounts.zero(), borrower.size, free)
      turn, refusals = turn + 1, fits and 0 or refusals + 1
      if fits then
        borrower.ask:borrow(node)
        borrower.count, lent = borrower.count - 1, lent + 1
        amounts.add(free, borrower.size, -1)
      end
    end
  end
end

---@param entries table<heddle.App, capacity.Entry>
---@param now number
function labels.tick(entries, now)
  for _, instance in pairs(instances) do
    instance.policy.tick(now)
  end
  if next(instances) then
    lend(entries)
  end
end

return labels

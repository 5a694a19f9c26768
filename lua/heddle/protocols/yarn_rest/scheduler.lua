--- /ws/v1/cluster/scheduler: the tree of queues, in the shape of whichever of YARN's schedulers is active.
local as_capacity_scheduler = require("heddle.protocols.yarn_rest.capacity_queues")
local as_fair_scheduler = require("heddle.protocols.yarn_rest.fair_queues")
local rest = require("heddle.protocols.yarn_rest.rest")

local routes, _, forked_get = rest.new_routes()

---@class heddle.QueueTree
---@field root heddle.Queue
---@field children table<heddle.Queue, heddle.Queue[]>
---@field tallies table<string, table> # By path.
---@field pending table<string, table<string, heddle.Resources>> # By path, and then by label.

--- What is asked for and not yet placed, by a queue's path and then by label.
---@param scheduler heddle.HostScheduler
---@return table<string, table<string, heddle.Resources>>
local function pending_by_queue(scheduler)
  local by_queue = {}
  for _, record in ipairs(scheduler.records:all()) do
    for _, ask in ipairs(record.object and scheduler.facts.app.wrap(record.object).asks or {}) do
      local path, label = record.queue, ask.label
      while path do
        local by_label = by_queue[path] or {}
        local sum = by_label[label] or { memory = 0, vcores = 0 }
        sum.memory, sum.vcores =
          sum.memory + ask.memory * ask.count, sum.vcores + ask.vcores * ask.count
        by_queue[path], by_label[label] = by_label, sum
        path = path:match("^(.*)%.")
      end
    end
  end
  return by_queue
end

--- YARN's clients expect one tree. A scheduler's script may list queues side by side instead.
---@param tops heddle.Queue[] # Those that have no parent.
---@return heddle.Queue
local function root_above(tops)
  local root = { path = "root", name = "root", capacity = 100, maximum = 100, used_capacity = 0 }
  root.absolute_capacity, root.absolute_maximum = 100, 100
  for _, queue in ipairs(tops) do
    root.used_capacity = root.used_capacity + queue.used_capacity * queue.absolute_capacity / 100
  end
  return root --[[@as heddle.Queue]]
end

--- Returns the root, if there is any queue, and the children of each.
---@param queues heddle.Queue[]
---@return heddle.Queue?
---@return table<heddle.Queue, heddle.Queue[]>
local function arrange(queues)
  local by_path, children, tops = {}, {}, {}
  for _, queue in ipairs(queues) do
    by_path[queue.path], children[queue] = queue, {}
  end
  for _, queue in ipairs(queues) do
    if not queue.hidden then
      table.insert(children[by_path[queue.parent]] or tops, queue)
    end
  end
  if not tops[1] or (not tops[2] and (tops[1].path == "root" or not tops[1].leaf)) then
    return tops[1], children
  end
  local root = root_above(tops)
  children[root] = tops
  return root, children
end

forked_get("scheduler", function(view)
  local scheduler = view.scheduler
  local caller = { user = view.account.user, groups = view.account.groups }
  local root, children = arrange(scheduler.policies:ask("describe", caller) or {})
  if not root then
    return { scheduler = { schedulerInfo = { type = "fifoScheduler" } } }
  end
  local tree = {
    root = root,
    children = children,
    tallies = view:tallies(),
    pending = pending_by_queue(scheduler),
  }
  local describe = root.policy and as_fair_scheduler or as_capacity_scheduler
  return { scheduler = { schedulerInfo = describe(scheduler, tree) } }
end)

return routes

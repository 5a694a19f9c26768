-- Simulated clusters that are checked and closed after each spec.
local sim = require("heddle.sim")

local virtual = {}

local open = {}

-- Ten nodes of 10 GB and 10 vcores, unless the options say otherwise.
function virtual.cluster(options)
  options = options or {}
  options.nodes = options.nodes or { count = 10, memory = 10240, vcores = 10 }
  table.insert(open, sim.cluster(options))
  return open[#open]
end

function virtual.close_all()
  while open[1] do
    local cluster = table.remove(open)
    cluster:check_books()
    cluster:close()
  end
end

-- For clusters whose books are meant to be wrong.
function virtual.discard_all()
  while open[1] do
    table.remove(open):close()
  end
end

-- Settings that turn preemption on, with more of its keys by their last part.
function virtual.preempting(more, settings)
  settings = settings or {}
  settings["yarn.resourcemanager.scheduler.monitor.enable"] = true
  for key, value in pairs(more or {}) do
    settings["yarn.resourcemanager.monitor.capacity.preemption." .. key] = value
  end
  return settings
end

-- Settings under which priorities are not all lowered to 0.
function virtual.priorities(settings)
  settings = settings or {}
  settings["yarn.cluster.max-application-priority"] = 9
  return settings
end

-- 100 slots, of which root.plan is guaranteed 50. Keys of the plan go by their last part.
function virtual.planned(keys, settings, nodes)
  local queues = {
    ["root.queues"] = "plan,other",
    ["root.plan.capacity"] = 50,
    ["root.plan.reservable"] = true,
    ["root.other.capacity"] = 50,
    ["root.other.user-limit-factor"] = 2,
  }
  for key, value in pairs(keys or {}) do
    queues["root.plan." .. key] = value
  end
  settings = settings or {}
  settings["yarn.resourcemanager.reservation-system.enable"] = true
  return virtual.cluster({ queues = queues, settings = settings, nodes = nodes })
end

-- Submits an application that asks for `count` containers of 1 GB.
function virtual.busy(cluster, options, count)
  return assert(assert(cluster:submit(options)):ask({ count = count or 1000 }))
end

-- How many containers each application has.
function virtual.holdings(...)
  local counts = {}
  for index, app in ipairs({ ... }) do
    counts[index] = app.facts.containers
  end
  return counts
end

-- The message with which a configuration is refused.
function virtual.refusal(options)
  local ok, cluster = pcall(sim.cluster, options)
  if ok then
    cluster:close()
    error("it was not refused", 2)
  end
  return cluster
end

return virtual

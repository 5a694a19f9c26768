-- Simulated clusters under the fair policy.
local virtual = require("spec.support.virtual")

local fair = {}

fair.CLASS = "yarn.resourcemanager.scheduler.class"

function fair.file(body)
  return "<allocations>\n" .. body .. "\n</allocations>"
end

-- As virtual.cluster, with what the allocation file has within <allocations>, from its second line on.
function fair.cluster(body, options)
  options = options or {}
  options.allocations = fair.file(body)
  return virtual.cluster(options)
end

function fair.refusal(body, settings)
  return virtual.refusal({ allocations = fair.file(body), settings = settings })
end

-- Has one application in each queue ask at the same instant, and returns how many containers each got.
function fair.contest(cluster, ...)
  local queues, apps = { ... }, {}
  cluster:at_once(function()
    for index, queue in ipairs(queues) do
      apps[index] = virtual.busy(cluster, { queue = queue })
    end
  end)
  return virtual.holdings(unpack(apps))
end

return fair

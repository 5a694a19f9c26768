-- Where services' members ask to go, on clusters that are too large to start.
local Instance = require("heddle.drivers.service.instance")
local placement = require("heddle.drivers.service.placement")
local sim = require("heddle.sim")

local GPU_QUEUES = {
  ["root.accessible-node-labels.gpu.capacity"] = 100,
  ["root.default.accessible-node-labels.gpu.capacity"] = 100,
}

describe("a member that avoids the others of its role", function()
  local cluster, app, instance

  local function start(options, label)
    options.settings = options.settings or { ["yarn.node-labels.enabled"] = true }
    cluster = sim.cluster(options)
    app = assert(cluster:submit())
    local terms = {
      instances = 3,
      size = { memory = 2048, vcores = 2 },
      label = label or "",
      avoid = { "web" },
      avoid_scope = "host",
      escalate = 30,
    }
    local definition = { roles = { web = terms }, order = { "web" } }
    local services = { scheduler = cluster.scheduler, requests_made = 0 }
    instance = Instance.new(services, { definition = definition })
    instance:adopt(definition, instance:lineup(definition))
  end

  -- One pass of the reconciler. Returns the host that the member has been given, if any.
  local function ask(name)
    local member, before = instance.members[name], #app:containers()
    placement.ask(instance, app.object, member)
    cluster:advance(2)
    local container = app:containers()[before + 1]
    member.run = container and { host = container.node.host, port = container.node.port }
    cluster:advance(1)
    return container and container.node.host
  end

  after_each(function()
    cluster:close()
  end)

  local MOSTLY_UNLABELLED =
    { { count = 1000 }, { host = "a", label = "gpu" }, { host = "b", label = "gpu" } }

  it("finds the hosts of its label among a thousand others, and shares none", function()
    start({ nodes = MOSTLY_UNLABELLED, queues = GPU_QUEUES }, "gpu")
    local hosts = { ask("web-0"), ask("web-1") }
    table.sort(hosts)
    assert.same({ "a", "b" }, hosts)
    assert.is_nil(ask("web-2"))
    assert.matches("has a member that it avoids", instance.members["web-2"].obstacle)
  end)

  it("goes by its queue's default label", function()
    local queues = { ["root.default.default-node-label-expression"] = "gpu" }
    for key, value in pairs(GPU_QUEUES) do
      queues[key] = value
    end
    start({ nodes = MOSTLY_UNLABELLED, queues = queues })
    assert.matches("^[ab]$", ask("web-0"))
  end)

  it("passes over hosts of other labels, and says so if none is left", function()
    start({ nodes = { { count = 1000, label = "gpu" }, { host = "a" } }, queues = GPU_QUEUES })
    assert.equal("a", ask("web-0"))
    cluster:drain("a")
    assert.is_nil(ask("web-1"))
    assert.matches("no node that has no label", instance.members["web-1"].obstacle)
  end)

  it("still borrows a host of a shared label", function()
    local nodes = { { host = "a", label = "gpu", shared = true }, { host = "b", memory = 1024 } }
    start({ nodes = { nodes[1], nodes[2], { host = "c" } }, queues = GPU_QUEUES })
    local hosts = { ask("web-0"), ask("web-1") or ask("web-1") }
    table.sort(hosts)
    assert.same({ "a", "c" }, hosts)
  end)

  it("passes over hosts that have the memory, but not the vcores", function()
    local calculator = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
    start({
      nodes = { { count = 1000, vcores = 1 }, { host = "a" } },
      queues = { ["resource-calculator"] = calculator },
    })
    assert.equal("a", ask("web-0"))
  end)

  it("comes to every host in turn, if a script turns it away from nearly all", function()
    local script = "return { accepts = function(node) return node.host == 'node777' end }"
    start({ nodes = { count = 1000 }, policies = { ["only.lua"] = script } })
    local host
    for _ = 1, 5 do
      host = host or ask("web-0")
    end
    assert.equal("node777", host)
  end)

  it("keeps the ask that it has while its hosts stay the same", function()
    start({ nodes = { count = 3 } })
    assert(cluster:submit()):ask({ count = 3, memory = 8192 })
    assert.is_nil(ask("web-0"))
    local id = instance.members["web-0"].ask.id
    assert.is_nil(ask("web-0"))
    assert.equal(id, instance.members["web-0"].ask.id)
  end)
end)

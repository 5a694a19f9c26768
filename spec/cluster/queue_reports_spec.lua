local files = require("heddle.util.files")
local json = require("heddle.util.json")
local live = require("spec.support.live")
local rpc = require("spec.support.hadoop_rpc")
local secure = require("spec.support.secure")
local socket = require("spec.support.socket")

local cluster

local function stop()
  socket.close_all()
  cluster:stop()
end

local function get(route, arguments)
  local body, status = secure.curl(cluster, route, arguments):match("^(.*) (%d+)$")
  assert.equal("200", status, body)
  return json.decode(body)
end

local function rest_scheduler()
  return get("/ws/v1/cluster/scheduler").scheduler.schedulerInfo
end

-- The words of each row of `heddle queue list`, by the first.
local function listed_queues()
  local rows = {}
  for name, rest in cluster:heddle({ "queue", "list" }):gmatch("(%S+) +([^\n]*)") do
    rows[name] = rest:gsub(" +", " ")
  end
  return rows
end

describe("queues that have capacity on a label", function()
  after_each(stop)

  it("show it, and what they hold and want there", function()
    cluster = live.cluster({
      site = { ["yarn.node-labels.enabled"] = true },
      queues = {
        ["root.queues"] = "fast,slow",
        ["root.fast.capacity"] = 30,
        ["root.slow.capacity"] = 70,
        ["root.accessible-node-labels.ssd.capacity"] = 100,
        ["root.fast.accessible-node-labels.ssd.capacity"] = 100,
      },
    })
    for _, change in ipairs({
      { "add-node-labels", { nodeLabelInfo = { { name = "ssd" } } } },
      {
        "replace-node-to-labels",
        { nodeToLabels = { { nodeId = cluster.agents[1].id, labels = { "ssd" } } } },
      },
    }) do
      get(
        "/ws/v1/cluster/" .. change[1],
        { "-d", json.encode(change[2]), "-H", "Content-Type: application/json" }
      )
    end
    local id = cluster:detach({
      "--queue",
      "fast",
      "--label",
      "ssd",
      "-n",
      "3",
      "--memory",
      "4G",
      "sleep",
      "600",
    })
    cluster:wait_for_app(id, { containers = 2 })

    local rows = listed_queues()
    assert.matches("^RUNNING 30%% 30%% 100%% 0%% 0 1$", rows["root.fast"])
    assert.matches("^RUNNING 100%% 100%% 100%% 80%% 8192 1$", rows["root.fast[ssd]"])
    assert.matches(" 8192 ", rows["root[ssd]"])
    assert.is_nil(rows["root.slow[ssd]"])

    local usages = {}
    for _, usage in ipairs(rest_scheduler().queues.queue[1].resources.resourceUsagesByPartition) do
      usages[usage.partitionName] = { usage.used.memory, usage.pending.memory }
    end
    assert.same({ [""] = { 0, 0 }, ssd = { 8192, 4096 } }, usages)
  end)
end)

describe("a scheduler of one's own", function()
  local FIFO = files.read("examples/policies/fifo.lua", 1)

  -- `queue` gives a queue the fields that are not optional.
  local DESCRIBE = [[
    local function queue(path, leaf, more)
      local fields = { path = path, name = path:match("%%w+$"), parent = path:match("^(.*)%%."), leaf = leaf,
        configured = true, state = "RUNNING", capacity = 50, maximum = 100, absolute_capacity = 50,
        absolute_maximum = 100, used_capacity = 0, guaranteed_memory = 0, memory = 0, vcores = 0, apps = 0 }
      for key, value in pairs(more or {}) do fields[key] = value end
      return fields
    end
    function policy.describe() return { %s } end
    return policy
  ]]

  -- Every report has to work; a fault of the manager's would fail `stop` too.
  local function start_and_report(queues)
    local source = queues and FIFO:gsub("return policy\n$", "") .. DESCRIBE:format(queues) or FIFO
    cluster = live.cluster({ agents = 0, files = { ["policies/capacity.lua"] = source } })
    cluster:detach({ "--queue", "a", "true" })
    for _, command in ipairs({ { "top" }, { "check" }, { "queue", "acls" } }) do
      cluster:heddle(command)
    end
    get("/metrics")
    return listed_queues(), rest_scheduler()
  end

  local function queue_info(name)
    local request = { name = name, with_children = true, recursive = true }
    local client = rpc.connect(cluster.ports.address, rpc.CLIENTS)
    return assert(client:call("getQueueInfo", "queue_request", request, "queue_reply")).queue
  end

  after_each(stop)

  it("need not describe its queues", function()
    local rows, tree = start_and_report(nil)
    assert.same({ "QUEUE" }, { (next(rows)), (next(rows, "QUEUE")) })
    assert.equal("fifoScheduler", tree.type)
  end)

  it("may leave out optional fields, give some details, and list a child first", function()
    local rows, tree = start_and_report(
      [[queue("root.a", true, { details = { users = {} } }),
      queue("root", false), queue("root.b", true, { partitions = { gpu = queue("root.b", true) } })]]
    )
    assert.matches("^RUNNING 50%%", rows["root.b[gpu]"])
    assert.same({ "a", "b" }, { tree.queues.queue[1].queueName, tree.queues.queue[2].queueName })
    assert.equal(2, #queue_info("root").children)
  end)

  it("may call two queues each other's parent, and no report goes round in circles", function()
    local _, tree =
      start_and_report('queue("a", true, { parent = "b" }), queue("b", true, { parent = "a" })')
    assert.same({ "b", "a" }, { tree.queueName, tree.queues.queue[1].queueName })
  end)

  it("may have queues side by side, with no root", function()
    local _, tree = start_and_report('queue("a", true), queue("b", true)')
    assert.same({ "root", 2 }, { tree.queueName, #tree.queues.queue })
    assert.equal(0.5, queue_info("b").capacity)
  end)
end)

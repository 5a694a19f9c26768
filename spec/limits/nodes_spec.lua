local pretend = require("spec.limits.pretend")
local protobuf = require("heddle.hadoop.protobuf")
local rpc = require("spec.support.hadoop_rpc")
local trial = require("spec.limits.trial")

local function label_name(index)
  return ("%05d"):format(index):rep(51)
end

describe("the limit on", function()
  after_each(trial.finish)

  it("nodes", function()
    local cluster = trial.start()
    pretend.nodes(cluster, 1000000, 8)
    local master = rpc.master(cluster, "ann")
    trial.survive(function()
      local refusal = pretend.register(cluster, 1, function()
        return pretend.registration(1000001, 8)
      end)
      assert.matches("at most 1000000 nodes", refusal)
      assert.equal(1000000, assert(master:allocate({})).node_count)
    end, function()
      pretend.register_again(cluster, master)
    end)
  end)

  it("containers", function()
    local most, nodes = 16000000, 16000
    local slots = most / nodes
    local cluster = trial.start()
    pretend.nodes(cluster, nodes + 1, slots)
    local master = rpc.master(cluster, "ann")
    local id = tostring(master.id.number)
    assert(master:allocate({ asks = { rpc.ask(1, most + 1) } }))

    -- Messages that follow one another are merged, so a node's containers can be appended.
    local function registration(number)
      local container = { id = { attempt = { app = master.id, attempt = 1 } } }
      container.size = { memory = 1024, vcores = 1 }
      local containers = trial.list(number <= nodes and slots or 0, function(index)
        container.id.number = (number - 1) * slots + index
        local bytes = protobuf.encode("node_container", container)
        return "\50" .. string.char(#bytes) .. bytes
      end)
      return pretend.registration(number, slots) .. table.concat(containers)
    end
    local function is_full()
      return cluster:app(id).containers == most
    end
    trial.wait_until(is_full)
    trial.survive(function()
      assert.same({ true, 1 }, { is_full(), cluster:app(id).pending })
    end, function()
      assert.is_nil(pretend.register(cluster, nodes + 1, registration))
      pretend.heartbeats(cluster, nodes + 1, nodes + 1)
      pretend.register_again(cluster, master)
      assert(master:allocate({ asks = { rpc.ask(1, 1) } }))
    end)
  end)

  it("labels", function()
    local queues = trial.queues({ ["root.default.accessible-node-labels"] = "*" })
    local cluster = trial.start({ site = { ["yarn.node-labels.enabled"] = true } })
    local function administer(method, request_type, request)
      local admin = rpc.connect(cluster.ports["admin.address"], rpc.ADMIN)
      return admin:call(method, request_type, request)
    end
    local function add(labels)
      return administer("addToClusterNodeLabels", "labels", { labels = labels })
    end
    assert.matches("up to 255", select(2, add({ { name = label_name(1) .. "1" } })))
    assert(add(trial.list(500, function(index)
      return { name = label_name(index), exclusive = index % 2 == 0 }
    end)))
    local labelled = trial.list(500, function(index)
      for _, queue in ipairs({ "root", "root.default" }) do
        queues[("%s.accessible-node-labels.%s.capacity"):format(queue, label_name(index))] = 100
      end
      return { node = { host = pretend.host(index), port = 0 }, labels = { label_name(index) } }
    end)
    assert(administer("replaceLabelsOnNodes", "nodes_labels", { nodes = labelled }))
    cluster:set_queues(queues)
    assert(trial.call("reload"))
    pretend.nodes(cluster, 501, 100)

    local master, rounds = rpc.master(cluster, "ann"), 0
    trial.survive(function()
      assert.matches("at most 500 labels", select(2, add({ { name = "more" } })))
      rounds = rounds + 1
      local asks = trial.list(500, function(index)
        local ask = rpc.ask(rounds * 1000 + index, 1)
        ask.label = label_name(index)
        return ask
      end)
      local granted = #assert(master:allocate({ asks = asks })).granted
      cluster:wait_until(function()
        granted = granted + #assert(master:allocate({})).granted
        return granted == 500
      end)
    end, function()
      pretend.nodes(cluster, 501, 100)
      pretend.register_again(cluster, master)
    end)
  end)

  it("a list of hosts, and a host's name", function()
    local longest = ("h"):rep(255)
    local names = trial.list(2 ^ 20 - 8, function(index)
      return ("%031d\n"):format(index)
    end)
    local list = table.concat(names) .. longest .. "\n"
    local cluster = trial.start({
      site = { ["yarn.resourcemanager.nodes.include-path"] = "included" },
      files = { included = list },
    })
    local function register(host)
      return pretend.register(cluster, 1, function()
        local total = { memory = 1024, vcores = 1 }
        local request = { node = { host = host, port = 8041 }, total = total }
        return protobuf.encode("register_node_request", request)
      end)
    end
    assert.equal(32 * trial.MB, #list)
    trial.survive(function()
      assert.is_nil(register(longest))
      assert.matches("Disallowed", register("other"))
      assert.matches("must be a host name", register(longest .. "h"))
    end)
    cluster.conf:write("included", list .. "\n")
    local admin = rpc.connect(cluster.ports["admin.address"], rpc.ADMIN)
    assert.matches("32 MB", select(2, admin:call("refreshNodes", "refresh_nodes_request", {})))
  end)
end)

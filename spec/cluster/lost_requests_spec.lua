-- A container that ends before its ApplicationMaster has heard of it is asked for again as it was.
local rpc = require("spec.support.hadoop_rpc")
local services = require("spec.support.services")

describe("a container that is lost before it is delivered", function()
  local cluster, master

  local function node(verb, index)
    cluster:heddle({ "node", verb, cluster.agents[index].id })
  end

  local function only_on(count, ...)
    local asks = { rpc.ask(1, count), rpc.ask(1, count) }
    asks[1].relax_locality, asks[2].relax_locality, asks[2].place = false, false, "/default-rack"
    for _, index in ipairs({ ... }) do
      local ask = rpc.ask(1, count)
      ask.place = services.host(index)
      table.insert(asks, ask)
    end
    return asks
  end

  -- Has them placed on the second node between two of the master's calls, and takes that node away.
  local function lose(count, asks)
    assert.same({}, assert(master:allocate({ asks = asks })).granted)
    node("resume", 2)
    cluster:wait_for_app("1", { containers = count })
    cluster.agents[2]:signal("sigterm"):wait()
  end

  local function hosts_granted(count)
    local hosts = {}
    cluster:wait_until(function()
      local reply = assert(master:allocate({}))
      assert.same({}, reply.ended)
      for _, container in ipairs(reply.granted) do
        table.insert(hosts, container.node.host)
      end
      return #hosts >= count
    end)
    return hosts
  end

  before_each(function()
    cluster = services.cluster({ agents = 3 })
    master = rpc.master(cluster, "ann")
    node("drain", 2)
    node("drain", 3)
  end)

  after_each(function()
    cluster:stop()
  end)

  it("waits for the host that it named", function()
    lose(2, only_on(2, 2))
    assert.same({}, assert(master:allocate({})).granted)
    assert.equal(2, cluster:app("1").pending)
    cluster:replace_agent(2)
    assert.same({ services.host(2), services.host(2) }, hosts_granted(2))
  end)

  it("may still go to the other hosts that it named", function()
    lose(1, only_on(1, 2, 3))
    node("resume", 3)
    assert.same({ services.host(3) }, hosts_granted(1))
  end)
end)

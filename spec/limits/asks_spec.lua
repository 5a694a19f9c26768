-- Asks are not stored: after a restart, masters send them again.
local pretend = require("spec.limits.pretend")
local rpc = require("spec.support.hadoop_rpc")
local trial = require("spec.limits.trial")

local QUEUES = trial.queues({ ["maximum-am-resource-percent"] = 1 })

local cluster, masters

local function start(site)
  cluster, masters = trial.start({ queues = QUEUES, site = site }), {}
end

-- Adds a master that always sends this request first.
local function add_master(user, request)
  local master = rpc.master(cluster, user)
  master.request = request
  assert(master:allocate(request))
  table.insert(masters, master)
  return master
end

local function ask_again()
  for _, master in ipairs(masters) do
    pretend.register_again(cluster, master)
    assert(master:allocate(master.request))
  end
end

local function refused(master, request)
  local reply, complaint = master:allocate(request)
  assert(not reply, "it was not refused")
  return complaint
end

local function ask_at(place)
  local ask = rpc.ask(1, 1)
  ask.place = place
  return ask
end

local function host(number)
  return ("%08d"):format(number) .. ("h"):rep(24)
end

local function ask_of_size(memory)
  local ask = rpc.ask(memory, 1)
  ask.size.memory = memory
  return ask
end

describe("the limit on", function()
  after_each(trial.finish)

  it("asks of an application, a user and a cluster", function()
    start()
    local full =
      { asks = trial.list(100000, function(index)
        return rpc.ask(index, 1)
      end) }
    local one_more = { asks = { rpc.ask(0, 1) } }
    local first = add_master("user1", full)
    assert.matches("at most 100000 asks", refused(first, one_more))
    for _ = 1, 9 do
      add_master("user1", full)
    end
    assert.matches("user.* 1000000", refused(add_master("user1", {}), one_more))
    for index = 10, 39 do
      add_master("user" .. 1 + math.floor(index / 10), full)
    end
    local late = add_master("late", {})
    trial.survive(function()
      assert.matches("a cluster 4000000", refused(late, one_more))
      assert.equal(100000, cluster:app(tostring(first.id.number)).pending)
    end, ask_again)
  end)

  it("places in an ask and a blacklist, and those of a user", function()
    start()
    local function hosts(from, count)
      return trial.list(count, function(index)
        return host(from + index)
      end)
    end
    local asks = trial.list(100000, function(index)
      return ask_at(host(index))
    end)
    local asker = add_master("ann", { asks = asks })
    local longest = ("h"):rep(255)
    assert.matches("at most 100000 places", refused(asker, { asks = { ask_at(longest) } }))
    local blacklister = add_master("ann", { blacklist = { additions = hosts(100000, 100000) } })
    local one_more = { blacklist = { additions = { longest } } }
    assert.matches("at most 100000 places", refused(blacklister, one_more))
    for index = 2, 9 do -- The ask itself counts as one.
      local additions = hosts(index * 100000, index < 9 and 100000 or 99999)
      add_master("ann", { blacklist = { additions = additions } })
    end
    local idle, other = add_master("ann", {}), add_master("bob", one_more)
    trial.survive(function()
      assert.matches("user.* 1000000", refused(idle, one_more))
      local too_long = { blacklist = { additions = { longest .. "h" } } }
      assert.matches("at most 255 bytes", refused(other, too_long))
    end, ask_again)
  end)

  it("container sizes of a user and a cluster", function()
    start({
      ["yarn.scheduler.minimum-allocation-mb"] = 1,
      ["yarn.scheduler.maximum-allocation-mb"] = 20000,
    })
    local one_more = { asks = { ask_of_size(10001) } }
    for user = 0, 9 do
      local asks = trial.list(1000, function(index)
        return ask_of_size(user * 1000 + index)
      end)
      local master = add_master("user" .. user, { asks = asks })
      assert.matches(user < 9 and "user.* 1000 " or "sizes", refused(master, one_more))
    end
    local late = add_master("late", {})
    trial.survive(function()
      assert.matches("at most 10000 container sizes", refused(late, one_more))
    end, ask_again)
  end)
end)

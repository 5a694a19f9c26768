-- Large asks and gangs among tasks that run far longer than heddle.placement.hold-patience-ms.
local virtual = require("spec.support.virtual")

local HOUR = 3600
local HALVES = {
  ["root.queues"] = "a,b",
  ["root.a.capacity"] = 50,
  ["root.b.capacity"] = 50,
  ["user-limit-factor"] = 100,
  ["maximum-am-resource-percent"] = 1,
}

local function cluster_of(nodes, policies)
  local settings = virtual.priorities({ ["yarn.resource-types"] = "gpu" })
  return virtual.cluster({
    queues = HALVES,
    nodes = nodes,
    settings = settings,
    policies = policies,
  })
end

-- Fills the cluster with tasks that end at even gaps over `seconds`, and have endless successors.
local function stream(cluster, slots, seconds, options)
  local app = assert(cluster:submit(options or { queue = "a" }))
  for slot = 1, slots do
    app:ask({ seconds = seconds * slot / slots })
  end
  return app:ask({ count = 10000, seconds = seconds })
end

local function pass(cluster, seconds)
  for _ = 1, seconds / 60 do
    cluster:step_to(tonumber(cluster.engine.now) + 60000)
  end
end

describe("behind tasks of a day", function()
  after_each(virtual.close_all)

  for name, case in pairs({
    ["a whole-node ask"] = { false, { memory = 4096 }, 1 },
    ["a gang of small tasks"] = { true, { count = 14 }, 14 },
    ["a gang of whole nodes"] = { true, { count = 4, memory = 4096 }, 4 },
  }) do
    it(name .. " starts once those ahead of it have ended", function()
      local cluster = cluster_of({ count = 4, memory = 4096 })
      stream(cluster, 16, 24 * HOUR)
      local large = cluster:submit({ queue = "a", priority = 5, gang = case[1] }):ask(case[2])
      pass(cluster, 24 * HOUR + 60)
      assert.equal(case[3], large.facts.containers, large:why())
    end)
  end

  it("a large ask also gets past a node on which a task never ends", function()
    local cluster = cluster_of({ count = 2, memory = 4096 })
    cluster:submit({ queue = "a" }):ask({ hosts = { "node1" }, strict = true })
    local small = cluster:submit({ queue = "a" })
    small:ask({ count = 3, hosts = { "node1" }, strict = true, seconds = 60 })
    stream(cluster, 4, 24 * HOUR)
    local large = cluster:submit({ queue = "b" }):ask({ memory = 4096 })
    pass(cluster, 7 * 24 * HOUR)
    assert.equal("node2", large:containers()[1].host)
  end)
end)

describe("behind asks that wait for GPUs", function()
  after_each(virtual.close_all)

  it("a large ask is not starved, and nor are they", function()
    local cluster =
      cluster_of({ { count = 19, memory = 4096 }, { memory = 4096, resources = { gpu = 1 } } })
    local running = cluster:submit({ queue = "b" }):ask({ resources = { gpu = 1 } })
    stream(cluster, 79, 60)
    local for_gpus = {}
    for index = 1, 40 do
      local app = cluster:submit({ queue = "b", priority = 5 })
      for_gpus[index] = app:ask({ memory = 4096, resources = { gpu = 1 }, seconds = 10 })
    end
    local large = cluster:submit({ queue = "b" }):ask({ memory = 4096 })
    cluster:advance(120)
    assert.equal(1, large.facts.containers)
    running:finish()
    cluster:advance(HOUR)
    assert.equal(0, for_gpus[40].facts.pending)
  end)
end)

describe("room that is kept", function()
  after_each(virtual.close_all)

  for _, is_gang in ipairs({ false, true }) do
    local kind, whole =
      is_gang and "a gang" or "a large ask", is_gang and { count = 4 } or { memory = 4096 }

    it("for " .. kind .. " goes in time to whoever the policy puts first", function()
      local cluster = cluster_of({ memory = 4096 })
      cluster:submit({ queue = "a" }):ask()
      stream(cluster, 3, 60)
      local large = cluster:submit({ queue = "a", priority = 5, gang = is_gang }):ask(whole)
      pass(cluster, HOUR)
      assert.equal(1, cluster:node("node1").containers)
      local owed = virtual.busy(cluster, { queue = "b" }, 1)
      pass(cluster, HOUR / 2)
      assert.same(
        { 0, 1, 2 },
        { large.facts.containers, owed.facts.containers, cluster:node("node1").containers }
      )
    end)

    it("for " .. kind .. " does not stop the tasks that a master in its way waits for", function()
      local cluster = cluster_of({ memory = 4096 })
      local job = cluster
        :submit({ queue = "a", master = { memory = 1024 } })
        :ask({ count = 12, seconds = 60 })
      local large = cluster:submit({ queue = "b", gang = is_gang }):ask(whole)
      pass(cluster, HOUR)
      assert.equal(0, job.facts.pending)
      job:finish()
      cluster:advance(1)
      assert.equal(4096, large.facts.memory)
    end)
  end
end)

describe("gangs", function()
  after_each(virtual.close_all)

  it("gather side by side if one waits for what the other does not need", function()
    local cluster =
      cluster_of({ { memory = 2048, resources = { gpu = 2 } }, { count = 4, memory = 2048 } })
    cluster:submit({ queue = "b" }):ask({ resources = { gpu = 1 } })
    local stuck =
      cluster:submit({ queue = "b", gang = true }):ask({ count = 2, resources = { gpu = 1 } })
    stream(cluster, 8, 600)
    local plain = cluster:submit({ queue = "a", priority = 5, gang = true }):ask({ count = 6 })
    cluster:advance(600)
    assert.same({ 0, 6 }, virtual.holdings(stuck, plain))
  end)

  it("of different sizes never wait for each other", function()
    local cluster = cluster_of({ count = 4, memory = 2048 })
    local filler =
      cluster:submit({ queue = "a", user = "filler" }):ask({ count = 4, memory = 2048 })
    local first = cluster:submit({ queue = "a", gang = true }):ask({ count = 6, seconds = 60 })
    filler:release(2)
    local second =
      cluster:submit({ queue = "b", gang = true }):ask({ count = 3, memory = 2048, seconds = 60 })
    filler:release(2)
    cluster:advance(2)
    assert.same({ 6, 0 }, virtual.holdings(first, second))
    cluster:advance(60)
    assert.same({ 0, 3 }, virtual.holdings(first, second))
  end)

  for rule, hook in pairs({
    ["app.memory"] = "allow = function(app, ask) return app.memory + ask.memory <= 4096, 'too much' end",
    ["app.containers and ask.count"] = "allow = function(app, ask) return app.containers + ask.count <= 4, 'too much' end",
    ["node.containers"] = "accepts = function(node) return node.containers < 2, 'too much' end",
    ["node.free"] = "accepts = function(node, _) return node.free.memory > 6144, 'too much' end",
  }) do
    it("keep to a script's rule on " .. rule, function()
      local cluster = cluster_of({ count = 2 }, { ["rule.lua"] = "return { " .. hook .. " }" })
      local five = cluster:submit({ queue = "a", gang = true }):ask({ count = 5 })
      assert.equal(0, five.facts.containers)
      assert.matches("too much", five:why())
      five:finish()
      assert.equal(
        4,
        cluster:submit({ queue = "a", gang = true }):ask({ count = 4 }).facts.containers
      )
    end)
  end

  it("do not start on a node that a script has come to refuse since they claimed it", function()
    local cluster = cluster_of({ count = 3, memory = 1024 })
    local other = cluster:submit({ queue = "a" }):ask({ count = 2 })
    local gang = cluster:submit({ queue = "b", gang = true }):ask({ count = 2 })
    local source = "return { accepts = function(node) return node.host ~= '%s' end }"
    local claimed = gang.facts.asks[1].claims[1].host
    assert(cluster:reload({ policies = { ["rule.lua"] = source:format(claimed) } }))
    other:release(2)
    assert.same({ 2, 0 }, { gang.facts.containers, cluster:node(claimed).containers })
  end)
end)

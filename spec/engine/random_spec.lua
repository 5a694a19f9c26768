-- Seeded random days in a cluster's life. After every step the engine's books and the policy's must
-- balance, and no ask may wait that nothing holds back.
local virtual = require("spec.support.virtual")

local SEEDS, SANITIZED_SEEDS, STEPS = 12, 6, 250
local PREEMPTION = "yarn.resourcemanager.monitor.capacity.preemption."
local LEAVES = { "x", "y", "b", "c" }

local SCRIPT = [[
  return {
    allow = function(app) return app.number % 7 ~= 0 or app.containers < 3 end,
    accepts = function(node, ask) return ask.app.number % 5 ~= 0 or node:count(ask.app) < 2 end,
    weigh = function(node) return node.port % 3 * 10, node.temperature and 0.5 end,
    rank = function(app) return app.number % 3 end,
  }
]]

local function pick(choices)
  return choices[math.random(math.max(#choices, 1))]
end

local function random_queues()
  local first = math.random(10, 60)
  local queues = {
    ["root.queues"] = "a,b,c",
    ["root.a.queues"] = "x,y",
    ["root.a.capacity"] = first,
    ["root.a.maximum-capacity"] = math.random(first, 100),
    ["root.a.x.capacity"] = 30,
    ["root.a.y.capacity"] = 70,
    ["root.b.capacity"] = 100 - first,
    ["root.c.capacity"] = 0,
    ["global-queue-max-application"] = 1000,
  }
  for _, path in ipairs({ "root.a.x", "root.a.y", "root.b", "root.c" }) do
    queues[path .. ".maximum-capacity"] = pick({ 40, 100 })
    queues[path .. ".user-limit-factor"] = pick({ 0.5, 1, 3, -1 })
    queues[path .. ".minimum-user-limit-percent"] = pick({ 10, 50 })
    queues[path .. ".ordering-policy"] = pick({ "fifo", "fair" })
    queues[path .. ".user-settings.ann.weight"] = pick({ 0.5, 1, 2 })
  end
  return queues
end

local steps = {}

function steps.add_node(cluster)
  local gpus = { gpu = pick({ 0, 0, 2 }) }
  cluster:add_nodes({
    rack = pick({ "/r1", "/r2" }),
    memory = pick({ 8192, 16384 }),
    vcores = pick({ 4, 8 }),
    resources = gpus,
  })
end

function steps.trouble_node(cluster)
  local node = pick(cluster:nodes())
  local trouble = node and math.random(4)
  if trouble == 1 then
    cluster:lose_node(node.host)
  elseif trouble == 2 then
    cluster:drain(node.host, node.state == "RUNNING")
  elseif trouble then
    cluster:report(
      node.host,
      { healthy = math.random() < 0.7, attributes = { temperature = pick({ 80, "cool" }) } }
    )
  end
end

function steps.submit(cluster, apps)
  local options =
    { user = pick({ "ann", "bob", "cy" }), queue = pick(LEAVES), priority = math.random(3) }
  options.master = math.random() < 0.3 and { memory = 2048 } or nil
  options.gang = not options.master and math.random() < 0.25
  apps[#apps + 1] = cluster:submit(options)
end

function steps.ask(cluster, _, app)
  local node = math.random() < 0.3 and pick(cluster:nodes())
  app:ask({
    count = math.random(12),
    memory = pick({ 1024, 1024, 2048, 3072, 8192 }),
    vcores = pick({ 1, 1, 2, 4 }),
    resources = { gpu = math.random() < 0.1 and 1 or 0 },
    priority = math.random(3),
    hosts = node and { node.host } or nil,
    strict = node and math.random() < 0.3 or nil,
    seconds = pick({ 1, 5, 30 }),
  })
end

function steps.release(_, _, app)
  app:release(math.random(5))
end

function steps.blacklist(cluster, _, app)
  local node = pick(cluster:nodes())
  app:blacklist({ node and pick({ node.host, node.rack }) }, math.random() < 0.5)
end

function steps.move(_, _, app)
  app:move(pick(LEAVES))
end

function steps.finish(_, apps)
  table.remove(apps, math.random(#apps)):finish()
end

function steps.wait(cluster)
  cluster:advance(pick({ 0.1, 1, 7 }))
end

function steps.reload(cluster)
  assert(cluster:reload({
    queues = random_queues(),
    policies = { ["own.lua"] = math.random() < 0.5 and SCRIPT },
  }))
end

-- The cluster changes while the new policy is being briefed.
function steps.reload_slowly(cluster, apps)
  local policies, engine = cluster.core.policies, cluster.engine
  policies:load(policies:current().bundle, function()
    for _ = 1, 8 do
      require("heddle.native").C.engine_brief_understudy(engine, 1)
      local app = pick(apps)
      steps[app and pick({ "submit", "ask", "release", "move", "finish", "trouble_node" }) or "submit"](
        cluster,
        apps,
        app
      )
    end
  end)
end

local DECK = require("heddle.util.text").split(
  "add_node trouble_node submit submit ask ask ask ask ask release release blacklist move finish wait wait reload reload_slowly",
  " "
)

-- An ask that nothing holds back, and for which a node has room, has been forgotten. An ask that a
-- script refused is tried again only at a tick, so containers must stand still for one.
local function check_nothing_is_forgotten(cluster, apps)
  local agenda = cluster.agenda
  cluster.agenda = require("heddle.policy.line")()
  cluster:advance(2)
  while cluster.agenda:first() do
    cluster:advance(2)
  end
  for _, app in ipairs(apps) do
    local why = app:why():gsub("would hold only[^\n]*", ""):gsub("waits for that of[^\n]*", "")
    assert.not_matches("%d+ have room", why)
  end
  cluster.agenda = agenda
end

describe("a random run", function()
  after_each(virtual.close_all)

  for seed = 1, SEEDS do
    local tag = seed > SANITIZED_SEEDS and " #unsanitized" or ""
    it("keeps its books and forgets no ask, with seed " .. seed .. tag, function()
      math.randomseed(seed)
      local queues, apps = random_queues(), {}
      queues["resource-calculator"] = seed % 2 == 0 and "DominantResourceCalculator" or nil
      local cluster = virtual.cluster({
        queues = queues,
        settings = {
          ["yarn.resourcemanager.scheduler.monitor.enable"] = seed % 4 < 2 or nil,
          [PREEMPTION .. "max_wait_before_kill"] = 1000,
          [PREEMPTION .. "intra-queue-preemption.enabled"] = true,
          ["yarn.resource-types"] = "gpu",
          ["heddle.yarn-exact"] = seed % 3 == 0 or nil,
          ["heddle.placement.held-nodes-share"] = 0.3,
        },
        nodes = { count = 4, rack = "/r1" },
      })
      for number = 1, STEPS do
        local app = pick(apps)
        steps[app and pick(DECK) or "submit"](cluster, apps, app)
        cluster:check_books()
        assert.is_nil(cluster.core.policies.last_failure)
        if number % 10 == 0 then
          check_nothing_is_forgotten(cluster, apps)
        end
      end
      assert.is_true(cluster.engine.placements > 50)
      assert.equal(0, cluster:policies():sum("errors"))
    end)
  end
end)

describe("the check of the books", function()
  it("notices when the engine's are wrong, and when the policy's disagree", function()
    local cluster = virtual.cluster()
    local app = virtual.busy(cluster, {}, 1)
    local node = app.object.containers.node
    node.used.of[0] = 0
    assert.matches("its usage is not the sum of its containers", cluster.core:audit())
    node.used.of[0] = 1024

    local policy = cluster.engine.policy
    cluster.engine.policy = nil
    app:release()
    cluster.engine.policy = policy
    assert.matches("is not as the core has it", cluster.core:audit())
    assert(cluster:reload())
    virtual.close_all()
  end)
end)

-- A fault costs only what caused it.
local native = require("heddle.native")
local virtual = require("spec.support.virtual")

local busy = virtual.busy

local LOOP = "while true do end"

-- Only ann may submit, and root.a may have a fifth of the cluster.
local function guarded(policies, settings)
  settings = settings or {}
  settings["heddle.policy.call-limit-ms"] = settings["heddle.policy.call-limit-ms"] or 100
  return virtual.cluster({
    settings = settings,
    policies = policies,
    queues = {
      ["root.queues"] = "a,b",
      ["root.acl_submit_applications"] = "ann",
      ["root.a.capacity"] = 20,
      ["root.a.maximum-capacity"] = 20,
      ["root.b.capacity"] = 80,
      ["root.b.user-limit-factor"] = 2,
    },
  })
end

local function failures(cluster)
  return table.concat(cluster.scheduler.policies:failures(), "\n")
end

local function cap(count, tick)
  local source =
    "return { allow = function(app) return app.containers < %d end, tick = function() %s end }"
  return source:format(count, tick or "")
end

-- The shipped scheduler, with one hook doing something else first.
local function scheduler_with(hook, code)
  return ([[
    local policy = require("capacity.policy")(require("capacity.source").from_settings())
    local real = policy.%s
    function policy.%s(...) %s return real(...) end
    return policy]]):format(hook, hook, code)
end

describe("a script that runs away", function()
  after_each(virtual.close_all)

  it("goes back to its last good version, while all that came with it stays", function()
    local cluster = guarded({ ["cap.lua"] = cap(3) })
    assert(cluster:reload({ policies = { ["cap.lua"] = cap(5, LOOP) } }))
    cluster:advance(1)
    assert(cluster:reload({
      queues = { ["root.acl_submit_applications"] = "bob" },
      policies = {
        ["cap.lua"] = cap(7, LOOP),
        ["other.lua"] = "return { admit = function() heddle.count('seen') end }",
      },
    }))
    cluster:advance(1)
    assert.matches(
      "cap.lua was stopped, and is back at its version of generation 1",
      failures(cluster)
    )
    assert.equal(3, busy(cluster, { user = "bob", queue = "b" }).facts.containers)
    assert.is_nil((cluster:submit({ user = "ann", queue = "b" })))
    assert.equal(2, cluster:policies().other.metrics.seen)
  end)

  it("goes back to the earlier version of a module that it requires", function()
    local cluster =
      guarded({ ["lib/rules.lua"] = cap(3), ["cap.lua"] = "return require('lib.rules')" })
    assert(cluster:reload({ policies = { ["lib/rules.lua"] = cap(5, LOOP) } }))
    cluster:advance(1)
    assert.equal(3, busy(cluster, { user = "ann", queue = "b" }).facts.containers)
  end)

  it("is set aside if it never was otherwise, until it is enabled or reloaded", function()
    local cluster = guarded({ ["cap.lua"] = cap(3, "while #cluster.apps == 0 do end") })
    cluster:advance(1)
    assert.equal("set aside", cluster:policies().cap.mode)
    local app = busy(cluster, { user = "ann", queue = "b" }, 10)
    assert.matches("cap.lua was stopped, and is set aside", app:why())
    cluster.scheduler.policies:adjust("disabled", "cap", nil)
    app:ask({ count = 5 })
    assert.same({ 10, "" }, { app.facts.containers, failures(cluster) })
  end)

  it("leaves its queues refusing if it would rather refuse, and never goes back", function()
    local source = "return { on_error = 'refuse', queues = { 'a' }, allow = function() %s end }"
    local cluster = guarded({ ["gate.lua"] = source:format("") })
    assert(cluster:reload({ policies = { ["gate.lua"] = source:format(LOOP) } }))
    local held = busy(cluster, { user = "ann", queue = "a" }, 1)
    assert.same({ 0, 1 }, virtual.holdings(held, busy(cluster, { user = "ann", queue = "b" }, 1)))
    assert.matches("its queues refuse", select(2, cluster:submit({ user = "ann", queue = "a" })))
  end)

  it("is the one that is blamed, whoever runs before, after or around it", function()
    local innocent = "return { tick = function() for _ = 1, 1e4 do tostring({}) end end }"
    for hook, code in pairs({
      user_limit = LOOP,
      admit = "heddle.state[1] = ('x'):rep(40e6)",
      tick = "kept[#kept + 1] = ('x'):rep(6e6) .. #kept",
    }) do
      local wild = ("local kept = {} return { %s = function() %s end }"):format(hook, code)
      local scripts = { ["a.lua"] = innocent, ["m.lua"] = wild, ["z.lua"] = innocent }
      local cluster = guarded(scripts, { ["heddle.policy.memory-limit-mb"] = 16 })
      local app = busy(cluster, { user = "ann", queue = "b" }, 10)
      cluster:advance(10)
      assert.matches("^the script m.lua was stopped", failures(cluster))
      assert.same({ 1, 10 }, { cluster.scheduler.policies.stops, app.facts.containers })
    end
  end)
end)

describe("the memory limit", function()
  after_each(virtual.close_all)

  local function stops_after(tick)
    local source =
      "local kept = {} for i = 1, 1e5 do kept[i] = {} end return { tick = function() %s end }"
    local cluster = guarded(
      { ["own.lua"] = source:format(tick) },
      { ["heddle.policy.memory-limit-mb"] = 16, ["heddle.policy.call-limit-ms"] = 60000 }
    )
    cluster:advance(3)
    return cluster.scheduler.policies.stops
  end

  it("is not tripped by garbage, however large", function()
    assert.equal(0, stops_after("for i = 1, 100 do kept.last = ('x'):rep(2e6) .. i end"))
  end)

  it("is not tripped by blocks of one size after another", function()
    local fill = "kept.last = {} for i = 1, 4e6 / size do kept.last[i] = ('x'):rep(size) .. i end"
    assert.equal(0, stops_after(("for size = 100, 1000, 32 do %s end"):format(fill)))
  end)

  it("is tripped by live data", function()
    assert.equal(1, stops_after("kept.big = ('x'):rep(20e6)"))
  end)

  it("and the time limit leave room for a large cluster, at their lowest #unsanitized", function()
    local cluster = virtual.cluster({
      settings = { ["heddle.policy.memory-limit-mb"] = 16, ["heddle.policy.call-limit-ms"] = 50 },
      queues = {
        ["root.auto-queue-creation-v2.enabled"] = true,
        ["root.auto-queue-creation-v2.max-queues"] = 5000,
        ["global-queue-max-application"] = 100,
      },
    })
    for index = 1, 15000 do
      busy(cluster, { user = "u" .. index, queue = "root.q" .. index % 5000 }, 1)
    end
    assert(cluster:reload())
    cluster:advance(2)
    assert.same({ 5001, 0 }, { #cluster:queues(), cluster.scheduler.policies.stops })
  end)
end)

describe("an optional part of the scheduler that fails", function()
  local shipped = native.embedded("policies")

  after_each(virtual.close_all)

  for how, code in pairs({ ["raises an error"] = "error('oops')", ["runs away"] = LOOP }) do
    it("is set aside alone when it " .. how, function()
      local path = "lib/preemption/round.lua"
      local broken = shipped[path]:gsub("function Round:serve_reservations%(%)", "%0 " .. code)
      local cluster = guarded({ [path] = broken }, virtual.preempting())
      local hog = busy(cluster, { user = "ann", queue = "b" })
      local late = busy(cluster, { user = "ann", queue = "a" })
      cluster:advance("1m")
      assert.matches("^the scheduler's part 'preemption' was stopped", failures(cluster))
      hog:release(30)
      assert.same({ 80, 20 }, virtual.holdings(hog, late))
      assert.equal(1, cluster.scheduler.policies.stops)
    end)
  end
end)

describe("a hook that preemption calls", function()
  after_each(virtual.close_all)

  it("cannot suspend it", function()
    local source = "return { allow = function() heddle.yield(1e6) coroutine.yield() end }"
    local cluster =
      guarded({ ["own.lua"] = source }, virtual.preempting({ max_ignored_over_capacity = 0 }))
    local hog, late =
      busy(cluster, { user = "ann", queue = "b" }), busy(cluster, { user = "ann", queue = "a" })
    cluster:at_once(function()
      cluster:advance(4)
      assert.is_false(cluster.scheduler.policies:ask("take_output", false).has_work)
    end)
    cluster:advance("5m")
    assert.same({ 80, 20 }, { hog.facts.containers, late.facts.containers })
    assert.matches("own.lua:1: attempt to yield", cluster:policies().own.last_error)
  end)
end)

describe("a scheduler that fails", function()
  after_each(virtual.close_all)

  it("is rebuilt from the facts", function()
    local once = "if #cluster.apps == 2 and #cluster.asks > 0 and seen == 1 then error('oops') end"
    local source = "local seen = #cluster.apps + 1\n" .. scheduler_with("next", once)
    local cluster = guarded({ ["capacity.lua"] = source })
    local first = busy(cluster, { user = "ann", queue = "b" }, 50)
    assert.same({ 50, 20 }, virtual.holdings(first, busy(cluster, { user = "ann", queue = "a" })))
    assert.matches(
      "^the scheduler was stopped, and is rebuilt from the facts: .*oops",
      failures(cluster)
    )
  end)

  for _, hook in ipairs({ "next", "joined", "charged", "waiting", "tick" }) do
    it("again in " .. hook .. " gives way to the minimal one, with its ACLs and maxima", function()
      local source = scheduler_with(hook, hook == "waiting" and "error('oops')" or LOOP)
      local cluster = guarded({ ["capacity.lua"] = source })
      local capped = busy(cluster, { user = "ann", queue = "a" })
      local older = busy(cluster, { user = "ann", queue = "b" }, 90)
      local newer = busy(cluster, { user = "ann", queue = "b" })
      cluster:advance(3)
      assert.matches("a minimal one places in order of arrival", newer:why())
      assert.matches("root.a has too little left of its maximum", capped:why())
      older:release(20)
      assert.same({ 20, 70, 10 }, virtual.holdings(capped, older, newer))
      assert.matches(
        "does not have permission",
        select(2, cluster:submit({ user = "bob", queue = "b" }))
      )

      assert(cluster:reload({ policies = { ["capacity.lua"] = false } }))
      assert.same({ "", "enforce" }, { failures(cluster), cluster:policies().capacity.mode })
    end)
  end

  it("in admit goes on placing what it has, and lets nobody in unchecked", function()
    local source = scheduler_with("admit", "while (...).user == 'bob' do end")
    local cluster = guarded({ ["capacity.lua"] = source })
    local app = busy(cluster, { user = "ann", queue = "a" })
    assert.matches(
      "ACLs cannot be checked",
      select(2, cluster:submit({ user = "bob", queue = "a" }))
    )
    app:release(5)
    cluster:advance(1)
    assert.equal(20, app.facts.containers)
  end)
end)

describe("a scheduler that describes its queues in part", function()
  after_each(virtual.close_all)

  it("has the rest filled in, and can be left again", function()
    local source = [[return { next = function() end, describe = function()
        return { { path = "root" }, { path = "root.mine", capacity = "all" }, { name = "pathless" } }
      end }]]
    local cluster = virtual.cluster({ policies = { ["capacity.lua"] = source } })
    local queues = cluster:queues()
    assert.same({ 2, false, "mine", "root", 0, "RUNNING" }, {
      #queues,
      queues[1].leaf,
      queues[2].name,
      queues[2].parent,
      queues[2].capacity,
      queues[2].state,
    })
    assert(cluster:reload({ policies = { ["capacity.lua"] = false } }))
  end)
end)

describe("a rollback, an override and a recovery", function()
  after_each(virtual.close_all)

  it("are made ready in slices, between which the cluster goes on", function()
    local cluster = guarded({
      ["wild.lua"] = "return { admit = function(app) while app.name == 'bait' do end end }",
    })
    local policies, app = cluster.scheduler.policies, busy(cluster, { user = "ann", queue = "a" })
    assert(cluster:reload())
    local function placed_during(change)
      local before = cluster.engine.placements
      change(function()
        app:release()
      end)
      return tonumber(cluster.engine.placements - before)
    end
    assert.is_true(placed_during(function(pause)
      policies:rollback(pause)
    end) > 1)
    assert.is_true(placed_during(function(pause)
      policies:adjust("overrides", "root.b", { changes = { maximum = 90 }, by = "ann" }, pause)
    end) > 1)

    local pauses, scheduler = 0, cluster.scheduler
    local bait = { number = scheduler.records:new_number(), name = "bait", type = "", tags = {} }
    bait.queue, bait.priority, bait.master_kind, bait.launch = "a", 0, 0, {}
    assert.has_error(function()
      scheduler.apps:submit({ user = "ann", groups = {} }, cluster.driver, bait)
    end)
    assert.is_true(policies:recover(function()
      pauses = pauses + 1
    end))
    assert.is_true(pauses > 1)
  end)
end)

local virtual = require("spec.support.virtual")

local busy = virtual.busy

local function with(source, options)
  options = options or {}
  options.policies = type(source) == "table" and source or { ["own.lua"] = source }
  return virtual.cluster(options)
end

-- What goes wrong when an `allow` hook runs this.
local function failure_of(code)
  local cluster = with("return { allow = function(app, ask)\n" .. code .. "\nend }")
  assert.equal(1, busy(cluster, {}, 1).facts.containers)
  return cluster:policies().own.last_error
end

describe("scripts' answers", function()
  after_each(virtual.close_all)

  it("must all agree, and nil with a reason refuses", function()
    local cluster = with({
      ["a.lua"] = "return { admit = function() return true end }",
      ["b.lua"] = [[return { admit = function(app) if app.user == "eve" then return nil, "not eve" end end }]],
    })
    assert(cluster:submit({ user = "ann" }))
    assert.equal("not eve (b.lua)", select(2, cluster:submit({ user = "eve" })))
  end)

  it("add their penalties, and the smallest share wins", function()
    local cluster = with({
      ["a.lua"] = "return { weigh = function(node) return 10, node.temperature and 0.5 end }",
      ["b.lua"] = "return { weigh = function() return 500, 0.8 end }",
    }, { nodes = { memory = 10240 } })
    assert.same({ 110, 0.8 }, { cluster:node("node1").penalty, cluster:node("node1").share })
    cluster:report("node1", { attributes = { temperature = 71.5 } })
    local app = busy(cluster)
    assert.equal(5, app.facts.containers)
    assert.matches("of 1 node, 1 are limited to a share of their size (a.lua)", app:why(), 1, true)
  end)

  it("are asked for again every second when they hold an ask", function()
    local cluster = with(
      "local opens = heddle.now() + 5; return { allow = function() return heddle.now() >= opens end }"
    )
    local app = busy(cluster, {}, 1)
    cluster:advance(4)
    assert.equal(0, app.facts.containers)
    cluster:advance(1)
    assert.equal(1, app.facts.containers)
  end)

  it("are counted but not enforced in observe mode", function()
    local cluster = with([[return {
      mode = "observe",
      allow = function() return false end,
      admit = function() return { priority = 9 } end,
      tick = function() cluster.nodes:first(1):drain() end,
    }]])
    local app = busy(cluster, {}, 3)
    cluster:advance(1)
    assert.same(
      { 3, 0, "RUNNING" },
      { app.facts.containers, app.facts.priority, cluster:node("node1").state }
    )
    assert.same({ allow = 3, admit = 1, drain = 1 }, cluster:policies().own.objections)
  end)

  it("are explained by why, node by node", function()
    local cluster = with(
      [[return { accepts = function(node) return node.host == "node1", "too hot" end }]],
      { nodes = { count = 3, memory = 1024 } }
    )
    assert.equal(
      "999 x (1024 MB, 1 vcore): of 3 nodes, 2 are refused: too hot (own.lua) and 1 lack memory",
      busy(cluster):why()
    )
  end)
end)

describe("why", function()
  after_each(virtual.close_all)

  it("stops short of the time limit when a script is slow over many nodes", function()
    local slow =
      "return { accepts = function() for _ = 1, 3e4 do tostring({}) end return false end }"
    local cluster =
      with(slow, { nodes = { count = 300 }, settings = { ["heddle.policy.call-limit-ms"] = 200 } })
    cluster:at_once(function()
      local app = busy(cluster, {}, 1)
      assert.matches("of the first %d+ nodes?, %d+ are refused", app:why())
      assert.is_nil(cluster.scheduler.policies.vm:failure())
      app:finish()
    end)
  end)
end)

describe("a script", function()
  after_each(virtual.close_all)

  it("may act from tick and finished, and nowhere else", function()
    local cluster = with(
      [[return { tick = function()
      cluster.apps:where({ name = "doomed" }):kill("too old")
      cluster.apps:where({ name = "nomad", queue = "root.a" }):move("b")
    end }]],
      { queues = { ["root.queues"] = "a,b", ["root.a.capacity"] = 50, ["root.b.capacity"] = 50 } }
    )
    local doomed, nomad =
      busy(cluster, { name = "doomed", queue = "a" }),
      busy(cluster, { name = "nomad", queue = "a" })
    cluster:advance(1)
    assert.same({ "KILLED", "root.b" }, { doomed.state, nomad.facts.queue })
    assert.matches("kill is for finished, ended and tick", failure_of("app:kill()"))
  end)

  it("has settings, its own modules, metrics, and state that outlives a reload", function()
    local cluster = with({
      ["lib/step.lua"] = 'return tonumber((heddle.setting("heddle.script.step")))',
      ["own.lua"] = [[return { tick = function()
        heddle.state.total = (heddle.state.total or 0) + require("lib.step")
        heddle.gauge("total", heddle.state.total)
        heddle.count("ticks")
      end }]],
    }, { settings = { ["heddle.script.step"] = 10 } })
    cluster:advance(2)
    assert(cluster:reload({ settings = { ["heddle.script.step"] = 1 } }))
    cluster:advance(1)
    assert.same({ total = 21, ticks = 1 }, cluster:policies().own.metrics)
  end)

  it("loses nothing that its predecessor did to the state during the reload", function()
    local cluster = with([[
      local state = heddle.state
      state.loads, state.seen = (state.loads or 0) + 1, state.seen or { ticks = 0 }
      local seen = state.seen
      return { tick = function()
        seen.ticks = seen.ticks + 1
        heddle.gauge("ticks", seen.ticks)
        heddle.gauge("loads", state.loads)
      end }]])
    local policies = cluster.scheduler.policies
    cluster:advance(1)
    local seconds = 3
    policies:load(policies:current().bundle, function()
      cluster:advance(seconds)
      seconds = 0
    end)
    cluster:advance(1)
    assert.same({ ticks = 5, loads = 2 }, cluster:policies().own.metrics)
  end)

  it("is told when its state is not plain data", function()
    assert.matches(
      "heddle.state was not saved: it holds a handle; keep the id",
      failure_of("heddle.state.last = app")
    )
  end)

  it("is told so even when the commit of its state has been put off", function()
    local cluster = with("return { allow = function(app) heddle.state.last = app end }")
    cluster.scheduler.policies.next_commit = math.huge
    busy(cluster, {}, 1)
    assert.matches("heddle.state was not saved", cluster:policies().own.last_error)
  end)

  it("hears of a misspelling, with the right spelling", function()
    assert.matches(
      "own.lua:2: app has no field 'usr'; did you mean 'user'?",
      failure_of("return app.usr"),
      1,
      true
    )
    assert.matches(
      "own.lua:2: heddle has no 'dat'; did you mean 'dat",
      failure_of("heddle.dat()"),
      1,
      true
    )
    assert.matches("there is no 'hedle' here; did you mean 'heddle'", failure_of("hedle.now()"))
    for source, complaint in pairs({
      ["local policy = {}\nfunction policy.alow() end\nreturn policy"] = "own.lua:2: there is no hook 'alow'; did you mean 'allow'?",
      ["return { mode = 'observ' }"] = "did you mean 'observe'?",
      ["local policy = {}"] = "own.lua: a script must end by returning its table of hooks",
      ["return {\nallow = }"] = "own.lua:2: unexpected symbol",
      ["return { next = function() end }"] = "capacity/init.lua and own.lua both define next",
      ["\27LJ\2"] = "own.lua: attempt to load chunk with wrong mode",
    }) do
      assert.matches(complaint, virtual.refusal({ policies = { ["own.lua"] = source } }), 1, true)
    end
  end)

  it("abstains when it fails, with a traceback in why, unless it would rather refuse", function()
    local source =
      "local function inner() error('oops') end\nreturn { %s allow = function()\n inner() end }"
    local abstaining = busy(with(source:format("")), {}, 1)
    assert.equal(1, abstaining.facts.containers)
    assert.matches("own.lua: allow failed: own.lua:1: oops\n.*own.lua:3:", abstaining:why())
    assert.equal(0, busy(with(source:format("on_error = 'refuse',")), {}, 1).facts.containers)
  end)

  it("cannot change a fact, or use one that is gone", function()
    assert.matches("app.queue is a fact, and cannot be changed", failure_of("app.queue = 'other'"))
    assert.matches("attempt to write to constant", failure_of("app.slot = 7"))
    assert.matches("app has no field '1'", failure_of("return app[1]"))
    assert.matches("attempt to perform arithmetic", failure_of("return app + 1"))
    assert.matches("expected the app itself", failure_of("cluster.nodes[1]:count(ask)"))
    assert.matches("call it as line:method", failure_of("heddle.line().put(app)"))

    local cluster =
      with("local kept; return { allow = function(app) kept = kept or app; return kept.user end }")
    busy(cluster, {}, 1):finish()
    busy(cluster, {}, 1)
    assert.matches("this app is gone", cluster:policies().own.last_error)
  end)

  it("cannot get out, or into another script", function()
    for _, name in ipairs({
      "io",
      "os",
      "debug",
      "ffi",
      "jit",
      "load",
      "loadstring",
      "getfenv",
      "setfenv",
      "newproxy",
      "package",
      "rawset",
      "_G",
    }) do
      assert.matches("there is no '" .. name .. "' here", failure_of("return " .. name))
      virtual.close_all()
    end
    assert.matches("there is no module 'ffi'", failure_of("require('ffi')"))
    assert.matches("attempt to call", failure_of("return (''):dump()"))
    assert.matches("attempt to index", failure_of("getmetatable('').__index.format = nil"))
    assert.is_nil(failure_of("math.max, string.format, require('lib.queues.amounts').size = nil"))
  end)

  it("cannot stall or unbalance the engine by naming the wrong application", function()
    local stubborn =
      "local one; return { joined = function(app) one = one or app end, next = function() return one end }"
    local cluster = with({ ["capacity.lua"] = stubborn })
    assert.same({ 100, 0 }, virtual.holdings(busy(cluster), busy(cluster)))
  end)
end)

describe("the reference", function()
  it("has exactly the fields that facts and the library have", function()
    local documented, class = {}, nil
    for _, file in ipairs({ "facts", "library" }) do
      for line in io.lines("lua/heddle/api/" .. file .. ".lua") do
        class = line:match("@class heddle%.(%a+)") or class
        documented[class or ""] = documented[class or ""] or {}
        table.insert(documented[class or ""], (line:match("@field ([%w_]+)")))
      end
    end
    for name, code in pairs({
      App = "app",
      Ask = "ask",
      Node = "cluster.nodes[1]",
      Container = "cluster.containers[1]",
      Library = "heddle",
    }) do
      local cluster =
        with(("return { allow = function(app, ask) return %s.zzzzzzzz end }"):format(code))
      busy(cluster, {}, 2)
      local actual = require("heddle.util.text").split(
        cluster:policies().own.last_error:match("there are: ([^\n]*)"),
        ","
      )
      table.sort(actual)
      table.sort(documented[name])
      assert.same(documented[name], actual)
    end
    virtual.close_all()
  end)
end)

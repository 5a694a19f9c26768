local live = require("spec.support.live")

local function in_tick(code)
  return ("return { tick = function() %s end }"):format(code)
end

local TIME, MEMORY, STACK =
  "ran for more than 200 ms", "used more than 32 MB", "recursed until the stack overflowed"
local HOG = "local t = {} for i = 1, 1e9 do t[i] = ('x'):rep(1e5) .. i end"

local RUNAWAYS = {
  { "a compiled loop", "local n = 0 while true do n = n + 1 end", TIME },
  { "a loop under pcall", "while true do pcall(function() while true do end end) end", TIME },
  { "a loop in an xpcall handler", "xpcall(error, function() while true do end end)", TIME },
  { "a loop in a coroutine", "coroutine.wrap(function() while true do end end)()", TIME },
  { "a loop of errors", "while true do pcall(error, 'x') end", TIME },
  { "a loop over the facts", "while true do local _ = cluster.nodes[1].free end", TIME },
  { "string matching", "string.find(('a'):rep(50), ('a*'):rep(50) .. 'b')", TIME },
  { "recursion through gsub", "local function f() string.gsub('a', '.', f) end f()", STACK },
  { "recursion through coroutines", "local function f() coroutine.wrap(f)() end f()", "" },
  { "a memory hog", HOG, MEMORY },
  { "a memory hog under pcall", "while true do pcall(function() " .. HOG .. " end) end", MEMORY },
}

describe("a manager with a running job", function()
  local cluster, job

  local function load_script(source)
    cluster.conf:write("policies/wild.lua", source)
    return cluster:try({ "reload" })
  end

  local function assert_unharmed()
    assert.same({ "RUNNING", 1 }, { cluster:app(job).state, cluster:app(job).containers })
    assert.equal("alive\n", cluster:heddle({ "run", "--", "echo", "alive" }))
  end

  setup(function()
    cluster = live.cluster({
      site = { ["heddle.policy.call-limit-ms"] = 200, ["heddle.policy.memory-limit-mb"] = 32 },
    })
    job = cluster:detach({ "--", "sleep", "600" })
  end)

  teardown(function()
    cluster:stop()
  end)

  for _, runaway in ipairs(RUNAWAYS) do
    it("sets a script aside after " .. runaway[1], function()
      local logged = #cluster.manager.stderr
      load_script(in_tick(runaway[2]))
      local note = "wild.lua was stopped, and is set aside until a reload: wild.lua " .. runaway[3]
      cluster:wait_until(function()
        return cluster.manager.stderr:find(note, logged, true)
      end)
      assert_unharmed()
      assert.matches(note, cluster:heddle({ "why", job }))
    end)
  end

  it("refuses a script that runs away while it loads", function()
    assert.matches("wild.lua " .. TIME, load_script("while true do end").stderr)
    assert.matches("wild.lua " .. MEMORY, load_script(HOG).stderr)
    assert_unharmed()
  end)

  it("gives scripts no finaliser to run away in", function()
    assert.matches(
      "there is no 'newproxy' here",
      load_script("getmetatable(newproxy(true)).__gc = print").stderr
    )
    local litter =
      "for _ = 1, 1e5 do setmetatable({}, { __gc = function() while true do end end }) end return {}"
    assert.equal(0, load_script(litter).status)
    assert_unharmed()
  end)

  it("logs an error in a hook once, with its file and line, and goes on", function()
    load_script("local function deep() return deep() + 1 end\nreturn { allow = deep }")
    cluster:heddle({ "run", "-n", "3", "--", "true" })
    assert.equal(
      1,
      select(2, cluster.manager.stderr:gsub("allow failed: wild.lua:1: stack overflow", ""))
    )
    assert.equal(3, cluster:eval("cluster.policies.wild.errors"))
    assert.matches("wild.lua: allow failed: wild.lua:1:", cluster:heddle({ "why", job }))
  end)

  for code, complaint in pairs({
    ["io.open('/etc/passwd')"] = "there is no 'io' here",
    ["os.exit()"] = "there is no 'os' here",
    ["require('ffi')"] = "there is no module 'ffi'",
    ["debug.sethook()"] = "there is no 'debug' here",
    ["load('')"] = "there is no 'load' here",
    ["app.user = 'root'"] = "app.user is a fact",
  }) do
    it("lets a script refuse, if it asks to, when it fails at " .. code, function()
      load_script(("return { on_error = 'refuse', admit = function(app) %s end }"):format(code))
      assert.matches(
        "admit failed: wild.lua:1: " .. complaint,
        cluster:refused({ "run", "--", "true" })
      )
      assert.equal(1, cluster:app(job).containers)
    end)
  end

  it("raises an error for a handle that outlives its application", function()
    load_script(
      "local first; return { admit = function(app) first = first or app; return first.id ~= nil end }"
    )
    assert_unharmed()
    assert_unharmed()
    cluster.manager:wait_for("wild.lua:1: this app is gone")
  end)

  it(
    "keeps what a script committed to its state, and not what it was doing when stopped",
    function()
      local script =
        "return { admit = function() heddle.state.n = (heddle.state.n or 0) + 1; heddle.gauge('n', heddle.state.n); %s end }"
      load_script(script:format(""))
      assert_unharmed()
      load_script(script:format("while true do end"))
      assert_unharmed()
      assert.equal("earlier version", cluster:eval("cluster.policies.wild.mode"))
      assert.equal(2, cluster:eval("cluster.policies.wild.metrics.n"))
    end
  )

  it("survives a scheduler that loses its head", function()
    cluster.conf:write("policies/capacity.lua", "return { next = function() return 'me' end }")
    load_script("return {}")
    local later = cluster:detach({ "--", "true" })
    cluster.manager:wait_for("next must return a current application")
    cluster:wait_for_app(later, { final_status = "SUCCEEDED" })
  end)
end)

describe("a manager whose script runs away in admit", function()
  it(
    "takes that submission without it, and refuses only where the script asked for that",
    function()
      local bait = "admit = function(app) while app.name == 'bait' do end end"
      local cluster = live.cluster({
        queues = { ["root.queues"] = "a,b", ["root.a.capacity"] = 50, ["root.b.capacity"] = 50 },
        site = { ["heddle.policy.call-limit-ms"] = 100 },
        files = {
          ["policies/guard.lua"] = ("return { on_error = 'refuse', queues = { 'b' }, %s }"):format(
            bait
          ),
          ["policies/wild.lua"] = ("return { queues = { 'a' }, %s }"):format(bait),
        },
      })
      finally(function()
        cluster:stop()
      end)
      local job = cluster:detach({ "--queue", "b", "--", "sleep", "600" })
      cluster:heddle({ "run", "--queue", "a", "--name", "bait", "--", "true" })
      local refusal = "its queues refuse until a reload %(guard.lua%)"
      assert.matches(
        refusal,
        cluster:refused({ "run", "--queue", "b", "--name", "bait", "--", "true" })
      )

      cluster:restart_manager()
      assert.matches(refusal, cluster:refused({ "run", "--queue", "b", "--", "true" }))
      assert.equal("set aside", cluster:eval("cluster.policies.wild.mode"))
      assert.equal(1, cluster:app(job).containers)
      cluster:heddle({ "reload" })
      cluster:heddle({ "run", "--queue", "b", "--", "true" })
    end
  )
end)

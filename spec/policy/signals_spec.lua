local virtual = require("spec.support.virtual")

local function with(script)
  return virtual.cluster({ policies = { ["own.lua"] = script } })
end

local function metrics_of(cluster)
  cluster:advance(1)
  return cluster:policies().own.metrics
end

describe("data that is set", function()
  after_each(virtual.close_all)

  it(
    "reaches scripts at once, makes no generation, and outlasts a reload and a rollback",
    function()
      local cluster = with([[return { tick = function()
      heddle.count("ticks") heddle.gauge("price", heddle.data("price", -1))
    end }]])
      assert.same({ ticks = 1, price = -1 }, metrics_of(cluster))
      cluster:set_data("price", 7)
      assert.same({ ticks = 2, price = 7 }, metrics_of(cluster))
      assert.equal(2, cluster:reload().generation)
      cluster.scheduler.policies:rollback()
      assert.equal(7, metrics_of(cluster).price)
      cluster:set_data("price", nil)
      assert.equal(-1, metrics_of(cluster).price)
    end
  )

  it("reaches a script that read it while loading, which may refuse it", function()
    local cluster = with([[
      local price = heddle.data("price", 1)
      assert(price > 0, "a price is positive")
      return { tick = function() heddle.gauge("price", price) end }
    ]])
    cluster:set_data("price", 7)
    assert.error_matches(function()
      cluster:set_data("price", -1)
    end, "a price is positive")
    assert.same(
      { 7, 1 },
      { metrics_of(cluster).price, cluster.scheduler.policies:current().number }
    )
  end)

  it("has limits", function()
    local cluster = with("return {}")
    local function refusal(name, value)
      return select(2, pcall(cluster.set_data, cluster, name, value))
    end
    assert.matches("cannot name data", refusal("../x", 1))
    assert.matches("at most 1 MB", refusal("large", ("x"):rep(2 ^ 20)))
    assert.matches("has been set", refusal("absent", nil))
    for number = 1, 100 do
      cluster:set_data("n" .. number, ("x"):rep(2 ^ 10))
    end
    assert.matches("at most 100 names", refusal("more", 1))
  end)
end)

describe("a script's signals", function()
  after_each(virtual.close_all)

  it("tell of an application's end, however it came", function()
    local cluster = with([[return { ended = function(app, outcome)
      heddle.emit("ended", { name = app.name, status = outcome.final_status, of = app.params.of })
    end }]])
    cluster:submit({ name = "good", params = { of = "a=b" } }):finish()
    cluster:submit({ name = "late", lifetime = 1 })
    cluster:advance(2)
    assert.same({ name = "good", status = "SUCCEEDED", of = "a=b" }, cluster.events[1].data)
    assert.same({ name = "late", status = "KILLED" }, cluster.events[2].data)
  end)

  it("are bounded in rate and size, and are not sent by asking why", function()
    local cluster = with([[return {
      allow = function() heddle.emit("asked") return false end,
      tick = function() for _ = 1, 1000 do heddle.emit("many") end end,
    }]])
    local app = virtual.busy(cluster, {}, 1)
    app:why()
    cluster:settle()
    assert.equal(1, #cluster.events)
    cluster:advance(1)
    assert.equal(101, #cluster.events)

    cluster = with('return { tick = function() heddle.emit("large", { ("x"):rep(2 ^ 14) }) end }')
    cluster:advance(1)
    assert.matches("at most 16 KB", cluster:policies().own.last_error)
  end)

  it("keep ask.reason from the hooks that it is worked out from", function()
    local cluster = with("return { allow = function(_, ask) return ask.reason end }")
    virtual.busy(cluster, {}, 1)
    assert.matches("ask.reason is for finished, ended and tick", cluster:policies().own.last_error)
  end)

  it("go on after the script has asked about an ask that is not one", function()
    local cluster = with([[return { tick = function()
      assert(not pcall(heddle.may_start, {}) and not pcall(heddle.permits, {}))
      heddle.emit("after")
    end }]])
    cluster:advance(1)
    assert.equal(1, #cluster.events)
  end)

  it("come with parameters that are checked", function()
    local cluster = with("return {}")
    assert.matches(
      "cannot name a parameter",
      select(2, cluster:submit({ params = { ["a b"] = "" } }))
    )
    assert.matches("one line of text", select(2, cluster:submit({ params = { a = "1\nb=2" } })))
  end)
end)

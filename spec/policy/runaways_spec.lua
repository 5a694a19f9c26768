local virtual = require("spec.support.virtual")

local RUNAWAYS = {
  "while true do end",
  "while true do pcall(error, tostring({})) end",
  "while true do math.sin(#('x'):rep(1e5)) end",
  "local function f() string.gsub('a', '.', f) end f()",
  "local t = {} for i = 1, 1e9 do t[i] = {} end",
}

describe("one runaway after another", function()
  after_each(virtual.close_all)

  it("are each stopped, wherever the signal finds them", function()
    local cluster = virtual.cluster({
      settings = { ["heddle.policy.call-limit-ms"] = 100, ["heddle.policy.memory-limit-mb"] = 16 },
    })
    local app = virtual.busy(cluster)
    for round = 1, 4 * #RUNAWAYS do
      local source = ("return { tick = function() %s end }"):format(RUNAWAYS[round % #RUNAWAYS + 1])
      assert(cluster:reload({ policies = { ["wild.lua"] = source } }))
      cluster:advance(1)
      assert.matches("wild.lua was stopped, and is set aside", app:why())
      app:release()
      assert.equal(100, app.facts.containers)
    end
  end)
end)

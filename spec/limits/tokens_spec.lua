local flood = require("spec.support.flood")
local trial = require("spec.limits.trial")

describe("the limit on", function()
  after_each(trial.finish)

  it("tokens", function()
    local cluster, longest = trial.start(), { name = ("n"):rep(100), ttl = "366d" }
    local function create(count, user_of)
      local made, refusal = flood.post(cluster, count, function(index)
        return "create-token", longest, user_of(index)
      end)
      assert.equal(count, made, refusal)
    end
    create(100, function()
      return "ann"
    end)
    assert.matches("100 for a user", trial.refused("create-token", longest, "ann"))
    create(100000 - 100, function(index)
      return "user" .. index % 999
    end)
    trial.survive(function()
      assert.matches("at most 100000 tokens", trial.refused("create-token", longest, "bob"))
      assert.matches("at most 366d", trial.refused("create-token", { ttl = "367d" }))
      local named = { name = longest.name .. "n", ttl = "1d" }
      assert.matches("at most 100 bytes", trial.refused("create-token", named))
    end)
  end)
end)

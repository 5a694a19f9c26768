local flood = require("spec.support.flood")
local trial = require("spec.limits.trial")

local function spec(name, components, global)
  return { service = name, template = { components = components, global = global } }
end

local function role(count, ports)
  local words = trial.list(ports or 0, function(index)
    return ("${PORT.p%d}"):format(index)
  end)
  return { command = "serve " .. table.concat(words, " "), ["yarn.component.instances"] = count }
end

local function small(name)
  return spec(name, { a = role(1) })
end

local function roles(count, each)
  local all = {}
  for index = 1, count do
    all["r" .. index] = role(each, 32)
  end
  return all
end

local function largest(name)
  local request = spec(name, roles(100, 20))
  request.base = { ["padding.txt"] = name .. ("p"):rep(2 * trial.MB - 42 * trial.KB) }
  return request
end

describe("the limit on", function()
  after_each(trial.finish)

  it("services", function()
    local cluster = trial.start({ queues = trial.queues({ ["maximum-applications"] = 20000 }) })
    local function create(first, count)
      local made, refusal = flood.post(cluster, count, function(index)
        local number = first + index - 1
        return "service/create", small("s" .. number), "user" .. math.floor(number / 1000)
      end)
      assert.equal(count, made, refusal)
    end
    create(0, 1000)
    assert.matches("a user 1000", trial.refused("service/create", small("more"), "user0"))
    create(1000, 9000)
    trial.survive(function()
      assert.matches(
        "at most 10000 services",
        trial.refused("service/create", small("more"), "bob")
      )
      assert.equal(1, #assert(trial.call("service/status", { service = "user9/s9999" })).members)
    end)
  end)

  it("a service's roles, containers, ports and spec", function()
    trial.start()
    assert(trial.call("service/create", largest("large")))
    local function refused(components, global)
      return trial.refused("service/create", spec("more", components, global))
    end
    trial.survive(function()
      assert.equal(2000, #assert(trial.call("service/status", { service = "large" })).members)
      assert.matches("at most 100 roles", refused(roles(101, 1)))
      assert.matches("at most 2000 containers", refused({ a = role(2000), b = role(1) }))
      assert.matches("at most 32 ports", refused({ a = role(1, 33) }))
      assert.matches(
        "at most 2 MB",
        refused({ a = role(1) }, { padding = ("p"):rep(2 * trial.MB) })
      )
    end)
  end)

  it("the memory of a user's services", function()
    local cluster = trial.start()
    local built = flood.post(cluster, 1000, function(index)
      return "service/build", largest("s" .. index), "ann"
    end, { connections = 1 })
    assert.is_true(built > 10)
    trial.survive(function()
      assert.matches(
        "for ann, .* allows 256",
        trial.refused("service/build", largest("more"), "ann")
      )
    end)
  end)
end)

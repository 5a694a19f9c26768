local Config = require("heddle.config")
local keys = require("heddle.config.keys")

local function advice_on(name)
  local config = Config.load(nil, { [name] = "1" })
  keys.check(config)
  return (config.warnings[1] or ""):match("did you mean (.*)%?")
end

describe("a key that is close to one of ours", function()
  it("is no typo if it differs by an abbreviation, or by one more word", function()
    for _, name in ipairs({
      "yarn.nodemanager.vmem-check-enabled",
      "yarn.rm.liveness-monitor.expiry-interval-ms",
      "yarn.resourcemanager.hostname.a",
      "dfs.namenode.http-address.1",
      "yarn.nodemanager.admin-env.X",
      "yarn.nodemanager.health-checker.a.interval-ms",
    }) do
      assert.is_nil(advice_on(name), name)
    end
  end)

  it("is a typo otherwise", function()
    for typo, meant in pairs({
      ["yarn.nodemanager.pmem-check-enable"] = "yarn.nodemanager.pmem-check-enabled",
      ["yarn.nodemanager.pemm-check-enabled"] = "yarn.nodemanager.pmem-check-enabled",
      ["yarn.nodemanager.resource.memory.mb"] = "yarn.nodemanager.resource.memory-mb",
      ["yarn.nodemanager.resource.memory-gb"] = "yarn.nodemanager.resource.memory-mb",
      ["Yarn.acl.enable"] = "yarn.acl.enable",
      ["yarn.sheduler.capacity.root.queues"] = "yarn.scheduler.capacity.root.queues",
      ["heddle.log.format.a"] = "heddle.log.format",
    }) do
      assert.equal(meant, advice_on(typo))
    end
  end)
end)

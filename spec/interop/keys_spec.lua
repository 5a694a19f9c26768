-- Every key in Hadoop's own lists of defaults, against the advice of heddle check.
local Config = require("heddle.config")
local hadoop = require("spec.interop.hadoop")
local keys = require("heddle.config.keys")
local process = require("spec.support.process")
local security_keys = require("heddle.config.security_keys")

local LISTS = {
  ["core-default.xml"] = "common",
  ["hdfs-default.xml"] = "hdfs",
  ["mapred-default.xml"] = "mapreduce-client-core",
  ["yarn-default.xml"] = "yarn-common",
}

local function defaults_in(name)
  local directory, defaults = process.directory(), Config.load()
  local unpacked = process.run(
    { "jar", "xf", hadoop.jar(LISTS[name]), name },
    { cwd = directory.path }
  )
  assert.equal(0, unpacked.status)
  defaults:read(directory.path .. "/" .. name)
  directory:remove()
  return defaults
end

describe("Hadoop's keys", function()
  it("for YARN are each honoured, needless or unsupported", function()
    local unknown = {}
    for key in pairs(defaults_in("yarn-default.xml").origins) do
      unknown[#unknown + 1] = key:find("^yarn%.") and not keys.standing(key) and key or nil
    end
    assert.same({}, unknown)
  end)

  it("stop no daemon while they have their defaults", function()
    for name in pairs(LISTS) do
      for _, daemon in ipairs({ "manager", "agent" }) do
        assert.same({}, security_keys.objections(defaults_in(name), daemon))
      end
    end
  end)

  it("are never called typos", function()
    local unknown, count = {}, 0
    for name in pairs(LISTS) do
      for key in pairs(defaults_in(name).origins) do
        unknown[key], count = not keys.KNOWN[key] and "1" or nil, count + 1
      end
    end
    assert.is_true(count > 1500)

    local config = Config.load(nil, unknown)
    keys.check(config)
    assert.not_matches("[^\n]*did you mean[^\n]*", table.concat(config.warnings, "\n"))
  end)
end)

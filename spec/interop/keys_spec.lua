-- Every key in Hadoop's own lists of defaults, against the advice of heddle check.
local Config = require("heddle.config")
local hadoop = require("spec.interop.hadoop")
local keys = require("heddle.config.keys")
local process = require("spec.support.process")

local LISTS = {
  ["core-default.xml"] = "common",
  ["hdfs-default.xml"] = "hdfs",
  ["mapred-default.xml"] = "mapreduce-client-core",
  ["yarn-default.xml"] = "yarn-common",
}

describe("Hadoop's keys", function()
  it("are never called typos", function()
    local directory, unknown, count = process.directory(), {}, 0
    finally(function()
      directory:remove()
    end)
    for name, jar in pairs(LISTS) do
      assert.equal(
        0,
        process.run({ "jar", "xf", hadoop.jar(jar), name }, { cwd = directory.path }).status
      )
      local defaults = Config.load()
      defaults:read(directory.path .. "/" .. name)
      for key in pairs(defaults.origins) do
        unknown[key], count = not keys.KNOWN[key] and "1" or nil, count + 1
      end
    end
    assert.is_true(count > 1500)

    local config = Config.load(nil, unknown)
    keys.check(config)
    assert.not_matches("[^\n]*did you mean[^\n]*", table.concat(config.warnings, "\n"))
  end)
end)

local files = require("heddle.util.files")
local json = require("heddle.util.json")
local process = require("spec.support.process")

local SCENARIO = "return { jobs = { { tasks = { { seconds = 60 } } } }, events = { %s } }"
local RUNAWAY = "return { allow = function() while true do end end }"

describe("heddle sim, when a script is stopped", function()
  local folder, broken, scenario

  local function try(...)
    return process.run({ process.HEDDLE, "sim", "-Dheddle.policy.call-limit-ms=200", ... })
  end

  before_each(function()
    folder = process.directory()
    folder:write("broken/policies/spin.lua", RUNAWAY)
    broken, scenario = folder.path .. "/broken", folder:write("one.lua", SCENARIO:format(""))
  end)

  after_each(function()
    folder:remove()
  end)

  it("begins its reports with the failure, once, and exits 1", function()
    local result = try(scenario, "--conf", broken, "--html", folder.path .. "/report.html")
    assert.equal(1, result.status)
    assert.matches("^%S+broken FAILED: .*spin.lua.*\nin all", result.stdout)
    assert.equal(1, select(2, result.stdout:gsub("was stopped", "")))
    local html = files.read(folder.path .. "/report.html", 1)
    assert.matches("FAILED: .*spin.lua", html:match("^(.-)<svg"))
  end)

  it("says which of two runs it was, in JSON too", function()
    local result = try(scenario, "--json", "--conf", folder.path, "--compare", broken)
    local sound, failed = unpack((json.decode(result.stdout)))
    assert.equal(1, result.status)
    assert.is_nil(sound.failure)
    assert.matches("spin.lua", failed.failure)
    assert.matches("heddle: %S+broken FAILED", result.stderr)
  end)

  it("does so for a scheduler that raises an error", function()
    folder:write(
      "policies/capacity.lua",
      "return { waiting = function() end, next = function() error('oops') end }"
    )
    local result = try(scenario, "--conf", folder.path)
    assert.equal(1, result.status)
    assert.matches("^%S+ FAILED: .*oops.*\nin all", result.stdout)
  end)

  it("does not forget it when the scenario reloads", function()
    local mend = "{ at = 10, run = function(cluster) assert(cluster:reload({ conf = %q })) end }"
    local result =
      try(folder:write("two.lua", SCENARIO:format(mend:format(folder.path))), "--conf", broken)
    assert.equal(1, result.status)
    assert.matches("^%S+ FAILED: .*spin.lua", result.stdout)
  end)
end)

local files = require("heddle.util.files")
local virtual = require("spec.support.virtual")

local OBJECTS = "'{\"a\": [' .. ('{},'):rep(%d) .. ']}'"
local WIDE = "local wide = {} for i = 1, 100 do wide['k' .. i] = i end "

local RUNAWAYS = {
  {
    "used more than 16 MB",
    ("heddle.parse_json(%s)"):format(OBJECTS:format(1e6)),
  },
  {
    -- In Lua this is 40 small tables.
    "used more than 16 MB",
    "local t = {} for _ = 1, 40 do t = { t, t } end heddle.json(t)",
  },
  {
    "ran for more than 500 ms",
    ("local text = %s while true do heddle.json(heddle.parse_json(text)) end"):format(
      OBJECTS:format(1e4)
    ),
  },
  {
    "recursed until the stack overflowed",
    WIDE .. "local function f() heddle.json(wide) string.gsub('a', '.', f) end f()",
  },
}

local function resident_mb()
  return tonumber(files.read("/proc/self/status", 1):match("VmRSS:%s*(%d+)")) / 1024
end

describe("a script that runs away within JSON", function()
  local cluster

  local function load(body)
    return cluster:reload({ policies = { ["wild.lua"] = body .. " return {}" } })
  end

  before_each(function()
    cluster = virtual.cluster({
      settings = { ["heddle.policy.call-limit-ms"] = 500, ["heddle.policy.memory-limit-mb"] = 16 },
    })
  end)

  after_each(virtual.close_all)

  it("is stopped by its limits, and leaves jansson fit for others", function()
    local C = require("heddle.native").C
    for _, runaway in ipairs(RUNAWAYS) do
      local loaded, problem = load(runaway[2])
      assert.is_nil(loaded)
      assert.matches(runaway[1], problem)
      local outside_the_bridge = C.json_stringn("text", 4)
      assert.is_true(outside_the_bridge ~= nil)
      C.json_delete(outside_the_bridge)
    end
  end)

  it("leaves no memory behind", function()
    local before = resident_mb()
    for _ = 1, 6 do
      assert.is_nil(load(RUNAWAYS[1][2]))
    end
    assert.is_true(resident_mb() - before < 100, "each had 48 MB when it was stopped")
  end)

  it("is not charged for what failed calls took", function()
    assert(load([[
      local long = ("x"):rep(2 ^ 20)
      for _ = 1, 20 do
        assert(not pcall(heddle.json, { long, long, type }))
      end]]))
  end)
end)

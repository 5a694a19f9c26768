local files = require("heddle.util.files")
local virtual = require("spec.support.virtual")

-- The keys of the manual's table, by their verdict.
local function documented()
  local keys = { supported = {}, needless = {}, unsupported = {} }
  for names, verdict in files.read("docs/migration.md", 1):gmatch("\n| (`[^|]*) | (%a+) |") do
    for name in names:gmatch("`(.-)`") do
      table.insert(keys[verdict], name)
    end
  end
  return keys
end

local function sorted(list)
  table.sort(list)
  return list
end

describe("the manual's table of the scheduler's keys", function()
  local keys, listed = dofile("policies/capacity/keys.lua"), documented()

  after_each(virtual.close_all)

  it("has the keys that the policy knows, and no others", function()
    local known, plain = {}, {}
    for _, set in ipairs({ keys.OF_QUEUE, keys.OF_SCHEDULER }) do
      for name in pairs(set) do
        known[name] = not name:find("%u") or nil
      end
    end
    for _, name in ipairs(listed.supported) do
      plain[#plain + 1] = not name:find("%u") and name or nil
    end
    assert.same(keys.names(known), sorted(plain))
    assert.same(keys.names(keys.NEEDLESS), sorted(listed.needless))
    assert.same(keys.names(keys.UNSUPPORTED), sorted(listed.unsupported))
  end)

  for verdict, words in pairs({ needless = "needless here", unsupported = "not supported" }) do
    it("agrees with the warnings about those that are " .. verdict, function()
      local queues = {}
      for _, name in ipairs(listed[verdict]) do
        queues[name .. ".option"] = 7
      end
      local warnings = virtual.cluster({ queues = queues }).warnings
      assert.equal(#listed[verdict], #warnings)
      for _, warning in ipairs(warnings) do
        assert.matches(words, warning)
      end
    end)
  end
end)

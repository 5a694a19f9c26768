local process = require("spec.support.process")
local sections = require("heddle.config.known")

-- Runs the generator after `change` has altered the tables that it reads.
local function generate(change)
  local preamble = 'package.path = "lua/?.lua;lua/?/init.lua;policies/?.lua" '
    .. 'local known, capacity = require("heddle.config.known"), require("capacity.keys") '
  return process.run({ "luajit", "-e", preamble .. change, "tools/keys.lua" })
end

describe("the reference of keys", function()
  it("has each key in full, on a line with its default, its reader and when it applies", function()
    local page = generate("").stdout
    for _, row in ipairs({
      "| `heddle.policy.call-limit-ms` | 500 | manager | reload | ",
      "| `heddle.thermal.shed` | false | policies | reload | ",
      "| `heddle.log.format` | `text` | manager, agent | restart | ",
      "| `yarn.scheduler.capacity.QUEUE.maximum-capacity` | 100 | policies | reload | ",
    }) do
      assert.matches(row, page, 1, true)
    end
  end)

  for complaint, change in pairs({
    ["heddle.new has no meaning"] = 'table.insert(known[1].keys, { name = "heddle.new" })',
    ["capacity.QUEUE.new has no meaning"] = "capacity.OF_QUEUE.new = {}",
    ["capacity.new has no meaning"] = "capacity.OF_SCHEDULER.new = true",
    ["is declared twice"] = "table.insert(known[2].keys, known[1].keys[1])",
  }) do
    it("is not written if " .. complaint, function()
      local result = generate(change)
      assert.same({ 1, "" }, { result.status, result.stdout })
      assert.matches(complaint, result.stderr, 1, true)
    end)
  end

  it("gives the defaults that preemption really has", function()
    local function settings_given(values)
      local environment = setmetatable({ heddle = {} }, { __index = _G })
      function environment.heddle.setting(key)
        return values[key]
      end
      function environment.require(name)
        return loadfile(("policies/%s.lua"):format(name:gsub("%.", "/")), "t", environment)()
      end
      return environment.require("lib.preemption.settings")
    end
    local defaults = {}
    for _, section in ipairs(sections) do
      for _, key in ipairs(section.title == "Preemption" and section.keys or {}) do
        defaults[key.name] = tostring(key.value.default)
      end
    end
    assert.is_not_nil(next(defaults))
    assert.same(settings_given({}), settings_given(defaults))
  end)
end)

-- Checks that the real ResourceManager still does what spec/fixtures/recordings says it did.
-- A scenario that expects nothing yet is recorded instead, as all are with HEDDLE_RECORD=1.
local files = require("heddle.util.files")
local json = require("heddle.util.json")
local recorder = require("spec.interop.recorder")
local text = require("heddle.util.text")

local RECORDINGS = "spec/fixtures/recordings"

-- json.encode would sort them, and so bury the verb.
local STEP_FIELDS =
  text.split("do app user queue count memory vcores priority seconds set allocations expect", " ")

local function member(name, value)
  return ("%s: %s"):format(json.encode(name), json.encode(value))
end

local function format_step(step)
  local members = {}
  for _, name in ipairs(STEP_FIELDS) do
    if step[name] ~= nil then
      table.insert(members, member(name, step[name]))
    end
  end
  assert(#members == #text.sorted_keys(step), "an unknown field in " .. json.encode(step))
  return "{" .. table.concat(members, ", ") .. "}"
end

local function format_block(name, opening, lines, closing)
  local body = lines[1] and "\n    " .. table.concat(lines, ",\n    ") .. "\n  " or ""
  return ('"%s": %s%s%s'):format(name, opening, body, closing)
end

local function format_settings(name, settings)
  local lines = {}
  for index, key in ipairs(text.sorted_keys(settings)) do
    lines[index] = member(key, settings[key])
  end
  return format_block(name, "{", lines, "}")
end

-- Each setting and each step has a line.
local function format_scenario(scenario)
  local parts = {
    member("about", scenario.about),
    format_settings("site", scenario.site),
    format_settings("scheduler", scenario.scheduler),
  }
  if scenario.allocations then
    table.insert(parts, member("allocations", scenario.allocations))
  end
  local lines = {}
  for number, step in ipairs(scenario.steps) do
    lines[number] = format_step(step)
  end
  table.insert(parts, format_block("steps", "[", lines, "]"))
  return "{\n  " .. table.concat(parts, ",\n  ") .. "\n}\n"
end

local function is_recorded(scenario)
  for _, step in ipairs(scenario.steps) do
    if step.expect then
      return true
    end
  end
  return false
end

local function read(path)
  return assert(json.decode(files.read(path, 1)))
end

local function record(path, scenario, seen)
  for number, step in ipairs(scenario.steps) do
    step.expect = seen[number]
  end
  files.write(path, format_scenario(scenario))
end

describe("the real ResourceManager #full", function()
  for _, folder in ipairs(files.list(RECORDINGS)) do
    for _, name in ipairs(files.list(RECORDINGS .. "/" .. folder)) do
      it(("does as recorded: %s/%s"):format(folder, name), function()
        local path = ("%s/%s/%s"):format(RECORDINGS, folder, name)
        local scenario = read(path)
        local seen = recorder.play(scenario)
        if os.getenv("HEDDLE_RECORD") == "1" or not is_recorded(scenario) then
          record(path, scenario, seen)
        end
        for number, step in ipairs(read(path).steps) do
          assert.same(step.expect, seen[number], ("step %d (%s)"):format(number, step["do"]))
        end
      end)
    end
  end
end)

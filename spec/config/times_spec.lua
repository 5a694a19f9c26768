local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")
local times = require("heddle.util.times")

describe("a time as people type it", function()
  local now = os.time({ year = 2026, month = 12, day = 31, hour = 14 })

  for typed, meant in pairs({
    now = "2026-12-31 14:00:00",
    ["+1h30m"] = "2026-12-31 15:30:00",
    ["in 90 s"] = "2026-12-31 14:01:30",
    ["15:00"] = "2026-12-31 15:00:00",
    ["2:00"] = "2027-01-01 02:00:00",
    [" Tomorrow 15:00:30"] = "2027-01-01 15:00:30",
    ["today 09:00"] = "2026-12-31 09:00:00",
    ["2027-01-05T02:00"] = "2027-01-05 02:00:00",
  }) do
    it(("is read: %s"):format(typed), function()
      assert.equal(meant, text.timestamp(times.read(typed, now)))
    end)
  end

  it("is refused if it is not on the clock or the calendar, or could mean two things", function()
    for _, typed in ipairs({
      "24:00",
      "2:60",
      "2027-02-30 02:00",
      "2pm",
      "5/1/2027 02:00",
      "2027-01-05T02:00Z",
      "+1h30",
      "",
    }) do
      local ok, problem = refusal.catch(times.read, typed, now)
      assert.same({ false, "invalid" }, { ok, problem.kind }, typed)
    end
  end)
end)

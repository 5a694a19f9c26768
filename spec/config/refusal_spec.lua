local refusal = require("heddle.util.refusal")

describe("refusal.catch", function()
  it("passes on every result", function()
    assert.same({ true, 1, nil, 3 }, { refusal.catch(unpack, { 1, nil, 3 }, 1, 3) })
  end)

  it("keeps a refusal's kind and message", function()
    local ok, problem = refusal.catch(refusal.raise_as, "denied", "not for %s", "ann")
    assert.same({ false, "denied", "not for ann" }, { ok, problem.kind, problem.message })
  end)

  it("calls a lack of memory a fault", function()
    local longer_than_any_string = 2 ^ 31 - 1
    local ok, problem = refusal.catch(string.rep, "x", longer_than_any_string)
    assert.same({ false, "fault" }, { ok, problem.kind })
    assert.matches("not enough memory", problem.message)
  end)
end)

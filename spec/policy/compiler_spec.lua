-- Faults of LuaJIT's compiler, which every VM is set up to avoid.
local C = require("heddle.native").C

describe("the compiler", function()
  it("survives a C function that returns a boolean, however many branches come before", function()
    local branch = "sum = sum + step if sum < 0 then return end "
    local source =
      "local sum, step, test = ... for _ = 1, 100 do %s if test(%q) then return end end return sum"
    for branches = 490, 510 do
      local loop = assert(load(source:format(branch:rep(branches), "no address")))
      assert.equal(branches * 150, loop(0, 1.5, C.peer_is_this_machine))
    end
  end)
end)

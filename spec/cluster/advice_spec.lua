local live = require("spec.support.live")

local WITHHELD = "os io debug ffi jit load loadstring loadfile dofile package state rawset"

-- Its `launch` reads the global that an option names.
local PROVIDER = "local tries = {}\n"
  .. (WITHHELD .. " print cluster"):gsub("%S+", "tries.%0 = function() return %0 end\n")
  .. "return { roles = { a = { instances = 1 } }, launch = function(task) tries[task.options.try]() end }"

describe("the advice on a global that is withheld", function()
  local cluster

  setup(function()
    cluster =
      live.cluster({ agents = 0, files = { ["policies/providers/curious.lua"] = PROVIDER } })
  end)

  teardown(function()
    cluster:stop()
  end)

  it("names only what the REPL has", function()
    local names = WITHHELD .. " require coroutine"
    local lines = names:gsub("%S+", "%0\n")
    local complaints = cluster:refused({ "repl", input = lines })
    for name in names:gmatch("%S+") do
      local advice = assert(complaints:match("there is no '" .. name .. "' here; ([^\n]+)"), name)
      for _, absent in ipairs({ "heddle%.[^s]", "require", "did you mean" }) do
        assert.not_matches(absent, advice)
      end
    end
    assert.matches("no 'os' here; use now() and date()", complaints, 1, true)
    assert.matches("heddle.now is for scripts", cluster:refused({ "repl", "-e", "heddle.now()" }))
    assert.near(os.time(), cluster:eval("now()"), 60)
    assert.equal(1971, cluster:eval("date(400 * 86400).year"))
  end)

  it("names only what a provider has", function()
    for name in (WITHHELD .. " print cluster"):gmatch("%S+") do
      local complaint = cluster:refused({
        "service",
        "build",
        "s",
        "--provider",
        "curious",
        "--option",
        "try",
        name,
        unsanitized = true,
      })
      local advice =
        assert(complaint:match("there is no '" .. name .. "' here; ([^\n]+)"), complaint)
      assert.not_matches("did you mean", advice)
      assert.equal("warn", advice:match("heddle%.(%a+)") or "warn")
    end
  end)
end)

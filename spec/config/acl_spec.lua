local acl = require("heddle.util.acl")
local live = require("spec.support.live")
local text = require("heddle.util.text")

local function read(value)
  local parsed = acl.parse(value)
  assert.equal(value, parsed.text)
  return parsed.everyone or { text.sorted_keys(parsed.users), text.sorted_keys(parsed.groups) }
end

describe("an ACL", function()
  it("names everyone only if its users or its groups are a lone star", function()
    for _, value in ipairs({ "*", " *", "* ", "ann *", "* staff", "\n   *\n  ", "\t*" }) do
      assert.is_true(read(value), value)
    end
    assert.same({ { "*", "ann" }, {} }, read("ann,*"))
    assert.same({ { "ann" }, { "*", "staff" } }, read("ann staff,*"))
    assert.same({ { "*" }, {} }, read("*,"))
  end)

  it("has users before its first space, and groups after it", function()
    assert.same({ {}, {} }, read(""))
    assert.same({ {}, {} }, read(" "))
    assert.same({ {}, { "staff" } }, read(" staff"))
    assert.same({ { "ann" }, { "bob" } }, read("ann, bob"))
    assert.same({ { "ann" }, { "domain users", "ops" } }, read("ann domain users , ops,"))
  end)

  it("may have a name on each line", function()
    assert.same({ { "ann", "bob" }, { "ops", "staff" } }, read("ann\nbob staff\n   ops\n"))
  end)

  it("names a caller by their name or by a group, and never one for the other", function()
    local parsed = acl.parse("ann staff")
    assert.is_true(acl.names(parsed, { user = "ann", groups = {} }))
    assert.is_true(acl.names(parsed, { user = "bob", groups = { "ops", "staff" } }))
    assert.is_false(acl.names(parsed, { user = "staff", groups = { "ann" } }))
  end)

  it("of a proxy user comes from two keys, where a space divides nothing", function()
    local parsed = acl.from_lists("ann, bob", "*,staff")
    assert.is_true(acl.names(parsed, { user = "bob", groups = {} }))
    assert.is_false(acl.names(parsed, { user = "eve", groups = { "ops" } }))
  end)
end)

describe("yarn.admin.acl", function()
  it("makes nobody an administrator by a star among names, and the manager says so", function()
    local cluster = live.cluster({ agents = 0, site = { ["yarn.admin.acl"] = "ann,*" } })
    finally(function()
      cluster:stop()
    end)
    cluster:heddle({ "reload", user = "ann" })
    assert.matches("User eve may not", cluster:refused({ "reload", user = "eve" }))
    for _, said in ipairs({ cluster.manager:output(), cluster:try({ "check" }).stderr }) do
      assert.matches("yarn.admin.acl has * among other names", said, 1, true)
    end
  end)
end)

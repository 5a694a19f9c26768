local Config = require("heddle.config")
local principals = require("heddle.config.principals")
local refusal = require("heddle.util.refusal")

describe("auth_to_local", function()
  local function user_of(principal, rules, mechanism)
    local config = Config.load(nil, {
      ["hadoop.security.auth_to_local"] = rules,
      ["hadoop.security.auth_to_local.mechanism"] = mechanism,
    })
    local ok, result = refusal.catch(function()
      return principals.namer(config)(principal)
    end)
    return ok and result or result.message
  end

  local RULES = [[
    RULE:[2:$1/$2@$0]([ndj]n/.*@MILL\.EXAMPLE)s/.*/hdfs/
    RULE:[1:$1@$0](.*@OFFICE\.EXAMPLE)s/@.*///L
    RULE:[1:$1](\w+\.\w+\.\w+)s/\./_/g
    RULE:[2:$2;$1](ops;.*)s/(\w+);(\w+)/$2-$1/
    RULE:[2:$1]
  ]]

  it("takes the first rule that fits", function()
    for principal, user in pairs({
      ["dn/a.example@MILL.EXAMPLE"] = "hdfs",
      ["xdn/a.example@MILL.EXAMPLE"] = "xdn",
      ["Tim@OFFICE.EXAMPLE"] = "tim",
      ["a.b.c@MILL.EXAMPLE"] = "a_b_c",
      ["ann/ops@MILL.EXAMPLE"] = "ann-ops",
      ["tim"] = "tim",
    }) do
      assert.equal(user, user_of(principal, RULES))
    end
  end)

  it("has no user for another realm's principal, unless it is to do as MIT does", function()
    assert.matches("No rules applied to tim@ELSE.EXAMPLE", user_of("tim@ELSE.EXAMPLE", "DEFAULT"))
    assert.equal("tim@ELSE.EXAMPLE", user_of("tim@ELSE.EXAMPLE", "DEFAULT", "MIT"))
    assert.matches("Non%-simple name", user_of("tim@ELSE.EXAMPLE", "RULE:[1:$1@$0]"))
  end)

  it("says what is wrong with a rule", function()
    assert.matches("this is not a rule: RULE:%[1%]", user_of("tim", "DEFAULT\nRULE:[1]"))
    assert.matches("cannot be read", user_of("tim", "RULE:[1:$1](*)"))
    assert.matches("has no %$2", user_of("tim@MILL.EXAMPLE", "RULE:[1:$2]"))
  end)
end)

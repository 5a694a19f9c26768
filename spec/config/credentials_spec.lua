local credentials = require("heddle.hadoop.credentials")
local refusal = require("heddle.util.refusal")

local TOKEN = { kind = "K", identifier = "id", password = "pw", service = "" }
local ENCODED_TOKEN = "\0\2id\2pw\1K\0"
local BLANK_TOKEN, NO_KEYS = "\0\0\0\0\0", "\0"
local OTHER_TOKEN = "\2nn\0\0\4HDFS\2nn"

local function complaint(file)
  local ok, problem = refusal.catch(credentials.check, file)
  assert.is_false(ok)
  assert.equal("invalid", problem.kind)
  return problem.message
end

describe("a master's credentials", function()
  it("get their first token", function()
    assert.equal("HDTS\0\1" .. ENCODED_TOKEN .. NO_KEYS, credentials.add(nil, TOKEN))
  end)

  it("keep their tokens when the count needs another byte", function()
    local rest = OTHER_TOKEN:rep(127) .. NO_KEYS
    local extended = credentials.add("HDTS\0\127" .. rest, TOKEN)
    assert.equal("HDTS\0\143\128" .. ENCODED_TOKEN .. rest, extended)
    assert.has_no_error(function()
      credentials.check(extended)
    end)
  end)

  it("lose the token of the master that submitted them, under whatever name", function()
    for _, name in ipairs({ "\0", "\1K" }) do
      local inherited = "HDTS\0\2" .. name .. "\3old\2pw\1K\2rm" .. OTHER_TOKEN .. NO_KEYS
      assert.equal(
        "HDTS\0\2" .. ENCODED_TOKEN .. OTHER_TOKEN .. NO_KEYS,
        credentials.add(inherited, TOKEN)
      )
    end
  end)

  it("are refused if they claim more tokens than they can hold", function()
    assert.matches("too short for the 16777215 tokens", complaint("HDTS\0\141\255\255\255\0"))
    assert.matches("too short for the 2 tokens", complaint("HDTS\0\2" .. BLANK_TOKEN .. NO_KEYS))
  end)

  it("are refused in another format, or with a count that is cut short or negative", function()
    for _, file in ipairs({ "HDTS\1\0\0", "HDTS\0", "HDTS\0\142\1", "HDTS\0\255\0" }) do
      assert.matches("not in Hadoop's Writable format", complaint(file))
    end
  end)
end)

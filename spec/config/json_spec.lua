local json = require("heddle.util.json")

local function complaint(source)
  local value, problem = json.decode(source)
  assert.is_nil(value)
  return problem
end

describe("JSON", function()
  it("is read with every kind of value and escape", function()
    assert.same(
      { a = { 1, -2500, 0.01, true, false, {}, {} }, [""] = 'é😀\n"\\/,:]' },
      json.decode([[{"a":[1,-2.5e3,1E-2,true,false,{},[] ],"":"\u00e9\ud83d\ude00\n\"\\\/,:]"}]])
    )
    assert.equal("alone", json.decode(' "alone" '))
    assert.same({}, { json.decode("null") })
  end)

  it("may have comments, a last comma, CRLF and a byte order mark", function()
    local source = '\239\187\191// "a\r\n{ "a" /* ] */ : [1, 2,],\r\n} // the end'
    assert.same({ a = { 1, 2 } }, json.decode(source))
  end)

  it("is refused where its punctuation would change what it says", function()
    for source, expected in pairs({
      ['{\n"share": 1,5}'] = "expected a name in double quotes at line 2",
      ["[\n1 000]"] = "expected ',' or ']' at line 2",
      ["[1e5.5]"] = "expected ',' or ']' at line 1",
      ['["a": 1]'] = "expected ',' or ']' at line 1",
      ['{"a" 1}'] = "expected ':' after the name at line 1",
      ['{"a", "b"}'] = "expected ':' after the name at line 1",
      ['{"a": 1\n"b": 2}'] = "expected ',' or '}' at line 2",
      ['\n\n"C:\\data"'] = "a backslash that starts no escape must be doubled at line 3",
      ["{}\n{}"] = "more text after the value at line 2",
    }) do
      assert.equal(expected, complaint(source))
    end
  end)

  it("names a line when it is cut short", function()
    assert.matches("unterminated array at line 2", complaint('{"a":\n[1,'))
    assert.matches("reached the end.* at line 1", complaint(""))
  end)

  it("may nest deeply, but not without end", function()
    local value, depth = json.decode(("["):rep(1500) .. ("]"):rep(1500)), 0
    while value do
      value, depth = value[1], depth + 1
    end
    assert.equal(1500, depth)
    assert.matches("nested too deeply .* line 1", complaint(("["):rep(100000)))
  end)
end)

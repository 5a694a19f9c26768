local json = require("heddle.util.json")

local function complaint(source)
  local value, problem = json.decode(source)
  assert.is_nil(value)
  return problem
end

local function assert_unwritable(expected, value)
  assert.error_matches(function()
    json.encode(value)
  end, expected)
end

local function nested(depth)
  return ("["):rep(depth) .. ("]"):rep(depth)
end

describe("reading JSON", function()
  it("takes every kind of value and escape", function()
    assert.same(
      { a = { 1, -2500, 0.01, true, false, {}, {} }, [""] = 'é😀\n"\\/,:]' },
      json.decode([[{"a":[1,-2.5e3,1E-2,true,false,{},[] ],"":"\u00e9\ud83d\ude00\n\"\\\/,:]"}]])
    )
    assert.equal("alone", json.decode(' "alone" '))
    assert.equal(12, json.decode("12 // a dozen"))
    assert.is_false(json.decode("false"))
    assert.same({}, { json.decode("null") })
  end)

  it("leaves a hole for null, keeps the last of a name, and rounds a huge integer", function()
    assert.same({ a = { 1, nil, 3 } }, json.decode('{"a": [1, null, 3], "b": null}'))
    assert.same({ {}, {}, nil, 4, {} }, json.decode("[{}, {}, null, 4, {}]"))
    assert.same({ a = 2 }, json.decode('{"a": 1, "a": 2}'))
    assert.same({ 2 ^ 63, 1e30 }, json.decode("[9223372036854775807, 1" .. ("0"):rep(30) .. "]"))
  end)

  it("allows comments, a last comma, CRLF and a byte order mark", function()
    local source = '\239\187\191// "a\r\n{ "a" /* ] */ : [1, 2, /* 3 */],\r\n} // the end'
    assert.same({ a = { 1, 2 } }, json.decode(source))
    assert.same({ {}, {} }, json.decode("[{}, /* , */ {},]"))
  end)

  it("leaves those alone within a string", function()
    assert.same(
      { "a//b /* c */ ,]", "\\", '",}', "\u{FEFF}" },
      json.decode('["a//b /* c */ ,]", "\\\\", "\\",}", "\u{FEFF}"]')
    )
  end)

  it("names the cause and the line of a mistake", function()
    for source, expected in pairs({
      ['{\n"share": 1,5}'] = "expected a name in double quotes at line 2 near '5'",
      ["[\n1 2]"] = "expected ',' or ']' at line 2 near '2'",
      ['["a": 1]'] = "expected ',' or ']' at line 1 near ':'",
      ['{"a" 1}'] = "':' expected at line 1 near '1'",
      ['/*\n*/{"a": 1 /*\n*/\n"é": 2}'] = "expected ',' or '}' at line 4 near '\"é\"'",
      ['\n\n"C:\\data"'] = "a backslash that starts no escape must be doubled at line 3 near '\"C:\\d'",
      ["{}\n{}"] = "more text after the value at line 2",
      ["[,]"] = "unexpected token at line 1 near ','",
      ["[{},\n{},,]"] = "unexpected token at line 2 near ']'",
      ["[{},\n{},\n{} {}]"] = "expected ',' or ']' at line 3 near '{'",
      ["[1/**/2]"] = "expected ',' or ']' at line 1 near '2'",
      ["[\n/* 1]"] = "invalid token at line 2 near '/'",
      ['["a\nb"]'] = "unexpected newline at line 1 near '\"a'",
      ["[1\0]"] = "expected ',' or ']' at line 1 near '?'",
      ["[1e999]"] = "real number overflow at line 1 near '1e999'",
      ['{"a":\n[1,'] = "expected ',' or ']' at line 2 near end of file",
      [""] = "unexpected token at line 1 near end of file",
    }) do
      assert.equal(expected, complaint(source))
    end
  end)

  it("nests deeply, but not without end", function()
    assert.equal(nested(2048), json.encode(json.decode(nested(2048))))
    assert.matches("nested too deeply at line 1", complaint(nested(2049)))
    assert.matches("nested too deeply at line 1", complaint(("["):rep(1e7)))
    assert_unwritable("nested too deeply", { (json.decode(nested(2048))) })
  end)

  it("hands over the items of a long list one by one", function()
    local source, seen = '{"list": [{"n": 1}, {"n": 2}, {"n": 3}], "more": true}', {}
    local rest = json.decode_streaming(source, source:match("%[()"), function(item)
      table.insert(seen, item.n)
    end)
    assert.same({ 1, 2 }, seen)
    assert.same({ list = { { n = 3 } }, more = true }, rest)
  end)

  it("is measured without its indentation and the contents of its strings", function()
    assert.same({ 10, 2 }, { json.measure('{\n  "[[[": [\n    "\\n",1\n  ]\n}') })
    assert.is_nil(json.measure("[] // a comment"))
  end)
end)

describe("writing JSON", function()
  it("sorts the keys", function()
    local value = { b = 1, ["é"] = 2, a = { z = true, y = false }, ab = 3, [10] = 4 }
    assert.equal('{"10":4,"a":{"y":false,"z":true},"ab":3,"b":1,"é":2}', json.encode(value))
    assert.equal('{\n  "a":[\n    1\n  ],\n  "b":2\n}', json.encode({ b = 2, a = { 1 } }, true))
  end)

  it("gives whole numbers in full, fractions in short, and null for the rest", function()
    assert.equal(
      "[0,-7,1767225600000,9007199254740992,-9007199254740992,1e20]",
      json.encode({ 0, -7, 1767225600000, 2 ^ 53, -2 ^ 53, 1e20 })
    )
    assert.equal(
      "[0.1,0.3,0.33333333333333,3,1767225600.125]",
      json.encode({ 0.1, 0.1 + 0.2, 1 / 3, 3 + 2 ^ -51, 1767225600.125 })
    )
    assert.equal("[null,null,null]", json.encode({ 0 / 0, math.huge, -math.huge }))
  end)

  it("tells lists from objects", function()
    assert.equal("[[],{},[1]]", json.encode({ {}, json.object({}), json.object({ 1 }) }))
    assert.equal("[1,null,3]", json.encode({ 1, nil, 3 }))
    assert.equal('{"1000000000":1}', json.encode({ [1e9] = 1 }))
    assert.equal('{"0":1,"1.5":2}', json.encode({ [0] = 1, [1.5] = 2 }))
    assert.equal('{"n":2}', json.encode({ n = 2 }))
  end)

  it("takes a value that is not a table", function()
    assert.same({ "null", '"a"', "1" }, { json.encode(nil), json.encode("a"), json.encode(1) })
  end)

  it("escapes what would control a terminal", function()
    assert.equal('"\\u001B\\u009b\\u202e£…"', json.encode("\27\u{9B}\u{202E}£…"))
  end)

  it("refuses what JSON cannot say", function()
    local cycle, shared = { {} }, {}
    cycle[1].back = cycle
    assert_unwritable("contains itself", cycle)
    assert.equal("[[],[]]", json.encode({ shared, shared }))
    assert_unwritable("type 'cdata' is not supported", { id = require("ffi").new("int64_t", 1) })
    assert_unwritable("type 'function' is not supported", { print })
    assert_unwritable("type 'boolean' is not supported as a key", { [true] = 1 })
    assert_unwritable("two keys .* the same name", { "a", ["1"] = "b" })
  end)

  it("holds one deferred value at a time", function()
    local made, list = setmetatable({}, { __mode = "k" }), {}
    for index = 1, 3 do
      list[index] = json.deferred(function()
        collectgarbage()
        assert.is_nil(next(made))
        local item = { index = index }
        made[item] = true
        return item
      end)
    end
    assert.equal('{"a":[{"index":1},{"index":2},{"index":3}]}', json.encode({ a = list }))
  end)

  it("takes a table's own text, and mistakes no string for such a table", function()
    local long = setmetatable({}, {
      __tojson = function()
        return "9223372036854775807"
      end,
    })
    assert.equal(
      '["\\u00011","\127ab1",9223372036854775807]',
      json.encode({ "\0011", "\127ab1", long })
    )
  end)
end)

describe("bytes that are not text", function()
  it("are read as release 89c5a34 wrote them, in its documents and requests", function()
    local written = '{\n  "k\\u0000\255":["r\233sum\233","\\u0000\\u007f\\u0085","\237\160\128"]\n}'
    assert.same(
      { ["k\0\255"] = { "r\233sum\233", "\0\127\u{85}", "\237\160\128" } },
      json.decode(written)
    )
  end)

  it("are written as they are, which that release reads", function()
    assert.equal('{"\233":"\255\\u0000"}', json.encode_bytes({ ["\233"] = "\255\0" }))
  end)

  it("all come back, in names and in values", function()
    local bytes = "\\u0000\\u007f\127aa\\\255"
    for byte = 0, 255 do
      bytes = bytes .. string.char(byte)
    end
    local value = { [bytes] = bytes:rep(50), [bytes .. "\0"] = 1 }
    assert.same(value, json.decode(json.encode_bytes(value)))
  end)
end)

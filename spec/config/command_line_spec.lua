local cli = require("heddle.cli")
local examples = require("heddle.cli.examples")
local text = require("heddle.util.text")

local function words_of(line)
  local words = {}
  for word in line:gsub("%b''", "quoted"):gmatch("%S+") do
    table.insert(words, word)
  end
  return words
end

describe("the command line", function()
  it("has an example of each command, which is in its help and which it accepts", function()
    local parser, count = cli.make_parser(), 0
    cli.each_command(parser, function(command, name)
      count = count + 1
      assert.matches("heddle " .. name, command:get_help():match("Example:.*"), 1, true)
      local accepted, complaint = parser:pparse(words_of(examples[name]))
      assert.is_true(accepted, ("%s: %s"):format(name, complaint))
    end)
    assert.equal(#text.sorted_keys(examples), count)
  end)

  it("reads sizes as people write them", function()
    local sizes =
      { ["512"] = 512, ["512m"] = 512, ["4G"] = 4096, ["1.5GiB"] = 1536, ["2 TB"] = 2 ^ 21 }
    for written, megabytes in pairs(sizes) do
      assert.equal(megabytes, text.megabytes(written))
    end
    for _, written in ipairs({ "", "G", "1.5", "4B", "4K", "1..5G", "4GG" }) do
      assert.is_nil(text.megabytes(written), written)
    end
  end)
end)

-- Writes a target's first inputs, and the dictionary of words that libFuzzer could not guess,
-- because it sees no comparison that Lua or a library makes.
-- Usage: heddle lua spec/fuzz/write_seeds.lua TARGET CORPUS DICTIONARY
local files = require("heddle.util.files")

local target, corpus, dictionary = ...
local seeds = dofile(("spec/fuzz/seeds/%s.lua"):format(target))

local function escape(character)
  return ("\\x%02x"):format(character:byte())
end

files.make_directory(corpus)
for name, input in pairs(seeds.inputs) do
  files.write(("%s/seed-%s"):format(corpus, name), input)
end

local lines = {}
for index, word in ipairs(seeds.words) do
  lines[index] = ('"%s"\n'):format((word:gsub("%W", escape)))
end
files.write(dictionary, table.concat(lines))

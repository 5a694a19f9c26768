-- Fails under a LuaJIT whose compiled code overlooks that a table has grown.
local list = {}
local alias = list
local wrong = 0
for count = 1, 1000 do
  alias[count] = true
  wrong = wrong + (count - #list)
end
assert(wrong == 0, "a table's length was stale")

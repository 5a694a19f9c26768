--- Sorts a list of any length without holding up the manager, which `table.sort` would.
local ANY = -1
local STEPS_PER_ITEM = 2

--- Returns a new list, with the lowest key first.
---@generic T
---@param items T[]
---@param key_of fun(item: T): number, number # A key, and a tie that no two share.
---@return T[]
return function(items, key_of)
  if not items[2] then
    return items
  end
  local line, sorted = heddle.line(), {}
  for _, item in ipairs(items) do
    line:put(item, ANY, key_of(item))
    heddle.yield(STEPS_PER_ITEM)
  end
  for index = 1, #items do
    sorted[index] = line:first()
    line:put(sorted[index], 0, 0, 0)
    heddle.yield(STEPS_PER_ITEM)
  end
  return sorted
end

--- Values by whole number, in pages. Growing one table of a million would stall the loop, and so
--- would the collector, which goes through a table in one step.
local text = require("heddle.util.text")

---@class heddle.PagedTable
---@field private pages table<integer, table> # Each has a count beside its values.
local PagedTable = {}
PagedTable.__index = PagedTable

local PAGE_SIZE = 1024

---@return heddle.PagedTable
function PagedTable.new()
  return setmetatable({ pages = {} }, PagedTable)
end

---@param number integer
---@return any
function PagedTable:get(number)
  local page = self.pages[math.floor(number / PAGE_SIZE)]
  return page and page[number % PAGE_SIZE]
end

---@param number integer
---@param value any
function PagedTable:set(number, value)
  local page_number, index = math.floor(number / PAGE_SIZE), number % PAGE_SIZE
  local page = self.pages[page_number] or { count = 0 }
  page.count = page.count + (value and 1 or 0) - (page[index] and 1 or 0)
  page[index] = value
  self.pages[page_number] = page.count > 0 and page or nil
end

--- In the order of their numbers.
---@return any[]
function PagedTable:values()
  local values, count = {}, 0
  for _, page_number in ipairs(text.sorted_keys(self.pages)) do
    local page = self.pages[page_number]
    for index = 0, PAGE_SIZE - 1 do
      if page[index] then
        count = count + 1
        values[count] = page[index]
      end
    end
  end
  return values
end

return PagedTable

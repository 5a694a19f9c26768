--- A queue whose ends take constant time, however long it is.
local PagedTable = require("heddle.util.paged_table")

---@class heddle.Fifo
---@field length integer
---@field private taken integer
---@field private items heddle.PagedTable
local Fifo = {}
Fifo.__index = Fifo

---@return heddle.Fifo
function Fifo.new()
  return setmetatable({ length = 0, taken = 0, items = PagedTable.new() }, Fifo)
end

---@param item any
function Fifo:push(item)
  self.items:set(self.taken + self.length, item)
  self.length = self.length + 1
end

---@return any
function Fifo:first()
  return self.items:get(self.taken)
end

--- It must not be empty.
---@return any
function Fifo:pop()
  local item = self:first()
  self.items:set(self.taken, nil)
  self.taken, self.length = self.taken + 1, self.length - 1
  return item
end

return Fifo

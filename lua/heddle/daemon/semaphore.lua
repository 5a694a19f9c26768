--- Lets only so much be done at once. Fibers beyond that wait, in the order that they came.
local Fifo = require("heddle.util.fifo")
local refusal = require("heddle.util.refusal")

---@class heddle.Semaphore
---@field in_use number
---@field private limit number
---@field private fibers heddle.Fibers
---@field private waiting heddle.Fifo
local Semaphore = {}
Semaphore.__index = Semaphore

---@param fibers heddle.Fibers
---@param limit number # The last to come in may take it past this.
---@return heddle.Semaphore
function Semaphore.new(fibers, limit)
  return setmetatable(
    { fibers = fibers, limit = limit, in_use = 0, waiting = Fifo.new() },
    Semaphore
  )
end

--- Calls an action in its turn, and passes on its first three results.
---@param action function
---@param weight? number
---@return any, any, any
function Semaphore:run(action, weight)
  weight = weight or 1
  if self.in_use < self.limit then
    self.in_use = self.in_use + weight
  else
    self.fibers:await(function(ticket)
      self.waiting:push({ ticket = ticket, weight = weight })
    end)
  end
  local ok, first, second, third = refusal.catch(action)
  self.in_use = self.in_use - weight
  while self.in_use < self.limit and self.waiting:first() do
    local waiter = self.waiting:pop()
    self.in_use = self.in_use + waiter.weight
    self.fibers:wake(waiter.ticket, 0)
  end
  if not ok then
    error(first)
  end
  return first, second, third
end

return Semaphore

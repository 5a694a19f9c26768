--- Each event is handled in a coroutine, so that a handler can wait for a node, a lookup or a timer
--- while the loop goes on. Anything may have changed by the time that it wakes.
local C = require("heddle.native").C
local ffi = require("ffi")
local log = require("heddle.util.log")
local refusal = require("heddle.util.refusal")
local Semaphore = require("heddle.daemon.semaphore")

---@class heddle.Fibers: heddle.Clock
---@field private core any
---@field private waiting table<integer, thread> # By ticket.
---@field private tickets integer
local Fibers = {}
Fibers.__index = Fibers

---@param core any # The struct manager.
---@return heddle.Fibers
function Fibers.new(core)
  local self = setmetatable({ core = core, waiting = {}, tickets = 0 }, Fibers)
  function self.pause()
    self:sleep(1)
  end
  return self
end

--- Milliseconds that never jump, for a deadline that is neither shown nor stored.
---@return number
function Fibers:steady_time()
  return tonumber(C.manager_steady_time(self.core)) --[[@as number]]
end

---@param limit number
---@return heddle.Semaphore
function Fibers:semaphore(limit)
  return Semaphore.new(self, limit)
end

---@param action function
function Fibers:spawn(action, ...) -- luacheck: no self
  coroutine.wrap(function(...)
    local ok, problem = refusal.catch(action, ...)
    if not ok then
      log.warn("%s", problem.message)
    end
  end)(...)
end

---@return integer
function Fibers:new_ticket()
  self.tickets = self.tickets + 1
  return self.tickets
end

---@param ticket integer
---@return integer code # An enum answer.
---@return string text
function Fibers:await_ticket(ticket)
  self.waiting[ticket] = coroutine.running()
  return coroutine.yield()
end

--- Starts a call, and waits for the answer with its ticket.
---@param start fun(ticket: integer)
---@return integer code
---@return string text
function Fibers:await(start)
  local ticket = self:new_ticket()
  start(ticket)
  return self:await_ticket(ticket)
end

--- Only the first answer to a ticket counts.
---@param ticket integer
---@param code? integer
---@param text? string
function Fibers:answer(ticket, code, text)
  local fiber = self.waiting[ticket]
  self.waiting[ticket] = nil
  if fiber then
    assert(coroutine.resume(fiber, code, text))
  end
end

--- Call this between identifying a caller and working for it. If a name had to be looked up, the
--- fiber is now in an event that nobody pays for, and the caller may have run into debt meanwhile.
---@param quota any # A struct quota.
function Fibers:work_for(quota)
  local debt = C.quota_check_debt(quota)
  if debt ~= nil then
    refusal.raise_as("throttled", "%s", ffi.string(debt))
  end
  C.manager_charge_event(self.core, quota)
end

---@param ticket integer
---@param after_ms integer
function Fibers:wake(ticket, after_ms)
  C.manager_wake_after(self.core, after_ms, ticket)
end

--- With 0, it waits until the events that have come are handled.
---@param milliseconds integer
function Fibers:sleep(milliseconds)
  local ticket = self:new_ticket()
  self:wake(ticket, milliseconds)
  self:await_ticket(ticket)
end

--- Waits until somebody calls `notify` on these watchers, or for this long.
---@param watchers table<integer, boolean>
---@param milliseconds integer
function Fibers:watch(watchers, milliseconds)
  local own
  self:await(function(ticket)
    own, watchers[ticket] = ticket, true
    self:wake(ticket, milliseconds)
  end)
  watchers[own] = nil
end

--- The watchers wake once the current event has been handled.
---@param watchers table<integer, boolean>
function Fibers:notify(watchers)
  for ticket in pairs(watchers) do
    watchers[ticket] = nil
    self:wake(ticket, 0)
  end
end

return Fibers

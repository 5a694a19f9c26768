--- Each event is handled in a coroutine, so that a handler can wait for a node, a lookup or a timer
--- while the loop goes on. Anything may have changed by the time that it wakes.
local C = require("heddle.native").C
local ffi = require("ffi")
local log = require("heddle.util.log")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")

local fibers = {}

local waiting, tickets = {}, 0

---@param action function
function fibers.spawn(action, ...)
  coroutine.wrap(function(...)
    local ok, problem = refusal.catch(action, ...)
    if not ok then
      log.warn("%s", problem.message)
    end
  end)(...)
end

---@return integer
function fibers.new_ticket()
  tickets = tickets + 1
  return tickets
end

---@param ticket integer
---@return integer code # An enum answer.
---@return string text
function fibers.await_ticket(ticket)
  waiting[ticket] = coroutine.running()
  return coroutine.yield()
end

--- Starts an errand, and waits for the answer with its ticket.
---@param start fun(ticket: integer)
---@return integer code
---@return string text
function fibers.await(start)
  local ticket = fibers.new_ticket()
  start(ticket)
  return fibers.await_ticket(ticket)
end

--- Only the first answer to a ticket counts.
---@param ticket integer
---@param code? integer
---@param text? string
function fibers.answer(ticket, code, text)
  local fiber = waiting[ticket]
  waiting[ticket] = nil
  if fiber then
    assert(coroutine.resume(fiber, code, text))
  end
end

---@param what integer # An enum lookup.
---@param key string
---@return string?
function fibers.look_up(what, key)
  local code, found = fibers.await(function(ticket)
    C.manager_look_up(server.manager, what, key, ticket)
  end)
  return code == C.ANSWER_GIVEN and found or nil
end

--- Call this between identifying a caller and working for it. If a name had to be looked up, the
--- fiber is now in an event that nobody pays for, and the caller may have run into debt meanwhile.
---@param quota any # A struct quota.
function fibers.work_for(quota)
  local debt = C.quota_check_debt(quota)
  if debt ~= nil then
    refusal.raise_as("throttled", "%s", ffi.string(debt))
  end
  C.manager_charge_event(server.manager, quota)
end

--- Waits until somebody calls `notify` on these watchers, or for this long.
---@param watchers table<integer, boolean>
---@param milliseconds integer
function fibers.watch(watchers, milliseconds)
  local own
  fibers.await(function(ticket)
    own, watchers[ticket] = ticket, true
    C.manager_wake_after(server.manager, milliseconds, ticket)
  end)
  watchers[own] = nil
end

--- The watchers wake once the current event has been handled.
---@param watchers table<integer, boolean>
function fibers.notify(watchers)
  for ticket in pairs(watchers) do
    watchers[ticket] = nil
    C.manager_wake_after(server.manager, 0, ticket)
  end
end

return fibers

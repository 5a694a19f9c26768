--- Each task that is being started has its own copy of its job's launch, until its node answers. So
--- that a large launch is not multiplied by the size of the cluster, a user's starts take turns.
local C = require("heddle.native").C
local Fifo = require("heddle.util.fifo")
local fibers = require("heddle.daemon.fibers")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")

local starts = {}

local MOST_BYTES_UNDER_WAY = 64 * 2 ^ 20

--- Of users with a start under way.
---@type table<string, {bytes: number, waiting: heddle.Fifo}>
local by_user = {}

--- Calls `start` once the user has room for so many bytes.
---@param user string
---@param bytes integer
---@param start fun()
function starts.in_turn(user, bytes, start)
  local own = by_user[user] or { bytes = 0, waiting = Fifo.new() }
  by_user[user] = own
  if own.bytes < MOST_BYTES_UNDER_WAY then
    own.bytes = own.bytes + bytes
  else
    fibers.await(function(ticket)
      own.waiting:push({ ticket = ticket, bytes = bytes })
    end)
  end
  local ok, problem = refusal.catch(start)
  own.bytes = own.bytes - bytes
  while own.bytes < MOST_BYTES_UNDER_WAY and own.waiting:first() do
    local waiter = own.waiting:pop()
    own.bytes = own.bytes + waiter.bytes
    C.manager_wake_after(server.manager, 0, waiter.ticket)
  end
  by_user[user] = own.bytes > 0 and own or nil
  if not ok then
    error(problem)
  end
end

return starts

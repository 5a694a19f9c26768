--- Lets only so many fibers do something at once. The rest wait, in the order that they came.
local C = require("heddle.native").C
local fibers = require("heddle.daemon.fibers")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")

---@param most integer
---@return fun(action: function, ...): any, any # Calls an action in its turn.
return function(most)
  local inside, waiting = 0, {}
  return function(action, ...)
    if inside < most then
      inside = inside + 1
    else
      fibers.await(function(ticket)
        table.insert(waiting, ticket)
      end)
    end
    local ok, first, second = refusal.catch(action, ...)
    if waiting[1] then
      C.manager_wake_after(server.manager, 0, table.remove(waiting, 1))
    else
      inside = inside - 1
    end
    if not ok then
      error(first)
    end
    return first, second
  end
end

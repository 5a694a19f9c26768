--- A reload from one of YARN's schedulers to the other must find a queue for every application.
local handover = {}

local MOST_NAMED = 20

local FILES = { capacity = "capacity-scheduler.xml", fair = "fair-scheduler.xml" }

--- Which scheduler described these queues. Only the FairScheduler's have a `policy`.
---@param previous heddle.Queue[]
---@return "capacity"|"fair"
function handover.origin(previous)
  return previous[1] and previous[1].policy and "fair" or "capacity"
end

--- For the `inherit` hook.
---@param model queues.Model
---@param previous heddle.Queue[]
---@param successor "capacity"|"fair"
---@param stand_in fun(before: heddle.Queue): queues.Queue? # The leaf that has its applications, if that is not the queue itself.
---@return boolean
---@return string? reason
function handover.check(model, previous, successor, stand_in)
  local homeless = {}
  for _, before in ipairs(handover.origin(previous) ~= successor and previous or {}) do
    local leaf = before.leaf and before.apps > 0 and stand_in(before)
    for _, share in pairs(leaf and leaf.shares or {}) do
      for _, entry in ipairs(share.entries) do
        homeless[#homeless + 1] = model.entries[entry.app] == entry and entry or nil
      end
    end
  end
  if not homeless[1] then
    return true
  end
  table.sort(homeless, function(a, b)
    return a.number < b.number
  end)
  local named = {}
  for index = 1, math.min(#homeless, MOST_NAMED) do
    named[index] = ("%s in %s"):format(homeless[index].app.id, homeless[index].app.queue)
  end
  named[#named + 1] = #homeless > MOST_NAMED and ("%d more"):format(#homeless - MOST_NAMED) or nil
  local complaint =
    "%s has no leaf queue for %s; declare those queues, or move the applications first"
  return false, complaint:format(FILES[successor], table.concat(named, ", "))
end

return handover

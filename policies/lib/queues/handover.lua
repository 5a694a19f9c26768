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

--- The first entries of the applications in a leaf.
---@param model queues.Model
---@param leaf queues.Queue
---@param into queues.Entry[]
local function add_apps(model, leaf, into)
  for _, share in pairs(leaf.shares) do
    for _, entry in ipairs(share.entries) do
      into[#into + 1] = model.entries[entry.app] == entry and entry or nil
    end
  end
end

--- For the `inherit` hook. A rollback tells of no queue in use, and so is never refused.
---@param model queues.Model
---@param previous heddle.Queue[]
---@param successor "capacity"|"fair"
---@param is_stopgap fun(leaf: any, before: heddle.Queue?): boolean? # The leaf is there only because it has applications.
---@return boolean
---@return string? reason
function handover.check(model, previous, successor, is_stopgap)
  local in_use, homeless = {}, {}
  for _, before in ipairs(handover.origin(previous) ~= successor and previous or {}) do
    in_use[before.path] = before.apps > 0 and before or nil
  end
  for _, queue in ipairs(next(in_use) and model:queues() or {}) do
    if not queue.children and is_stopgap(queue, in_use[queue.path]) then
      add_apps(model, queue, homeless)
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

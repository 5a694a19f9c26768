--- What each queue would have if spare room were shared out by guarantee, among those who want it.
local amounts = require("capacity.amounts")
local partition = require("capacity.partition")

--- Queues with no guarantee share what nobody else wants.
local LEAST_WEIGHT = 1e-9

---@param queue capacity.Queue
---@param demands table<capacity.Queue, number> # Has what each leaf waits for, and gets what each queue could use.
---@return number
local function sum_demands(queue, demands)
  local sum = queue.children and 0 or amounts.size(queue.used) + (demands[queue] or 0)
  for _, child in ipairs(queue.children or {}) do
    sum = sum + sum_demands(child, demands)
  end
  demands[queue] = math.min(sum, amounts.size(queue.maximum))
  return demands[queue]
end

--- Those who want least for their guarantee are served first, and leave the rest to the others.
---@param queue capacity.Queue
---@param demands table<capacity.Queue, number>
---@param ideals table<capacity.Queue, number>
local function share_out(queue, demands, ideals)
  local children, left, weight_left = {}, ideals[queue], 0
  local function weight(child)
    return math.max(child.guarantee_size, LEAST_WEIGHT)
  end
  for index, child in ipairs(queue.children or {}) do
    children[index], weight_left = child, weight_left + weight(child)
  end
  table.sort(children, function(a, b)
    return demands[a] / weight(a) < demands[b] / weight(b)
  end)
  for _, child in ipairs(children) do
    ideals[child] =
      math.min(demands[child], left * weight(child) / math.max(weight_left, weight(child)))
    left, weight_left = left - ideals[child], weight_left - weight(child)
    share_out(child, demands, ideals)
  end
end

---@param root capacity.Queue
---@param waiting capacity.Entry[]
---@return table<capacity.Queue, number>
return function(root, waiting)
  local demands, ideals = {}, { [root] = root.guarantee_size }
  for _, entry in ipairs(waiting) do
    for _, ask in ipairs(entry.app.asks) do
      local count = ask.label == partition.label and ask.count or 0
      demands[entry.queue] = (demands[entry.queue] or 0) + amounts.size(ask.resources) * count
    end
  end
  sum_demands(root, demands)
  share_out(root, demands, ideals)
  return ideals
end

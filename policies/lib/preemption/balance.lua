--- What each share would have if spare room were shared out by guarantee, among those who want it.
local amounts = require("lib.queues.amounts")
local sorted = require("lib.preemption.sorted")

--- Queues with no guarantee share what nobody else wants.
local LEAST_WEIGHT = 1e-9

--- What a leaf holds and waits for. It stops counting at the leaf's maximum.
---@param leaf queues.Share
---@param most number
---@return number
local function demand_of(leaf, most)
  local sum, index = amounts.size(leaf.used, leaf.worth), 1
  while leaf.waiting > 0 and leaf.entries[index] and sum < most do
    local entry = leaf.entries[index]
    for _, ask in ipairs(entry.pending and entry.active and entry.app.asks or {}) do
      local count = ask.label == leaf.label and ask.count or 0
      sum = sum + amounts.size(ask.resources, leaf.worth) * count
    end
    index = index + 1
    heddle.yield(entry.pending and 3 or 0.2)
  end
  return sum
end

---@param share queues.Share
---@param demands table<queues.Share, number> # Gets what each share could use.
---@return number
local function sum_demands(share, demands)
  local most = amounts.size(share.maximum, share.worth)
  local sum = share.children and 0 or demand_of(share, most)
  for _, child in ipairs(share.children or {}) do
    sum = sum + sum_demands(child, demands)
  end
  demands[share] = math.min(sum, most)
  heddle.yield(1)
  return demands[share]
end

---@param share queues.Share
---@return number
local function weight(share)
  return math.max(share.guarantee_size, LEAST_WEIGHT)
end

--- Those who want least for their guarantee are served first, and leave the rest to the others.
---@param share queues.Share
---@param demands table<queues.Share, number>
---@param ideals table<queues.Share, number>
local function share_out(share, demands, ideals)
  local children, left, weight_left = {}, ideals[share], 0
  for _, child in ipairs(share.children or {}) do
    if (demands[child] or 0) > 0 then
      children[#children + 1], weight_left = child, weight_left + weight(child)
    end
  end
  children = sorted(children, function(child)
    return demands[child] / weight(child), child.queue.serial
  end)
  for _, child in ipairs(children) do
    ideals[child] =
      math.min(demands[child], left * weight(child) / math.max(weight_left, weight(child)))
    left, weight_left = left - ideals[child], weight_left - weight(child)
    share_out(child, demands, ideals)
  end
end

---@param root queues.Share
---@return table<queues.Share, number> # For those that hold or want something.
return function(root)
  local demands, ideals = {}, { [root] = root.guarantee_size }
  sum_demands(root, demands)
  share_out(root, demands, ideals)
  return ideals
end

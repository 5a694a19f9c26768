--- Arithmetic on resources, as the configured resource calculator does it: by memory alone, or by
--- whichever resource takes the largest share of the cluster.
local amounts = {}

local minimum = heddle.minimum_allocation
local memory_only = heddle.memory_only

---@type string[]
local custom = { unpack(heddle.resources, 3) }

--- The resources that limits apply to.
---@type string[]
amounts.counted = memory_only and { "memory" } or heddle.resources

--- What one unit of each resource is worth in memory, in the cluster as it is now.
local worth = {}

---@return heddle.Resources
function amounts.zero()
  local zero = { memory = 0, vcores = 0 }
  for _, name in ipairs(custom) do
    zero[name] = 0
  end
  return zero
end

---@param total heddle.Resources
function amounts.set_cluster(total)
  for _, name in ipairs(heddle.resources) do
    worth[name] = total[name] > 0 and total.memory / total[name] or 0
  end
end

---@param sum heddle.Resources
---@param part heddle.Resources
---@param sign integer
function amounts.add(sum, part, sign)
  sum.memory = sum.memory + part.memory * sign
  sum.vcores = sum.vcores + part.vcores * sign
  for index = 1, #custom do
    local name = custom[index]
    sum[name] = sum[name] + part[name] * sign
  end
end

--- One number by which amounts compare, in megabytes or their worth.
---@param amount heddle.Resources
---@return number
function amounts.size(amount)
  if memory_only then
    return amount.memory
  end
  local size = math.max(amount.memory, amount.vcores * worth.vcores)
  for index = 1, #custom do
    local name = custom[index]
    size = math.max(size, amount[name] * worth[name])
  end
  return size
end

--- Whether one amount is more than another. Between equal sizes, the lesser resource decides.
---@param amount heddle.Resources
---@param other heddle.Resources
---@return boolean
function amounts.exceeds(amount, other)
  local size, other_size = amounts.size(amount), amounts.size(other)
  if size ~= other_size or memory_only then
    return size > other_size
  end
  return math.min(amount.memory, amount.vcores * worth.vcores)
    > math.min(other.memory, other.vcores * worth.vcores)
end

--- The counted resource that gives `amount` its size.
---@param amount heddle.Resources
---@return string
function amounts.dominant(amount)
  local dominant = "memory"
  for _, name in ipairs(amounts.counted) do
    if amount[name] * worth[name] > amount[dominant] * worth[dominant] then
      dominant = name
    end
  end
  return dominant
end

--- The first counted resource in which `used` plus `more` would exceed `limit`.
---@param used heddle.Resources
---@param more heddle.Resources
---@param limit heddle.Resources
---@return string?
function amounts.excess(used, more, limit)
  if used.memory + more.memory > limit.memory then
    return "memory"
  elseif memory_only then
    return nil
  elseif used.vcores + more.vcores > limit.vcores then
    return "vcores"
  end
  for index = 1, #custom do
    local name = custom[index]
    if more[name] > 0 and used[name] + more[name] > limit[name] then
      return name
    end
  end
end

--- The least of a resource that is ever granted.
---@param name string
---@return number
function amounts.step(name)
  return math.max(minimum[name], 1)
end

--- Forgives the error of a percentage that binary fractions cannot hold.
---@param value number
---@param step number
---@return number
function amounts.round_down(value, step)
  return math.floor(value / step + 1e-9) * step
end

---@param name string
---@return string
function amounts.unit(name)
  return name == "memory" and "MB" or name
end

amounts.set_cluster(amounts.zero())

return amounts

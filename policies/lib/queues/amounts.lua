--- Arithmetic on resources, as the configured resource calculator does it: by memory alone, or by
--- whichever resource takes the largest share of the partition.
local amounts = {}

local minimum = heddle.minimum_allocation
local memory_only = heddle.memory_only

---@type string[]
local custom = { unpack(heddle.resources, 3) }

-- LuaJIT compiles short loops badly, so the busy functions take the first custom resource by itself.
-- Most clusters have no second.
local first_custom, has_more_custom = custom[1], custom[2] ~= nil

--- The resources that limits apply to.
---@type string[]
amounts.counted = memory_only and { "memory" } or heddle.resources

--- The resources that a node can run out of, the custom ones first.
---@type string[]
amounts.on_nodes = { unpack(custom) }
table.insert(amounts.on_nodes, "memory")
amounts.on_nodes[#amounts.on_nodes + 1] = not memory_only and "vcores" or nil

amounts.custom = custom

---@param name string
---@return boolean
function amounts.is_custom(name)
  return name ~= "memory" and name ~= "vcores"
end

---@return heddle.Resources
function amounts.zero()
  local zero = { memory = 0, vcores = 0 }
  for _, name in ipairs(custom) do
    zero[name] = 0
  end
  return zero
end

--- The same amount of every resource.
---@param amount number
---@return heddle.Resources
function amounts.all_at(amount)
  local all = amounts.zero()
  for name in pairs(all) do
    all[name] = amount
  end
  return all
end

--- Works out what one unit of each resource is worth in memory, in a partition of this size.
---@param worth table<string, number>
---@param total heddle.Resources
function amounts.set_worth(worth, total)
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
  if first_custom then
    sum[first_custom] = sum[first_custom] + part[first_custom] * sign
  end
  for index = 2, has_more_custom and #custom or 0 do
    local name = custom[index]
    sum[name] = sum[name] + part[name] * sign
  end
end

--- A new amount.
---@param amount heddle.Resources
---@param more heddle.Resources
---@return heddle.Resources
function amounts.sum(amount, more)
  local sum = amounts.zero()
  amounts.add(sum, amount, 1)
  amounts.add(sum, more, 1)
  return sum
end

--- One number by which amounts compare, in megabytes or their worth.
---@param amount heddle.Resources
---@param worth table<string, number>
---@return number
function amounts.size(amount, worth)
  if memory_only then
    return amount.memory
  end
  local size = math.max(amount.memory, amount.vcores * worth.vcores)
  if first_custom then
    size = math.max(size, amount[first_custom] * worth[first_custom])
  end
  for index = 2, has_more_custom and #custom or 0 do
    local name = custom[index]
    size = math.max(size, amount[name] * worth[name])
  end
  return size
end

--- Whether one amount is more than another. Between equal sizes, the lesser resource decides.
---@param amount heddle.Resources
---@param other heddle.Resources
---@param worth table<string, number>
---@return boolean
function amounts.exceeds(amount, other, worth)
  local size, other_size = amounts.size(amount, worth), amounts.size(other, worth)
  if size ~= other_size or memory_only then
    return size > other_size
  end
  return math.min(amount.memory, amount.vcores * worth.vcores)
    > math.min(other.memory, other.vcores * worth.vcores)
end

--- The counted resource that gives `amount` its size.
---@param amount heddle.Resources
---@param worth table<string, number>
---@return string
function amounts.dominant(amount, worth)
  local dominant = "memory"
  for _, name in ipairs(amounts.counted) do
    if amount[name] * worth[name] > amount[dominant] * worth[dominant] then
      dominant = name
    end
  end
  return dominant
end

---@param used heddle.Resources
---@param more heddle.Resources
---@param limit heddle.Resources
---@param index integer
---@return string?
local function custom_excess(used, more, limit, index)
  local name = custom[index]
  if not name or (more[name] > 0 and used[name] + more[name] > limit[name]) then
    return name
  end
  return custom_excess(used, more, limit, index + 1)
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
  return custom_excess(used, more, limit, 1)
end

--- The least of a resource that is ever granted.
---@param name string
---@return number
function amounts.step(name)
  return minimum[name] > 1 and minimum[name] or 1
end

--- Forgives the error of a percentage that binary fractions cannot hold.
---@param value number
---@param step number
---@return number
function amounts.round_down(value, step)
  return math.floor(value / step + 1e-9) * step
end

--- The nearest number that a 32-bit float can hold.
---@param number number
---@return number
function amounts.single_precision(number)
  local mantissa, exponent = math.frexp(number)
  return math.ldexp(math.floor(mantissa * 2 ^ 24 + 0.5), exponent - 24)
end

--- To six places, for reports.
---@param part number
---@param whole number
---@return number
function amounts.percent(part, whole)
  return whole > 0 and math.floor(part / whole * 1e8 + 0.5) / 1e6 or 0
end

---@param name string
---@return string
function amounts.unit(name)
  return name == "memory" and "MB" or name
end

return amounts

--- Amounts that change in steps over a stretch of time. Planning is done on these.
local amounts = require("lib.queues.amounts")

--- Step `i` lasts from `at[i]` to `at[i + 1]`, so `at` has one entry more than there are steps.
---@class reservation.Timeline
---@field at number[]
---@field levels number[][] # For each counted resource, its amount at each step.
local Timeline = {}
Timeline.__index = Timeline

local KINDS = #amounts.counted

--- Amounts by name, as a list in the order of the counted resources.
---@param by_name table<string, number>
---@param times? number
---@return number[]
function Timeline.vector(by_name, times)
  local vector = {}
  for kind, name in ipairs(amounts.counted) do
    vector[kind] = (by_name[name] or 0) * (times or 1)
  end
  return vector
end

--- It has no steps yet.
---@param from number
---@return reservation.Timeline
function Timeline.new(from)
  local levels = {}
  for kind = 1, KINDS do
    levels[kind] = {}
  end
  return setmetatable({ at = { from }, levels = levels }, Timeline)
end

--- The step that a time is in.
---@param time number
---@return integer
function Timeline:step_at(time)
  local low, high = 1, #self.at - 1
  while low < high do
    local middle = math.ceil((low + high) / 2)
    if self.at[middle] <= time then
      low = middle
    else
      high = middle - 1
    end
  end
  return low
end

--- Goes on until `to` like another, as that is `shift` later.
---@param other reservation.Timeline
---@param to number
---@param shift number
---@return reservation.Timeline
function Timeline:append(other, to, shift)
  local at, count = self.at, #self.at - 1
  if to <= at[count + 1] then
    return self
  end
  local first, last = other:step_at(at[count + 1] - shift), other:step_at(to - shift)
  last = other.at[last] == to - shift and last - 1 or last
  for kind, level in ipairs(self.levels) do
    table.move(other.levels[kind], first, last, count + 1, level)
  end
  for step = first + 1, last do
    at[count + 1 + step - first] = other.at[step] + shift
  end
  at[count + 2 + last - first] = to
  return self
end

--- Makes one step of neighbours that are the same. It changes in place.
---@return reservation.Timeline
function Timeline:simplify()
  local at, differs = self.at, {}
  for _, level in ipairs(self.levels) do
    for step = 1, #level do
      differs[step] = differs[step] or level[step] ~= level[step - 1]
    end
  end
  differs[#at] = true
  for _, list in ipairs({ at, unpack(self.levels) }) do
    local kept = 0
    for step = 1, #list do
      local value = list[step]
      list[step] = nil
      if differs[step] then
        kept = kept + 1
        list[kept] = value
      end
    end
  end
  return self
end

--- Combines it, over its own stretch, with another as that is `shift` later.
---@param other reservation.Timeline
---@param merge fun(own: number, others: number): number
---@param shift? number
---@return reservation.Timeline
function Timeline:combine(other, merge, shift)
  shift = shift or 0
  local result, first = Timeline.new(self.at[1]), other:step_at(self.at[1] + shift)
  local at, own_at, other_at = result.at, self.at, other.at
  for kind, level in ipairs(result.levels) do
    local own_level, other_level = self.levels[kind], other.levels[kind]
    local step, own, others, last = 0, 1, first, #own_level
    while own <= last do
      local own_end, others_end = own_at[own + 1], other_at[others + 1] - shift
      step = step + 1
      level[step], at[step + 1] =
        merge(own_level[own], other_level[others]), math.min(own_end, others_end)
      own = own_end <= others_end and own + 1 or own
      others = others_end <= own_end and others + 1 or others
    end
  end
  return result
end

--- The most that it has at each moment of a window, and of that window's repeats until `last`.
---@param from number
---@param to number
---@param period number
---@param last number
---@return reservation.Timeline
function Timeline:highest_of_repeats(from, to, period, last)
  local highest = Timeline.new(from):append(self, to, 0)
  for shift = period, last - from, period do
    highest = highest:combine(self, math.max, shift):simplify()
  end
  return highest
end

--- What is left of a capacity. It changes in place.
---@param capacity number[]
---@return reservation.Timeline
function Timeline:remainder(capacity)
  for kind, level in ipairs(self.levels) do
    for step = 1, #level do
      level[step] = capacity[kind] - level[step]
    end
  end
  return self
end

--- With time running backwards, so that the earliest is the latest.
---@return reservation.Timeline
function Timeline:mirrored()
  local steps = #self.at - 1
  local mirror = Timeline.new(-self.at[steps + 1])
  for step = 1, steps do
    mirror.at[step + 1] = -self.at[steps + 1 - step]
    for kind = 1, KINDS do
      mirror.levels[kind][step] = self.levels[kind][steps + 1 - step]
    end
  end
  return mirror
end

--- How many times a need goes into a step.
---@param step integer
---@param need number[]
---@return number
function Timeline:times(step, need)
  local times = math.huge
  for kind = 1, KINDS do
    if need[kind] > 0 then
      times = math.min(times, self.levels[kind][step] / need[kind])
    end
  end
  return times
end

--- The earliest start, from `from` on, at which a need fits for so long; and how many times it does.
---@param need number[]
---@param seconds number
---@param from number
---@return number? start
---@return integer? times
function Timeline:first_fit(need, seconds, from)
  local start, fewest = from, math.huge
  for step = self:step_at(from), #self.at - 1 do
    fewest = math.min(fewest, self:times(step, need))
    if fewest < 1 then
      start, fewest = math.max(self.at[step + 1], from), math.huge
    elseif self.at[step + 1] - start >= seconds then
      return start, math.floor(fewest)
    end
  end
end

--- Makes a step begin at this time, and returns it.
---@param time number
---@return integer
function Timeline:split(time)
  local step = self:step_at(time)
  if self.at[step] == time or self.at[step + 1] == time then
    return self.at[step] == time and step or step + 1
  end
  table.insert(self.at, step + 1, time)
  for _, level in ipairs(self.levels) do
    table.insert(level, step + 1, level[step])
  end
  return step + 1
end

---@param from number
---@param to number
---@param need number[]
---@param times number # Negative gives it back.
function Timeline:take(from, to, need, times)
  local first = self:split(from)
  local last = self:split(to) - 1
  for kind, level in ipairs(self.levels) do
    for step = first, last do
      level[step] = level[step] - need[kind] * times
    end
  end
end

--- The first time at which some amount is negative.
---@return number?
function Timeline:first_shortage()
  for step = 1, #self.at - 1 do
    for kind = 1, KINDS do
      if self.levels[kind][step] < 0 then
        return self.at[step]
      end
    end
  end
end

--- The largest mean of a resource over any window of this length.
---@param kind integer
---@param window number
---@return number
function Timeline:highest_mean(kind, window)
  local at, level, sums, highest = self.at, self.levels[kind], { 0 }, 0
  for step = 1, #level do
    sums[step + 1] = sums[step] + level[step] * (at[step + 1] - at[step])
  end
  local function sum_until(time)
    time = math.min(math.max(time, at[1]), at[#at])
    local step = self:step_at(time)
    return sums[step] + level[step] * (time - at[step])
  end
  for step, time in ipairs(at) do
    highest = math.max(
      highest,
      sum_until(time + window) - sums[step],
      sums[step] - sum_until(time - window)
    )
  end
  return highest / window
end

return Timeline

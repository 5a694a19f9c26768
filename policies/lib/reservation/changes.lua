--- A sum of many spans, kept as the changes at their ends, so that adding one costs next to nothing.
local Timeline = require("lib.reservation.timeline")

---@class reservation.Change
---@field time number
---@field [integer] number # For each counted resource.

---@class reservation.Changes
---@field list reservation.Change[] # Sorted. Some may have cancelled out.
---@field unsorted reservation.Change[] # Those that are not in it yet.
---@field by_time table<number, reservation.Change>
---@field edits integer # Since it was last tidied.
---@field sum reservation.Timeline # Of all time. It is reused, to spare the garbage collector.
---@field is_summed boolean
local Changes = {}
Changes.__index = Changes

--- With more new changes than this, sorting is quicker than inserting each.
local FEW = 50

---@return reservation.Changes
function Changes.new()
  return setmetatable(
    { list = {}, unsorted = {}, by_time = {}, edits = 0, sum = Timeline.new(-math.huge) },
    Changes
  )
end

---@param time number
---@param vector number[]
---@param sign integer
function Changes:note(time, vector, sign)
  local change = self.by_time[time]
  if not change then
    change = Timeline.vector({}) --[[@as reservation.Change]]
    change.time, self.by_time[time] = time, change
    table.insert(self.unsorted, change)
  end
  for kind, amount in ipairs(vector) do
    change[kind] = change[kind] + amount * sign
  end
end

---@param from number
---@param to number
---@param vector number[]
---@param sign integer
function Changes:add(from, to, vector, sign)
  self:note(from, vector, sign)
  self:note(to, vector, -sign)
  self.edits, self.is_summed = self.edits + 1, false
end

--- Sorts them all, and forgets those that have cancelled out.
function Changes:tidy()
  local times = {}
  for time, change in pairs(self.by_time) do
    if math.max(unpack(change)) == 0 and math.min(unpack(change)) == 0 then
      self.by_time[time] = nil
    else
      table.insert(times, time)
    end
  end
  table.sort(times)
  self.is_summed = false
  self.list, self.edits, self.sum = {}, 0, Timeline.new(-math.huge)
  for index, time in ipairs(times) do
    self.list[index] = self.by_time[time]
  end
end

---@return reservation.Change[]
function Changes:sorted()
  if #self.unsorted > FEW or self.edits > 2 * #self.list + FEW then
    self:tidy()
  else
    local list = self.list
    for _, change in ipairs(self.unsorted) do
      local position = #list + 1
      while position > 1 and list[position - 1].time > change.time do
        list[position], position = list[position - 1], position - 1
      end
      list[position] = change
    end
  end
  self.unsorted = {}
  return self.list
end

--- It must not be changed.
---@return reservation.Timeline
function Changes:timeline()
  if self.is_summed then
    return self.sum
  end
  local list = self:sorted()
  local sum = self.sum
  for index = 1, #list do
    sum.at[index + 1] = list[index].time
  end
  sum.at[#list + 2] = math.huge
  for kind, level in ipairs(sum.levels) do
    level[1] = 0
    for index = 1, #list do
      level[index + 1] = level[index] + list[index][kind]
    end
  end
  self.is_summed = true
  return sum
end

return Changes

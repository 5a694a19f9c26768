--- A sum of many spans, kept as the changes at their ends, so that adding one costs next to nothing.
local Timeline = require("reservation.timeline")

---@class reservation.Changes
---@field times number[] # Sorted. Some may have no change any more.
---@field unsorted number[] # Times that are not among those yet.
---@field by_time table<number, number[]>
---@field spans integer
local Changes = {}
Changes.__index = Changes

--- With more new times than this, sorting is quicker than inserting each.
local FEW = 50

---@return reservation.Changes
function Changes.new()
  return setmetatable({ times = {}, unsorted = {}, by_time = {}, spans = 0 }, Changes)
end

---@param time number
---@param vector number[]
---@param sign integer
function Changes:note(time, vector, sign)
  local change = self.by_time[time]
  if not change then
    change = Timeline.vector({})
    self.by_time[time] = change
    table.insert(self.unsorted, time)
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
  self.spans = self.spans + 1
end

--- Also forgets the times whose changes have cancelled out.
function Changes:sort_all()
  self.times, self.spans = {}, 0
  for time, change in pairs(self.by_time) do
    if math.max(unpack(change)) == 0 and math.min(unpack(change)) == 0 then
      self.by_time[time] = nil
    else
      table.insert(self.times, time)
    end
  end
  table.sort(self.times)
end

--- The times of its changes, in order.
---@return number[]
function Changes:sorted()
  if #self.unsorted > FEW or self.spans > #self.times + FEW then
    self:sort_all()
  else
    for _, time in ipairs(self.unsorted) do
      local position = #self.times + 1
      while position > 1 and self.times[position - 1] > time do
        position = position - 1
      end
      table.insert(self.times, position, time)
    end
  end
  self.unsorted = {}
  return self.times
end

--- Extends a timeline to `to`, with these changes as they are `shift` later.
---@param timeline reservation.Timeline
---@param to number
---@param shift number
function Changes:draw(timeline, to, shift)
  local level, from = Timeline.vector({}), timeline.at[#timeline.at]
  for _, time in ipairs(self:sorted()) do
    if time + shift >= to then
      break
    elseif time + shift > from then
      timeline:extend(time + shift, level)
    end
    local change = self.by_time[time]
    for kind = 1, #level do
      level[kind] = level[kind] + change[kind]
    end
  end
  timeline:extend(to, level)
end

return Changes

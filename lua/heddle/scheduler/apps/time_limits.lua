--- Applications each of whose containers may run only for so long.
local C = require("heddle.native").C
local line = require("heddle.policy.line")

---@class heddle.TimeLimits
---@field private scheduler heddle.HostScheduler
---@field private running heddle.Line # Of records, by when their oldest containers are due.
---@field private due table<heddle.AppRecord, number>
---@field private is_storing table<heddle.AppRecord, boolean> # These are out of line meanwhile.
local TimeLimits = {}
TimeLimits.__index = TimeLimits

local MOST_APPS_A_TICK, RECHECK_MS = 1000, 1000

---@param scheduler heddle.HostScheduler
---@return heddle.TimeLimits
function TimeLimits.new(scheduler)
  local fields = { scheduler = scheduler, running = line(), due = {}, is_storing = {} }
  return setmetatable(fields, TimeLimits)
end

--- Call it when it has gained a container, when it has ended, and when the clock has been set.
---@param record heddle.AppRecord
---@param not_before? number
function TimeLimits:watch(record, not_before)
  local object = not self.is_storing[record] and record.object
  local is_running = object and object.time_limit > 0 and object.containers ~= nil
  local due = is_running and tonumber(object.containers.started + object.time_limit) or nil
  due = due and math.max(due, not_before or 0)
  if due ~= self.due[record] then
    self.due[record] = due
    self.running:put(record, due and 1 or 0, due or 0, record.number)
  end
end

---@return number? # Milliseconds since 1970. That container may have ended since.
function TimeLimits:next_due()
  return self.due[self.running:first()]
end

--- Why a container that started then was to be ended, if it was.
---@param record heddle.AppRecord
---@param started number
---@return string?
function TimeLimits.overrun(record, started)
  if record.enforced and started + record.time_limit * 1000 <= record.enforced then
    return ("it ran past its time limit of %gs"):format(record.time_limit)
  end
end

--- The decision is stored first, or after a crash a container that it had stopped would seem lost, and
--- be run again. One whose node has not reported since a restart may have ended in time, and so waits.
---@private
---@param record heddle.AppRecord
function TimeLimits:end_once_stored(record)
  self.is_storing[record] = true
  self:watch(record)
  self.scheduler.store:wait()
  self.is_storing[record] = nil
  local container, is_any_left = record.object and record.object.containers, false
  while container ~= nil do
    local why, newer =
      self.overrun(record, tonumber(container.started) --[[@as number]]), container.newer
    if not why then
      break
    elseif container.node.unconfirmed then
      is_any_left = true
    else
      self.scheduler.writer:end_container(container, C.EXIT_OVER_LIMIT, why)
    end
    container = newer
  end
  self:watch(record, is_any_left and self.scheduler:now() + RECHECK_MS or nil)
end

--- Ends the containers whose time is up.
function TimeLimits:enforce()
  local now = self.scheduler:now()
  for _ = 1, MOST_APPS_A_TICK do
    local record = self.running:first()
    if not record or self.due[record] > now then
      return
    end
    self:watch(record)
    if self.due[record] and self.due[record] <= now then
      record.enforced = now
      self.scheduler.records:save(record)
      self.scheduler.clock:spawn(self.end_once_stored, self, record)
    end
  end
end

return TimeLimits

--- Applications each of whose containers may run only for so long.
local C = require("heddle.native").C
local line = require("heddle.policy.line")

---@class heddle.TimeLimits
---@field private scheduler heddle.HostScheduler
---@field private running heddle.Line # Of records, by when their oldest containers are due.
---@field private due table<heddle.AppRecord, number>
local TimeLimits = {}
TimeLimits.__index = TimeLimits

local MOST_ENDED_A_TICK = 10000

---@param scheduler heddle.HostScheduler
---@return heddle.TimeLimits
function TimeLimits.new(scheduler)
  return setmetatable({ scheduler = scheduler, running = line(), due = {} }, TimeLimits)
end

--- Call it when it has gained a container, when it has ended, and when the clock has been set.
---@param record heddle.AppRecord
function TimeLimits:watch(record)
  local object = record.object
  local is_running = object and object.time_limit > 0 and object.containers ~= nil
  local due = is_running and tonumber(object.containers.started + object.time_limit) or nil
  if due ~= self.due[record] then
    self.due[record] = due
    self.running:put(record, due and 1 or 0, due or 0, record.number)
  end
end

---@return number? # Milliseconds since 1970. That container may have ended since.
function TimeLimits:next_due()
  return self.due[self.running:first()]
end

--- Ends the containers whose time is up.
function TimeLimits:enforce()
  local now = self.scheduler:now()
  for _ = 1, MOST_ENDED_A_TICK do
    local record = self.running:first()
    if not record or self.due[record] > now then
      return
    end
    local oldest = record.object.containers
    if oldest ~= nil and oldest.started + record.object.time_limit <= now then
      local why = ("it ran past its time limit of %gs"):format(record.time_limit)
      self.scheduler.writer:end_container(oldest, C.EXIT_OVER_LIMIT, why)
    end
    self:watch(record)
  end
end

return TimeLimits

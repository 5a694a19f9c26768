--- Applications that may run only for so long.
local line = require("heddle.policy.line")
local refusal = require("heddle.util.refusal")
local times = require("heddle.util.times")

---@class heddle.Lifetimes
---@field private scheduler heddle.HostScheduler
---@field private expiring heddle.Line # Of records, the soonest to expire first.
local Lifetimes = {}
Lifetimes.__index = Lifetimes

local MOST_EXPIRED_A_TICK = 1000

---@param scheduler heddle.HostScheduler
---@return heddle.Lifetimes
function Lifetimes.new(scheduler)
  return setmetatable({ scheduler = scheduler, expiring = line() }, Lifetimes)
end

--- Call it when its `expires` has changed, or it has ended.
---@param record heddle.AppRecord
function Lifetimes:watch(record)
  local expires = not record.finished and record.expires
  self.expiring:put(record, expires and 1 or 0, expires or 0, record.number)
  if record.object and record.object.expires ~= (expires or 0) then
    self.scheduler.writer:set_expiry(record.object, expires or 0)
  end
end

--- It gets what it asks for, within its queue's maximum, or else its queue's default.
---@param record heddle.AppRecord
---@param asked? number # Seconds from its submission.
---@param terms? heddle.QueueTerms
function Lifetimes:set(record, asked, terms)
  terms = terms or {}
  local seconds = asked and asked > 0 and asked or terms.lifetime or math.huge
  seconds = math.min(seconds, terms.max_lifetime or math.huge)
  record.expires = seconds < math.huge and math.floor(record.submitted + seconds * 1000 + 0.5)
    or nil
  self:watch(record)
end

---@param record heddle.AppRecord
---@param expiry any # In ISO 8601.
function Lifetimes:update(record, expiry)
  local time = refusal.check(
    times.from_iso_8601(tostring(expiry)),
    "Expire time is not in ISO8601 format. ISO8601 supported format is yyyy-MM-dd'T'HH:mm:ss.SSSZ"
  )
  refusal.check(record.object, record.id .. " has ended")
  refusal.check(time > self.scheduler:now(), "Expire time is less than current time")
  local terms = self.scheduler.policies:demand("terms", record.queue).terms
  self:set(record, (time - record.submitted) / 1000, terms)
  self.scheduler.records:save(record)
end

---@return number? # Milliseconds since 1970.
function Lifetimes:next_expiry()
  local record = self.expiring:first()
  return record and record.expires
end

--- Kills those whose time is up.
function Lifetimes:expire()
  local record, killed = self.expiring:first(), 0
  while record and record.expires <= self.scheduler:now() and killed < MOST_EXPIRED_A_TICK do
    local why = "it exceeded its lifetime, which ended at " .. times.iso_8601(record.expires)
    self.scheduler.apps:kill(record, "the manager", why)
    record, killed = self.expiring:first(), killed + 1
  end
end

return Lifetimes

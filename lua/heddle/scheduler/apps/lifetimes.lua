--- Applications that may run only for so long.
local line = require("heddle.policy.line")
local records = require("heddle.scheduler.apps.records")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")
local terms = require("heddle.scheduler.policies.terms")

local lifetimes = {}

local MOST_EXPIRED_A_TICK = 1000

--- Of records, the soonest to expire first.
local expiring = line()

--- Call it when its `expires` has changed, or it has ended.
---@param record heddle.Record
function lifetimes.watch(record)
  expiring:put(
    record,
    record.expires and not record.finished and 1 or 0,
    record.expires or 0,
    record.number
  )
end

--- Sets its time, within its queue's maximum. Without one it gets its queue's default.
---@param record heddle.Record
---@param seconds? number # From its submission.
---@param given? heddle.QueueTerms
function lifetimes.set(record, seconds, given)
  seconds = terms.lifetime(seconds, given)
  record.expires = seconds and record.submitted + seconds * 1000
  lifetimes.watch(record)
end

---@param time number # Milliseconds since 1970.
---@return string
local function iso_8601(time)
  return ("%s.%03d+0000"):format(os.date("!%FT%T", math.floor(time / 1000)), time % 1000)
end

--- As YARN words them.
---@param record heddle.Record
---@return string expiry
---@return integer seconds_left
function lifetimes.describe(record)
  if not record.expires then
    return "UNLIMITED", -1
  end
  return iso_8601(record.expires),
    record.finished and 0 or math.max(math.floor((record.expires - server.now()) / 1000), 0)
end

---@param word any
---@return number # Milliseconds since 1970.
local function read_time(word)
  local year, month, day, hour, min, sec, sign, zone_hours, zone_minutes = tostring(word)
    :gsub("Z$", "+0000")
    :match("^(%d%d%d%d)%-(%d%d)%-(%d%d)T(%d%d):(%d%d):(%d%d%.?%d*)([+-])(%d%d):?(%d%d)$")
  refusal.check(
    year,
    "Expire time is not in ISO8601 format. ISO8601 supported format is yyyy-MM-dd'T'HH:mm:ss.SSSZ"
  )
  -- Days since 1970, in years that begin in March.
  local years, months = year - (month + 0 <= 2 and 1 or 0), (month + 9) % 12
  local leap_days = math.floor(years / 4) - math.floor(years / 100) + math.floor(years / 400)
  local days = years * 365 + leap_days + math.floor((153 * months + 2) / 5) + day - 719469
  local offset = tonumber(sign .. 1) * (zone_hours * 3600 + zone_minutes * 60)
  return math.floor((days * 86400 + hour * 3600 + min * 60 + sec - offset) * 1000 + 0.5)
end

---@param record heddle.Record
---@param expiry any # In ISO 8601.
function lifetimes.update(record, expiry)
  local time = read_time(expiry)
  refusal.check(record.object, record.id .. " has ended")
  refusal.check(time > server.now(), "Expire time is less than current time")
  lifetimes.set(
    record,
    (time - record.submitted) / 1000,
    server.cluster.policies:demand("terms", record.queue).terms
  )
  records.save(record)
end

---@param kill fun(record: heddle.Record, by: string, why: string)
function lifetimes.expire(kill)
  for _ = 1, MOST_EXPIRED_A_TICK do
    local record = expiring:first()
    if not record or record.expires > server.now() then
      return
    end
    expiring:put(record, 0, 0, 0)
    kill(
      record,
      "the manager",
      "it exceeded its lifetime, which ended at " .. iso_8601(record.expires)
    )
  end
end

return lifetimes

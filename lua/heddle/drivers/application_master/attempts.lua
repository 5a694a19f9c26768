--- What is remembered of an application's attempts, and whether it deserves another.
local attempts = {}

--- An application may have any number, and its row has to stay small.
local REMEMBERED = 100
local MAX_WHY = 4096

---@param record heddle.AppRecord
---@return integer # The first attempt that is still remembered.
function attempts.oldest(record)
  return math.max(record.attempt - REMEMBERED + 1, 1)
end

--- A failure stops counting once it is older than the submission's validity interval.
---@param master heddle.Master
---@param now number
---@return boolean is_last
function attempts.count_failure(master, now)
  if master.validity_ms then
    local times = master.failure_times or {}
    while times[1] and times[1] < now - master.validity_ms do
      table.remove(times, 1)
      master.failures_left = master.failures_left + 1
    end
    table.insert(times, now)
    master.failure_times = times
  end
  master.failures_left = master.failures_left - 1
  return master.failures_left <= 0
end

---@param master heddle.Master
---@param host string
function attempts.note_failed_host(master, host)
  local hosts = {}
  for _, earlier in ipairs(master.failed_hosts or {}) do
    hosts[#hosts + 1] = earlier ~= host and earlier or nil
  end
  table.insert(hosts, host)
  if #hosts > REMEMBERED then
    table.remove(hosts, 1)
  end
  master.failed_hosts = hosts
end

--- The current attempt is over, and another follows.
---@param record heddle.MasterRecord
---@param now number
---@param why string
function attempts.note_end(record, now, why)
  local master, forgotten = record.master, record.attempt - REMEMBERED + 1
  master.past = master.past or {}
  master.past[record.attempt] =
    { started = master.began, finished = now, why = why:sub(1, MAX_WHY) }
  master.past[forgotten] = nil
  if master.runs[2] and master.runs[1].attempt <= forgotten then
    table.remove(master.runs, 1)
  end
end

---@param master heddle.Master
---@param by_ms number
function attempts.step_clock(master, by_ms)
  master.began = master.began and master.began + by_ms
  for index, time in ipairs(master.failure_times or {}) do
    master.failure_times[index] = time + by_ms
  end
end

return attempts

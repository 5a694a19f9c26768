--- The reservations that a caller may see, laid out over a window of time for the console.
local Bookings = require("heddle.scheduler.reservations.bookings")
local text = require("heddle.util.text")

--- The window is drawn in so many steps, and begins this share of it ago.
local STEPS, PAST = 240, 0.1

---@alias heddle.Window {from: number, to: number}
---@alias heddle.Block {from: number, to: number, memory: number}

--- What it holds within the window. Repeats that are too close to tell apart become one block.
---@param report table # A reservation, with its most memory.
---@param window heddle.Window
---@return heddle.Block[]
local function blocks_of(report, window)
  local period, first = report.period, Bookings.span(report)
  if period and period < (window.to - window.from) / STEPS then
    return { { from = math.max(first, window.from), to = window.to, memory = report.memory } }
  end
  local blocks, shift = {}, Bookings.span(report, window.from) - first
  repeat
    for _, span in ipairs(report.allocation) do
      local from, to =
        math.max(span.from + shift, window.from), math.min(span.to + shift, window.to)
      blocks[#blocks + 1] = from < to and { from = from, to = to, memory = span.amounts.memory }
        or nil
    end
    shift = shift + (period or math.huge)
  until first + shift >= window.to
  return blocks
end

--- The most memory that is booked at once in each step.
---@param changes table<number, number> # By time.
---@param window heddle.Window
---@return number[]
local function profile_of(changes, window)
  local times = text.sorted_keys(changes)
  local peaks, booked, upcoming = {}, 0, 1
  for step = 1, STEPS do
    local step_ends = window.from + step * (window.to - window.from) / STEPS
    peaks[step] = booked
    while times[upcoming] and times[upcoming] < step_ends do
      booked, upcoming = booked + changes[times[upcoming]], upcoming + 1
      peaks[step] = math.max(peaks[step], booked)
    end
  end
  return peaks
end

---@param scheduler heddle.HostScheduler
---@param account heddle.Account
---@param queue heddle.Queue
---@param window heddle.Window
---@param most_rows integer
---@return table
local function describe_plan(scheduler, account, queue, window, most_rows)
  local found =
    scheduler.reservations:list(account, { queue = queue.path, from = window.from, to = window.to })
  local rows, changes = {}, {}
  for index, report in ipairs(found) do
    local blocks = blocks_of(report, window)
    for _, block in ipairs(report.displaced and {} or blocks) do
      changes[block.from] = (changes[block.from] or 0) + block.memory
      changes[block.to] = (changes[block.to] or 0) - block.memory
    end
    report.blocks, report.allocation, report.stages = blocks, nil, nil
    rows[index] = index <= most_rows and report or nil
  end
  return {
    queue = queue.path,
    memory = queue.guaranteed_memory,
    profile = profile_of(changes, window),
    rows = rows,
    count = #found,
  }
end

---@param scheduler heddle.HostScheduler
---@param account heddle.Account
---@param seconds number
---@param most_rows integer # Of one plan.
---@return table
local function time_line(scheduler, account, seconds, most_rows)
  local now, plans = scheduler:now() / 1000, {}
  local window = { from = now - PAST * seconds, to = now + seconds }
  for _, queue in ipairs(scheduler.policies:queues(true)) do
    plans[#plans + 1] = queue.reservable
        and describe_plan(scheduler, account, queue, window, most_rows)
      or nil
  end
  return { from = window.from, to = window.to, now = now, plans = plans }
end

return time_line

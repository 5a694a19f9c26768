--- Reservations in a simulated cluster.
local list = require("heddle.facts.list")
local text = require("heddle.util.text")

local reservations = {}

local STAGE = "count memory vcores resources concurrency seconds"
local STAGE_OPTIONS = text.split(STAGE, " ")
local OPTIONS = text.split(
  "id user groups queue name priority at by every late interpreter stages " .. STAGE,
  " "
)

---@param options table
---@return table
local function stage_of(options)
  local size = { memory = options.memory, vcores = options.vcores or 1 }
  for name, amount in pairs(options.resources or {}) do
    size[name] = amount
  end
  local count, seconds = options.count or 1, text.seconds(options.seconds)
  return {
    size = size,
    count = count,
    concurrency = options.concurrency or count,
    seconds = seconds,
  }
end

---@param sim heddle.Sim
---@param options table
---@return table
local function definition_of(sim, options)
  local stages, seconds = {}, 0
  for index, stage in ipairs(options.stages or { options }) do
    if options.stages then
      text.check_options(stage, STAGE_OPTIONS, "a stage")
    end
    stages[index] = stage_of(stage)
    seconds = seconds + stages[index].seconds
  end
  local arrival = sim:now() + text.seconds(options.at or 0)
  return {
    name = options.name,
    priority = options.priority,
    arrival = arrival,
    deadline = options.by and sim:now() + text.seconds(options.by) or arrival + seconds,
    period = options.every and text.seconds(options.every),
    interpreter = options.interpreter or "all",
    late = options.late,
    stages = stages,
  }
end

---@param sim heddle.Sim
---@param options table
---@return table report
local function book(sim, options)
  local scheduler, definition = sim.scheduler, definition_of(sim, options)
  local earlier = options.id and scheduler.policies.bookings:find(options.id) or {}
  local account = { user = options.user or earlier.user or "user", groups = options.groups or {} }
  if options.id then
    return scheduler.reservations:update(account, options.id, definition)
  end
  local id = scheduler.reservations:new_id()
  sim.unowned[id] = not options.user or nil
  return scheduler.reservations:submit(account, id, options.queue or "default", definition)
end

--- Books capacity, or with `id` changes a booking. `at` and `by` count from now.
---@param sim heddle.Sim
---@param options table
---@return table? reservation
---@return string? reason
function reservations.reserve(sim, options)
  text.check_options(options, OPTIONS, "reserve")
  local report, reason = sim:try(function()
    return book(sim, options)
  end)
  sim:settle()
  return report, reason
end

---@param sim heddle.Sim
---@param id string
function reservations.cancel(sim, id)
  sim.scheduler.policies.bookings:set(id, nil)
  sim:settle()
end

---@param sim heddle.Sim
---@return heddle.List
function reservations.list(sim)
  return list.of(sim.scheduler.policies.bookings:list(sim:now()))
end

--- The queue for a submission, which may name a reservation by its id or its name.
---@param sim heddle.Sim
---@param options table
---@return string
function reservations.queue_for(sim, options)
  local bookings, wanted, queue =
    sim.scheduler.policies.bookings, options.reservation, options.queue or "default"
  if not wanted then
    return queue
  end
  local named = not bookings.by_id[wanted] and reservations.list(sim):where({ name = wanted })[1]
  return bookings:queue_of(named and named.id or wanted, queue)
end

return reservations

-- Time, chance, and the agenda of what happens next. All of it follows from the seed.
-- If it `is_punctual`, all clocks agree, and the manager ticks on the second.
local world = { now = 0, events = 0, counts = {}, checks = {} }

world.START_OF_TIME = 1700000000000

-- A binary heap, by time and then by arrival.
local agenda, arrivals = {}, 0

local function precedes(a, b)
  return a.at < b.at or (a.at == b.at and a.arrival < b.arrival)
end

function world.after(delay_ms, action)
  arrivals = arrivals + 1
  local entry, index =
    { at = world.now + delay_ms, arrival = arrivals, action = action }, #agenda + 1
  while index > 1 and precedes(entry, agenda[math.floor(index / 2)]) do
    agenda[index] = agenda[math.floor(index / 2)]
    index = math.floor(index / 2)
  end
  agenda[index] = entry
end

local function take_first()
  local first, last, index = agenda[1], table.remove(agenda), 1
  while agenda[index] do
    local child = index * 2
    if agenda[child + 1] and precedes(agenda[child + 1], agenda[child]) then
      child = child + 1
    end
    if not agenda[child] or precedes(last, agenda[child]) then
      agenda[index] = last
      break
    end
    agenda[index], index = agenda[child], child
  end
  return first
end

-- Runs every check after every event. Returns whether the condition came true in time.
function world.run_until(condition, deadline)
  while agenda[1] and agenda[1].at <= deadline do
    local entry = take_first()
    world.now, world.events = entry.at, world.events + 1
    entry.action()
    for _, check in ipairs(world.checks) do
      check()
    end
    if condition() then
      return true
    end
  end
  return false
end

function world.chance(probability)
  return math.random() < probability
end

function world.pick(list)
  return list[math.random(#list)]
end

-- Mostly brief, and now and then as long as `most`.
function world.duration(most)
  return math.floor(most ^ math.random())
end

function world.note(format, ...)
  if world.verbose then
    print(("%8.3f  " .. format):format(world.now / 1000, ...))
  end
end

function world.count(what)
  world.counts[what] = (world.counts[what] or 0) + 1
end

function world.expect(holds, format, ...)
  if not holds then
    error({ broken = format:format(...) })
  end
end

local function resume(fiber, ...)
  local ok, problem = coroutine.resume(fiber, ...)
  if not ok then
    error(type(problem) == "string" and debug.traceback(fiber, problem) or problem, 0)
  end
end

-- An actor may wait. It is never resumed once its `life` has ended.
local lives = setmetatable({}, { __mode = "k" })

function world.spawn(actor, life)
  local fiber = coroutine.create(actor)
  lives[fiber] = life or {}
  world.after(0, function()
    resume(fiber)
  end)
end

-- Calls `start` with a function that wakes the actor, and returns that function's arguments.
function world.await(start)
  local fiber = coroutine.running()
  start(function(...)
    if not lives[fiber].ended then
      resume(fiber, ...)
    end
  end)
  return coroutine.yield()
end

function world.sleep(delay_ms)
  world.await(function(wake)
    world.after(delay_ms, wake)
  end)
end

return world

--- Fits a reservation's stages into the room that there is, each as early as it will go.
--- A stage is so many gangs, which may run side by side or one after another.
local Timeline = require("lib.reservation.timeline")

---@class reservation.Block
---@field from number
---@field to number
---@field stage heddle.Stage
---@field gangs integer

local placement = {}

local MAX_BLOCKS, MAX_SHIFTS = 1000, 1000
placement.MAX_BLOCKS = MAX_BLOCKS

---@param available reservation.Timeline
---@param blocks reservation.Block[]
local function give_back(available, blocks)
  while blocks[1] do
    local block = table.remove(blocks)
    available:take(
      block.from,
      block.to,
      Timeline.vector(block.stage.size, block.stage.concurrency),
      -block.gangs
    )
  end
end

--- Adds the stage's blocks, and returns when the first begins and the last ends; or nothing.
---@param available reservation.Timeline
---@param stage heddle.Stage
---@param from number
---@param blocks reservation.Block[]
---@return number?
---@return number?
local function place_stage(available, stage, from, blocks)
  local need, seconds = Timeline.vector(stage.size, stage.concurrency), math.ceil(stage.seconds)
  local left, first = stage.count / stage.concurrency, nil
  while left > 0 do
    local start, times = available:first_fit(need, seconds, from)
    if not (start and times) or #blocks == MAX_BLOCKS then
      return nil
    end
    local gangs = math.min(times, left)
    available:take(start, start + seconds, need, gangs)
    table.insert(blocks, { from = start, to = start + seconds, stage = stage, gangs = gangs })
    left, from, first = left - gangs, start, first or start
  end
  return first, from + seconds
end

--- Each returns whether the stages fit, and leaves their blocks in the list.
---@type table<string, fun(available: reservation.Timeline, stages: heddle.Stage[], blocks: table): boolean>
local interpreters = {}

function interpreters.any(available, stages, blocks)
  for _, stage in ipairs(stages) do
    if place_stage(available, stage, available.at[1], blocks) then
      return true
    end
    give_back(available, blocks)
  end
  return false
end

--- The largest go first, since they are the hardest to fit.
function interpreters.all(available, stages, blocks)
  local function bulk(stage)
    return stage.size.memory * stage.concurrency * stage.seconds
  end
  local sorted = { unpack(stages) }
  table.sort(sorted, function(a, b)
    return bulk(a) > bulk(b)
  end)
  for _, stage in ipairs(sorted) do
    if not place_stage(available, stage, available.at[1], blocks) then
      return false
    end
  end
  return true
end

--- Returns the first gap between stages, or 0; or nothing if they do not fit.
---@param available reservation.Timeline
---@param stages heddle.Stage[]
---@param from number
---@param blocks reservation.Block[]
---@return number?
local function place_in_order(available, stages, from, blocks)
  local gap = 0
  for index, stage in ipairs(stages) do
    local start, finish = place_stage(available, stage, from, blocks)
    if not finish then
      return nil
    end
    gap, from = gap == 0 and index > 1 and start - from or gap, finish
  end
  return gap
end

function interpreters.order(available, stages, blocks)
  return place_in_order(available, stages, available.at[1], blocks) ~= nil
end

--- Where a gap opens, everything starts again that much later.
function interpreters.order_no_gap(available, stages, blocks)
  local from = available.at[1]
  for _ = 1, MAX_SHIFTS do
    local gap = place_in_order(available, stages, from, blocks)
    if (gap or 0) == 0 then
      return gap == 0
    end
    from = blocks[1].from + gap
    give_back(available, blocks)
  end
  return false
end

--- Adds the blocks up into spans that do not overlap, in the order of time.
---@param blocks reservation.Block[]
---@return heddle.Span[]
local function spans_of(blocks)
  local times, spans = {}, {}
  for index, block in ipairs(blocks) do
    times[2 * index - 1], times[2 * index] = block.from, block.to
  end
  table.sort(times)
  for index = 1, #times - 1 do
    local span = { from = times[index], to = times[index + 1], amounts = {} }
    for _, block in ipairs(span.from < span.to and blocks or {}) do
      local containers = block.gangs * block.stage.concurrency
      for name, amount in
        pairs(block.from <= span.from and block.to >= span.to and block.stage.size or {})
      do
        span.amounts[name] = (span.amounts[name] or 0) + amount * containers
      end
    end
    spans[#spans + 1] = next(span.amounts) and span or nil
  end
  return spans
end

--- If it does not fit, says whether that is for having too many blocks. The room is used up either way.
---@param available reservation.Timeline
---@param reservation heddle.Reservation
---@param late boolean
---@return heddle.Span[]?
---@return boolean? has_too_many_blocks
function placement.fit(available, reservation, late)
  local stages, blocks = {}, {}
  local backwards = late and reservation.interpreter ~= "any"
  for index, stage in ipairs(reservation.stages) do
    stages[backwards and #reservation.stages + 1 - index or index] = stage
  end
  if
    not interpreters[reservation.interpreter](
      late and available:mirrored() or available,
      stages,
      blocks
    )
  then
    return nil, #blocks == MAX_BLOCKS
  end
  for _, block in ipairs(late and blocks or {}) do
    block.from, block.to = -block.to, -block.from
  end
  return spans_of(blocks)
end

return placement

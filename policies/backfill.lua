--- Lends the room that a gang, a large ask or a reservation keeps idle while it gathers the rest, to
--- work that will not delay it. That is work which must end before the gatherer can start, and work
--- that fits in what will then be left over. The core holds each loan to the scheduler's limits.
local settings = require("shipped.settings")

---@type heddle.Policy
local policy = {}

--- In one tick.
local MOST_GATHERERS, MOST_CANDIDATES, MOST_LOANS = 20, 500, 100

--- By when its containers would have to end, if they started now.
---@param app heddle.App
---@param now number
---@return number
local function latest_end(app, now)
  return math.min(now + (app.time_limit or math.huge), app.expires or math.huge)
end

--- How many of the gatherer's containers one of the ask's could keep out.
---@param ask heddle.Ask
---@param gatherer heddle.Ask
---@return number
local function displaced_by(ask, gatherer)
  local size, most = ask.resources, 1
  for name, amount in pairs(gatherer.resources) do
    most = amount > 0 and math.max(most, math.ceil(size[name] / amount)) or most
  end
  return most
end

--- By priority and rank, and then by arrival.
---@param asks heddle.Ask[]
local function sort_by_turn(asks)
  local priorities, numbers = {}, {}
  for position, ask in ipairs(asks) do
    local app = ask.app
    priorities[ask] = app.priority + heddle.rank(app)
    numbers[ask] = app.number + position / (#asks + 1)
  end
  table.sort(asks, function(a, b)
    if priorities[a] ~= priorities[b] then
      return priorities[a] > priorities[b]
    end
    return numbers[a] < numbers[b]
  end)
end

---@param gatherer heddle.Ask
---@param asks heddle.Ask[] # That fit in its idle room.
---@param now number
local function lend(gatherer, asks, now)
  local start, spare = gatherer:expected_start()
  if not (start and spare) then
    return
  end
  local loans = 0
  sort_by_turn(asks)
  for _, ask in ipairs(asks) do
    local cost = latest_end(ask.app, now) > start and displaced_by(ask, gatherer) or 0
    local count = cost == 0 and ask.count or math.min(ask.count, math.floor(spare / cost))
    local is_enough = count >= (ask.gang and ask.count or 1)
    if is_enough and loans < MOST_LOANS and heddle.may_start(ask) then
      ask:backfill(gatherer, count)
      spare, loans = spare - count * cost, loans + 1
    end
  end
end

function policy.tick(now)
  for _, gatherer in ipairs(heddle.gatherers(MOST_GATHERERS)) do
    local asks = heddle.backfillers(gatherer, MOST_CANDIDATES)
    if asks[1] then
      lend(gatherer, asks, now)
    end
  end
end

return settings.flag("heddle.backfill.enabled") and policy or {}

--- Tells the core what a round has decided: claims, warnings, and the kills that are due. Whatever
--- the last round decided, and this one has not, is withdrawn. Other scripts' warnings and claims
--- are left alone.
local decisions = {}

--- These include the manager's work on each action.
local STEPS_PER_CLAIM, STEPS_PER_WARNING, STEPS_PER_KILL = 2, 10, 50

--- Sets when each victim's time is up, and returns the latest of those times.
---@param move preemption.Move
---@param deadlines table<heddle.Container, number>
---@return number
local function set_deadlines(move, deadlines)
  local not_before = move.rule.not_before or 0
  local latest = not_before
  for _, victim in ipairs(move.victims) do
    local deadline =
      math.max(math.min(victim.deadline or math.huge, move.rule.deadline), not_before)
    deadlines[victim.container], latest = deadline, math.max(latest, deadline)
  end
  return latest
end

--- Those that the ask still needs, and can still have.
---@param ask heddle.Ask
---@param moves preemption.Move[]
---@return preemption.Move[]
local function still_needed(ask, moves)
  local needed, count = {}, ask.count
  for _, move in ipairs(moves) do
    needed[#needed + 1] = #needed < count and heddle.exists(move.node) and move or nil
  end
  return ask.gang and #needed < count and {} or needed
end

---@param ask heddle.Ask
---@param move preemption.Move
---@param is_due boolean
---@param deadlines table<heddle.Container, number>
local function warn_or_kill(ask, move, is_due, deadlines)
  local steps = 1
  for _, victim in ipairs(move.victims) do
    local container = heddle.exists(victim.container) and victim.container
    if container and is_due then
      container:preempt(("%s needs its room, %s"):format(ask.app.id, move.rule.reason))
      heddle.count("preempted")
      steps = steps + STEPS_PER_KILL
    elseif container and deadlines[container] ~= victim.deadline then
      container:warn(deadlines[container])
      steps = steps + STEPS_PER_WARNING
    end
  end
  heddle.yield(steps)
end

--- Killing some of a move's victims, or of a gang's, would start nothing.
---@param round preemption.Round
---@param ask heddle.Ask
---@param deadlines table<heddle.Container, number>
local function carry_out(round, ask, deadlines)
  local moves, is_gang, memory = still_needed(ask, round.moves_of[ask]), ask.gang, round.memory
  local nodes, times, latest = {}, {}, round.now
  for index, move in ipairs(moves) do
    nodes[index], times[index] = move.node, set_deadlines(move, deadlines)
    latest = math.max(latest, times[index])
  end
  ask:claim(nodes, latest)
  heddle.yield(#nodes * STEPS_PER_CLAIM)
  for index, move in ipairs(moves) do
    local time = is_gang and latest or times[index]
    if not heddle.exists(ask) then
      memory.next_deadline = round.now
      return
    elseif time > round.now and move.victims[1] then
      memory.next_deadline = math.min(memory.next_deadline, time)
    end
    warn_or_kill(ask, move, time <= round.now, deadlines)
  end
end

--- Their ask has been served during the round. Where asks come and go that fast, another may well need
--- the room, so the next tick decides.
---@param round preemption.Round
---@param moves preemption.Move[]
---@param deadlines table<heddle.Container, number>
local function keep_warnings(round, moves, deadlines)
  round.memory.next_deadline = round.now
  for _, move in ipairs(moves) do
    for _, victim in ipairs(move.victims) do
      deadlines[victim.container] = victim.deadline
    end
  end
end

---@param ask heddle.Ask
---@param moves preemption.Move[]
---@return integer victims
local function report(ask, moves)
  local count = 0
  for _, move in ipairs(moves) do
    count = count + #move.victims
  end
  local line = "observe_only: would preempt %d containers for %s, %s"
  heddle.log(line:format(count, ask.app.id, moves[1].rule.reason))
  return count
end

--- Returns how many containers it would have preempted, if it only observes.
---@param round preemption.Round
---@return integer
function decisions.publish(round)
  local deadlines, observed = {}, 0
  round.memory.next_deadline = math.huge
  for _, ask in ipairs(round.pending.claimants) do
    if heddle.exists(ask) and (round.strategy.observe_only or not round.moves_of[ask]) then
      ask:claim({})
      heddle.yield(STEPS_PER_WARNING)
    end
  end
  for _, ask in ipairs(round.asks) do
    if heddle.exists(ask) and round.strategy.observe_only then
      observed = observed + report(ask, round.moves_of[ask])
    elseif heddle.exists(ask) then
      carry_out(round, ask, deadlines)
    else
      keep_warnings(round, round.moves_of[ask], deadlines)
    end
  end
  for _, container in ipairs(round.pending.warned) do
    if not deadlines[container] and heddle.exists(container) then
      container:warn(nil)
      heddle.yield(STEPS_PER_WARNING)
    end
  end
  return observed
end

return decisions

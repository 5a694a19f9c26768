--- Tells the core what a round has decided: claims, warnings, and the kills that are due. Whatever
--- the last round decided, and this one has not, is withdrawn.
local partition = require("capacity.partition")
local settings = require("preemption.settings")

local verdict = {}

--- Sets when each victim's time is up, and returns the latest of those times.
---@param moves preemption.Move[]
---@param deadlines table<heddle.Container, number>
---@return number
local function set_deadlines(moves, deadlines)
  local latest = 0
  for _, move in ipairs(moves) do
    local rule = move.rule
    latest = math.max(latest, rule.not_before or 0)
    for _, victim in ipairs(move.victims) do
      local deadline =
        math.max(math.min(victim.deadline or math.huge, rule.deadline), rule.not_before or 0)
      deadlines[victim.container], latest = deadline, math.max(latest, deadline)
    end
  end
  return latest
end

--- Killing some of a move's victims, or of a gang's, would start nothing.
---@param ask heddle.Ask
---@param moves preemption.Move[]
---@param deadlines table<heddle.Container, number>
---@param now number
local function carry_out(ask, moves, deadlines, now)
  local latest = set_deadlines(moves, deadlines)
  local nodes = {}
  for index, move in ipairs(moves) do
    nodes[index] = move.node
  end
  ask:claim(nodes, math.max(latest, now))
  for _, move in ipairs(moves) do
    local is_due = (ask.gang and latest or set_deadlines({ move }, deadlines)) <= now
    for _, victim in ipairs(move.victims) do
      if is_due then
        victim.container:preempt(("%s needs its room, %s"):format(ask.app.id, move.rule.reason))
        heddle.count("preempted")
      elseif deadlines[victim.container] ~= victim.deadline then
        victim.container:warn(deadlines[victim.container])
      end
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
  heddle.log(
    ("observe_only: would preempt %d containers for %s, %s"):format(
      count,
      ask.app.id,
      moves[1].rule.reason
    )
  )
  return count
end

---@param asks heddle.Ask[]
---@param moves_of table<heddle.Ask, preemption.Move[]>
---@param now number
function verdict.publish(asks, moves_of, now)
  local deadlines, observed = {}, 0
  for _, ask in ipairs(cluster.claimants) do
    if
      ask.claimed_until
      and ask.label == partition.label
      and (settings.observe_only or not moves_of[ask])
    then
      ask:claim({})
    end
  end
  for _, ask in ipairs(asks) do
    if settings.observe_only then
      observed = observed + report(ask, moves_of[ask])
    else
      carry_out(ask, moves_of[ask], deadlines, now)
    end
  end
  for _, container in ipairs(cluster.warned) do
    if not deadlines[container] and container.node.label == partition.label then
      container:warn(nil)
    end
  end
  if settings.observe_only then
    heddle.gauge("would_preempt", observed)
  end
end

return verdict

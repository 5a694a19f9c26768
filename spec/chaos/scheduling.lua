-- Checks that the scheduler lives, and that no ask waits which fits and is within its limits.
local find_forgotten = require("spec.support.forgotten")
local world = require("spec.chaos.world")

local Scheduling = {}
Scheduling.__index = Scheduling

-- Some asks are taken up only at a tick, and a few of those in a row may be needed.
local TICKS_OF_GRACE = 4

-- Each manager has its own.
function Scheduling.new()
  return setmetatable({ ticks_waited = {} }, Scheduling)
end

-- A script that runs away is stopped, but never the scheduler or a part of it.
local function check_alive(policies)
  local faults = policies:current().faults
  world.expect(not faults.rebuilt_at and not next(faults.parts), "%s", policies.last_failure)
end

function Scheduling:check(scheduler)
  local engine, policies = scheduler.engine, scheduler.policies
  check_alive(policies)
  if engine.dirty_partitions ~= nil or policies:has_failed() or policies.is_changing then
    return
  end
  local may_be_held = engine.policy.allow ~= nil or engine.policy.accepts ~= nil
  may_be_held = may_be_held or engine.policy.place_gang ~= nil
  local function is_excused()
    return may_be_held
  end
  local standing = ("%s %d %d"):format(
    engine.placements,
    engine.ask_pool.count,
    engine.container_pool.count
  )
  if standing ~= self.standing then
    local _, complaint = next(find_forgotten(scheduler, is_excused, false))
    world.expect(not complaint, "%s", complaint)
    self.standing = standing
  end
  if engine.next_tick ~= self.next_tick then
    local waited = {}
    for id, complaint in pairs(find_forgotten(scheduler, is_excused, true)) do
      waited[id] = (self.ticks_waited[id] or 0) + 1
      world.expect(waited[id] <= TICKS_OF_GRACE, "%s", complaint)
    end
    self.next_tick, self.ticks_waited = engine.next_tick, waited
  end
end

return Scheduling

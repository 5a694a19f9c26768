--- An administrator's two transitions of HA, which `heddle failover` and `yarn rmadmin` share.
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local transitions = {}

local LOCK_PATIENCE_IN_SESSIONS, SUCCESSOR_PATIENCE_IN_SESSIONS = 1.5, 0.3
local POLL_MS = 20

--- The last active manager may be only just becoming a standby.
---@param context heddle.Context
---@param wanted? string
---@return string
function transitions.await_successor(context, wanted)
  local fibers, election = context.manager.fibers, assert(context.manager.election)
  local deadline = fibers:steady_time() + election.session_ms * SUCCESSOR_PATIENCE_IN_SESSIONS
  while not election:ready_standby(wanted) and fibers:steady_time() < deadline do
    fibers:sleep(POLL_MS)
  end
  local who = wanted and text.excerpt(wanted) .. " is not" or "no standby is"
  local complaint = ("%s ready to take over, so %s stays active"):format(who, election.id)
  return refusal.check(election:ready_standby(wanted), complaint)
end

--- The manager becomes a standby once the caller has been answered.
---@param context heddle.Context
---@param successor? string
function transitions.to_standby(context, successor)
  local manager = context.manager
  manager.audit:done(context.account, "hand over", successor)
  manager.store:settle()
  manager:step_down(successor)
end

--- Has a standby take the lock. It waits for as long as a dead manager could still hold that.
---@param context heddle.Context
function transitions.to_active(context)
  local manager, election = context.manager, assert(context.manager.election)
  local deadline = manager.fibers:steady_time() + election.session_ms * LOCK_PATIENCE_IN_SESSIONS
  manager.audit:attempt(context.account, "take over", election.id, function()
    election:contend(true)
    while not manager.is_active and (election.is_won or manager.fibers:steady_time() < deadline) do
      manager.fibers:sleep(POLL_MS)
    end
    election:contend(false)
    refusal.check(manager.is_active, election:describe_standby())
  end)
end

return transitions

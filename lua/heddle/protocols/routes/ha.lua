--- The routes of `heddle failover`.
local refusal = require("heddle.util.refusal")
local transitions = require("heddle.protocols.transitions")

---@type table<string, heddle.Route>
local routes = {}

---@param context heddle.Context
---@return heddle.Election
local function election_of(context)
  local complaint = "this manager has no standby: yarn.resourcemanager.ha.enabled is not true"
  return refusal.check(context.manager.election, complaint)
end

routes.failover = {
  summary = "Hands over to the standby that `to` names, or to any, and becomes a standby. For administrators.",
  reply = "`from` and `to`, which are ids. It comes before the other is active.",
  parameters = { to = "string?" },
  acts = true,
  handle = function(context, request)
    context:require_admin("fail over")
    local election = election_of(context)
    local successor = transitions.await_successor(context, request.to)
    transitions.to_standby(context, successor)
    return { from = election.id, to = successor }
  end,
}

routes["take-over"] = {
  summary = "Makes a standby active, once no other manager has the lock. A standby does not redirect it. For administrators.",
  reply = "`to`, which is its id.",
  parameters = {},
  acts = true,
  handle = function(context)
    context:require_admin("make a manager active")
    local election = election_of(context)
    transitions.to_active(context)
    return { to = election.id }
  end,
}

return routes

--- Claims and warnings, as fields of asks, nodes and containers. core/engine/claims.c keeps them.
local claims = {}

--- Follows a C list, and collects what `take` makes of each member.
---@param first any
---@param link string
---@param take fun(member: any): any
---@return any[]
local function collect(first, link, take)
  local taken, member = {}, first
  while member ~= nil do
    taken[#taken + 1] = take(member)
    member = member[link]
  end
  return taken
end

---@param facts heddle.Facts
function claims.define(facts)
  function facts.ask.fields.claims(ask)
    return collect(ask.claims, "next", function(claim)
      return facts.node.wrap(claim.node)
    end)
  end
  function facts.ask.fields.claimed_until(ask)
    return ask.claimed_until > 0 and tonumber(ask.claimed_until) / 1000 or nil
  end
  function facts.node.fields.claims(node)
    return collect(node.claims, "node_next", function(claim)
      return facts.ask.wrap(claim.ask)
    end)
  end
  function facts.container.fields.deadline(container)
    return container.warning ~= nil and tonumber(container.warning.deadline) / 1000 or nil
  end
end

---@param facts heddle.Facts
---@return heddle.Ask[]
function claims.claimants(facts)
  return collect(facts.engine.claimants, "claimant_next", facts.ask.wrap)
end

---@param facts heddle.Facts
---@return heddle.Container[]
function claims.warned(facts)
  return collect(facts.engine.warnings, "next", function(warning)
    return facts.container.wrap(warning.container)
  end)
end

return claims

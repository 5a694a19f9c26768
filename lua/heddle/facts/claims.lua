--- Claims and warnings, as fields of asks, nodes and containers. The engine keeps them.
local native = require("heddle.native")

local C = native.C

local claims = {}

--- Follows a C list, and collects what `take` makes of each member.
---@param first any
---@param link string
---@param take fun(member: any): any
---@return any[]
local function collect(first, link, take)
  local taken, member = {}, first
  while member ~= nil do
    taken[#taken + 1] = take(member) or nil
    member = member[link]
  end
  return taken
end

--- Oldest first.
---@param facts heddle.Facts
---@param app any
---@param most integer
---@param label string
---@param resource? string # That each has to hold some of.
---@return heddle.Container[]
local function newest(facts, app, most, label, resource)
  local partition, kind = C.engine_find_partition(facts.engine, label), C.MEMORY
  for index, name in ipairs(facts.resource_names) do
    kind = name == resource and index - 1 or kind
  end
  local found, container = {}, app.containers
  while container ~= nil and #found < most do
    container = container.older -- From the oldest, that leads to the newest.
    if container.usage.partition == partition and container.shape.size.of[kind] > 0 then
      found[#found + 1] = facts.container.wrap(container)
    end
    container = container ~= app.containers and container or nil
  end
  for index = 1, #found / 2 do
    found[index], found[#found + 1 - index] = found[#found + 1 - index], found[index]
  end
  return found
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
  function facts.ask.methods.expected_start(ask)
    local forecast = native.new("struct forecast")
    if C.engine_forecast(facts.engine, facts.ask.resolve(ask), forecast) then
      return tonumber(forecast.start) / 1000, tonumber(forecast.spare)
    end
  end
  function facts.node.methods.room_for(node, ask, once_cleared)
    local object = facts.node.resolve(node)
    return tonumber(C.engine_room_for(object, facts.ask.resolve(ask), once_cleared == true))
  end
  function facts.app.methods.newest(app, most, label, resource)
    return newest(facts, facts.app.resolve(app), most, label, resource)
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
    return warning.container.warning == warning and facts.container.wrap(warning.container)
  end)
end

return claims

--- Where a member asks to go: back to its host at first, and then anywhere that it may.
local C = require("heddle.native").C
local Instance = require("heddle.services.instance")
local refusal = require("heddle.util.refusal")
local server = require("heddle.manager.server")

local placement = {}

--- A member that avoids others names hosts that it could use, and names them afresh this often.
local MOST_HOSTS, REFRESH_SECONDS = 200, 3

local requests_made = 0

--- The hosts or racks that it must keep off.
---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@return table<string, boolean>
local function taken_places(instance, member)
  local roles, taken = instance:definition_for(member).roles, {}
  local function avoids(role, other)
    return roles[role]
      and ("," .. table.concat(roles[role].avoid, ",") .. ","):find("," .. other .. ",", 1, true)
  end
  for _, other in ipairs(instance:in_order()) do
    local judge = avoids(member.role, other.role) and member.role
      or avoids(other.role, member.role) and other.role
    local node = judge
        and other ~= member
        and other.run
        and C.engine_find_node(server.engine, other.run.host, other.run.port)
      or nil
    if node ~= nil then
      taken[server.cluster.facts.node.wrap(node)[roles[judge].avoid_scope]] = true
    end
  end
  return taken
end

--- Whether its role avoids any, or is avoided by any.
---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@return boolean
function placement.is_choosy(instance, member)
  for role, terms in pairs(instance:definition_for(member).roles) do
    for _, avoided in ipairs(terms.avoid) do
      if role == member.role or avoided == member.role then
        return true
      end
    end
  end
  return false
end

--- Those with room come first.
---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@return string[]
local function hosts_apart(instance, member)
  local taken, memory =
    taken_places(instance, member), instance:definition_for(member).roles[member.role].size.memory
  local roomy, full, seen = {}, {}, {}
  for _, node in ipairs(server.cluster.facts:nodes()) do
    local host = node.host
    if
      node.state == "RUNNING"
      and not (taken[host] or taken[node.rack] or seen[host] or instance.shunned[host])
    then
      seen[host] = true
      table.insert(node.free.memory >= memory and roomy or full, host)
    end
  end
  return table.move(full, 1, #full, #roomy + 1, roomy)
end

---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@param since number
---@return boolean
local function goes_back(instance, member, since)
  local terms = instance:definition_for(member).roles[member.role]
  if not member.host or terms.anywhere or terms.strict then
    return member.host ~= nil and terms.strict
  end
  return Instance.now() < since + terms.escalate and not instance.shunned[member.host]
end

---@param instance heddle.Instance
---@param object any
---@param member heddle.ServiceMember
function placement.withdraw(instance, object, member)
  if member.ask then
    server.cluster:request(
      object,
      { id = member.ask.id, size = server.cluster:vector({}), count = 0 }
    )
    instance.by_request[member.ask.id], member.ask = nil, nil
  end
end

--- Returns nil for anywhere.
---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@param kind string
---@param is_strict boolean
---@return string[]?
local function hosts_for(instance, member, kind, is_strict)
  if not placement.is_choosy(instance, member) then
    return kind == "back" and { member.host } or nil
  end
  local hosts = hosts_apart(instance, member)
  for _, host in ipairs(kind == "back" and hosts or {}) do
    if host == member.host then
      return { host }
    end
  end
  return is_strict and kind == "back" and {} or { unpack(hosts, 1, math.min(#hosts, MOST_HOSTS)) }
end

--- Makes its ask what it should be now.
---@param instance heddle.Instance
---@param object any
---@param member heddle.ServiceMember
function placement.ask(instance, object, member)
  local earlier, now, terms =
    member.ask, Instance.now(), instance:definition_for(member).roles[member.role]
  local since = earlier and earlier.since or now
  local kind = goes_back(instance, member, since) and "back" or "anywhere"
  if
    earlier
    and earlier.kind == kind
    and not (now >= earlier.made + REFRESH_SECONDS and placement.is_choosy(instance, member))
  then
    return
  end
  placement.withdraw(instance, object, member)
  requests_made = requests_made % (2 ^ 31 - 1) + 1
  member.ask, instance.by_request[requests_made] =
    { id = requests_made, since = since, made = now, kind = kind }, member

  local hosts = hosts_for(instance, member, kind, terms.strict)
  local row =
    { id = requests_made, size = server.cluster:vector(terms.size), count = 1, label = terms.label }
  local ok, problem = refusal.catch(function()
    for _, host in ipairs(hosts or {}) do
      row.place = host
      server.cluster:request(object, row)
    end
    row.place, row.relax = "*", not hosts
    server.cluster:request(object, row)
  end)
  member.obstacle = not ok and problem.message
    or hosts and not hosts[1] and "every host that it could use has a member that it avoids"
    or hosts and hosts[1] == member.host and not hosts[2] and "it waits for its earlier host, " .. member.host
    or nil
end

return placement

--- Where a member asks to go: back to its host at first, and then anywhere that it may.
local C = require("heddle.native").C
local ffi = require("ffi")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local placement = {}

--- A member that avoids others names hosts that it could use, and names them afresh this often. The
--- engine looks at each whenever it tries the ask, so of more hosts than this, each has its turn.
local MOST_HOSTS, REFRESH_SECONDS = 200, 3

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
      and instance.scheduler.nodes:at(other.run.host, other.run.port)
    if node then
      taken[instance.scheduler.facts.node.wrap(node)[roles[judge].avoid_scope]] = true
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

--- Whether a node has this much, beside what is `used`.
---@param instance heddle.Instance
---@param node any
---@param size table<string, number>
---@param used any # A struct resources.
---@return boolean
local function has_space(instance, node, size, used)
  local total = node.total.of
  return total[C.MEMORY] - used.of[C.MEMORY] >= size.memory
    and (
      instance.scheduler.engine.settings.memory_only
      or total[C.VCORES] - used.of[C.VCORES] >= size.vcores
    )
end

--- Hosts that a member may use: those that have room for it now, and the rest.
---@alias heddle.HostChoice {available: string[], full: string[]}

--- The hosts of its label, those of shared labels that it might borrow, and whether any was left out
--- only for the member that is there.
---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@param label string
---@return heddle.HostChoice own
---@return heddle.HostChoice borrowed
---@return boolean any_taken
local function hosts_apart(instance, member, label)
  local size = instance:definition_for(member).roles[member.role].size
  local taken, nothing = taken_places(instance, member), instance.scheduler:vector({})
  local own, borrowed = { available = {}, full = {} }, { available = {}, full = {} }
  local partition, any_taken = instance.scheduler:partition(label), false
  for _, node in ipairs(instance.scheduler.facts.node.all()) do
    local choice = node.partition == partition and own
      or label == "" and node.partition.shared and borrowed
    if
      choice
      and node.healthy
      and not node.draining
      and has_space(instance, node, size, nothing)
    then
      local host = ffi.string(node.host.name)
      if taken[host] or taken[ffi.string(node.rack.name)] then
        any_taken = true
      elseif not instance.blacklisted[host] then
        table.insert(
          has_space(instance, node, size, node.used) and choice.available or choice.full,
          host
        )
      end
    end
  end
  return own, borrowed, any_taken
end

--- Adds up to MOST_HOSTS to a set, those with room first. Each turn goes on from the one before.
---@param named table<string, boolean>
---@param choice heddle.HostChoice
---@param turn integer
local function name_some(named, choice, turn)
  local wanted = MOST_HOSTS
  for _, hosts in ipairs({ choice.available, choice.full }) do
    local count = math.min(wanted, #hosts)
    for index = 0, count - 1 do
      named[hosts[(turn * count + index) % #hosts + 1]] = true
    end
    wanted = wanted - count
  end
end

---@param choice heddle.HostChoice
---@param host string?
---@return boolean
local function offers(choice, host)
  for _, hosts in pairs(choice) do
    for _, each in ipairs(hosts) do
      if each == host then
        return true
      end
    end
  end
  return false
end

---@param instance heddle.Instance
---@param object any
---@param member heddle.ServiceMember
---@param since number
---@return boolean
local function goes_back(instance, object, member, since)
  local terms = instance:definition_for(member).roles[member.role]
  if not member.host or terms.anywhere or terms.strict then
    return member.host ~= nil and terms.strict
  end
  if member.replaced then -- It may be leaving a drained node.
    local launcher, size = instance.manager.launcher, instance.scheduler:vector(terms.size)
    if launcher:count_usable_nodes(object, terms.label, size, member.host) == 0 then
      return false
    end
  end
  return instance:now() < since + terms.escalate and not instance.blacklisted[member.host]
end

---@param instance heddle.Instance
---@param object any
---@param member heddle.ServiceMember
function placement.withdraw(instance, object, member)
  if member.ask then
    instance.scheduler.writer:request(
      object,
      { id = member.ask.id, size = instance.scheduler:vector({}), count = 0 }
    )
    instance.by_request[member.ask.id], member.ask = nil, nil
  end
end

--- The label of its role, or else its queue's default.
---@param object any
---@param terms heddle.Terms
---@return string
local function label_of(object, terms)
  local label = terms.label or ""
  return label == "" and object.terms ~= nil and ffi.string(object.terms.label) or label
end

--- Returns nil for anywhere. Beside the hosts is what they make it wait for, if that is known.
---@param instance heddle.Instance
---@param object any
---@param member heddle.ServiceMember
---@param ask heddle.MemberAsk
---@return string[]? hosts
---@return string? obstacle
local function hosts_for(instance, object, member, ask)
  local terms, is_back = instance:definition_for(member).roles[member.role], ask.kind == "back"
  local earlier_host = is_back and "it waits for its earlier host, " .. member.host or nil
  if not placement.is_choosy(instance, member) then
    return is_back and { member.host } or nil, earlier_host
  end
  local label, named = label_of(object, terms), {}
  local own, borrowed, any_taken = hosts_apart(instance, member, label)
  if is_back and (offers(own, member.host) or offers(borrowed, member.host)) then
    return { member.host }, earlier_host
  elseif is_back and terms.strict then
    return {}, earlier_host .. ", which it cannot use now"
  end
  name_some(named, own, ask.turn)
  name_some(named, borrowed, ask.turn)
  if next(named) then
    return text.sorted_keys(named)
  elseif any_taken then
    return {}, "every host that it could use has a member that it avoids"
  end
  local which = label == "" and "no label" or ("the label %s"):format(label)
  return {}, ("no node that has %s is in service and large enough for it"):format(which)
end

--- Makes its ask what it should be now.
---@param instance heddle.Instance
---@param object any
---@param member heddle.ServiceMember
function placement.ask(instance, object, member)
  local earlier, now, terms =
    member.ask, instance:now(), instance:definition_for(member).roles[member.role]
  local since = earlier and earlier.since or now
  local kind = goes_back(instance, object, member, since) and "back" or "anywhere"
  if
    earlier
    and earlier.kind == kind
    and not (now >= earlier.made + REFRESH_SECONDS and placement.is_choosy(instance, member))
  then
    return
  end
  local id = instance.services.requests_made % (2 ^ 31 - 1) + 1
  instance.services.requests_made = id
  local turn = earlier and earlier.turn + 1 or id
  local ask = { id = id, since = since, made = now, kind = kind, turn = turn }
  local hosts, obstacle = hosts_for(instance, object, member, ask)
  local places = hosts and label_of(object, terms) .. " " .. table.concat(hosts, " ")
  if earlier and places and earlier.places == places then
    -- Asking again would cost it any node that is being held for it.
    earlier.made, earlier.kind, member.obstacle = now, kind, obstacle
    return
  end
  placement.withdraw(instance, object, member)
  member.ask, instance.by_request[ask.id] = ask, member

  local row =
    { id = ask.id, size = instance.scheduler:vector(terms.size), count = 1, label = terms.label }
  local ok, problem = refusal.catch(function()
    for _, host in ipairs(hosts or {}) do
      row.place = host
      instance.scheduler.writer:request(object, row)
    end
    row.place, row.relax = "*", not hosts
    instance.scheduler.writer:request(object, row)
  end)
  ask.places, member.obstacle = ok and places or nil, not ok and problem.message or obstacle
end

return placement

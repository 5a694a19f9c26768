--- Eviction for a script's own reasons. The script says which asks deserve room, and which containers
--- may give way. This finds those that would really let those start, keeps the room, warns the
--- containers, and in time ends them. Call it at every tick: what it no longer needs, it lets off.
local amounts = require("lib.queues.amounts")

--- In one tick.
local MOST_ASKS, MOST_STEPS = 100, 100000

--- A node that has candidates.
---@class preemption.Site
---@field node heddle.Node
---@field containers heddle.Container[] # The next one last.
---@field left? integer # How many of them are still to be had.
---@field available? heddle.Resources # Once the others are gone.

--- Those that are warned already come first, and their nodes too, so that a plan holds from tick to tick.
---@param candidates heddle.Container[]
---@param deadlines table<heddle.Container, number>
---@param claimants heddle.Ask[]
---@return preemption.Site[]
local function sites_of(candidates, deadlines, claimants)
  local sites, by_node = {}, {}
  local function site_of(node)
    if not by_node[node] then
      by_node[node] = { node = node, containers = {} }
      table.insert(sites, by_node[node])
    end
    return by_node[node]
  end
  for _, ask in ipairs(claimants) do
    for _, node in ipairs(ask.claims) do
      site_of(node)
    end
  end
  for _, takes_warned in ipairs({ false, true }) do
    for _, container in ipairs(candidates) do
      if (deadlines[container] ~= nil) == takes_warned and heddle.victim(container) then
        table.insert(site_of(container.node).containers, container)
      end
    end
  end
  return sites
end

--- What is free, and is claimed for no ask but those that are planned here.
---@param node heddle.Node
---@param is_served table<heddle.Ask, boolean>
---@return heddle.Resources
local function unclaimed(node, is_served)
  local free = node.free
  for _, ask in ipairs(node.claims) do
    amounts.add(free, ask.resources, is_served[ask] and 0 or -1)
  end
  return free
end

---@param size heddle.Resources
---@param available heddle.Resources
---@return boolean
local function fits(size, available)
  for _, name in ipairs(amounts.on_nodes) do
    if size[name] > math.max(available[name], 0) then
      return false
    end
  end
  return true
end

--- Takes the containers that make room for one of this size, if the site has enough.
---@param site preemption.Site
---@param size heddle.Resources
---@param victims heddle.Container[] # They are added here.
---@return boolean
local function clear(site, size, victims)
  local available, left = amounts.sum(site.available, amounts.zero()), site.left
  while left > 0 and not fits(size, available) do
    amounts.add(available, site.containers[left].resources, 1)
    left = left - 1
  end
  if not fits(size, available) then
    return false
  end
  table.move(site.containers, left + 1, site.left, #victims + 1, victims)
  amounts.add(available, size, -1)
  site.available, site.left = available, left
  return true
end

---@param ask heddle.Ask
---@param sites preemption.Site[]
---@param plan {is_served: table<heddle.Ask, boolean>, steps: integer}
---@return heddle.Node[] # One for each container that there would be room for.
---@return heddle.Container[]
local function find_room(ask, sites, plan)
  local nodes, victims, before, size = {}, {}, {}, ask.resources
  for _, site in ipairs(sites) do
    if #nodes == ask.count or plan.steps > MOST_STEPS then
      break
    end
    site.available = site.available or unclaimed(site.node, plan.is_served)
    site.left = site.left or #site.containers
    before[site], plan.steps = { site.available, site.left }, plan.steps + 1 + site.left
    local here = 0
    while
      #nodes < ask.count
      and heddle.permits(ask, site.node, { all = #nodes, here = here })
      and clear(site, size, victims)
    do
      nodes[#nodes + 1], here = site.node, here + 1
    end
  end
  if ask.gang and #nodes < ask.count then
    for site, earlier in pairs(before) do
      site.available, site.left = unpack(earlier)
    end
    return {}, {}
  end
  return nodes, victims
end

--- The asks that lack only room, and that no other script is making room for.
---@param asks heddle.Ask[]
---@param claimants heddle.Ask[]
---@return heddle.Ask[]
---@return table<heddle.Ask, boolean>
local function deserving(asks, claimants)
  local is_own, served, is_served = {}, {}, {}
  for _, ask in ipairs(claimants) do
    is_own[ask] = true
  end
  for index = 1, math.min(#asks, MOST_ASKS) do
    local ask = asks[index]
    if ask.count > 0 and (is_own[ask] or not ask.claimed_until) and heddle.may_start(ask) then
      served[#served + 1], is_served[ask] = ask, true
    end
  end
  return served, is_served
end

---@param asks heddle.Ask[] # The most deserving first.
---@param candidates heddle.Container[] # On each node, the last goes first.
---@param options {wait: number, reason: string} # The seconds of warning, and what their masters are told.
return function(asks, candidates, options)
  local now, claimants, warned, deadlines =
    heddle.now(), heddle.own_claimants(), heddle.own_warnings()
  local served, is_served = deserving(asks, claimants)
  local sites = served[1] and sites_of(candidates, deadlines, claimants) or {}
  local plan, is_needed = { is_served = is_served, steps = 0 }, {}
  for _, ask in ipairs(served) do
    local nodes, victims = find_room(ask, sites, plan)
    local due = now
    for _, container in ipairs(victims) do
      due = math.max(due, deadlines[container] or now + options.wait)
    end
    ask:claim(nodes, due)
    for _, container in ipairs(victims) do
      local deadline = deadlines[container] or now + options.wait
      is_needed[container] = true
      if (ask.gang and due or deadline) <= now then
        container:preempt(options.reason)
      elseif not deadlines[container] then
        container:warn(deadline)
      end
    end
  end
  for _, ask in ipairs(claimants) do
    if not is_served[ask] then
      ask:claim({})
    end
  end
  for _, container in ipairs(warned) do
    if not is_needed[container] then
      container:warn(nil)
    end
  end
end

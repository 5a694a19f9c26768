--- The rule by which a share that holds less than is due to it takes from those that hold more.
--- Shares are compared by their dominant resource, unless a resource that the node lacks decides:
--- a queue that borrows memory is still owed its GPUs.
local Projection = require("lib.preemption.projection")
local amounts = require("lib.queues.amounts")
local settings = require("lib.preemption.settings")

local SLACK = Projection.SLACK

---@class preemption.Comparison
---@field projection preemption.Projection
---@field due preemption.Due
---@field ignored_excess number
---@field keeps_guarantees? boolean # It takes no share below its guarantee.
local Comparison = {}
Comparison.__index = Comparison

--- The children of two leaves' lowest common ancestor that lead to them.
---@param own queues.Share
---@param other queues.Share
---@return queues.Share, queues.Share
local function branches(own, other)
  local depth, other_depth = own.queue.depth, other.queue.depth
  if own.parent == other.parent then
    return own, other
  elseif depth > other_depth then
    return branches(own.parent, other)
  end
  return branches(depth == other_depth and own.parent or own, other.parent)
end

--- The most that the share or an ancestor lacks: of one resource, or else in size.
---@param share queues.Share
---@param name? string
---@return number
function Comparison:shortfall(share, name)
  if not share.parent then
    return 0
  end
  local own = name and self.due.amounts(share)[name] - self.projection:usage(share)[name]
    or self.due.size(share) - self.projection:size(share)
  return math.max(own, self:shortfall(share.parent, name))
end

---@param leaf queues.Share
---@param name string
---@return boolean
function Comparison:has_excess_of(leaf, name)
  local tolerated = self.due.amounts(leaf)[name] * (1 + self.ignored_excess)
  return self.projection:usage(leaf)[name] > math.max(tolerated, 0) + SLACK
end

---@param leaf queues.Share
---@return boolean
function Comparison:has_excess(leaf)
  local size, tolerated =
    self.projection:size(leaf), leaf.guarantee_size * (1 + self.ignored_excess)
  return size > self.due.size(leaf) + SLACK
    and (self.ignored_excess == 0 or size > tolerated + SLACK)
end

--- True if the taker is owed the resource, and the giver has borrowed it. False if the taker would be
--- borrowing what the giver is owed. Otherwise the resource does not decide.
---@param name string
---@param taker queues.Share
---@param more heddle.Resources
---@param top queues.Share # The giver's branch.
---@param victim preemption.Victim
---@return boolean?
function Comparison:by_resource(name, taker, more, top, victim)
  local projection, due, giver = self.projection, self.due.amounts, victim.entry.share
  local is_owed = projection:usage(taker)[name] + more[name] <= due(taker)[name]
  local is_borrowed = is_owed and self:has_excess_of(giver, name)
  while giver ~= top.parent do
    local spare = projection:usage(giver)[name] - due(giver)[name]
    if not is_owed and spare < victim.size[name] then
      return false
    end
    is_borrowed, giver = is_borrowed and spare > 0, giver.parent
  end
  return is_borrowed and not self.keeps_guarantees or nil
end

---@param taker queues.Share
---@param more heddle.Resources
---@param top queues.Share
---@param victim preemption.Victim
---@return boolean
function Comparison:by_size(taker, more, top, victim)
  local projection, giver = self.projection, victim.entry.share
  local is_fair = self:has_excess(giver)
  while is_fair and giver ~= top.parent do
    local would_reclaim = self.keeps_guarantees
      and projection:size(giver, victim.size, -1) < giver.guarantee_size - SLACK
    is_fair = not would_reclaim
      and projection:is_fair(self.due.size, taker, more, giver, victim.size)
    giver = giver.parent
  end
  return is_fair
end

--- Custom resources come first, since a container can hardly do with less of those.
---@param entry queues.Entry
---@param size heddle.Resources
---@param more heddle.Resources
---@param victim preemption.Victim
---@return boolean
function Comparison:may_take(entry, size, more, victim)
  if victim.entry.share == entry.share then
    return false
  end
  local taker, top = branches(entry.share, victim.entry.share)
  local free, is_owed = self.projection:available(victim.node), false
  for _, name in ipairs(amounts.on_nodes) do
    if is_owed and name == "memory" then
      return true
    elseif size[name] > math.max(free[name], 0) and victim.size[name] > 0 then
      local is_allowed = self:by_resource(name, taker, more, top, victim)
      if is_allowed == false then
        return false
      end
      is_owed = is_owed or is_allowed == true
    end
  end
  return is_owed or self:by_size(taker, more, top, victim)
end

--- The leaves that have borrowed, and the resources that any of them has.
---@param leaves queues.Share[]
---@return queues.Share[]
---@return string[]
function Comparison:borrowers(leaves)
  local found, names, is_named, listed = {}, {}, {}, table.move(leaves, 1, #leaves, 1, {})
  for _, leaf in ipairs(listed) do
    local may_give = leaf.queue.preemptable and leaf.used.memory > 0
    local has_borrowed = may_give and self:has_excess(leaf)
    for _, name in ipairs(amounts.on_nodes) do
      if may_give and not self.keeps_guarantees and self:has_excess_of(leaf, name) then
        names[#names + 1] = not is_named[name] and name or nil
        has_borrowed, is_named[name] = true, true
      end
    end
    found[#found + 1] = has_borrowed and leaf or nil
    heddle.yield(1)
  end
  return found, names
end

---@param round preemption.Round
---@param due preemption.Due
---@param options {ignored_excess: number, keeps_guarantees: boolean?, for_reservations: boolean?}
---@return preemption.Rule
return function(round, due, options)
  local projection, scheduler = round.projection, round.model.scheduler
  local comparison = setmetatable({
    projection = projection,
    due = due,
    ignored_excess = options.ignored_excess,
    keeps_guarantees = options.keeps_guarantees,
  }, Comparison)
  local sources, borrowed = comparison:borrowers(round.partition.leaves)

  --- In size, or else in the worth of a borrowed resource that `size` needs and would not exceed.
  local function shortfall(leaf, size)
    local most = comparison:shortfall(leaf)
    for _, name in ipairs(most <= SLACK and borrowed or {}) do
      local lacking = comparison:shortfall(leaf, name)
      if not size or (size[name] > 0 and size[name] <= lacking) then
        most = math.max(most, lacking * projection.worth[name])
      end
    end
    return most
  end

  local rule = {}
  function rule.serves(leaf)
    local is_open = not (options.for_reservations or leaf.closed)
    local is_served = is_open or options.for_reservations and leaf.queue.reserved
    return sources[1] ~= nil and is_served and shortfall(leaf) > SLACK
  end
  function rule.pace(leaf)
    return shortfall(leaf) * settings.eagerness
  end
  function rule.sources()
    return sources
  end
  function rule.may_hold(entry)
    return projection:is_under_limit(entry.user, scheduler)
  end
  function rule.wants(entry, size)
    return projection:is_within_maximum(entry.share, size)
      and shortfall(entry.share, size) > SLACK
      and rule.may_hold(entry)
  end
  function rule.may_take(entry, size, more, victim)
    return comparison:may_take(entry, size, more, victim)
  end
  return rule
end

--- Who may take from whom. Each rule leaves no way for the victim to take the same room back.
local amounts = require("capacity.amounts")
local settings = require("preemption.settings")
local users = require("capacity.users")

--- `more` is what the ask would add: one container, or all that its gang still lacks.
---@class preemption.Rule
---@field reason string
---@field deadline number # Of a warning that is given now.
---@field not_before? number # Nothing is killed sooner.
---@field is_urgent? boolean # It is not held to a pace.
---@field keeps_guarantees? boolean # It takes no queue below its guarantee.
---@field pace fun(leaf: capacity.Queue): number # How much may be newly warned for it in a round.
---@field sources fun(leaf: capacity.Queue): capacity.Queue[] # The leaves to look for victims in.
---@field wants fun(entry: capacity.Entry): boolean
---@field may_take fun(entry: capacity.Entry, more: heddle.Resources, victim: preemption.Victim): boolean
---@field may_hold fun(entry: capacity.Entry): boolean # Once its victims are gone, its user may have more.

local rules = {}

--- Sizes that are shares of a cluster are not whole numbers.
local SLACK = 1e-6

--- The children of two leaves' lowest common ancestor that lead to them.
---@param own capacity.Queue
---@param other capacity.Queue
---@return capacity.Queue, capacity.Queue
local function branches(own, other)
  if own.parent == other.parent then
    return own, other
  elseif own.depth > other.depth then
    return branches(own.parent, other)
  end
  return branches(own.depth == other.depth and own.parent or own, other.parent)
end

--- Either the taker stays within its due, or the giver keeps its own.
---@param draft preemption.Draft
---@param due fun(holder: any): number
---@param taker capacity.Queue|capacity.User
---@param more heddle.Resources
---@param giver capacity.Queue|capacity.User
---@param less heddle.Resources
---@return boolean
local function is_fair(draft, due, taker, more, giver, less)
  return draft:size(taker) < due(taker) - SLACK
    and draft:size(giver) > due(giver) + SLACK
    and (
      draft:size(taker, more) <= due(taker) + SLACK
      or draft:size(giver, less, -1) >= due(giver) - SLACK
    )
end

---@param draft preemption.Draft
---@param user capacity.User
---@return boolean
local function is_under_limit(draft, user)
  return draft:size(user) < amounts.size(users.limit_at(user, draft:usage(user.queue)))
end

--- A queue that holds less than is due to it takes from those that hold more.
---@param draft preemption.Draft
---@param leaves capacity.Queue[]
---@param due fun(queue: capacity.Queue): number
---@param ignored_excess number
---@return preemption.Rule
function rules.between_queues(draft, leaves, due, ignored_excess)
  local sources = {}
  for _, leaf in ipairs(leaves) do
    sources[#sources + 1] = leaf.preemptable and draft:size(leaf) > due(leaf) + SLACK and leaf
      or nil
  end

  local function shortfall(queue)
    return queue.parent and math.max(due(queue) - draft:size(queue), shortfall(queue.parent)) or 0
  end

  local rule = {}
  function rule.pace(leaf)
    return shortfall(leaf) * settings.eagerness
  end
  function rule.sources()
    return sources
  end
  function rule.may_hold(entry)
    return is_under_limit(draft, entry.user)
  end
  function rule.wants(entry)
    return sources[1] ~= nil and shortfall(entry.queue) > SLACK and rule.may_hold(entry)
  end
  function rule.may_take(entry, more, victim)
    local giver = victim.entry.queue
    local tolerated = giver.guarantee_size * (1 + ignored_excess)
    if giver == entry.queue or (ignored_excess > 0 and draft:size(giver) <= tolerated + SLACK) then
      return false
    end
    local taker, top = branches(entry.queue, giver)
    while giver ~= top.parent do
      local would_reclaim = rule.keeps_guarantees
        and draft:size(giver, victim.size, -1) < giver.guarantee_size - SLACK
      if would_reclaim or not is_fair(draft, due, taker, more, giver, victim.size) then
        return false
      end
      giver = giver.parent
    end
    return true
  end
  return rule
end

--- A user's limit, or an even share of the queue if that is more.
---@param user capacity.User
---@param weights table<capacity.Queue, number> # Of the users who hold or want something.
---@return number
local function share_of(user, weights)
  local queue = user.queue
  if not weights[queue] then
    weights[queue] = SLACK
    for _, each in pairs(queue.users.by_name) do
      weights[queue] = weights[queue]
        + ((each.busy_apps > 0 or each.used.memory > 0) and each.weight or 0)
    end
  end
  local even = amounts.size(queue.used) * user.weight / weights[queue]
  return math.max(amounts.size(users.limit(user)), math.min(even, users.ceiling(user)))
end

--- Within a queue, a user under their share takes from those over theirs, and an application from
--- those of a lower priority.
---@param draft preemption.Draft
---@return preemption.Rule
function rules.within_queue(draft)
  local weights, shares, alone = {}, {}, {}
  local function due(user)
    shares[user] = shares[user] or share_of(user, weights)
    return shares[user]
  end

  -- Making up for it at once could shrink the queue, and with it the limit of whoever took from them.
  local function has_given(user)
    return draft:size(user) < amounts.size(user.used) - SLACK
  end

  local rule = {}
  function rule.pace(leaf)
    return leaf.guarantee_size * settings.within_per_round
  end
  function rule.sources(leaf)
    alone[leaf] = alone[leaf] or { leaf }
    return alone[leaf]
  end
  function rule.may_hold(entry)
    return draft:size(entry.user) < due(entry.user) and is_under_limit(draft, entry.user)
  end
  function rule.wants(entry)
    local leaf = entry.queue
    return leaf.preemptable_within
      and not has_given(entry.user)
      and leaf.apps > 1
      and amounts.size(leaf.used) >= leaf.guarantee_size * settings.within_threshold
  end
  function rule.may_take(entry, more, victim)
    local user, other = entry.user, victim.entry
    local outranks = not entry.queue.fair and entry.priority > other.priority
    if user == other.user then
      return outranks
    elseif
      outranks and (settings.priority_first or draft:size(user, more) <= due(user) + SLACK)
    then
      return true
    end
    local is_outranked = settings.priority_first and other.priority > entry.priority
    return not is_outranked and is_fair(draft, due, user, more, other.user, victim.size)
  end
  return rule
end

return rules

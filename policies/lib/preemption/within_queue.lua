--- The rule by which, within a leaf, a user under their share takes from those over theirs, and an
--- application from those of a lower priority.
local Projection = require("lib.preemption.projection")
local amounts = require("lib.queues.amounts")
local settings = require("lib.preemption.settings")

local SLACK = Projection.SLACK

---@class preemption.LeafSummary
---@field weight number # Of the users who hold or want something.
---@field holders queues.User[]
---@field lowest_priority number # Of the applications that hold something.
---@field has_user_over? boolean

---@param leaf queues.Share
---@return preemption.LeafSummary
local function summarize(leaf)
  local found, is_counted = { weight = SLACK, holders = {}, lowest_priority = math.huge }, {}
  for _, entry in ipairs(leaf.entries) do
    local user = entry.user
    if entry.containers > 0 then
      found.lowest_priority = math.min(found.lowest_priority, entry.priority)
    end
    if not is_counted[user] and (entry.containers > 0 or entry.pending and entry.active) then
      is_counted[user], found.weight = true, found.weight + user.weight
      found.holders[#found.holders + 1] = user.used.memory > 0 and user or nil
    end
    heddle.yield(0.3)
  end
  return found
end

---@param round preemption.Round
---@return preemption.Rule
return function(round)
  local projection, scheduler, summaries, entitlements, alone =
    round.projection, round.model.scheduler, {}, {}, {}

  local function due(user)
    if not entitlements[user] then
      local leaf = user.share
      local even = amounts.size(leaf.used, leaf.worth) * user.weight / summaries[leaf].weight
      entitlements[user] = scheduler.user_due and scheduler.user_due(user, even) or even
    end
    return entitlements[user]
  end

  -- Making up for it at once could shrink the queue, and with it the limit of whoever took from them.
  local function has_given(user)
    return projection:size(user) < amounts.size(user.used, projection.worth) - SLACK
  end

  local rule = {}
  function rule.serves(leaf)
    local is_full_enough = amounts.size(leaf.used, leaf.worth)
      >= leaf.guarantee_size * settings.within_threshold
    if
      leaf.closed or not (leaf.queue.preemptable_within and leaf.entries[2] and is_full_enough)
    then
      return false
    end
    summaries[leaf] = summarize(leaf)
    for _, user in ipairs(summaries[leaf].holders) do
      summaries[leaf].has_user_over = summaries[leaf].has_user_over
        or projection:size(user) > due(user) + SLACK
      heddle.yield(3)
    end
    return true
  end
  function rule.pace(leaf)
    return leaf.guarantee_size * settings.within_per_round
  end
  function rule.sources(leaf)
    alone[leaf] = alone[leaf] or { leaf }
    return alone[leaf]
  end
  function rule.may_hold(entry)
    return projection:size(entry.user) < due(entry.user)
      and projection:is_under_limit(entry.user, scheduler)
  end
  function rule.wants(entry)
    local found, user = summaries[entry.share], entry.user
    local may_outrank = not entry.queue.fair and entry.priority > found.lowest_priority
    local may_even_out = found.has_user_over and projection:size(user) < due(user) - SLACK
    return (may_outrank or may_even_out) and not has_given(user)
  end
  function rule.may_take(entry, _, more, victim)
    local user, other = entry.user, victim.entry
    local outranks = not entry.queue.fair and entry.priority > other.priority
    if user == other.user then
      return outranks
    elseif
      outranks and (settings.priority_first or projection:size(user, more) <= due(user) + SLACK)
    then
      return true
    end
    local is_outranked = settings.priority_first and other.priority > entry.priority
    return not is_outranked and projection:is_fair(due, user, more, other.user, victim.size)
  end
  return rule
end

--- Who may take from whom, for lib/preemption. A queue that has lacked its minimum for its time-out
--- takes up to that, and an application that has lacked its threshold of its fair share takes up to
--- that. Both take only from applications that then still have their own fair share.
local Projection = require("lib.preemption.projection")
local order = require("fair.order")
local settings = require("shipped.settings")
local shares = require("fair.shares")
local user_limits = require("fair.user_limits")

--- What one round knows of a leaf.
---@class fair.LeafSummary
---@field fair heddle.Resources # Its instantaneous share.
---@field weight number # Of its applications that run.
---@field earliest number # Of their numbers.
---@field spares_masters boolean

---@class fair.Preemption
---@field round preemption.Round
---@field summaries table<fair.Share, fair.LeafSummary>
---@field givers? fair.Share[]
local Preemption = {}
Preemption.__index = Preemption

local PREFIX = "yarn.scheduler.fair."
local SLACK = Projection.SLACK

local UTILIZATION = settings.number(PREFIX .. "preemption.cluster-utilization-threshold") or 0.8
local TAKES_MASTERS = settings.flag(PREFIX .. "am.preemption", true)
local WAIT = (settings.number(PREFIX .. "waitTimeBeforeKill") or 15000) / 1000

---@param leaf fair.Share
---@return fair.LeafSummary
function Preemption:summary(leaf)
  if not self.summaries[leaf] then
    local takes_masters =
      settings.flag(PREFIX .. "am.preemption." .. leaf.queue.path, TAKES_MASTERS)
    local summary = {
      fair = shares.instantaneous(leaf),
      weight = 0,
      earliest = math.huge,
      spares_masters = not takes_masters,
    }
    for _, entry in ipairs(leaf.entries) do
      if entry.runs then
        summary.weight = summary.weight + order.weight(entry)
        summary.earliest = math.min(summary.earliest, entry.number)
      end
      heddle.yield(0.2)
    end
    self.summaries[leaf] = summary
  end
  return self.summaries[leaf]
end

--- The size of an application's fair share. In a fifo leaf the earliest has it all.
---@param entry fair.Entry
---@return number
function Preemption:due(entry)
  local leaf, summary = entry.share, self.summaries[entry.share]
  local whole = order.size(leaf.queue, summary.fair, leaf.worth)
  if leaf.queue.policy == "fifo" then
    return entry.number == summary.earliest and whole or 0
  end
  local weight = order.weight(entry)
  return whole * weight / math.max(summary.weight, weight)
end

--- The size of what a leaf or one of its applications would hold after this round's moves.
---@param holder fair.Share|fair.Entry
---@param leaf fair.Share
---@param without? heddle.Resources
---@return number
function Preemption:held(holder, leaf, without)
  local projection = self.round.projection
  if leaf.queue.policy == "drf" then
    return projection:size(holder, without, -1)
  end
  return projection:usage(holder).memory - (without and without.memory or 0)
end

---@param leaf fair.Share
---@return boolean
function Preemption:lacks_minimum(leaf)
  return self:held(leaf, leaf) < order.size(leaf.queue, leaf.minimum, leaf.worth) - SLACK
end

---@param entry fair.Entry
---@return boolean
function Preemption:lacks_share(entry)
  return self:held(entry, entry.share) < self:due(entry) * entry.queue.threshold - SLACK
end

--- Keeps the time since when something has been starved, and says whether that is long enough. The
--- times are lost in a reload, so one that room is being freed for has waited.
---@param holder fair.Share|fair.Entry
---@param is_starved boolean
---@param has_claims any
---@param timeout number
---@return boolean
function Preemption:has_starved(holder, is_starved, has_claims, timeout)
  local now = self.round.now
  holder.starved_since = is_starved and math.min(holder.starved_since or now, now)
  return is_starved and (has_claims ~= nil or now - holder.starved_since >= timeout)
end

--- The leaves in which some application may be over its fair share.
---@return fair.Share[]
function Preemption:sources()
  if not self.givers then
    local leaves = self.round.partition.leaves --[[@as fair.Share[] ]]
    self.givers = {}
    for _, leaf in ipairs(table.move(leaves, 1, #leaves, 1, {})) do
      if leaf.queue.preemptable and leaf.used.memory > 0 then
        local fair = order.size(leaf.queue, self:summary(leaf).fair, leaf.worth)
        self.givers[#self.givers + 1] = (leaf.entries[2] or self:held(leaf, leaf) > fair) and leaf
          or nil
      end
      heddle.yield(2)
    end
  end
  return self.givers
end

--- Whether an application would still have its fair share without a container of this size; or,
--- given no size, whether it has more than that.
---@param entry fair.Entry
---@param size? heddle.Resources
---@return boolean
function Preemption:can_give(entry, size)
  if not self.summaries[entry.share] then -- It has moved during the round.
    return false
  end
  return self:held(entry, entry.share, size) > self:due(entry) + (size and -SLACK or SLACK)
end

--- Another leaf keeps its minimum, or else it would take the room back.
---@param entry fair.Entry
---@param victim preemption.Victim
---@return boolean
function Preemption:may_take(entry, victim)
  local giver = victim.entry --[[@as fair.Entry]]
  local leaf = giver.share
  if giver == entry or not self:can_give(giver, victim.size) then
    return false
  elseif victim.is_master and self.summaries[leaf].spares_masters then
    return false
  end
  local minimum = leaf == entry.share and 0 or order.size(leaf.queue, leaf.minimum, leaf.worth)
  return self:held(leaf, leaf, victim.size) >= minimum - SLACK
end

---@param serves fun(leaf: fair.Share): boolean
---@param is_owed fun(entry: fair.Entry): boolean
---@param within_leaf boolean # Whether the leaf's other applications may have to give.
---@return preemption.Rule
function Preemption:rule(serves, is_owed, within_leaf)
  local projection, rule = self.round.projection, {}
  function rule.serves(leaf)
    return not leaf.closed and serves(leaf)
  end
  function rule.pace()
    return math.huge
  end
  function rule.sources()
    return self:sources()
  end
  function rule.can_give(entry, size)
    return self:can_give(entry, size)
  end
  function rule.may_hold(entry)
    return not user_limits.reached(entry.user, projection:usage(entry.user))
  end
  function rule.wants(entry, size)
    return is_owed(entry)
      and (within_leaf or projection:is_within_maximum(entry.share, size))
      and rule.may_hold(entry)
  end
  function rule.may_take(entry, _, _, victim)
    return (within_leaf or victim.entry.share ~= entry.share) and self:may_take(entry, victim)
  end
  return rule
end

---@return preemption.Rule
function Preemption:for_minima()
  local claimants = self.round.waiting.claimants
  return self:rule(function(leaf)
    local timeout = leaf.queue.minimum_timeout
    return timeout < math.huge
      and self:has_starved(leaf, self:lacks_minimum(leaf), claimants[leaf], timeout)
  end, function(entry)
    return self:lacks_minimum(entry.share)
  end, false)
end

---@return preemption.Rule
function Preemption:for_fair_shares()
  local waiting, is_due = self.round.waiting, {}
  return self:rule(function(leaf)
    local timeout, is_any_due = leaf.queue.fair_timeout, false
    for _, entry in
      ipairs(timeout < math.huge and self:summary(leaf) and waiting:entries(leaf) or {})
    do
      ---@cast entry fair.Entry
      is_due[entry] =
        self:has_starved(entry, self:lacks_share(entry), waiting.is_claimant[entry], timeout)
      is_any_due = is_any_due or is_due[entry]
      heddle.yield(1)
    end
    return is_any_due
  end, function(entry)
    return is_due[entry] and self:lacks_share(entry)
  end, true)
end

---@param round preemption.Round
local function decide(round)
  local self = setmetatable({ round = round, summaries = {} }, Preemption)
  local used, total = round.partition.root.used, round.partition.total
  round:serve_reservations()
  local is_busy = used.memory > total.memory * UTILIZATION
    or used.vcores > total.vcores * UTILIZATION
  if is_busy or round.pending.claimants[1] then
    round:apply(self:for_minima(), "which is within its queue's minimum", WAIT)
    round:apply(self:for_fair_shares(), "which is within its fair share", WAIT)
  end
end

---@type preemption.Strategy
return {
  enabled = settings.flag(PREFIX .. "preemption"),
  interval = 1,
  wait = WAIT,
  per_round = 1,
  decide = decide,
}

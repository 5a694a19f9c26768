--- A service's recent failures: which hosts it blacklists for them, and whether they are a crash loop.
local log = require("heddle.util.log")
local text = require("heddle.util.text")

---@class heddle.MemberFailure
---@field role string
---@field host string
---@field time number
---@field is_hosts? boolean # Its node could not launch it.

local failures = {}

local MOST_KEPT, LONGEST_BACKOFF = 1000, 60

--- After running for this long, a member's next failure is the first in a row.
local RECOVERY_SECONDS = 60

--- For how long a launch that a node failed is held against it.
local LAUNCH_WINDOW_SECONDS = 300

--- Takes a host's nodes from those that each role has left, unless they are some role's last.
---@param instance heddle.Instance
---@param object any
---@param left table<string, integer> # By role; filled in as it is needed.
---@param host string
---@return boolean
local function can_spare(instance, object, left, host)
  local after = {}
  for role, terms in pairs(instance.definition.roles) do
    local size = instance.scheduler:vector(terms.size)
    local function count(where)
      return instance.manager.launcher:count_usable_nodes(object, terms.label, size, where)
    end
    left[role] = left[role] or count(nil)
    after[role] = left[role] - count(host)
    if after[role] == 0 and left[role] > 0 and terms.instances > 0 then
      return false
    end
  end
  for role, count in pairs(after) do
    left[role] = count
  end
  return true
end

--- Hosts in the order in which they passed a limit. A role whose own limit is lower than the limit
--- for hosts gives a host up in time to try another. No role's last usable host is given up.
---@param instance heddle.Instance
---@param object any
---@return string[]
local function bad_hosts(instance, object)
  local counts, bad, is_judged, left = {}, {}, {}, {}
  for _, failure in ipairs(instance.failures) do
    local terms, host = instance.definition.roles[failure.role], failure.host
    local limit = terms
      and terms.node_failure_limit >= 0
      and math.min(
        terms.node_failure_limit,
        terms.failure_limit > 0 and terms.failure_limit or math.huge
      )
    local is_forgiven = failure.is_hosts and failure.time < instance:now() - LAUNCH_WINDOW_SECONDS
    counts[host] = (counts[host] or 0) + (is_forgiven and 0 or 1)
    if limit and counts[host] > limit and not is_judged[host] then
      is_judged[host] = true
      bad[#bad + 1] = can_spare(instance, object, left, host) and host or nil
    end
  end
  return bad
end

--- Forgets the failures that have left the window, and blacklists the hosts that the rest point to.
---@param instance heddle.Instance
---@param object any
function failures.review(instance, object)
  local recent, blacklisted = instance.failures, {}
  while
    recent[1]
    and (#recent > MOST_KEPT or recent[1].time < instance:now() - instance.definition.window)
  do
    table.remove(recent, 1)
  end
  for _, host in ipairs(bad_hosts(instance, object)) do
    blacklisted[host] = true
  end
  for _, hosts in ipairs({ blacklisted, instance.blacklisted }) do
    for _, host in ipairs(text.sorted_keys(hosts)) do
      if blacklisted[host] ~= instance.blacklisted[host] then
        instance.scheduler.writer:blacklist(object, host, blacklisted[host] == true)
        log.info(
          "service %s of %s %s %s",
          instance.name,
          instance.user,
          blacklisted[host] and "blacklists" or "will again use",
          host
        )
      end
    end
  end
  instance.blacklisted = blacklisted
end

--- Counts a failure, and sets when the member is tried again.
---@param instance heddle.Instance
---@param member heddle.ServiceMember
---@param is_hosts? boolean # The node could not launch it, which makes no crash loop.
function failures.note(instance, member, is_hosts)
  local now = instance:now()
  local had_recovered = member.started and now - member.started >= RECOVERY_SECONDS
  member.failures = (had_recovered and 0 or member.failures or 0) + 1
  member.retry_at = now
    + math.min(member.terms.backoff * (2 ^ (member.failures - 1) - 1), LONGEST_BACKOFF)
  table.insert(
    instance.failures,
    { role = member.role, host = member.host, time = now, is_hosts = is_hosts }
  )
end

--- The failures of one blacklisted host are its own fault; and those of any, while the role works
--- elsewhere.
---@param instance heddle.Instance
---@param object any
---@param role string
---@param limit integer
---@return boolean
function failures.are_a_loop(instance, object, role, limit)
  local works, excused, count = false, {}, 0
  for _, member in pairs(instance.members) do
    works = works or member.role == role and member.ready == true
  end
  for index, host in ipairs(bad_hosts(instance, object)) do
    excused[host] = works or index == 1
  end
  for _, failure in ipairs(instance.failures) do
    local is_excused = failure.is_hosts or excused[failure.host]
    count = count + (failure.role == role and not is_excused and 1 or 0)
  end
  return limit > 0 and count > limit
end

return failures

--- A service's recent failures: which hosts it shuns for them, and whether they are a crash loop.
local Instance = require("heddle.services.instance")
local log = require("heddle.util.log")
local native = require("heddle.native")
local server = require("heddle.manager.server")
local text = require("heddle.util.text")

local failures = {}

local MOST_KEPT, LONGEST_BACKOFF = 1000, 60

--- After running for this long, a member's next failure is the first in a row.
local RECOVERY_SECONDS = 60

--- Hosts in the order in which they passed a limit. A role whose own limit is lower than the limit
--- for hosts gives a host up in time to try another. The last usable host is never given up.
---@param instance heddle.Instance
---@return string[]
local function bad_hosts(instance)
  local counts, bad, is_bad = {}, {}, {}
  local spare = tonumber(server.engine.partitions[0].open_nodes) - 1
  for _, failure in ipairs(instance.failures) do
    local terms, host = instance.definition.roles[failure.role], failure.host
    local limit = terms
      and terms.node_failure_limit >= 0
      and math.min(
        terms.node_failure_limit,
        terms.failure_limit > 0 and terms.failure_limit or math.huge
      )
    counts[host] = (counts[host] or 0) + 1
    if limit and counts[host] > limit and not is_bad[host] and #bad < spare then
      is_bad[host], bad[#bad + 1] = true, host
    end
  end
  return bad
end

--- Forgets the failures that have left the window, and shuns the hosts that the rest point to.
---@param instance heddle.Instance
---@param object any
function failures.review(instance, object)
  local recent, shunned = instance.failures, {}
  while
    recent[1]
    and (#recent > MOST_KEPT or recent[1].time < Instance.now() - instance.definition.window)
  do
    table.remove(recent, 1)
  end
  for _, host in ipairs(bad_hosts(instance)) do
    shunned[host] = true
  end
  for _, hosts in ipairs({ shunned, instance.shunned }) do
    for _, host in ipairs(text.sorted_keys(hosts)) do
      if shunned[host] ~= instance.shunned[host] then
        native.C.engine_blacklist(server.engine, object, host, shunned[host] == true, native.err)
        log.info(
          "service %s of %s %s %s",
          instance.name,
          instance.user,
          shunned[host] and "shuns" or "will again use",
          host
        )
      end
    end
  end
  instance.shunned = shunned
end

--- Counts a failure, and sets when the member is tried again.
---@param instance heddle.Instance
---@param member heddle.ServiceMember
function failures.note(instance, member)
  local now = Instance.now()
  local had_recovered = member.started and now - member.started >= RECOVERY_SECONDS
  member.failures = (had_recovered and 0 or member.failures or 0) + 1
  member.retry_at = now
    + math.min(member.terms.backoff * (2 ^ (member.failures - 1) - 1), LONGEST_BACKOFF)
  table.insert(instance.failures, { role = member.role, host = member.host, time = now })
end

--- The failures of one shunned host are its own fault; and those of any, while the role works
--- elsewhere.
---@param instance heddle.Instance
---@param role string
---@param limit integer
---@return boolean
function failures.are_a_loop(instance, role, limit)
  local works, excused, count = false, {}, 0
  for _, member in pairs(instance.members) do
    works = works or member.role == role and member.ready == true
  end
  for index, host in ipairs(bad_hosts(instance)) do
    excused[host] = works or index == 1
  end
  for _, failure in ipairs(instance.failures) do
    count = count + (failure.role == role and not excused[failure.host] and 1 or 0)
  end
  return limit > 0 and count > limit
end

return failures

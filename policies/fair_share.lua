--- Puts those first who have lately used least. Usage decays with a half-life. Within a queue, an
--- application's rank comes from its user's usage, its age and its size. Across queues, one that has
--- used more than it is guaranteed gets less of what is spare. docs/policies.md has the formulas.
local settings = require("shipped.settings")

if not settings.flag("heddle.fair-share.enabled") then
  return {}
end

---@type heddle.Policy
local policy = {}

---@param name string
---@param default number
---@return number
local function setting(name, default)
  return settings.number("heddle.fair-share." .. name) or default
end

local HOUR, DAY = 3600, 86400
local HALF_LIFE, MAX_AGE =
  setting("half-life-hours", 168) * HOUR, setting("max-age-hours", 168) * HOUR
local USAGE_WEIGHT, AGE_WEIGHT = setting("usage-weight", 0.5), setting("age-weight", 0.2)
local SIZE_WEIGHT, QUEUE_WEIGHT = setting("size-weight", 0.2), setting("queue-weight", 1)

--- Usage is sampled, and ranks move, this often.
local SAMPLE_SECONDS = 10

--- In seconds of the whole cluster. A name with less is forgotten.
local NEGLIGIBLE = 1e-6

--- All of this is worked out again at each sample.
local capacity, sampled, user_factors, queue_penalties = {}, nil, {}, {}

--- The largest share of any of the cluster's resources.
---@param amounts heddle.Resources
---@return number
local function dominant_share(amounts)
  local share = 0
  for name, total in pairs(capacity) do
    share = total > 0 and math.max(share, amounts[name] / total) or share
  end
  return share
end

local function measure_cluster()
  capacity = {}
  for _, node in ipairs(cluster.nodes) do
    for name, amount in pairs(node.total) do
      capacity[name] = (capacity[name] or 0) + amount
    end
  end
  capacity.vcores = not heddle.memory_only and capacity.vcores or nil
end

---@param usage table<string, number>
---@param kept number
local function decay(usage, kept)
  for name, used in pairs(usage) do
    usage[name] = used * kept > NEGLIGIBLE and used * kept or nil
  end
end

--- What applications hold now, they are taken to have held since the last sample.
---@param state table
---@param seconds number
local function charge(state, seconds)
  local kept = 0.5 ^ (seconds / HALF_LIFE)
  decay(state.users, kept)
  decay(state.queues, kept)
  for _, app in ipairs(cluster.apps) do
    if app.containers > 0 then
      local used = dominant_share(app.resources) * (1 - kept) * HALF_LIFE / math.log(2)
      local user, path = app.user, app.queue
      state.users[user] = (state.users[user] or 0) + used
      while path do
        state.queues[path], path = (state.queues[path] or 0) + used, path:match("^(.*)%.")
      end
    end
  end
end

--- As in Slurm: 1 for no usage, and a half for exactly an even share.
---@param users table<string, number>
local function judge_users(users)
  local total, count = 0, 0
  for _, used in pairs(users) do
    total, count = total + used, count + 1
  end
  user_factors = {}
  for user, used in pairs(users) do
    user_factors[user] = total > 0 and 0.5 ^ (used / total * count) or 1
  end
end

--- Each queue's part of its parent's usage, against its part of its parent's capacity.
---@param usage table<string, number>
local function judge_queues(usage)
  queue_penalties = {}
  for _, queue in ipairs(cluster.queues) do
    local used, of_parent = usage[queue.path] or 0, usage[queue.parent] or 0
    if used > 0 and of_parent > 0 then
      local ratio = used / of_parent / math.max(queue.capacity / 100, 0.001)
      queue_penalties[queue.path] = QUEUE_WEIGHT * (1 - 0.5 ^ ratio)
    end
  end
end

function policy.tick(now)
  if sampled and math.abs(now - sampled) < SAMPLE_SECONDS then
    return
  end
  local state = heddle.state
  state.users, state.queues = state.users or {}, state.queues or {}
  measure_cluster()
  charge(state, math.max(now - (state.sampled or now), 0))
  state.sampled, sampled = now, now
  judge_users(state.users)
  judge_queues(state.queues)
end

--- 1 for a job that wants next to nothing, and a half for one that wants the cluster for a minute.
--- One with no time limit is taken to want a day.
---@param app heddle.App
---@return number
local function smallness(app)
  local share = 0
  for _, ask in ipairs(app.asks) do
    share = share + dominant_share(ask.resources) * ask.count
  end
  if share == 0 then -- It has yet to ask.
    return 0
  end
  local minutes = share * (app.time_limit or DAY) / 60
  return 1 / (1 + math.log(1 + minutes) / math.log(2))
end

function policy.rank(app)
  local age = math.min(math.max((sampled or 0) - app.submitted, 0) / MAX_AGE, 1)
  return USAGE_WEIGHT * (user_factors[app.user] or 1)
    + AGE_WEIGHT * age
    + SIZE_WEIGHT * smallness(app)
end

function policy.queue_penalty(path)
  return queue_penalties[path]
end

return policy

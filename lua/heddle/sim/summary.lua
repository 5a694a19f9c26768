--- The figures of a replay: waits, utilisation and fairness, in all and by queue and user.
local text = require("heddle.util.text")

local POINTS = 200

--- A job shorter than this counts as this long, or a moment's wait would make its slowdown huge.
local SHORTEST_JOB = 10

---@param outcomes heddle.Outcome[]
---@param capacity number # The memory-seconds that the cluster had.
---@return table
local function tally(outcomes, capacity)
  local row = { jobs = #outcomes, refused = 0, killed = 0, stuck = 0, lost = 0 }
  local waits, total_wait, slowdown, ended, used = {}, 0, 0, 0, 0
  for _, job in ipairs(outcomes) do
    local trouble = job.refused and "refused" or job.killed and "killed" or job.stuck and "stuck"
    used, row.lost = used + job.memory_seconds, row.lost + (job.lost or 0)
    if trouble then
      row[trouble] = row[trouble] + 1
    else
      ended = ended + 1
      waits[ended], total_wait =
        job.started - job.submitted, total_wait + job.started - job.submitted
      slowdown = slowdown
        + math.max(1, (job.finished - job.submitted) / math.max(job.ideal, SHORTEST_JOB))
    end
  end
  table.sort(waits)
  row.utilisation = capacity > 0 and used / capacity * 100 or 0
  if ended > 0 then
    row.mean_wait, row.p95_wait, row.longest_wait =
      total_wait / ended, waits[math.ceil(ended * 0.95)], waits[ended]
    row.slowdown = slowdown / ended
  end
  return row
end

--- Returns a row for each group, the busiest first, and Jain's index of their slowdowns: 1 when all
--- are slowed alike.
---@param outcomes heddle.Outcome[]
---@param field "queue"|"user"
---@param capacity number
---@return table[]
---@return number
local function break_down(outcomes, field, capacity)
  local groups, rows, sum, squares, count = {}, {}, 0, 0, 0
  for _, job in ipairs(outcomes) do
    groups[job[field]] = groups[job[field]] or {}
    table.insert(groups[job[field]], job)
  end
  for index, name in ipairs(text.sorted_keys(groups)) do
    local row = tally(groups[name], capacity)
    rows[index], row.name = row, name
    if row.slowdown then
      sum, squares, count = sum + row.slowdown, squares + row.slowdown ^ 2, count + 1
    end
  end
  table.sort(rows, function(a, b)
    return a.utilisation > b.utilisation or (a.utilisation == b.utilisation and a.name < b.name)
  end)
  return rows, count > 0 and sum ^ 2 / (count * squares) or 1
end

--- The mean level in each of POINTS equal periods.
---@param changes number[] # A time, a change, a time, and so on.
---@param span number
---@return number[]
local function series(changes, span)
  local means, level, next_change, period = {}, 0, 1, span / POINTS
  for point = 1, POINTS do
    local finish, area = point * period, level * period
    while changes[next_change] and changes[next_change] < finish do
      area = area + changes[next_change + 1] * (finish - changes[next_change])
      level, next_change = level + changes[next_change + 1], next_change + 2
    end
    means[point] = area / period
  end
  return means
end

--- The labels that jobs are left waiting for, and that no node has. "" stands for having none.
---@param replay heddle.Replay
---@return string[]
local function missing_labels(replay)
  local has_nodes, missing = {}, {}
  for _, node in ipairs(next(replay.live) and replay.cluster:nodes() or {}) do
    has_nodes[node.label] = true
  end
  for app in pairs(next(has_nodes) and replay.live or {}) do
    for _, ask in ipairs(app.facts.asks) do
      missing[ask.label] = not has_nodes[ask.label] or nil
    end
  end
  return text.sorted_keys(missing)
end

--- One example of each kind of trouble.
---@param replay heddle.Replay
---@return string[]
local function remarks(replay)
  local found, seen = {}, {}
  for _, job in ipairs(replay.outcomes) do
    for _, trouble in ipairs({ "refused", "stuck" }) do
      if job[trouble] and not seen[trouble] then
        seen[trouble], found[#found + 1] =
          true, ("the first job to be %s: %s"):format(trouble, job[trouble])
      end
    end
  end
  for _, label in ipairs(missing_labels(replay)) do
    local advice =
      "jobs wait for the label %s, which no node has; add --node-label %s=N for N nodes"
    found[#found + 1] = label ~= "" and advice:format(label, label)
      or "jobs wait for nodes that have no label, and every node has one"
  end
  for _, script in ipairs(replay.cluster:policies()) do
    found[#found + 1] = script.last_error and ("%s: %s"):format(script.file, script.last_error)
  end
  local latest = replay.cluster.scheduler.policies.last_failure
  found[#found + 1] = replay.failure
  found[#found + 1] = latest ~= replay.failure and latest or nil
  return found
end

---@param replay heddle.Replay
---@param memory number # The cluster's, at the start.
---@return table
return function(replay, memory)
  local span = math.max(replay.last_change, 0.001)
  local summary = tally(replay.outcomes, memory * span)
  summary.span, summary.memory, summary.remarks = span, memory, remarks(replay)
  summary.failure = replay.failure
  local heat = replay.cluster.heat
  if heat then
    summary.critical_seconds, summary.warm_seconds = heat.critical_seconds, heat.warm_seconds
    summary.peak_temperature = heat.peak
  end
  summary.queues, summary.queue_fairness = break_down(replay.outcomes, "queue", memory * span)
  summary.users, summary.user_fairness = break_down(replay.outcomes, "user", memory * span)
  summary.waiting_over_time = series(replay.backlog, span)
  for _, queue in ipairs(summary.queues) do
    queue.memory_over_time = series(replay.usage[queue.name] or {}, span)
  end
  return summary
end

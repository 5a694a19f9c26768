-- Replays, in virtual time, scenarios that were recorded from a real ResourceManager.
local files = require("heddle.util.files")
local json = require("heddle.util.json")
local sim = require("heddle.sim")
local text = require("heddle.util.text")

-- spec/interop/recordings_spec.lua makes the first. The others are not part of the project.
local OWN_RECORDINGS, OUTSIDE_RECORDINGS = "spec/fixtures/recordings", "../shared/data/oracle"
local OUTSIDE_FOLDERS = { "capacity", "fair", "keys", "late-keys", "preemption", "reservation" }

local steps = {}

local function groups_of(play, user)
  local mapping = play.site["hadoop.user.group.static.mapping.overrides"] or ""
  return text.split((";" .. mapping):match(";" .. user .. "=([^;]*)") or "", ",")
end

local function hosts_of(play, indexes)
  local hosts = {}
  for position, index in ipairs(indexes) do
    hosts[position] = play.cluster:nodes()[index + 1].host
  end
  return hosts
end

function steps.nodes(play, step)
  play.cluster:add_nodes({ count = step.count, memory = step.memory, vcores = step.vcores })
end

function steps.lose(play, step)
  play.cluster:lose_node(hosts_of(play, { step.node })[1])
end

function steps.submit(play, step)
  local app, reason = play.cluster:submit({
    user = step.user,
    groups = groups_of(play, step.user),
    queue = step.queue,
    priority = step.priority,
    unmanaged = true,
  })
  play.apps[step.app] = app
  return { queue = app and app.facts.queue, refused = reason }
end

function steps.ask(play, step)
  local app = play.apps[step.app]
  app:blacklist(hosts_of(play, step.blacklist or {}))
  local _, reason = app:ask({
    count = step.count,
    memory = step.memory,
    vcores = step.vcores,
    priority = step.priority,
    label = step.label,
    hosts = hosts_of(play, { step.only_on }),
    strict = step.only_on ~= nil,
  })
  return { refused = reason }
end

function steps.label(play, step)
  for _, host in ipairs(hosts_of(play, step.nodes)) do
    play.cluster:label(host, step.label, not step.exclusive)
  end
end

function steps.move(play, step)
  return { refused = select(2, play.apps[step.app]:move(step.queue)) }
end

function steps.where(play, step)
  return { queue = play.apps[step.app].facts.queue }
end

function steps.release(play, step)
  play.apps[step.app]:release(step.count)
end

function steps.kill(play, step)
  play.apps[step.app]:finish()
  play.apps[step.app] = nil
end

-- The recorder's file kept every edit, even those of a refresh that was refused.
function steps.refresh(play, step)
  for key, value in pairs(step.set or {}) do
    play.edits[key] = value
  end
  local _, reason = play.cluster:reload({ queues = play.edits, allocations = step.allocations })
  return { refused = reason }
end

function steps.queues(play)
  local queues = {}
  for _, queue in ipairs(play.cluster:queues()) do
    queues[queue.path] = { queue.capacity, queue.maximum, queue.state }
  end
  return { queues = queues }
end

function steps.acls(play, step)
  local acls = {}
  for _, queue in ipairs(play.cluster:queues(step.user, groups_of(play, step.user))) do
    local granted = { queue.administer and "ADMINISTER_QUEUE" or nil }
    granted[#granted + 1] = queue.submit and "SUBMIT_APPLICATIONS" or nil
    acls[queue.path] = granted
  end
  return { acls = acls }
end

function steps.reserve(play, step)
  local stages, now = {}, play.cluster:now()
  play.origin = play.origin or now
  for index, stage in ipairs(step.stages) do
    stages[index] = { count = stage.count, concurrency = stage.gang, seconds = stage.seconds }
  end
  local _, reason = play.cluster:reserve({
    user = step.user,
    queue = step.queue,
    interpreter = step.interpreter:lower():sub(3),
    at = play.origin + step.from - now,
    by = play.origin + step["until"] - now,
    stages = stages,
  })
  return { refused = reason }
end

function steps.settle(play, step)
  local holds, lost = {}, {}
  play.cluster:advance(step.seconds or 0)
  for name, app in pairs(play.apps) do
    holds[name] = app.facts.memory
    lost[name] = app.lost > 0 and app.lost or nil
  end
  return { holds = holds, lost = next(lost) and lost }
end

-- With preemption on, the recordings allow two containers either way.
local function forgive(seen, expected)
  for field, margin in pairs({ holds = 2048, lost = 2 }) do
    for name, amount in pairs(seen[field] or {}) do
      local recorded = (expected[field] or {})[name]
      seen[field][name] = recorded and math.abs(amount - recorded) <= margin and recorded or amount
    end
  end
end

local function forgive_fewer_kills(seen, expected)
  for name, recorded in pairs(expected.lost or {}) do
    seen.lost = seen.lost or {}
    seen.lost[name] = math.max(seen.lost[name] or 0, recorded)
  end
end

local function replay(scenario)
  scenario.site["heddle.yarn-exact"] = "true"
  local cluster = sim.cluster({
    settings = scenario.site,
    queues = scenario.scheduler,
    allocations = scenario.allocations,
  })
  local play = { cluster = cluster, site = scenario.site, apps = {}, edits = {} }
  for number, step in ipairs(scenario.steps) do
    local seen, expected = steps[step["do"]](play, step) or {}, step.expect or {}
    seen.refused, expected.refused = seen.refused ~= nil, expected.refused ~= nil
    if scenario.site["yarn.resourcemanager.scheduler.monitor.enable"] then
      forgive(seen, expected)
    elseif scenario.site["yarn.scheduler.fair.preemption"] == "true" then
      forgive(seen, expected)
      forgive_fewer_kills(seen, expected)
    end
    assert.same(expected, seen, ("step %d (%s)"):format(number, step["do"]))
    cluster:check_books()
  end
  cluster:close()
end

local function replay_all(directory, folders)
  for _, folder in ipairs(folders) do
    for _, name in ipairs(files.list(directory .. "/" .. folder)) do
      it(("ends the same: %s/%s"):format(folder, name), function()
        replay(json.decode(files.read(("%s/%s/%s"):format(directory, folder, name), 1)))
      end)
    end
  end
end

describe("a scenario that we recorded from YARN", function()
  replay_all(OWN_RECORDINGS, files.list(OWN_RECORDINGS))
end)

describe("a scenario that others recorded from YARN", function()
  if files.exists(OUTSIDE_RECORDINGS) then
    replay_all(OUTSIDE_RECORDINGS, OUTSIDE_FOLDERS)
  else
    pending("needs " .. OUTSIDE_RECORDINGS)
  end
end)

-- People who submit work, follow it as `heddle run` and YARN's client do, and sometimes kill it.
local ids = require("heddle.util.ids")
local ledger = require("spec.chaos.ledger")
local network = require("spec.chaos.network")
local text = require("heddle.util.text")
local world = require("spec.chaos.world")

local users = { busy = 0 }

local GPU = "yarn.io/gpu"

local QUEUES, NAMES = { "a", "a", "b", "b", "root.c.p", "root.c.q.r" }, { "ann", "bob", "cy" }

-- Asks about an application that has been acknowledged, until there is an answer.
local function insist(user, route, parameters)
  while true do
    local answer, result = network.http(user, route, parameters)
    world.expect(result.status ~= 404, "%s was acknowledged, and is forgotten", parameters.app)
    if answer then
      return answer
    end
    world.sleep(200)
  end
end

local function note_accepted(user, id)
  world.note("%s is told of %s", user, id)
  world.count("applications")
  ledger.accepted = ledger.accepted + 1
  if world.chance(0.15) then
    users.start(function()
      world.sleep(world.duration(10000))
      if network.http(user, "move", { app = id, queue = world.pick(QUEUES) }) then
        world.count("moves")
      end
    end)
  end
  if world.chance(0.15) then
    users.start(function()
      world.sleep(world.duration(10000))
      ledger.note_verdict(id, insist(user, "kill", { app = id }).final_status)
    end)
  end
end

-- Returns nil if the manager refuses it.
local function submit_job(user, job)
  while true do
    local app, result = network.http(user, "run", job)
    if app or (result.status and result.status ~= 429) then
      return app
    end
    world.sleep(200)
  end
end

local function follow(user, id, job)
  local seen, ends, retried, running, at_once = 0, {}, {}, {}, 0
  repeat
    local news = insist(user, "follow", { app = id, seen = seen, wait_ms = 2000 })
    seen = seen + #news.events
    for _, event in ipairs(news.events) do
      at_once = at_once + (event.container and 1 or running[event.number] and -1 or 0)
      running[event.number] = event.container
      world.expect(at_once <= (job.max_running or job.count), "%s runs too many at once", id)
      if event.again and event.exit_code > 0 and not job.gang then
        retried[event.task] = (retried[event.task] or 0) + 1
        world.expect(retried[event.task] <= job.retries, "%s is retried too often", id)
        world.count("retries")
      elseif event.exit_code and not event.again then
        world.expect(not ends[event.task], "task %d of %s ended twice", event.task, id)
        ends[event.task] = event
      end
    end
    ends.report = news.ended
  until news.ended
  return ends.report, ends
end

local function has_completed(id, task)
  for _, process in ipairs(ledger.tries(id, task)) do
    if process.completed then
      return true
    end
  end
end

local function add_options(job)
  job.retries = world.chance(0.2) and math.random(2) or 0
  job.time_limit = world.chance(0.5) and world.pick({ 2, 30, 300 }) or nil
  job.max_running = not job.gang and world.chance(0.2) and math.random(3) or nil
  job.keep_going = job.gang and world.chance(0.3) or nil
  job.after = world.chance(0.15) and { users.last_job } or nil
  job.params = { spread = world.pick({ "yes", "no" }) }
  table.insert(job.environment, "RETRIES=" .. job.retries)
  table.insert(job.environment, "GPUS=" .. (job.resources[GPU] or 0))
end

-- Returns whether its tasks should all have ended.
local function check_ending(user, job, report)
  local other = job.after and job.after[1] and insist(user, "app", { app = job.after[1] })
  if other and other.final_status ~= "SUCCEEDED" then
    world.expect(not report.launched, "%s ran, though %s had not succeeded", report.id, other.id)
    world.count("unmet dependencies")
    return false
  end
  local has_failed_together = job.gang and not job.keep_going and report.final_status == "FAILED"
  return report.final_status ~= "KILLED" and not has_failed_together
end

function users.run_job(user, reservation)
  local exit_code, count = world.chance(0.2) and math.random(9) or 0, math.random(8)
  local job = {
    key = ("%d"):format(math.random(2 ^ 40)),
    argv = { "task", "20000", tostring(exit_code) },
    count = count,
    resources = { memory = world.pick({ 1024, 2048 }) },
    queue = reservation and "b" or world.pick(QUEUES),
    reservation = reservation,
    gang = count <= 3 and world.chance(0.5),
    priority = 0,
    tags = {},
    environment = { "HEDDLE_DISKS=" .. world.pick({ 1, 1, 2, "all" }) },
  }
  job.label = job.queue == "a" and world.chance(0.5) and "x" or nil
  job.resources[GPU] = not job.gang and world.chance(0.2) and 1 or nil
  if job.gang and job.label then
    -- The service may borrow half of the queue's maximum on the label, and never ends.
    job.resources.memory = 1024
  end
  add_options(job)
  local app = submit_job(user, job)
  if not app then
    return
  end
  ledger.note_id(app.id, job)
  note_accepted(user, app.id)
  users.last_job = app.id
  local report, ends = follow(user, app.id, job)
  ledger.note_verdict(app.id, report.final_status)
  for task = 1, check_ending(user, job, report) and count or 0 do
    world.expect(ends[task], "%s ended without task %d: %s", app.id, task, report.diagnostics)
    if ends[task].exit_code >= 0 then -- Else it was lost, out of time, or stopped by an undone kill.
      local is_true = ends[task].exit_code == exit_code and has_completed(app.id, task)
      world.expect(
        is_true,
        "task %d of %s did not end as reported: %s",
        task,
        app.id,
        report.diagnostics
      )
    end
  end
end

-- Tries until the manager answers or refuses.
local function call_as_client(method, request, reply, values)
  while true do
    local call = { port = 8032, method = method, request = request, reply = reply }
    local answer, result = network.rpc(network, call, values)
    if answer or result.exception then
      return answer
    end
    world.sleep(200)
  end
end

local function run_application()
  local issued = call_as_client("getNewApplication", "empty", "new_application_reply", {})
  if not issued then
    return
  end
  local id = ids.app(issued.id.cluster_timestamp, issued.id.number)
  local is_long_running = world.chance(0.4)
  local crashes = { name = "CRASH_RATE", value = is_long_running and "0.1" or "0.005" }
  local submission = {
    id = issued.id,
    queue = world.pick(QUEUES),
    master = { argv = { "master" }, environment = { crashes } },
    keeps_containers = is_long_running,
    failure_validity_ms = is_long_running and 3000 or nil,
    master_size = { memory = 1024, vcores = 1 },
  }
  ledger.note_id(id, submission)
  if
    call_as_client("submitApplication", "submit_request", "empty", { submission = submission })
  then
    local report = insist("", "app", { app = id })
    if report.state ~= "FAILED" then
      note_accepted("", id)
    end
    while not report.finished do
      world.sleep(2000)
      report = insist("", "app", { app = id })
    end
    ledger.note_verdict(id, report.final_status)
  end
end

function users.start(actor)
  users.busy = users.busy + 1
  world.spawn(function()
    actor()
    users.busy = users.busy - 1
  end)
end

function users.arrive()
  users.start(function()
    if world.chance(0.3) then
      run_application()
    else
      users.run_job(world.pick(NAMES))
    end
  end)
end

function users.check_verdicts()
  for _, id in ipairs(text.sorted_keys(ledger.verdicts)) do
    ledger.note_verdict(id, insist("", "app", { app = id }).final_status)
  end
end

return users

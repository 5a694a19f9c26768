-- What has really happened, against which the cluster's promises are checked.
local world = require("spec.chaos.world")

local ledger = { processes = {}, verdicts = {}, accepted = 0 }

local EXIT_ABORTED, EXIT_DISK_FAILED, EXIT_PREEMPTED = -100, -101, -102

local skews, last_lost, granted, owners, tries, preempted = {}, {}, {}, {}, {}, {}

function ledger.note_start(starts, skew)
  skews[starts] = skew
end

function ledger.note_lost(address)
  last_lost[address] = world.now
end

function ledger.note_preempted(name)
  preempted[name] = true
  world.count("preemptions")
end

-- Whether it was preempted, or its node has been lost at any time since it was granted.
function ledger.was_lost(name)
  local grant = ledger.processes[name].grant
  local skew = skews[math.floor(grant.registration / 2 ^ 32)]
  local granted_at = grant.created - skew - world.START_OF_TIME
  return preempted[name] or (last_lost[grant.node_address] or -math.huge) >= granted_at
end

function ledger.note_grant(name)
  world.expect(not granted[name], "%s was granted twice", name)
  granted[name] = true
end

function ledger.note_id(id, owner)
  world.expect((owners[id] or owner) == owner, "%s was issued twice", id)
  owners[id] = owner
end

-- The processes that have been one task of a job.
function ledger.tries(app, task)
  local key = app .. "/" .. task
  tries[key] = tries[key] or {}
  return tries[key]
end

function ledger.note_process(process)
  world.expect(not ledger.processes[process.name], "%s was started twice", process.name)
  ledger.processes[process.name] = process
  world.count("containers")
  local app, task = process.environment.HEDDLE_APP, process.environment.HEDDLE_TASK
  local earlier_tries = app and ledger.tries(app, task) or {}
  -- A job's follower counts the tries of one that has retries.
  for _, earlier in ipairs(process.environment.RETRIES == "0" and earlier_tries or {}) do
    local excused = ledger.was_lost(earlier.name) or ledger.was_lost(process.name)
    world.expect(excused, "task %s of %s ran twice, though no node of its was lost", task, app)
  end
  table.insert(earlier_tries, process)
end

function ledger.check_exit_code(name, exit_code)
  local process = ledger.processes[name]
  if exit_code == EXIT_PREEMPTED then
    return world.expect(preempted[name], "%s is wrongly said to have been preempted", name)
  elseif not process then
    local is_true = exit_code == EXIT_DISK_FAILED or exit_code == EXIT_ABORTED
    return world.expect(is_true, "%s never ran, and is said to have ended with %d", name, exit_code)
  end
  local is_true = exit_code == process.exit_code
    or (exit_code == EXIT_ABORTED and ledger.was_lost(name))
  world.expect(
    is_true,
    "%s is said to have ended with %d, not %s",
    name,
    exit_code,
    process.exit_code
  )
end

-- Once anybody has been told how an application ended, that is how it ended.
function ledger.note_verdict(app, final_status)
  local earlier = ledger.verdicts[app] or final_status
  world.expect(earlier == final_status, "%s was %s, and is now %s", app, earlier, final_status)
  ledger.verdicts[app] = final_status
end

return ledger

-- The soak's users. Each is a coroutine that submits one job after another through the command
-- line, and notes what it was told. Every task adds a line to the ledger as it starts.
local text = require("heddle.util.text")

local Load = {}
Load.__index = Load

local MAX_TASKS, LONGEST_TASK_MS = 4, 400

-- Its arguments are the ledger, the job's name, seconds to sleep, and an exit status.
local TASK = [[
  echo "$2 $HEDDLE_APP $HEDDLE_TASK $CONTAINER_ID" >>"$1"
  echo "begin $HEDDLE_TASK"
  sleep "$3"
  echo "end $HEDDLE_TASK"
  exit "$4"
]]

function Load:try(arguments)
  arguments.user = self.user
  local child = self.cluster:start(arguments)
  while not child.status or child.open_pipes > 0 do
    coroutine.yield()
  end
  return child
end

-- A command does not wait for a manager that it has never reached, nor for ZooKeeper's quorum.
local OUTAGES = {
  "^heddle: cannot reach the manager",
  "^heddle: no manager is active",
  "the store cannot be written",
}

-- One that waited through an outage says so, and may then exit with its job's status of 1.
local function found_no_manager(child)
  local complaints = child.stderr:gsub("heddle: waiting: [^\n]*\n", "")
  return child.status == 1 and text.matches_any(complaints, OUTAGES)
end

-- Repeats a command until it reaches a manager.
function Load:persist(arguments)
  local child
  repeat
    child = self:try(arguments)
  until not found_no_manager(child)
  return child
end

function Load:submit(kind, seconds)
  local job = {
    kind = kind,
    name = "job-" .. #self.jobs + 1,
    tasks = math.random(MAX_TASKS),
    exit_code = math.random(0, 3),
  }
  table.insert(self.jobs, job)
  local arguments = { "run", "--name", job.name, "-n", tostring(job.tasks) }
  arguments[#arguments + 1] = kind ~= "waiting" and "--detach" or nil
  seconds = tostring(seconds or math.random(0, LONGEST_TASK_MS) / 1000)
  local command =
    { "--", "sh", "-c", TASK, "sh", self.ledger, job.name, seconds, tostring(job.exit_code) }
  job.client = self:persist(table.move(command, 1, #command, #arguments + 1, arguments))
  job.id = kind ~= "waiting" and job.client.stdout:match("application_%S+") or nil
  return job
end

local USERS = {}

function USERS.waiting(self)
  self:submit("waiting")
end

-- It waits for its job before last, so that the backlog stays short.
function USERS.detached(self)
  local job = self:submit("detached")
  self:submit("detached")
  while job.id and not self.stopping do
    if self:persist({ "app", "--json", "status", job.id }).stdout:find('"finished"') then
      return
    end
  end
end

-- These tasks would outlast the soak, and be found as orphans, if a kill were lost.
function USERS.killed(self)
  local job = self:submit("killed", 3600)
  self:submit("waiting")
  job.killer = job.id and self:persist({ "app", "kill", job.id })
end

-- Lets every user go on. Returns true once they have all stopped.
function Load:advance()
  local all_stopped = true
  for _, user in ipairs(self.users) do
    if coroutine.status(user) ~= "dead" then
      assert(coroutine.resume(user))
      all_stopped = false
    end
  end
  return all_stopped
end

-- `kinds` has a name from USERS for each user. All run as `user`, if that is given.
function Load.new(cluster, kinds, user)
  local self = setmetatable({ cluster = cluster, jobs = {}, users = {}, user = user }, Load)
  self.ledger = cluster:shared_directory() .. "/ledger"
  for index, kind in ipairs(kinds or { "waiting", "waiting", "waiting", "detached", "killed" }) do
    self.users[index] = coroutine.create(function()
      while not self.stopping do
        USERS[kind](self)
      end
    end)
  end
  return self
end

return Load

-- Compares what the soak's users were told with what the manager knows and what really ran.
local files = require("heddle.util.files")
local process = require("spec.support.process")
local text = require("heddle.util.text")

local verdict = {}

local function read_if_there(path)
  local file = io.open(path, "rb")
  local content = file and file:read("*a")
  if file then
    file:close()
  end
  return content or ""
end

-- A supervisor has the cluster's timestamp in its arguments, and a task in its environment.
function verdict.processes_of(timestamp)
  local found, mark = {}, ("_%d_"):format(timestamp)
  for _, pid in ipairs(files.list("/proc")) do
    if pid:find("^%d+$") then
      local line = read_if_there("/proc/" .. pid .. "/cmdline")
      local is_supervisor = line:find("^heddle%zsupervise%z") and line:find(mark)
      if is_supervisor or read_if_there("/proc/" .. pid .. "/environ"):find(mark) then
        table.insert(found, ("process %s (%s)"):format(pid, (line:gsub("%c", " "))))
      end
    end
  end
  return found
end

-- The processes, working directories and agents' records that containers have left behind.
function verdict.leftovers(state_directory, timestamp)
  local found = verdict.processes_of(timestamp)
  for _, folder in ipairs(files.list(state_directory)) do
    local is_agents = folder == "work" or folder:find("^agent%-")
    for _, name in ipairs(is_agents and files.list(state_directory .. "/" .. folder) or {}) do
      found[#found + 1] = name:find("^container_") and folder .. "/" .. name or nil
    end
  end
  return found
end

-- Returns how often each task started, by its job's name and its number, and how many did in all.
local function read_ledger(path, apps, complain)
  local starts, containers, count = {}, {}, 0
  for name, id, task, container in read_if_there(path):gmatch("(%S+) (%S+) (%d+) (%S+)\n") do
    if containers[container] then
      complain("%s was used twice", container)
    elseif not apps[name] or apps[name].id ~= id then
      complain("%s ran as %s, which the manager does not know it as", name, id)
    end
    local key = name .. "/" .. task
    containers[container], starts[key], count = true, (starts[key] or 0) + 1, count + 1
  end
  return starts, count
end

local function sorted_lines(output)
  local lines = text.split(output, "\n")
  table.sort(lines)
  return table.concat(lines, "\n")
end

local function check_client(job, complain)
  local client, expected = job.client, ""
  for task = 1, job.tasks do
    expected = ("%sbegin %d\nend %d\n"):format(expected, task, task)
  end
  if client.status ~= (job.kind == "waiting" and job.exit_code or 0) then
    complain("heddle run of %s exited with %d: %s", job.name, client.status, client.stderr)
  elseif job.kind == "waiting" and sorted_lines(client.stdout) ~= sorted_lines(expected) then
    complain("heddle run of %s printed:\n%s", job.name, client:output())
  elseif job.killer and job.killer.status ~= 0 then
    complain("%s could not be killed: %s", job.name, job.killer.stderr)
  end
end

local function check_job(job, app, starts, complain)
  local killed = job.kind == "killed"
  if not app or app.id ~= (job.id or app.id) then
    return complain("%s is lost", job.name)
  elseif app.state ~= (killed and "KILLED" or "FINISHED") then
    complain("%s is %s: %s", app.id, app.state, app.diagnostics)
  elseif not killed and app.exit_code ~= job.exit_code then
    complain("%s should have exited with %d: %s", app.id, job.exit_code, app.diagnostics)
  end
  for task = 1, job.tasks do
    local times = starts[job.name .. "/" .. task] or 0
    if times > 1 or (times == 0 and not killed) then
      complain("task %d of %s ran %d times", task, app.id, times)
    end
  end
end

-- Returns what is wrong, a sentence for each thing, and how many tasks ran.
function verdict.judge(load, listed_apps)
  local complaints, apps = {}, {}
  local function complain(format, ...)
    table.insert(complaints, format:format(...))
  end
  for _, app in ipairs(listed_apps) do
    if apps[app.name] then
      complain("%s was accepted as both %s and %s", app.name, apps[app.name].id, app.id)
    end
    apps[app.name] = app
  end
  local starts, tasks_run = read_ledger(load.ledger, apps, complain)
  for _, job in ipairs(load.jobs) do
    check_client(job, complain)
    check_job(job, apps[job.name], starts, complain)
  end
  return complaints, tasks_run
end

-- Lets the users finish, and then judges their jobs and whatever is still there when patience runs out.
function verdict.conclude(load, timestamp)
  local cluster, leftovers = load.cluster, nil
  load.stopping = true
  cluster:wait_until(function()
    return load:advance()
  end)
  pcall(process.wait_until, function()
    leftovers = verdict.leftovers(cluster.conf.path .. "/state", timestamp)
    return #leftovers == 0 and cluster:eval("#cluster.apps") == 0
  end)
  local complaints, tasks_run = verdict.judge(load, cluster:json({ "app", "list", "--all" }))
  for _, leftover in ipairs(leftovers) do
    table.insert(complaints, leftover .. " is left behind")
  end
  return complaints, tasks_run
end

return verdict

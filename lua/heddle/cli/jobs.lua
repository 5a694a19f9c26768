--- `heddle run`.
local C = require("heddle.native").C
local Client = require("heddle.cli.client")
local LogTail = require("heddle.cli.log_tail")
local arguments = require("heddle.cli.arguments")
local files = require("heddle.util.files")
local job_files = require("heddle.cli.job_files")
local json = require("heddle.util.json")
local output = require("heddle.cli.output")
local refusal = require("heddle.util.refusal")
local secrets = require("heddle.util.secrets")
local text = require("heddle.util.text")

local POLL_MS = 100
local PATIENCE_MS = 3000
local EXIT_NOT_FOUND, EXIT_INTERRUPTED, EXIT_KILLED = 127, 130, 137

--- NAME alone passes on this shell's value.
---@param options table
---@return string[]?
local function environment_of(options)
  local definitions = {}
  for index, definition in ipairs(options.env) do
    local own = not definition:find("=")
      and refusal.check(os.getenv(definition), ("--env %s: it is not set here"):format(definition))
    definitions[index] = own and definition .. "=" .. own or definition
  end
  return definitions[1] and definitions or nil
end

---@param options table
---@return table<string, string>?
local function params_of(options)
  local params = {}
  for _, definition in ipairs(options.param) do
    local name, value = definition:match("^([^=]+)=(.*)$")
    params[refusal.check(name, "--param takes NAME=VALUE, not " .. definition)] = value
  end
  return next(params) and params or nil
end

---@param options table
---@return table<string, integer>
local function size_of(options)
  local size = arguments.size(options)
  size["yarn.io/gpu"] = options.gpus ~= 0 and options.gpus or size["yarn.io/gpu"]
  return size
end

---@param path? string
---@param directory string # That it is relative to.
---@return string?
local function absolute(path, directory)
  if not path or path:find("^/") then
    return path
  end
  refusal.check(path ~= "", "--chdir and --output need a path")
  return ("%s/%s"):format(directory, path)
end

--- Whether its node is sure to be there with its output. Other negative codes are for what was
--- lost, stopped or never started.
---@param exit_code integer
---@return boolean
local function has_run(exit_code)
  return exit_code >= 0 or exit_code == C.EXIT_OVER_MEMORY or exit_code == C.EXIT_OVER_LIMIT
end

--- Acts on a task's start or end. `tails` has the running tasks' logs, by container number.
---@param client heddle.Client
---@param tails table<number, heddle.LogTail>
---@param event table
---@param several boolean
local function take_event(client, tails, event, several)
  if event.container then
    tails[event.number] = LogTail.new(client, event, several)
    return
  elseif tails[event.number] and has_run(event.exit_code) then
    tails[event.number]:copy(true, true)
  end
  if event.again then
    local why = event.why ~= "" and event.why
      or ("it exited with status %d"):format(event.exit_code)
    output.remark("heddle: task %d will run again: %s", event.task, why)
  end
  tails[event.number] = nil
end

--- Copies a job's output until it ends, and returns its last report.
---@param client heddle.Client
---@param id string
---@param several boolean
---@return table
local function follow(client, id, several)
  local tails, seen, explain_at = {}, 0, C.clock_now() + PATIENCE_MS
  local function ask_for_news()
    if C.terminal_was_interrupted() then
      client:call("kill", { app = id })
    end
    return client:call("follow", { app = id, seen = seen, wait_ms = POLL_MS })
  end
  while true do
    local news = client:insist(ask_for_news, "unavailable")
    seen = seen + #news.events
    for _, event in ipairs(news.events) do
      take_event(client, tails, event, several)
    end
    for _, number in ipairs(#news.events > 0 and not news.ended and {} or text.sorted_keys(tails)) do
      tails[number]:copy(news.ended ~= nil)
    end
    if news.ended then
      return news.ended
    elseif seen == 0 and explain_at and C.clock_now() > explain_at then
      local reasons = client:insist(function()
        return client:call("why", { subject = id })
      end)
      output.remark("heddle: %s", table.concat(reasons, "\n"))
      explain_at = nil
    end
  end
end

local OUT_OF_TOUCH = { unreachable = true, unavailable = true, throttled = true }

--- If the manager is away, Ctrl-C can only stop the waiting, as running out of patience does.
---@param client heddle.Client
---@param id string
---@param several boolean
---@return table
local function follow_or_give_up(client, id, several)
  local ok, result = refusal.catch(follow, client, id, several)
  if not ok and OUT_OF_TOUCH[result.kind] then
    refusal.raise("%s\n%s may still be running; see heddle app kill", result.message, id)
  end
  return ok and result or error(result)
end

--- The key makes it safe to send again. If no manager ever answers, one may yet have stored it.
---@param client heddle.Client
---@param request table
---@return table report
local function submit(client, request)
  local ok, result = refusal.catch(client.insist, client, function()
    return client:call("run", request)
  end)
  if not ok and result.kind == "unreachable" and client.has_sent then
    refusal.raise("%s\nThe job may have been accepted; see heddle app list", result.message)
  end
  return ok and result or error(result)
end

---@type heddle.Command
local function run(options, config)
  local client = Client.connect(config)
  C.terminal_catch_interrupts()
  job_files.add_program(options)
  local listed, here = job_files.of(client, config, options), assert(files.absolute("."))
  local chdir = absolute(options.chdir, here)
  local app = submit(client, {
    key = secrets.random(),
    argv = options.argv,
    count = options.count,
    resources = size_of(options),
    time_limit = options.time,
    retries = options.retries,
    after = options.after[1] and text.split(table.concat(options.after, ","), ","),
    max_running = options.max_running,
    keep_going = options.keep_going,
    chdir = chdir,
    output = absolute(options.output, ((chdir or here):gsub("%%", "%%%%"))),
    params = params_of(options),
    gang = options.gang,
    label = options.label,
    reservation = options.reservation,
    queue = options.queue,
    name = options.name,
    priority = options.priority,
    tags = options.tag,
    environment = environment_of(options),
    files = listed,
    hdfs_token = job_files.token(config, listed),
  })
  if options.detach then
    print(options.json and json.encode(app, true) or app.id)
    return 0
  end

  app = follow_or_give_up(client, app.id, options.count > 1)
  -- A lone task's own failure speaks for itself, as it would in a shell.
  local plain_failure = options.count == 1
    and app.diagnostics:find("^task 1 exited with status %d+$")
  if app.diagnostics ~= "" and not plain_failure then
    output.remark("heddle: %s", app.diagnostics)
  end
  local program = options.argv[1]
  if app.exit_code == EXIT_NOT_FOUND and not program:find("/") and files.exists(program) then
    output.remark("heddle: to send this directory's %s along, run it as ./%s", program, program)
  end
  return app.exit_code or C.terminal_was_interrupted() and EXIT_INTERRUPTED or EXIT_KILLED
end

---@param parser table
---@param commands table<string, heddle.Command>
return function(parser, commands)
  local command = parser:command("run", "Run a job, stream its output, and exit with its status.")
  command:option("--queue", "Its queue.", "default")
  arguments.add_size(command, "task")
  command
    :option("-n --count", "How many tasks; each finds its number in $HEDDLE_TASK.", "1")
    :convert(arguments.whole_number)
  command
    :option("--gpus", "GPUs for each task.")
    :argname("N")
    :convert(arguments.at_least("--gpus", 0))
  command
    :option("--time", "How long each task may run, such as 90s, 2h or 1:30:00.")
    :convert(arguments.time_limit)
  command
    :option("--retries", "How many times a task that fails is run again.")
    :argname("N")
    :convert(arguments.at_least("--retries", 0))
  command:option("--after", "Start once this application has succeeded."):argname("ID"):count("*")
  command
    :option("--max-running", "How many of its tasks may run at once.")
    :argname("N")
    :convert(arguments.at_least("--max-running", 1))
  command:option("--chdir", "The directory that its tasks run in, on their nodes."):argname("DIR")
  command
    :option(
      "--output",
      "The file that its tasks write to, on their nodes. %j is its id, and %t the task."
    )
    :argname("PATH")
  command:option("--label", "Run it on the nodes that have this label.")
  command:flag("--gang", "Start all of its tasks together, or none.")
  command:flag("--keep-going", "When a task of a gang fails, leave the others running.")
  command:option("--reservation", "Run it in a reservation."):argname("ID")
  command:option("--name", "Its name; by default the program's.")
  command
    :option("--priority", "Higher goes first in its queue.", "0")
    :convert(arguments.whole_number)
  command:option("--tag", "A tag, for policies to read."):count("*")
  command:option("--param", "A parameter, for policies to read."):argname("NAME=VALUE"):count("*")
  command
    :option("--env", "A variable; without a value, this shell's.")
    :argname("NAME[=VALUE]")
    :count("*")
  command
    :option("--file", "A file for each task's directory: a path or a URL.")
    :argname("PATH[#NAME]")
    :count("*")
  command:option("--archive", "The same, unpacked: tar or zip."):argname("PATH[#NAME]"):count("*")
  command:flag("--detach", "Print the application's id, and leave it running.")
  command:argument("argv", "The program and its arguments, after --."):argname("CMD"):args("+")
  commands.run = run
end

--- `heddle reservation`. Its options edit a definition: a new one, a file's, or that of the
--- reservation which is being updated.
local Client = require("heddle.cli.client")
local arguments = require("heddle.cli.arguments")
local definitions = require("heddle.scheduler.reservations.definitions")
local files = require("heddle.util.files")
local output = require("heddle.cli.output")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")
local times = require("heddle.util.times")

local MAX_FILE_MB = 1

--- Takes the body of YARN's submit or update route, or its definition alone. Times may be left to
--- the options.
---@param path string
---@return table definition
---@return string? queue
local function read_file(path)
  local body = files.read_object(path, MAX_FILE_MB)
  local given, queue = body["reservation-definition"] or body, body.queue
  if type(given) == "table" then
    given.arrival, given.deadline, given.queue = given.arrival or 0, given.deadline or 0, nil
  end
  local ok, definition = refusal.catch(definitions.from_json, given)
  if not ok then
    refusal.raise("%s: %s", path, definition.message)
  end
  return definition, queue
end

---@param definition table
---@param options table
local function edit_stage(definition, options)
  local stage, size = definition.stages[1], arguments.size(options)
  if not (next(size) or options.count or options.concurrency or options["for"]) then
    return
  elseif #definition.stages ~= 1 then
    refusal.raise(
      "it has %d stages, so their sizes and durations come from --file",
      #definition.stages
    )
  end
  for name, amount in pairs(size) do
    stage.size[name] = amount
  end
  local is_one_gang = stage.count == stage.concurrency
  stage.count = options.count or stage.count
  stage.concurrency = options.concurrency or is_one_gang and stage.count or stage.concurrency
  stage.seconds = options["for"] and times.duration(options["for"]) or stage.seconds
end

--- The time that its stages take one after another.
---@param definition table
---@return number
local function length_of(definition)
  local seconds = 0
  for _, stage in ipairs(definition.stages) do
    seconds = seconds + (stage.seconds or 0)
  end
  return seconds
end

--- Without --by, it keeps the slack that it had between its length and its window.
---@param definition table
---@param options table
---@return table # In YARN's JSON.
local function edit(definition, options)
  local now = os.time()
  local slack = definition.deadline > 0
      and definition.deadline - definition.arrival - length_of(definition)
    or 0
  local has_own_deadline = definition.deadline > 0 and definition.arrival == 0
  edit_stage(definition, options)
  if options.at or definition.arrival == 0 then
    definition.arrival = times.read(options.at or "now", now)
  end
  if options.by then
    definition.deadline = times.read(options.by, now, definition.arrival)
  elseif not has_own_deadline then
    definition.deadline = definition.arrival + length_of(definition) + slack
  end
  definition.period = options.every and times.duration(options.every) or definition.period
  definition.name, definition.priority =
    options.name or definition.name, options.priority or definition.priority
  return definitions.to_json(definition)
end

---@param options table
---@param otherwise? boolean
---@return boolean?
local function is_late(options, otherwise)
  if options.late or options.early then
    return options.late == true
  end
  return otherwise
end

---@param report table
---@return string
local function summary(report)
  local repeats = report.period and ", every " .. times.describe(report.period) or ""
  local from, to = text.timestamp(report.from), text.timestamp(report.to)
  return ("up to %d MB in %s, from %s until %s%s"):format(
    report.memory,
    report.queue,
    from,
    to,
    repeats
  )
end

--- Scripts want the id alone, so the rest is a remark.
---@param options table
---@param report table
local function announce(options, report)
  output.report(options, report, function()
    return report.id
  end)
  if not options.json then
    output.remark("heddle: booked %s", summary(report))
  end
end

---@param client heddle.Client
---@return string
local function only_plan(client)
  local plans = {}
  for _, queue in ipairs(client:call("queues")) do
    plans[#plans + 1] = queue.reservable and queue.path or nil
  end
  if #plans == 0 then
    refusal.raise(
      "no queue takes reservations: it needs yarn.scheduler.capacity.QUEUE.reservable, and yarn.resourcemanager.reservation-system.enable"
    )
  end
  return refusal.check(
    #plans == 1 and plans[1],
    "say with --queue which to book in: " .. table.concat(plans, ", ")
  )
end

---@type heddle.Command
local function submit(options, config)
  refusal.check(
    options.file or options["for"],
    "say how long with --for, such as --for 90m, or give a --file"
  )
  local definition = {
    arrival = 0,
    deadline = 0,
    interpreter = "all",
    stages = { { size = {}, count = 1, concurrency = 1 } },
  }
  local queue
  if options.file then
    definition, queue = read_file(options.file)
  end
  local client = Client.connect(config)
  local request = { definition = edit(definition, options), late = is_late(options) }
  request.queue = options.queue or queue or only_plan(client)
  request.reservation = client:call("new-reservation").id
  announce(
    options,
    client:insist(function()
      return client:call("reserve", request)
    end)
  )
end

---@type heddle.Command
local function update(options, config)
  local client = Client.connect(config)
  local earlier = client:call("reservation", { reservation = options.id })
  local definition = options.file and read_file(options.file) or earlier
  if definition.arrival == 0 and definition.deadline == 0 then
    definition.arrival, definition.deadline = earlier.arrival, earlier.deadline
  end
  local request = {
    reservation = options.id,
    definition = edit(definition, options),
    late = is_late(options, earlier.late),
  }
  announce(options, client:call("update-reservation", request))
end

local describe_all = output.table(
  { "RESERVATION", "NAME", "USER", "QUEUE", "STATE", "FROM", "FOR", "EVERY", "MEMORY" },
  function(each)
    local length, every =
      times.describe(each.to - each.from), each.period and times.describe(each.period) or "-"
    return {
      each.id,
      each.name,
      each.user,
      each.queue,
      each.state,
      text.timestamp(each.from),
      length,
      every,
      each.memory,
    }
  end,
  "resources"
)

---@param report table
---@return string
local function describe_one(report)
  local lines = {
    ("%s of %s is %s: %s"):format(report.id, report.user, report.state, summary(report)),
    ("it asks, between %s and %s, for %s of:"):format(
      text.timestamp(report.arrival),
      text.timestamp(report.deadline),
      report.interpreter
    ),
  }
  for _, stage in ipairs(report.stages) do
    local line = "  %d x %d MB for %s, %d at a time"
    table.insert(
      lines,
      line:format(stage.count, stage.size.memory, times.describe(stage.seconds), stage.concurrency)
    )
  end
  table.insert(
    lines,
    report.displaced and "it is displaced: " .. report.displaced or "it is given:"
  )
  for _, span in ipairs(report.displaced and {} or report.allocation) do
    table.insert(
      lines,
      ("  %d MB from %s for %s"):format(
        span.amounts.memory,
        text.timestamp(span.from),
        times.describe(span.to - span.from)
      )
    )
  end
  return output.indented(lines)
end

---@param command table
local function add_definition_options(command)
  command
    :option("--at", "Its earliest start: now, +90m, 02:00, 'tomorrow 02:00', '2027-01-05 02:00'.")
    :argname("TIME")
  command:option("--for", "How long, such as 90m."):argname("DURATION")
  command:option("--by", "Its deadline, if it may start later than --at."):argname("TIME")
  command:option("--every", "Its period, such as 1d; 0 for none."):argname("DURATION")
  command:option("-n --count", "How many containers."):convert(arguments.whole_number)
  command
    :option("--concurrency", "How many must run together; by default all.")
    :argname("N")
    :convert(arguments.whole_number)
  arguments.add_size(command, "container")
  command:mutex(
    command:flag("--late", "Place it as late as its deadline allows."),
    command:flag("--early", "Or as early as it fits.")
  )
  command:option("--name", "Its name.")
  command
    :option("--priority", "Higher is kept longer if the cluster shrinks.")
    :convert(arguments.whole_number)
  command:option("--file", "A definition in YARN's JSON, which the other options amend.")
end

---@param parser table
---@param commands table<string, heddle.Command>
return function(parser, commands)
  local family = arguments.family(
    parser,
    "reservation",
    "Book capacity ahead, and list, change or delete bookings."
  )
  family:command("list", "List them."):option("--queue", "Only those in this queue.")
  family:command("status", "Describe one."):argument("id")
  local submit_command = family:command("submit", "Book one, and print its id.")
  submit_command:option("--queue", "A reservable queue; needed if there are several.")
  add_definition_options(submit_command)
  local update_command =
    family:command("update", "Change one. If the change does not fit, it stays as it was.")
  update_command:argument("id")
  add_definition_options(update_command)
  family:command("delete", "Delete one."):argument("id")

  commands["reservation submit"], commands["reservation update"] = submit, update
  commands["reservation list"] = function(options, config)
    output.report(
      options,
      Client.connect(config):call("reservations", { queue = options.queue }),
      describe_all
    )
  end
  commands["reservation status"] = function(options, config)
    output.report(
      options,
      Client.connect(config):call("reservation", { reservation = options.id }),
      describe_one
    )
  end
  commands["reservation delete"] = function(options, config)
    output.report(
      options,
      Client.connect(config):call("delete-reservation", { reservation = options.id }),
      function(deleted)
        return deleted.id .. " is deleted"
      end
    )
  end
  commands.reservation = commands["reservation list"]
end

--- `heddle service`.
local arguments = require("heddle.cli.arguments")
local C = require("heddle.native").C
local Client = require("heddle.cli.client")
local files = require("heddle.util.files")
local json = require("heddle.util.json")
local output = require("heddle.cli.output")
local refusal = require("heddle.util.refusal")
local service_files = require("heddle.cli.service_files")
local text = require("heddle.util.text")
local times = require("heddle.util.times")

local POLL_MS = 100

local list_members = output.table(
  { "MEMBER", "STATE", "HOST", "PORTS", "REVISION", "CONTAINER" },
  function(member)
    local ports = {}
    for index, name in ipairs(text.sorted_keys(member.ports)) do
      ports[index] = ("%s=%d"):format(name, member.ports[name])
    end
    return {
      member.name,
      member.state,
      member.host or "-",
      ports[1] and table.concat(ports, ",") or "-",
      member.revision or "-",
      member.container,
    }
  end
)

---@param report table
---@return string
local function headline(report)
  local counts = report.app and (", with %d of %d ready"):format(report.ready, report.wanted) or ""
  return ("%s is %s%s"):format(report.name, report.state, counts)
end

--- What stands in its way, or went wrong.
---@param report table
---@return string[]
local function remarks(report)
  local lines, failure = { report.note }, report.last_failure
  for _, member in ipairs(report.members) do
    lines[#lines + 1] = member.why and ("%s: %s"):format(member.name, member.why)
  end
  table.move(report.waiting or {}, 1, #(report.waiting or {}), #lines + 1, lines)
  lines[#lines + 1] = report.shunned[1] and "it blacklists " .. table.concat(report.shunned, ", ")
  lines[#lines + 1] = report.data_failure
  lines[#lines + 1] = report.save_failure and "its documents are behind: " .. report.save_failure
  if failure then
    table.insert(
      lines,
      ("the last failure, at %s: %s; see heddle logs %s"):format(
        text.timestamp(failure.time),
        failure.summary,
        failure.container
      )
    )
    for _, line in ipairs(failure.tail or {}) do
      table.insert(lines, "| " .. line)
    end
  end
  return lines
end

---@param report table
---@return string
local function describe(report)
  local about = ("revision %d of %s, in %s%s"):format(
    report.revision,
    report.provider,
    report.queue,
    report.app and ", as " .. report.app or ""
  )
  return output.indented({
    headline(report),
    about,
    "its files are in " .. report.directory,
    unpack(remarks(report)),
  }) .. "\n" .. list_members(report.members)
end

--- Reports progress until the service has come to rest, and refuses if that is not where it should.
---@param client heddle.Client
---@param options table
---@param report table
---@return table
local function await(client, options, report)
  local deadline = tonumber(C.clock_now())
    + (options.wait[1] and times.duration(options.wait[1]) * 1000 or math.huge)
  local shown, was_upgrading, must_run =
    {}, report.state == "UPGRADING" and not report.note, report.app and report.state ~= "FREEZING"
  local began = report.last_failure and report.last_failure.time or 0
  while report.app and report.state ~= "STABLE" or report.unsaved and not report.save_failure do
    if tonumber(C.clock_now()) >= deadline then
      refusal.raise(
        "%s",
        output.indented({ "the time is up: " .. headline(report), unpack(remarks(report)) })
      )
    end
    C.usleep(POLL_MS * 1000)
    report = client:insist(function()
      return client:call("service/status", { service = options.name })
    end)
    for _, member in ipairs(report.members) do
      local news = ("%s is %s%s"):format(
        member.name,
        member.state,
        member.container and " on " .. member.host or ""
      )
      if shown[member.name] ~= news then
        output.remark("heddle: %s", news)
      end
      shown[member.name] = news
    end
    local failure = report.last_failure
    if failure and failure.time > began and not shown[failure.container] then
      output.remark("heddle: %s", failure.summary)
      shown[failure.container] = true
    end
  end
  if must_run and (report.state == "FAILED" or was_upgrading and report.note) then
    refusal.raise("%s", output.indented({ headline(report), unpack(remarks(report)) }))
  end
  return report
end

--- Makes a command that changes a service.
---@param verb string
---@param request_of fun(client: heddle.Client, config: heddle.Config, options: table): table
---@return heddle.Command
local function change(verb, request_of)
  return function(options, config)
    local client = Client.connect(config)
    local request = request_of(client, config, options)
    request.service = options.name
    local report = client:call("service/" .. verb, request)
    output.warnings(report.warnings or {})
    output.report(options, options.wait and await(client, options, report) or report, headline)
  end
end

---@return table
local function no_request()
  return {}
end

---@param options table
---@return table
local function flex_request(_, _, options)
  local counts = json.object({})
  for _, words in ipairs(options.component) do
    counts[words[1]] = text.trim(words[2])
  end
  return { components = counts, remove = options.remove }
end

local list_services = output.table(
  { "SERVICE", "USER", "PROVIDER", "QUEUE", "STATE", "READY" },
  function(each)
    return {
      each.name,
      each.user,
      each.provider or "-",
      each.queue or "-",
      each.state,
      each.app and ("%d/%d"):format(each.ready, each.wanted) or "-",
    }
  end
)

---@type heddle.Command
local function list(options, config)
  local answer, listed = Client.connect(config):call("service/list"), {}
  for _, service in ipairs(answer.services) do
    listed[#listed + 1] = (options.name or service.name) == service.name and service or nil
  end
  output.warnings(answer.warnings)
  output.report(options, listed, list_services)
end

---@type heddle.Command
local function config_of(options, config)
  local published = Client.connect(config):call("service/config", { service = options.name })
  local names = text.sorted_keys(published.files)
  if options.file and not published.files[options.file] then
    refusal.raise(
      "%s publishes no %s; %s",
      options.name,
      options.file,
      text.suggest(options.file, names)
    )
  end
  for _, name in ipairs(options.out and (options.file and { options.file } or names) or {}) do
    local path = options.out .. "/" .. name
    files.make_directory(path:match("^(.*)/"))
    files.write_private(path, published.files[name])
  end
  if options.file and not options.out and not options.json then
    io.stdout:write(published.files[options.file])
    return
  end
  output.report(options, published, function()
    return ("files: %s\n%s"):format(
      names[1] and table.concat(names, ", ") or "none",
      list_members(published.members)
    )
  end)
end

---@param command table
local function add_spec_options(command)
  command:option("--provider", "hbase, accumulo, command, or one in policies/providers.")
  command:option("--resources", "Slider's resources.json."):argname("FILE")
  command:option("--template", "Slider's appConfig.json."):argname("FILE")
  command:option("--file", "A Yarnfile.")
  command
    :option("--component", "How many containers a role has.")
    :args(2)
    :argname({ "ROLE", "N" })
    :count("*")
  command
    :option("--option --resopt", "An option for every role.")
    :args("1-2")
    :argname({ "KEY", "VALUE" })
    :count("*")
    :target("option")
  command
    :option("--compopt --rescompopt", "An option for one.")
    :args("2-3")
    :argname({ "ROLE", "KEY", "VALUE" })
    :count("*")
    :target("compopt")
  command
    :option("--apphome", "An installation, or a directory of jars, on every node.")
    :argname("DIR")
  command
    :option("--image", "Or an archive of one: an hdfs:// URL, or a path on every node.")
    :argname("URL")
  command:option("--appconf", "A directory of configuration to start from."):argname("DIR")
  command:option("--queue", "Its queue.")
  for _, name in ipairs({ "--metainfo", "--appdef", "--addon" }) do
    command:option(name):hidden(true):args("+")
  end
end

---@param parser table
---@param commands table<string, heddle.Command>
return function(parser, commands)
  local family = arguments.family(
    parser,
    "service",
    "Create, flex, freeze, thaw, upgrade and destroy long-running services."
  )
  local function add(names, summary, run)
    local command = family:command(names, summary)
    command:argument("name", "The instance's name; an administrator may say USER/NAME.")
    commands["service " .. names:match("^%S+")] = run
    return command
  end
  local function waiting(command)
    command
      :option("--wait", "Report progress until it is done, or for at most this long.")
      :args("?")
      :argname("TIME")
    return command
  end

  add_spec_options(
    waiting(add("create", "Define one, and start it.", change("create", service_files.request)))
  )
  add_spec_options(
    add("build", "Define one, and leave it frozen.", change("build", service_files.request))
  )
  local upgrade = add(
    "upgrade",
    "Change its definition, a container at a time.",
    change("upgrade", service_files.request)
  )
  add_spec_options(waiting(upgrade))
  upgrade:option("--unset", "Take away an option of every role."):argname("KEY"):count("*")
  upgrade
    :option("--compunset", "Take away an option of one.")
    :args(2)
    :argname({ "ROLE", "KEY" })
    :count("*")
  waiting(
    add(
      "rollback",
      "Undo the upgrade that is under way, or else the last.",
      change("rollback", no_request)
    )
  )
  local flex =
    waiting(add("flex", "Change how many containers its roles have.", change("flex", flex_request)))
  flex
    :option("--component", "A role's count: 3, +1 or -1.")
    :args(2)
    :argname({ "ROLE", "N" })
    :count("*")
  flex:option("--remove", "A member to take away, such as worker-2."):argname("MEMBER"):count("*")
  waiting(add("freeze stop", "Stop it, and keep its data.", change("freeze", no_request)))
  waiting(
    add(
      "thaw start",
      "Start it again, on the same hosts if it can.",
      change("thaw", function(_, _, options)
        return { queue = options.queue }
      end)
    )
  ):option("--queue", "Another queue, for this time.")
  add(
    "destroy",
    "Delete a frozen one, with its data.",
    change("destroy", function(_, _, options)
      return { force = options.force }
    end)
  ):flag("--force", "Yes, the data too.")
  add("status", "Describe one.", function(options, config)
    output.report(
      options,
      Client.connect(config):call("service/status", { service = options.name }),
      describe
    )
  end)
  local published = add("config", "Show its endpoints and client configuration.", config_of)
  published:argument("file", "Print this file."):args("?")
  published:option("--out", "Write the files to this directory."):argname("DIR")
  family:command("list", "List them."):argument("name"):args("?")
  commands["service list"], commands.service = list, list
end

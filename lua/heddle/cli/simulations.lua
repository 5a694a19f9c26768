--- `heddle sim`.
local buffer = require("string.buffer")
local bundles = require("heddle.scheduler.policies.bundle")
local C = require("heddle.native").C
local Client = require("heddle.cli.client")
local Config = require("heddle.config")
local engine_settings = require("heddle.config.engine_settings")
local ffi = require("ffi")
local files = require("heddle.util.files")
local output = require("heddle.cli.output")
local refusal = require("heddle.util.refusal")
local tabulate = require("heddle.util.tabulate")
local text = require("heddle.util.text")

local ROWS_SHOWN = 10
local PROGRESS_MS = 2000

--- Maps a trace's queue to the leaf of its name, or else deals it one of the leaves that run. The
--- FairScheduler knows no short names, and may make a queue that is named in full.
---@param cluster heddle.Sim
---@param remarks string[]
---@param earlier table<string, string> # How a run that this is compared with has dealt them.
---@return fun(name: string): string
local function queue_dealer(cluster, remarks, earlier)
  local queues, dealt, count = cluster:queues(), {}, 0
  local leaves, is_fair =
    queues:where({ leaf = true, state = "RUNNING" }), queues[1] and queues[1].policy
  return function(name)
    if is_fair and not dealt[name] and (queues[name] or name:find("^root%.")) then
      dealt[name] = queues[name] and queues[name].path or name
    elseif not dealt[name] and #leaves > 0 and not queues[name] then
      local leaf = earlier[name] and leaves[earlier[name]] or leaves[count % #leaves + 1]
      dealt[name], earlier[name], count = leaf.path, leaf.path, count + 1
      remarks[#remarks + 1] = count == 1
          and "the trace's queues that are not configured were dealt to the running leaves in turn"
        or nil
    end
    dealt[name] = dealt[name] or name
    return dealt[name]
  end
end

--- Hands out the labels of --node-label to nodes in their order, splitting groups where it must.
---@param groups table[] # Options of add_nodes.
---@param labels {name: string, count: integer?}[]
---@return table[]
local function with_labels(groups, labels)
  local labelled, position, given = {}, 1, 0
  for _, group in ipairs(groups) do
    local left = group.count or 1
    while left > 0 do
      local label, part = labels[position], {}
      for key, value in pairs(group) do
        part[key] = value
      end
      part.count = label and label.count and math.min(left, label.count - given) or left
      if label then
        part.label, part.shared, given = label.name, nil, given + part.count
        if given == label.count then
          position, given = position + 1, 0
        end
      end
      left = left - part.count
      table.insert(labelled, part)
    end
  end
  local last = labels[position]
  local unmet = last and (last.count or given == 0) and last or labels[position + 1]
  if unmet then
    refusal.raise("too few nodes are left for --node-label %s", unmet.name)
  end
  return labelled
end

---@param cluster heddle.Sim
---@param workload heddle.Workload
---@param options table
local function add_nodes(cluster, workload, options)
  local minimum, groups = tonumber(cluster.engine.settings.minimum.of[C.MEMORY]), {}
  for index, group in ipairs(options.nodes and { workload.nodes[1] } or workload.nodes) do
    local nodes =
      { count = options.nodes, memory = options.node_memory, vcores = options.node_vcores }
    for key, value in pairs(group) do
      nodes[key] = nodes[key] or value
    end
    nodes.host, nodes.processors = not options.nodes and nodes.host or nil, nil
    -- A log counts only processors, so each comes with the memory of one container.
    nodes.vcores = nodes.vcores or group.processors
    nodes.memory = nodes.memory or group.processors and nodes.vcores * minimum
    groups[index] = nodes
  end
  for _, nodes in
    ipairs(options.node_label[1] and with_labels(groups, options.node_label) or groups)
  do
    cluster:add_nodes(nodes)
  end
end

--- Those beyond memory and vcores.
---@param config heddle.Config
---@return string[]
local function resource_names(config)
  local settings, names = engine_settings(config), {}
  for kind = 2, settings.kinds - 1 do
    table.insert(names, ffi.string(settings.kind[kind].name))
  end
  return names
end

---@param config heddle.Config
---@param options table
---@param remarks string[]
---@param dealt table<string, string>
---@return heddle.Replay
---@return integer jobs
local function stage_workload(config, options, remarks, dealt)
  local workload =
    require("heddle.sim.workloads").read(options.workload, options.topology, resource_names(config))
  local cluster = require("heddle.sim").cluster({
    conf = config.directory,
    settings = config.overrides,
    start = workload.start,
    log = options.log,
  })
  local replay, deal =
    require("heddle.sim.replay").new(cluster),
    workload.foreign_queues and queue_dealer(cluster, remarks, dealt)
  add_nodes(cluster, workload, options)
  if options.heat or options.seed or workload.heat then
    local heat = workload.heat or {}
    heat.seed = options.seed or heat.seed
    cluster:model_heat(heat)
  end
  for _, remark in ipairs(workload.remarks or {}) do
    table.insert(remarks, remark)
  end
  for _, options_of_one in ipairs(workload.reservations or {}) do
    local _, reason = cluster:reserve(options_of_one)
    remarks[#remarks + 1] = reason and "a reservation was refused: " .. reason
  end
  for _, job in ipairs(workload.jobs) do
    local queue = deal and deal(job.queue) or job.queue
    job.gang = options.gang or job.gang
    cluster:after(job.at or 0, function()
      replay:submit(job, queue)
    end)
  end
  for _, event in ipairs(workload.events or {}) do
    cluster:after(event.at or 0, function()
      event.run(cluster)
    end)
  end
  remarks[#remarks + 1] = (workload.skipped or 0) > 0
      and ("%d jobs of the log never ran, and are left out"):format(workload.skipped)
    or nil
  return replay, #workload.jobs
end

---@param snapshot table
---@param config? heddle.Config # In place of the policy that is running.
---@param options table
---@return heddle.Replay
---@return integer jobs
local function stage_snapshot(snapshot, config, options)
  local cluster = require("heddle.sim.restore")(snapshot)
  local replay = require("heddle.sim.replay").new(cluster)
  if config then
    cluster.scheduler.policies:load(bundles.read(config))
  end
  replay:adopt_running(text.seconds(options.task_time))
  cluster.paused = false
  return replay, #snapshot.apps
end

---@param name string
---@param replay heddle.Replay
---@param jobs integer
---@param options table
---@return table
local function play(name, replay, jobs, options)
  local nodes, next_report = replay.cluster:nodes(), C.clock_now() + PROGRESS_MS
  local memory = nodes:sum("total.memory")
  replay:run(math.max(text.seconds(options.tick), 1), function()
    if C.clock_now() >= next_report then
      next_report = C.clock_now() + PROGRESS_MS
      local elapsed = require("heddle.sim.tables").duration(replay:elapsed())
      output.remark("%s: %d of %d jobs done, %s simulated", name, replay.done, jobs, elapsed)
    end
  end)
  local summary = require("heddle.sim.summary")(replay, memory)
  summary.name, summary.nodes = name, #nodes
  replay.cluster:close()
  return summary
end

---@param runs table[]
---@return string
local function describe(runs)
  local tables, parts = require("heddle.sim.tables"), {}
  for index, failure in ipairs(tables.failures(runs)) do
    parts[index] = output.styled("red", output.indented({ failure }))
  end
  for _, laid_out in ipairs(tables.of(runs, ROWS_SHOWN)) do
    local more = (laid_out.more or 0) > 0
        and ("\n... and %d more, in --html and --json"):format(laid_out.more)
      or ""
    table.insert(parts, tabulate(laid_out.headings, laid_out.rows) .. more)
  end
  for _, run in ipairs(runs) do
    local lines = tables.remarks(run)
    table.insert(
      lines,
      1,
      ("%s: %d nodes, with %d MB in all"):format(run.name, run.nodes, run.memory)
    )
    table.insert(parts, output.indented(lines))
  end
  return table.concat(parts, "\n\n")
end

--- Returns the exit status. JSON has no place that comes first, so there failures go to standard error.
---@param options table
---@param runs table[]
---@return integer
local function report(options, runs)
  local failures = require("heddle.sim.tables").failures(runs)
  for _, failure in ipairs(options.json and failures or {}) do
    output.remark("heddle: %s", failure)
  end
  output.report(options, runs, describe)
  if failures[1] and not options.json then
    output.remark("heddle: a script was stopped during the run; the report begins with why")
  end
  return failures[1] and 1 or 0
end

---@type heddle.Command
local function simulate(options, config)
  if (options.workload == nil) == (options.live == nil) then
    refusal.raise("sim needs a workload, or --live, but not both")
  end
  if options.live and (options.heat or options.seed) then
    refusal.raise("--heat needs a workload: a snapshot keeps the temperatures that it has")
  end
  if options.live and options.gang then
    refusal.raise("--gang needs a workload: a snapshot's applications are gangs or not already")
  end
  local shapes_nodes = options.topology
    or options.nodes
    or options.node_memory
    or options.node_vcores
    or options.node_label[1]
  if options.live and shapes_nodes then
    output.warnings({ "--topology and the options for nodes are ignored: a snapshot has its own" })
  end
  local snapshot = options.live
    and (buffer.decode(Client.connect(config):call_raw("snapshot")) --[[@as table]]).snapshot
  local runs, dealt = {}, {}
  for index, each in ipairs({
    config,
    options.compare and Config.load(options.compare, config.overrides),
  }) do
    local name = index == 2 and options.compare
      or snapshot and "live"
      or options.conf
      or each.directory
      or "defaults"
    local remarks = {}
    local ok, summary = refusal.catch(function()
      if snapshot then
        local replay, jobs = stage_snapshot(snapshot, index == 2 and each or nil, options)
        return play(name, replay, jobs, options)
      end
      local replay, jobs = stage_workload(each, options, remarks, dealt)
      return play(name, replay, jobs, options)
    end)
    if not ok then
      refusal.raise(
        "%s",
        (summary.message:match("^[^\n]*"):gsub("^lua/heddle/[^:]*:%d+", options.workload or "sim"))
      )
    end
    summary.remarks = table.move(summary.remarks, 1, #summary.remarks, #remarks + 1, remarks)
    runs[index] = summary
  end
  if options.html then
    files.write(
      options.html,
      require("heddle.sim.html")(options.workload or "The live cluster", runs)
    )
  end
  return report(options, runs)
end

---@param word string
---@return integer?
---@return string?
local function positive(word)
  return word:find("^[1-9]%d*$") and #word < 10 and tonumber(word, 10) or nil,
    ("'%s' is not a positive number"):format(word)
end

---@param word string
---@return integer?
---@return string?
local function positive_size(word)
  return positive(tostring(text.megabytes(word))), ("'%s' is not a size such as 64G"):format(word)
end

--- "gpu", or "gpu=4".
---@param word string
---@return table?
---@return string?
local function label_and_count(word)
  local name, rest = word:match("^(%w[%w_-]*)(.*)$")
  local count = name and positive(rest:match("^=(.*)$") or "")
  return (rest == "" or count) and { name = name, count = count } or nil,
    ("'%s' is not a label such as gpu, or gpu=4"):format(word)
end

---@param parser table
---@param commands table<string, heddle.Command>
return function(parser, commands)
  local command = parser:command("sim", "Run the queues and scripts of --conf in virtual time.")
  command
    :argument("workload", "A scenario (.lua), an SWF log (.swf) or an SLS trace (.json).")
    :args("?")
  command:flag("--live", "Start from a snapshot of the running cluster instead.")
  command:flag("--gang", "Start all the tasks of each job together, or none.")
  command:option("--compare", "Run another configuration directory beside it."):argname("DIR")
  command:option("--html", "Also write a report with plots."):argname("FILE")
  command:option("--nodes", "Use this many like nodes."):argname("N"):convert(positive)
  command
    :option("--node-memory", "Of each node, such as 64G.")
    :argname("SIZE")
    :convert(positive_size)
  command:option("--node-vcores", "Of each node."):argname("N"):convert(positive)
  command
    :option("--node-label", "Give the next N nodes this label; without N, all the rest.")
    :argname("LABEL[=N]")
    :convert(label_and_count)
    :count("*")
  command:option("--topology", "An SLS file of racks and nodes."):argname("FILE")
  command
    :option("--task-time", "With --live, how long every task is taken to run.", "5m")
    :argname("TIME")
  command:option("--tick", "How often scripts see the clock between events.", "1m"):argname("TIME")
  command:flag(
    "--heat",
    "Have nodes warm with their load, some fans fail, and hot nodes slow down."
  )
  command:option("--seed", "With --heat: which nodes cool badly."):argname("N"):convert(positive)
  command:flag("--log", "Show what scripts log.")
  commands.sim = simulate
end

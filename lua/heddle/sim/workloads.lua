--- Reads a workload: a Lua scenario, a log in the Standard Workload Format, or a trace for YARN's
--- Scheduler Load Simulator. docs/simulator.md says how each is understood.
local files = require("heddle.util.files")
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

---@class heddle.Workload
---@field start? number # Seconds since 1970.
---@field nodes table[] # Options of add_nodes.
---@field jobs table[] # Options of submit, with `at` and `tasks`, which are options of ask.
---@field events? {at: number|string, run: fun(cluster: heddle.Sim)}[]
---@field foreign_queues? boolean # Its queues are another cluster's.
---@field skipped? integer

local workloads = {}

local MAX_FILE_MB = 1024
local MAX_TASKS_PER_JOB = 10000000

local SWF = {
  submit = 2,
  run_time = 4,
  processors = 5,
  requested_processors = 8,
  user = 12,
  group = 13,
  queue = 15,
  fields = 18,
}

--- A log with no size in its header gets a cluster that its jobs would keep this busy.
local ASSUMED_LOAD, ASSUMED_PROCESSORS_PER_NODE = 0.8, 16

--- Larger submit times are dates already.
local SECONDS_IN_TWENTY_YEARS = 20 * 365 * 86400

---@param line string
---@param origin string
---@return table? job # nil for one that never ran.
local function read_swf_job(line, origin)
  local fields = {}
  for word in line:gmatch("%S+") do
    if #fields < SWF.fields then
      local number = tonumber(word)
      fields[#fields + 1] = number and math.abs(number) < 2 ^ 53 and number
        or refusal.raise("%s: '%s' is not a number", origin, word:sub(1, 40))
    end
  end
  if #fields < SWF.fields then
    refusal.raise("%s: a job has %d fields, not %d", origin, SWF.fields, #fields)
  end
  local count = fields[SWF.processors] > 0 and fields[SWF.processors]
    or fields[SWF.requested_processors]
  if count > MAX_TASKS_PER_JOB then
    refusal.raise("%s: a job may have at most %d processors", origin, MAX_TASKS_PER_JOB)
  elseif count < 1 or fields[SWF.run_time] < 0 or fields[SWF.submit] < 0 then
    return nil
  end
  return {
    at = fields[SWF.submit],
    name = ("job%d"):format(fields[1]),
    user = ("user%d"):format(fields[SWF.user]),
    groups = { ("group%d"):format(fields[SWF.group]) },
    queue = fields[SWF.queue] >= 0 and ("q%d"):format(fields[SWF.queue]) or "default",
    tasks = { { count = math.floor(count), memory = 1, seconds = fields[SWF.run_time] } },
  }
end

---@param header table<string, number>
---@param jobs table[]
---@param span number
---@return table
local function swf_nodes(header, jobs, span)
  local processors = header.MaxProcs or header.MaxNodes
  if processors then
    local count =
      math.min(header.MaxNodes or math.ceil(processors / ASSUMED_PROCESSORS_PER_NODE), processors)
    return { count = count, processors = math.ceil(processors / count) }
  end
  local work, longest = 0, 1
  for _, job in ipairs(jobs) do
    work, longest =
      work + job.tasks[1].count * job.tasks[1].seconds, math.max(longest, job.tasks[1].seconds)
  end
  local needed = work / math.max(span, longest) / ASSUMED_LOAD
  return {
    count = math.max(1, math.ceil(needed / ASSUMED_PROCESSORS_PER_NODE)),
    processors = ASSUMED_PROCESSORS_PER_NODE,
  }
end

---@param source string
---@param path string
---@return heddle.Workload
local function read_swf(source, path)
  local header, jobs, skipped, number, first, last = {}, {}, 0, 0, math.huge, 0
  for line in (source:gsub("\r\n?", "\n") .. "\n"):gmatch("(.-)\n") do
    number = number + 1
    local name, value = line:match("^%s*;%s*(%a+):%s*(%d+)")
    if name and tonumber(value) > 0 then
      header[name] = tonumber(value)
    elseif line:find("^%s*[^%s;]") then
      local job = read_swf_job(line, path .. ":" .. number)
      jobs[#jobs + 1], skipped = job, skipped + (job and 0 or 1)
      first, last = math.min(first, job and job.at or first), math.max(last, job and job.at or last)
    end
  end
  for _, job in ipairs(jobs) do
    job.at = job.at - first
  end
  local dated = first > SECONDS_IN_TWENTY_YEARS and first < math.huge
  local start = dated and first
    or header.UnixStartTime and jobs[1] and header.UnixStartTime + first
    or nil
  return {
    start = start,
    nodes = { swf_nodes(header, jobs, last - first) },
    jobs = jobs,
    skipped = skipped,
    foreign_queues = true,
  }
end

--- The size that YARN's simulator gives a node.
local SLS_NODE = { memory = 10240, vcores = 10 }

---@param object table
---@param key string
---@param default? number
---@return number
local function sls_number(object, key, default)
  local number = tonumber(object[key] or default or "")
  if not number or number < 0 then
    refusal.raise("%s must be a number that is not negative", key)
  end
  return number --[[@as number]]
end

---@param task table
---@param add_node fun(rack: string, host: string)
---@return table
local function read_sls_task(task, add_node)
  local rack, host = tostring(task["container.host"]):match("^(/.+)/([^/]+)$")
  local duration = task["container.duration.ms"]
    or sls_number(task, "container.end.ms") - sls_number(task, "container.start.ms")
  if host then
    add_node(rack, host)
  end
  return {
    count = sls_number(task, "count", 1),
    memory = sls_number(task, "container.memory-mb", 1024),
    vcores = sls_number(task, "container.vcores", 1),
    priority = sls_number(task, "container.priority", 20),
    seconds = sls_number({ ["a task's duration"] = duration }, "a task's duration") / 1000,
    hosts = host and { host },
    stage = task["container.type"] == "reduce" and 2 or 1,
  }
end

---@param object table
---@param workload heddle.Workload
---@param add_node fun(rack: string, host: string)
local function read_sls_object(object, workload, add_node)
  for _, node in ipairs(object.rack and object.nodes or {}) do
    add_node("/" .. tostring(object.rack):gsub("^/", ""), tostring(node.node))
  end
  for index = 1, math.min(sls_number(object, "num.nodes", 0), 10 ^ 6) do
    add_node("/rack" .. index % math.max(sls_number(object, "num.racks", 1), 1), "node" .. index)
  end
  if type(object["job.tasks"]) ~= "table" then
    return refusal.check(
      object.rack or object["num.nodes"],
      "this is neither a job with job.tasks nor a list of nodes"
    )
  end
  local tasks = {}
  for index, task in ipairs(object["job.tasks"]) do
    tasks[index] = read_sls_task(task, add_node)
  end
  for _ = 1, math.min(sls_number(object, "job.count", 1), 10 ^ 6) do
    table.insert(workload.jobs, {
      at = sls_number(object, "job.start.ms") / 1000,
      name = tostring(object["job.id"] or #workload.jobs + 1),
      type = tostring(object["am.type"] or "mapreduce"):upper(),
      user = tostring(object["job.user"] or "default"),
      queue = tostring(object["job.queue.name"] or "default"),
      master = { memory = sls_number(object, "am.memory-mb", 1024) },
      tasks = tasks,
    })
  end
end

--- Its files are JSON objects, one after another: jobs, or lists of nodes.
---@param paths string[]
---@return heddle.Workload
local function read_sls(paths)
  local workload, known = { nodes = {}, jobs = {}, foreign_queues = true }, {}
  local function add_node(rack, host)
    if not known[host] then
      known[host] = true
      table.insert(
        workload.nodes,
        { host = host, rack = rack, memory = SLS_NODE.memory, vcores = SLS_NODE.vcores }
      )
    end
  end
  for _, path in ipairs(paths) do
    local source, position = files.read(path, MAX_FILE_MB), 1
    while source:find("%S", position) do
      local start = source:find("%S", position)
      local ok, problem = refusal.catch(function()
        local object
        object, position = json.decode_next(source, position)
        read_sls_object(
          refusal.check(
            type(object) == "table" and object,
            object and "expected an object" or position
          ),
          workload,
          add_node
        )
      end)
      if not ok then
        local line = problem.message:match("line (%d+)")
          or select(2, source:sub(1, start):gsub("\n", "")) + 1
        refusal.raise("%s:%s: %s", path, line, problem.message:match("^[^\n]*"))
      end
    end
  end
  workload.nodes[1] = workload.nodes[1]
    or { count = 10, memory = SLS_NODE.memory, vcores = SLS_NODE.vcores }
  return workload
end

--- A scenario is the user's own program, and runs with their rights.
---@param source string
---@param path string
---@return heddle.Workload
local function read_scenario(source, path)
  math.randomseed(1)
  local ok, scenario = pcall(refusal.check(load(source, "@" .. path, "t")))
  refusal.check(ok, scenario)
  refusal.check(
    pcall(
      text.check_options,
      scenario,
      { "start", "nodes", "jobs", "events" },
      path .. ": the scenario"
    )
  )
  local nodes = scenario.nodes or { count = 10 }
  scenario.nodes, scenario.jobs = nodes[1] and nodes or { nodes }, scenario.jobs or {}
  return scenario
end

--- The file's ending says what it is.
---@param path string
---@param topology? string # An SLS file of nodes.
---@return heddle.Workload
function workloads.read(path, topology)
  local ending = path:lower():match("%.(%a+)$")
  ---@type heddle.Workload
  local workload
  if ending == "json" then
    workload = read_sls(topology and { topology, path } or { path })
  elseif ending == "swf" or ending == "lua" then
    workload = (ending == "swf" and read_swf or read_scenario)(files.read(path, MAX_FILE_MB), path)
  else
    refusal.raise(
      "%s: a workload is a scenario (.lua), an SWF log (.swf) or an SLS trace (.json)",
      path
    )
  end
  if #workload.jobs == 0 then
    refusal.raise("%s: there is no job in it", path)
  end
  return workload
end

return workloads

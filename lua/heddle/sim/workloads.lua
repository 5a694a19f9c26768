--- Reads a workload: a Lua scenario, a log in the Standard Workload Format, or a trace for YARN's
--- Scheduler Load Simulator. docs/simulator.md says how each is understood.
local C = require("heddle.native").C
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

--- Enough for any date, and few enough for the simulator to step through.
local MAX_SECONDS = 10 ^ 10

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

--- The lines of the header that are read, and the most that each may say.
local SWF_HEADER = {
  MaxNodes = C.MAX_NODES,
  MaxProcs = C.MAX_NODES * ASSUMED_PROCESSORS_PER_NODE,
  UnixStartTime = MAX_SECONDS,
}

--- The simulator's clock counts whole milliseconds.
---@param milliseconds number
---@return number
local function to_seconds(milliseconds)
  return math.floor(milliseconds + 0.5) / 1000
end

---@param header table<string, number>
---@param line string
---@param origin string
local function read_swf_comment(header, line, origin)
  local name, value = line:match("^%s*;%s*(%a+)%s*:%s*([%d.,]*%d)")
  if not SWF_HEADER[name] then
    return
  end
  local number = value:find("^%d+$") and tonumber(value)
  if not number or number > SWF_HEADER[name] then
    local complaint = "%s: %s must be plain digits, and at most %d, not '%s'"
    refusal.raise(complaint, origin, name, SWF_HEADER[name], value:sub(1, 40))
  elseif number > 0 then
    header[name] = number
  end
end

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
  elseif math.max(fields[SWF.submit], fields[SWF.run_time]) > MAX_SECONDS then
    refusal.raise("%s: times are in seconds, and may be at most %d", origin, MAX_SECONDS)
  elseif count < 1 or fields[SWF.run_time] < 0 or fields[SWF.submit] < 0 then
    return nil
  end
  local seconds = to_seconds(fields[SWF.run_time] * 1000)
  return {
    at = fields[SWF.submit],
    name = ("job%d"):format(fields[1]),
    user = ("user%d"):format(fields[SWF.user]),
    groups = { ("group%d"):format(fields[SWF.group]) },
    queue = fields[SWF.queue] >= 0 and ("q%d"):format(fields[SWF.queue]) or "default",
    tasks = { { count = math.floor(count), memory = 1, seconds = seconds } },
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
  local count = math.max(1, math.ceil(needed / ASSUMED_PROCESSORS_PER_NODE))
  return {
    count = math.min(count, C.MAX_NODES),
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
    if line:find("^%s*;") then
      read_swf_comment(header, line, path .. ":" .. number)
    elseif line:find("%S") then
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

--- A workload that is being read from SLS files.
---@class heddle.SlsTrace: heddle.Workload
---@field hosts table<string, boolean>
---@field numbered_nodes integer # The largest num.nodes so far.

---@param key string
---@param wanted string
---@param value any
local function refuse_field(key, wanted, value)
  if value == nil then
    refusal.raise("%s must be %s, but is missing", key, wanted)
  end
  local shown = type(value) == "table" and "a list or an object"
    or ("'%s'"):format(text.printable(tostring(value):sub(1, 40)))
  refusal.raise("%s must be %s, not %s", key, wanted, shown)
end

---@param object table
---@param key string
---@return number
local function sls_milliseconds(object, key)
  local number, most = tonumber(object[key] or ""), MAX_SECONDS * 1000
  if not (number and number >= 0 and number <= most) then
    refuse_field(key, ("a number from 0 to %d"):format(most), object[key])
  end
  return number --[[@as number]]
end

---@param object table
---@param key string
---@param default integer
---@param most integer
---@return integer
local function sls_integer(object, key, default, most)
  local number = object[key] == nil and default or tonumber(object[key])
  if not (number and number >= 0 and number <= most and number % 1 == 0) then
    refuse_field(key, ("a whole number from 0 to %d"):format(most), object[key])
  end
  return number --[[@as integer]]
end

--- As in the configuration, space around it is dropped, and a blank is unset.
---@param object table
---@param key string
---@return string?
local function sls_name(object, key)
  local value = object[key] == nil and "" or object[key]
  if type(value) ~= "string" and type(value) ~= "number" then
    refuse_field(key, "a name", value)
  end
  local name = text.trim(tostring(value))
  return name ~= "" and name or nil
end

---@param value any
---@return boolean
local function is_object(value)
  return type(value) == "table" and table.maxn(value) == 0
end

---@param object table
---@param key string
---@return table[]
local function sls_objects(object, key)
  local list = object[key] or {}
  if type(list) ~= "table" or type(next(list)) == "string" then
    refusal.raise("%s must be a list of objects", key)
  end
  for index = 1, table.maxn(list) do -- A null leaves a hole.
    if not is_object(list[index]) then
      refusal.raise("item %d of %s must be an object", index, key)
    end
  end
  return list
end

---@param trace heddle.SlsTrace
---@param rack string
---@param host string
local function add_sls_node(trace, rack, host)
  if trace.hosts[host] then
    return
  elseif #trace.nodes == C.MAX_NODES then
    refusal.raise("a cluster may have at most %d nodes", C.MAX_NODES)
  end
  trace.hosts[host] = true
  table.insert(
    trace.nodes,
    { host = host, rack = rack, memory = SLS_NODE.memory, vcores = SLS_NODE.vcores }
  )
end

---@param trace heddle.SlsTrace
---@param object table
local function read_sls_nodes(trace, object)
  local rack = sls_name(object, "rack")
  for _, node in ipairs(rack and sls_objects(object, "nodes") or {}) do
    local host = sls_name(node, "node") or refuse_field("node", "a name", node.node)
    add_sls_node(trace, "/" .. tostring(rack):gsub("^/", ""), host)
  end
  local count = sls_integer(object, "num.nodes", 0, C.MAX_NODES)
  local racks = math.max(sls_integer(object, "num.racks", 1, C.MAX_NODES), 1)
  for index = trace.numbered_nodes + 1, count do
    add_sls_node(trace, "/rack" .. index % racks, "node" .. index)
    trace.numbered_nodes = index
  end
end

---@param task table
---@return number seconds
local function sls_duration(task)
  if task["container.duration.ms"] then
    return to_seconds(sls_milliseconds(task, "container.duration.ms"))
  end
  local milliseconds = sls_milliseconds(task, "container.end.ms")
    - sls_milliseconds(task, "container.start.ms")
  if milliseconds < 0 then
    refusal.raise("container.end.ms is before container.start.ms")
  end
  return to_seconds(milliseconds)
end

---@param trace heddle.SlsTrace
---@param task table
---@return table
local function read_sls_task(trace, task)
  local rack, host = (sls_name(task, "container.host") or ""):match("^(/.+)/([^/]+)$")
  if host then
    add_sls_node(trace, rack, host)
  end
  return {
    count = sls_integer(task, "count", 1, MAX_TASKS_PER_JOB),
    memory = sls_integer(task, "container.memory-mb", 1024, C.MAX_AMOUNT),
    vcores = sls_integer(task, "container.vcores", 1, C.MAX_AMOUNT),
    priority = sls_integer(task, "container.priority", 20, C.MAX_AMOUNT),
    seconds = sls_duration(task),
    hosts = host and { host },
    stage = sls_name(task, "container.type") == "reduce" and 2 or 1,
  }
end

---@param trace heddle.SlsTrace
---@param object table
local function read_sls_job(trace, object)
  local tasks = {}
  for index, task in ipairs(sls_objects(object, "job.tasks")) do
    tasks[index] = read_sls_task(trace, task)
  end
  local copies = sls_integer(object, "job.count", 1, C.MAX_APPS)
  if copies > 1 and #trace.jobs + copies > C.MAX_APPS then
    refusal.raise("job.count may bring a trace to at most %d jobs", C.MAX_APPS)
  end
  local at = sls_milliseconds(object, "job.start.ms") / 1000
  local name = sls_name(object, "job.id")
  local kind = (sls_name(object, "am.type") or "mapreduce"):upper()
  local user = sls_name(object, "job.user") or "default"
  local queue = sls_name(object, "job.queue.name") or "default"
  local master = { memory = sls_integer(object, "am.memory-mb", 1024, C.MAX_AMOUNT) }
  for number = #trace.jobs + 1, #trace.jobs + copies do
    trace.jobs[number] = {
      at = at,
      name = name or tostring(number),
      type = kind,
      user = user,
      queue = queue,
      master = master,
      tasks = tasks,
    }
  end
end

---@param trace heddle.SlsTrace
---@param object any
local function read_sls_object(trace, object)
  if not is_object(object) then
    refusal.raise("expected an object; they follow one another, with no list around them")
  elseif not (object["job.tasks"] or object.rack or object["num.nodes"]) then
    refusal.raise("this is neither a job with job.tasks nor a list of nodes")
  end
  read_sls_nodes(trace, object)
  if object["job.tasks"] then
    read_sls_job(trace, object)
  end
end

---@param trace heddle.SlsTrace
---@param path string
local function read_sls_file(trace, path)
  local source = files.read(path, MAX_FILE_MB)
  local start = json.skip_space(source, 1)
  while start <= #source do
    local object, after = json.decode_next(source, start)
    if type(after) == "string" then
      refusal.raise("%s:%s: %s", path, after:match("line (%d+)"), after)
    end
    local ok, problem = refusal.catch(read_sls_object, trace, object)
    if not ok then
      refusal.raise_as(problem.kind, "%s:%d: %s", path, json.line_at(source, start), problem.message)
    end
    start = after
  end
end

--- Its files are JSON objects, one after another: jobs, or lists of nodes.
---@param paths string[]
---@return heddle.Workload
local function read_sls(paths)
  local workload = { nodes = {}, jobs = {}, foreign_queues = true, hosts = {}, numbered_nodes = 0 }
  for _, path in ipairs(paths) do
    read_sls_file(workload, path)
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

--- Reads a workload: a Lua scenario, a log in the Standard Workload Format, a ResourceManager's
--- list of applications, or a trace for YARN's
--- Scheduler Load Simulator. docs/simulator.md says how each is understood.
local bounds = require("heddle.sim.workloads.bounds")
local files = require("heddle.util.files")
local history = require("heddle.sim.workloads.history")
local refusal = require("heddle.util.refusal")
local sls = require("heddle.sim.workloads.sls")
local swf = require("heddle.sim.workloads.swf")
local text = require("heddle.util.text")

---@class heddle.Workload
---@field start? number # Seconds since 1970.
---@field nodes table[] # Options of add_nodes.
---@field jobs table[] # Options of submit, with `at` and `tasks`, which are options of ask.
---@field events? {at: number|string, run: fun(cluster: heddle.Sim)}[]
---@field reservations? table[] # Options of reserve.
---@field heat? table # Options of model_heat.
---@field foreign_queues? boolean # Its queues are another cluster's.
---@field skipped? integer
---@field remarks? string[] # On what the files have that is not used.

local workloads = {}

--- A scenario is the user's own program, and runs with their rights.
---@param path string
---@return heddle.Workload
local function read_scenario(path)
  local source = files.read(path, bounds.MAX_FILE_MB)
  math.randomseed(1)
  local ok, scenario = pcall(refusal.check(load(source, "@" .. path, "t")))
  refusal.check(ok, scenario)
  refusal.check(
    pcall(
      text.check_options,
      scenario,
      { "start", "nodes", "jobs", "events", "heat", "reservations" },
      path .. ": the scenario"
    )
  )
  local nodes = scenario.nodes or { count = 10 }
  scenario.nodes, scenario.jobs = nodes[1] and nodes or { nodes }, scenario.jobs or {}
  return scenario
end

--- Gives a workload that is not an SLS trace the nodes of an SLS file, in place of its own.
---@param workload heddle.Workload
---@param path string
---@param resource_names? string[]
local function replace_nodes(workload, path, resource_names)
  local topology = sls.read({ path }, resource_names)
  refusal.check(topology.nodes[1], path .. ": there is no node in it")
  workload.nodes, workload.remarks = topology.nodes, topology.remarks
  if topology.jobs[1] then
    table.insert(workload.remarks, ("the jobs in %s are ignored"):format(path))
  end
end

--- The file's ending says what it is.
---@param path string
---@param topology? string # An SLS file of nodes.
---@param resource_names? string[] # The configuration's, beyond memory and vcores.
---@return heddle.Workload
function workloads.read(path, topology, resource_names)
  local ending = path:lower():match("%.(%a+)$")
  ---@type heddle.Workload
  local workload
  local source = ending == "json" and files.read(path, bounds.MAX_FILE_MB)
  if source and history.is_one(source) then
    workload = history.read(source, path)
  elseif source then
    workload = sls.read(topology and { topology, path } or { path }, resource_names)
    workload.nodes[1], topology = workload.nodes[1] or sls.default_nodes(), nil
  elseif ending == "swf" then
    workload = swf.read(path)
  elseif ending == "lua" then
    workload = read_scenario(path)
  else
    refusal.raise(
      "%s: a workload is a scenario (.lua), an SWF log (.swf) or an SLS trace (.json)",
      path
    )
  end
  if #workload.jobs == 0 then
    refusal.raise("%s: there is no job in it", path)
  elseif topology then
    replace_nodes(workload, topology, resource_names)
  end
  return workload
end

return workloads

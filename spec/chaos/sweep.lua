-- Runs many seeds of run.lua, each in a process of its own, and adds up what happened:
--   build/heddle lua spec/chaos/sweep.lua [seeds=300 | minutes=M] [first=1] [jobs=N] [bug=NAME]
-- With script=same_decisions it runs that instead.
package.path = "./?.lua;" .. package.path

local json = require("heddle.util.json")
local process = require("spec.support.process")
local text = require("heddle.util.text")
local uv = require("luv")

local options = { script = "run", first = 1, jobs = #uv.cpu_info() }
for _, word in ipairs(arg) do
  local name, value = word:match("^(%a+)=(.*)$")
  options[assert(name, "options are NAME=VALUE")] = tonumber(value) or value
end

local last = options.first - 1 + (options.seeds or options.minutes and math.huge or 300)
local deadline = os.time() + (options.minutes or math.huge) * 60
local totals, running, failures = {}, {}, 0

local function add(name, count)
  totals[name] = (totals[name] or 0) + count
end

local function command_for(seed)
  local bug = options.bug and "bug=" .. options.bug
  local path = ("spec/chaos/%s.lua"):format(options.script)
  return { process.HEDDLE .. "-chaos", "lua", path, tostring(seed), bug }
end

local function collect(child)
  child:wait(300)
  local result = json.decode(child.stdout) or { counts = {}, events = 0 }
  add("seeds", 1)
  add("events", result.events)
  for name, count in pairs(result.counts) do
    add(name, count)
  end
  if child.status ~= 0 then
    failures = failures + 1
    print(("seed %d: %s"):format(child.seed, result.broken or child:output()))
    print(("  replay it: %s -v"):format(table.concat(command_for(child.seed), " ")))
    io.stdout:flush()
  end
end

local seed = options.first
while seed <= last and os.time() < deadline do
  if #running == options.jobs then
    collect(table.remove(running, 1))
  end
  table.insert(running, process.start(command_for(seed)))
  running[#running].seed, seed = seed, seed + 1
end
for _, child in ipairs(running) do
  collect(child)
end
for _, name in ipairs(text.sorted_keys(totals)) do
  print(("%12d  %s"):format(totals[name], name))
end
print(("%12d  failures"):format(failures))
return failures == 0 and 0 or 1

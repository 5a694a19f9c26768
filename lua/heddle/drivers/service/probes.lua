--- Looking at a container from the manager: its ports, its pages, and the end of its logs. A probe
--- goes to the container's own host, and nowhere else.
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

---@class heddle.ServiceProbes
---@field private turns heddle.Semaphore
---@field private manager heddle.Manager
local Probes = {}
Probes.__index = Probes

--- Each takes a thread.
local MOST_AT_ONCE = 256
local TAIL_BYTES, TAIL_LINES = 4096, 15

---@param manager heddle.Manager
---@return heddle.ServiceProbes
function Probes.new(manager)
  return setmetatable({ manager = manager, turns = manager.fibers:semaphore(MOST_AT_ONCE) }, Probes)
end

---@param url string
---@param gets boolean
---@return string? page
---@return string? problem
function Probes:visit(url, gets)
  local page, problem = self.turns:run(function()
    return self.manager.calls:probe(url, gets)
  end)
  return page, problem
end

---@param host string
---@param port integer|string
---@param path? string # Without one, it only connects.
---@return boolean
---@return string? problem
function Probes:answers(host, port, path)
  local page, problem = self:visit(("http://%s:%s%s"):format(host, port, path or "/"), path ~= nil)
  return page ~= nil, problem and ("%s:%s%s: %s"):format(host, port, path or "", problem)
end

---@param run heddle.Run
---@param name string
---@return string
function Probes:end_of_log(run, name)
  if not run.url then
    local client = self.manager.node_client
    local ok, tail = refusal.catch(client.read_log, client, run, name, -TAIL_BYTES)
    return ok and tail or ""
  end
  local page = self:visit(("%s%s?size=-%d"):format(run.url, name, TAIL_BYTES), true) or ""
  return page:match("LogContents:\n(.*)End of LogType") or ""
end

--- The last lines of its standard error, or else of its standard output.
---@param run heddle.Run
---@return string[]
function Probes:tail(run)
  local lines = text.split(self:end_of_log(run, "stderr"), "\n")
  lines = lines[1] and lines or text.split(self:end_of_log(run, "stdout"), "\n")
  return { unpack(lines, math.max(#lines - TAIL_LINES + 1, 1)) }
end

return Probes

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

--- A server that aborts may print much after it has said why.
local SEARCHED_BYTES, LONGEST_LEAD, LONGEST_CAUSE = 1000000, 100, 500
local CAUSES = { "FATAL", "ERROR", "Caused by: " }

---@param manager heddle.Manager
---@return heddle.ServiceProbes
function Probes.new(manager)
  return setmetatable({ manager = manager, turns = manager.fibers:semaphore(MOST_AT_ONCE) }, Probes)
end

---@param url string
---@param gets boolean
---@param bytes? string
---@return string? page
---@return string? problem
function Probes:visit(url, gets, bytes)
  local page, problem = self.turns:run(function()
    return self.manager.calls:probe(url, gets, bytes)
  end)
  return page, problem
end

---@param host string
---@param port integer|string
---@return boolean
function Probes:is_open(host, port)
  return self:visit(("http://%s:%s/"):format(host, port), false) ~= nil
end

---@param member heddle.ServiceMember
---@param probe heddle.Probe
---@return string? reply
---@return string? problem
function Probes:ask(member, probe)
  local place = ("%s:%s%s"):format(
    member.host,
    member.ports[probe.port] or probe.port,
    probe.path or ""
  )
  local reply, problem =
    self:visit("http://" .. place, probe.path ~= nil, not probe.path and probe.send or nil)
  return reply, problem and place .. ": " .. problem
end

---@param run heddle.Run
---@param name string
---@return string
function Probes:end_of_log(run, name)
  if not run.url then
    local client = self.manager.node_client
    local ok, tail = refusal.catch(client.read_log, client, run, name, -SEARCHED_BYTES)
    return ok and tail or ""
  end
  local page = self:visit(("%s%s?size=-%d"):format(run.url, name, SEARCHED_BYTES), true) or ""
  return page:match("LogContents:\n(.*)End of LogType") or ""
end

---@param log string
---@param at integer
---@return string
local function line_around(log, at)
  local before = log:sub(math.max(at - LONGEST_LEAD, 1), at - 1):match("[^\n]*$")
  return before .. log:sub(at, at + LONGEST_CAUSE):match("^[^\n]*")
end

--- The first line of each of those kinds.
---@param log string
---@return string[]
local function causes_in(log)
  local lines, seen = {}, {}
  for _, word in ipairs(CAUSES) do
    local at = log:find(word, 1, true)
    local line = at and line_around(log, at)
    if line and not seen[line] then
      lines[#lines + 1], seen[line] = line, true
    end
  end
  return lines
end

--- The last lines of its standard error, or else of its standard output, after any earlier ones that
--- look like the cause.
---@param run heddle.Run
---@return string[]
function Probes:tail(run)
  local log = self:end_of_log(run, "stderr")
  log = log:find("%S") and log or self:end_of_log(run, "stdout")
  local last, lines = text.split(log:sub(-TAIL_BYTES), "\n"), {}
  last = { unpack(last, math.max(#last - TAIL_LINES + 1, 1)) }
  for _, cause in ipairs(causes_in(log)) do
    lines[#lines + 1] = not table.concat(last, "\n"):find(text.trim(cause), 1, true) and cause
      or nil
  end
  lines[#lines + 1] = lines[1] and "..."
  return table.move(last, 1, #last, #lines + 1, lines)
end

return Probes

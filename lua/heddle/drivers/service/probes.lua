--- Looking at a container from the manager: its ports, its pages, and the end of its logs. A probe
--- goes to the container's own host, and nowhere else.
local C = require("heddle.native").C
local fibers = require("heddle.daemon.fibers")
local refusal = require("heddle.util.refusal")
local runs = require("heddle.daemon.nodes.node_client")
local server = require("heddle.daemon.server")
local text = require("heddle.util.text")
local turnstile = require("heddle.daemon.semaphore")

local probes = {}

--- Each takes a thread.
local MOST_AT_ONCE = 256
local TAIL_BYTES, TAIL_LINES = 4096, 15

local in_turn = turnstile(MOST_AT_ONCE)

---@param url string
---@param gets boolean
---@return string? page
---@return string? problem
local function visit(url, gets)
  local code, answer = in_turn(fibers.await, function(ticket)
    C.manager_probe(server.manager, url, gets, ticket)
  end)
  return code == C.ANSWER_GIVEN and answer or nil, code ~= C.ANSWER_GIVEN and answer or nil
end

---@param host string
---@param port integer|string
---@param path? string # Without one, it only connects.
---@return boolean
---@return string? problem
function probes.answers(host, port, path)
  local page, problem = visit(("http://%s:%s%s"):format(host, port, path or "/"), path ~= nil)
  return page ~= nil, problem and ("%s:%s%s: %s"):format(host, port, path or "", problem)
end

---@param run heddle.Run
---@param name string
---@return string
local function end_of_log(run, name)
  if not run.url then
    local ok, tail = refusal.catch(runs.read_log, run, name, -TAIL_BYTES)
    return ok and tail or ""
  end
  local page = visit(("%s%s?size=-%d"):format(run.url, name, TAIL_BYTES), true) or ""
  return page:match("LogContents:\n(.*)End of LogType") or ""
end

--- The last lines of its standard error, or else of its standard output.
---@param run heddle.Run
---@return string[]
function probes.tail(run)
  local lines = text.split(end_of_log(run, "stderr"), "\n")
  lines = lines[1] and lines or text.split(end_of_log(run, "stdout"), "\n")
  return { unpack(lines, math.max(#lines - TAIL_LINES + 1, 1)) }
end

return probes

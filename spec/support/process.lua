-- Real processes, temporary directories and waiting, for specs.
local files = require("heddle.util.files")
local uv = require("luv")

local process = {}

local PATIENCE_SECONDS = 30
local CHEAP_NS, LONGEST_REST_NS = 5e6, 150e6

-- The executable that is running the specs.
process.HEDDLE = uv.exepath()
process.IS_ROOT = uv.getuid() == 0
process.USER = uv.os_get_passwd().username

-- A child that exits before reading its input must not end the specs.
uv.new_signal():start("sigpipe", function() end)

-- Returns the condition's first true result. `context` describes things if it never comes.
function process.wait_until(condition, context, seconds)
  local deadline = uv.hrtime() + (seconds or PATIENCE_SECONDS) * 1e9
  local timer = uv.new_timer()
  timer:start(20, 20, function() end)
  local result, next_try = condition(), 0
  while not result and uv.hrtime() < deadline do
    uv.run("once")
    local started = uv.hrtime()
    if started >= next_try then
      result = condition()
      -- A condition that runs a command would otherwise take a core from the other specs.
      local cost = uv.hrtime() - started
      next_try = cost > CHEAP_NS and uv.hrtime() + math.min(2 * cost, LONGEST_REST_NS) or 0
    end
  end
  timer:close()
  uv.run("nowait")
  return result or error("waited in vain" .. (context and ":\n" .. context() or ""), 2)
end

local Process = {}
Process.__index = Process

function Process:output()
  return self.stdout .. self.stderr
end

function Process:wait(seconds)
  process.wait_until(function()
    return self.status and self.open_pipes == 0
  end, function()
    return self:output()
  end, seconds)
  return self
end

-- Returns what the pattern captures, once the output has it.
function Process:wait_for(pattern, seconds)
  return process.wait_until(function()
    return self:output():match(pattern)
      or self.status and self.open_pipes == 0 and error("it ended:\n" .. self:output())
  end, function()
    return ("%s in:\n%s"):format(pattern, self:output())
  end, seconds)
end

function Process:signal(name)
  if not self.status then
    self.handle:kill(name)
  end
  return self
end

function Process:crash()
  return self:signal("sigkill"):wait()
end

function Process:type(text)
  self.stdin:write(text)
end

local function environment_with(additions)
  local merged, list = uv.os_environ(), {}
  merged.HADOOP_USER_NAME, merged.HADOOP_CONF_DIR, merged.HEDDLE_CONF_DIR = nil, nil, nil
  for name, value in pairs(additions or {}) do
    merged[name] = value
  end
  for name, value in pairs(merged) do
    list[#list + 1] = name .. "=" .. value
  end
  return list
end

-- Options: env, cwd, uid, input (then closed), interactive (input stays open).
function process.start(argv, options)
  options = options or {}
  local child =
    setmetatable({ stdout = "", stderr = "", open_pipes = 2, stdin = uv.new_pipe() }, Process)
  local pipes = { stdout = uv.new_pipe(), stderr = uv.new_pipe() }
  child.handle, child.pid = assert(uv.spawn(argv[1], {
    args = { unpack(argv, 2) },
    env = environment_with(options.env),
    cwd = options.cwd,
    uid = options.uid,
    gid = options.uid,
    stdio = { child.stdin, pipes.stdout, pipes.stderr },
  }, function(status, signal)
    child.status = signal ~= 0 and 128 + signal or status
    child.handle:close()
    child.stdin:close()
  end))
  for name, pipe in pairs(pipes) do
    pipe:read_start(function(_, text)
      child[name] = child[name] .. (text or "")
      if not text then
        child.open_pipes = child.open_pipes - 1
        pipe:close()
      end
    end)
  end
  if not options.interactive then
    child.stdin:write(options.input or "")
    child.stdin:shutdown()
  end
  return child
end

function process.run(argv, options)
  return process.start(argv, options):wait()
end

-- A process whose parent has died may stay a zombie, where the first process reaps none.
function process.is_alive(pid)
  local file = io.open("/proc/" .. pid .. "/stat")
  if not file then
    return false
  end
  local state = (file:read("*a") or ""):match(".*%) (%u)")
  file:close()
  return state ~= nil and state ~= "Z"
end

-- Ports below the kernel's own range, so that no outgoing connection takes one meanwhile.
local LOWEST_PORT, RANGES, RANGE_SIZE = 10000, 200, 100

-- Returns nil if the port is taken.
local function occupy(port)
  local socket = uv.new_tcp()
  if socket:bind("127.0.0.1", port) and socket:listen(1, function() end) then
    return socket
  end
  socket:close()
end

-- A port is not taken until its daemon starts, so each process needs a range of its own. It owns
-- one by listening on the first port, for as long as it lives.
local function claim_range()
  for offset = 1, RANGES do
    local first = LOWEST_PORT + (uv.os_getpid() + offset) % RANGES * RANGE_SIZE
    local claim = occupy(first)
    if claim then
      claim:unref()
      return { first = first, claim = claim, given = 0 }
    end
  end
  error("every range of ports is taken")
end

local range

function process.free_port()
  range = range or claim_range()
  for _ = 1, RANGE_SIZE do
    range.given = range.given + 1
    local port = range.first + 1 + range.given % (RANGE_SIZE - 1)
    local socket = occupy(port)
    if socket then
      socket:close()
      uv.run("nowait")
      return port
    end
  end
  error("every port of the range is taken")
end

local Directory = {}
Directory.__index = Directory

function Directory:write(name, content)
  files.make_directory((self.path .. "/" .. name):match("^(.*)/"))
  files.write(self.path .. "/" .. name, content)
  return self.path .. "/" .. name
end

function Directory:write_xml(name, settings, prefix)
  local lines = { "<configuration>" }
  for _, key in ipairs(require("heddle.util.text").sorted_keys(settings)) do
    local property = "<property><name>%s%s</name><value>%s</value></property>"
    lines[#lines + 1] = property:format(prefix or "", key, settings[key])
  end
  return self:write(name, table.concat(lines, "\n") .. "\n</configuration>\n")
end

function Directory:remove()
  process.run({ "rm", "-rf", self.path })
end

-- Other users can enter it, as the containers of a root agent have to.
function process.directory()
  local path = assert(uv.fs_mkdtemp(uv.os_tmpdir() .. "/heddle-XXXXXX"))
  uv.fs_chmod(path, tonumber("755", 8))
  return setmetatable({ path = path }, Directory)
end

return process

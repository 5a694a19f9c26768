-- A TCP connection on loopback, for callers that no ordinary client would imitate.
local process = require("spec.support.process")
local uv = require("luv")

local socket = {}

local Socket = {}
Socket.__index = Socket

local open = {}

function Socket:send(bytes)
  self.unsent = self.unsent + 1
  self.tcp:write(bytes, function(problem)
    self.unsent, self.broken = self.unsent - 1, self.broken or problem
  end)
  return self
end

-- Waits until the kernel has taken all that was sent, or the other side has refused it.
function Socket:flush()
  process.wait_until(function()
    return self.unsent == 0
  end)
  return self
end

function Socket:listen()
  self.tcp:read_start(function(_, more)
    self.received, self.ended = self.received .. (more or ""), not more
  end)
  return self
end

-- Returns the next `size` bytes, or nil if the other side hangs up first.
function Socket:take(size)
  process.wait_until(function()
    return #self.received >= size or self.ended
  end)
  local taken = self.received:sub(1, size)
  self.received = self.received:sub(size + 1)
  return #taken == size and taken or nil
end

-- Returns all that comes before the other side hangs up.
function Socket:rest()
  process.wait_until(function()
    return self.ended
  end)
  return self.received
end

function Socket:close()
  if open[self] then
    open[self] = nil
    self.tcp:close()
  end
end

-- It reads nothing until it is told to listen.
function socket.deaf(port)
  local self = setmetatable({ tcp = uv.new_tcp(), received = "", unsent = 0 }, Socket)
  local outcome
  self.tcp:connect("127.0.0.1", port, function(problem)
    outcome = problem or "connected"
  end)
  process.wait_until(function()
    return outcome
  end)
  assert(outcome == "connected", outcome)
  self.tcp:nodelay(true)
  open[self] = true
  return self
end

function socket.connect(port)
  return socket.deaf(port):listen()
end

function socket.close_all()
  for each in pairs(open) do
    each:close()
  end
  uv.run("nowait")
end

-- Returns what `action` does. The kernel gives the sockets that it opens to that user.
function socket.as_user(uid, action)
  local ffi = require("ffi")
  ffi.cdef("int setfsuid(unsigned uid);")
  ffi.C.setfsuid(uid)
  local ok, result = pcall(action)
  ffi.C.setfsuid(0)
  assert(ok, result)
  return result
end

return socket

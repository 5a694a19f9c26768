-- Connections do not outlast a manager, so each check makes its own.
local process = require("spec.support.process")
local protobuf = require("heddle.hadoop.protobuf")
local rpc = require("spec.support.hadoop_rpc")
local secure = require("spec.support.secure")
local socket = require("spec.support.socket")
local trial = require("spec.limits.trial")
local uv = require("luv")

local KB, MB = trial.KB, trial.MB
local FIRST_UID = 61000
local INFO = "GET /heddle/v1/info HTTP/1.1\r\nHost: localhost\r\n\r\n"
local OPEN_FILES = tonumber(process.run({ "sh", "-c", "ulimit -n" }).stdout)

local cluster

local function start()
  cluster = trial.start({ site = { ["heddle.limits.requests-per-second"] = 1000000 } })
end

local function client()
  return rpc.connect(cluster.ports.address, rpc.CLIENTS)
end

local function is_served(caller)
  return caller:call("getNewApplication", "empty", {}) ~= nil
end

local function clients_of(uid, count)
  return socket.as_user(uid, function()
    return trial.list(count, client)
  end)
end

local function count_ended(callers)
  local ended = 0
  for _, caller in ipairs(callers) do
    ended = ended + (caller.socket.ended and 1 or 0)
  end
  return ended
end

-- Closes every connection, and waits until the manager has noticed.
local function hang_up()
  socket.close_all()
  local listing = ("ls /proc/%d/fd | wc -l"):format(cluster.manager.pid)
  process.wait_until(function()
    return tonumber(process.run({ "sh", "-c", listing }).stdout) < 100
  end)
end

local function with_root(name, case)
  (process.IS_ROOT and it or pending)(name, case)
end

describe("the limit on", function()
  after_each(trial.finish)

  with_root("connections of a user and of all users", function()
    start()
    local last
    local function fill()
      last = clients_of(FIRST_UID, 4096)[4096]
      assert.is_false(is_served(clients_of(FIRST_UID, 1)[1]))
      assert.is_true(is_served(clients_of(FIRST_UID + 1, 4096)[4096]))
    end
    fill()
    trial.survive(function()
      assert.is_true(is_served(last))
      assert.is_false(is_served(clients_of(FIRST_UID + 2, 1)[1]))
      assert.is_true(is_served(client()))
    end, function()
      hang_up()
      fill()
    end)
  end)

  with_root("buffered bytes of all users", function()
    start()
    local unfinished = rpc.length(16 * MB) .. ("x"):rep(16 * MB - 4 * KB)
    local function fill()
      local callers = {}
      for user = 0, 8 do
        for _, caller in ipairs(clients_of(FIRST_UID + user, 64 / 16)) do
          caller.socket:send(unfinished):flush()
          table.insert(callers, caller)
        end
      end
      return callers
    end
    local callers = fill()
    trial.survive(function()
      process.wait_until(function()
        return #callers - count_ended(callers) <= 512 / 16
      end)
      assert.is_true(#callers - count_ended(callers) >= 512 / 16 - 2)
      assert.is_true(is_served(client()))
    end, function()
      hang_up()
      callers = fill()
    end)
  end)

  it("buffered bytes of a privileged caller", function()
    start()
    local unfinished = rpc.length(16 * MB) .. ("x"):rep(16 * MB - 4 * KB)
    trial.survive(function()
      local callers = trial.list(512 / 16 + 1, function()
        local caller = client()
        caller.socket:send(unfinished):flush()
        return caller
      end)
      process.wait_until(function()
        return count_ended(callers) == 1
      end)
      hang_up()
    end)
  end)

  -- The limits are 200,000 in all and 20,000 to a web port, unless the machine's is lower.
  it("connections of the privileged, as far as `ulimit -n` allows", function()
    start()
    local count, last = math.min(20000, OPEN_FILES - 200) - 10, nil
    local function fill()
      last = trial.list(count, function()
        return socket.connect(cluster.ports["webapp.address"])
      end)[count]
    end
    fill()
    trial.survive(function()
      last.received = ""
      assert.equal("HTTP/1.1 200", last:send(INFO):take(12))
    end, function()
      hang_up()
      fill()
    end)
    print(("# %d connections"):format(count))
  end)

  it("a frame, a body and its markup", function()
    start()
    local function frame_of(size)
      local caller = client()
      local function compose(padding)
        local request = protobuf.encode("apps_request", { name = ("x"):rep(padding) })
        return caller:compose("getApplications", request)
      end
      local frame = compose(2 * (size + 4) - #compose(size + 4))
      assert.equal(size + 4, #frame)
      caller.socket:send(frame)
      return caller:receive()
    end
    local function post(body)
      local path = cluster.conf:write("body", body)
      return secure.curl(cluster, "app", { "--data-binary", "@" .. path })
    end
    local function body_of(size)
      return ('{"app":"%s"}'):format(("a"):rep(size - 10))
    end
    local function markup_of(size)
      return '{"app":"a"}' .. (" "):rep(size - 5)
    end
    trial.survive(function()
      assert.truthy(frame_of(16 * MB))
      assert.same({ nil, "hung up" }, { frame_of(16 * MB + 1) })
      assert.matches(" 404$", post(body_of(4 * MB)))
      assert.matches("at most 4 MB 413$", post(body_of(4 * MB + 1)))
      assert.matches(" 404$", post(markup_of(256 * KB)))
      assert.matches("at most 256 KB", post(markup_of(256 * KB + 1)))
    end)
  end)

  it("the REPL", function()
    cluster = trial.start({ site = { ["heddle.policy.call-limit-ms"] = 10000 } })
    local function open()
      local body = '{"source":"1 + 1","write":false,"json":true}'
      local request =
        "POST /heddle/v1/evaluate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
      local pipe, reply = uv.new_pipe(), ""
      pipe:connect(cluster.conf.path .. "/state/repl.sock", function()
        pipe:write(request:format(#body, body))
        pipe:read_start(function(_, more)
          reply = reply .. (more or "")
        end)
      end)
      return pipe, process.wait_until(function()
        return reply:match("^HTTP.*}")
      end)
    end
    local function print_mb(megabytes)
      local line = ("for _ = 1, %d do print(('x'):rep(2 ^ 20 - 1)) end"):format(megabytes)
      return cluster:start({ "repl", "-e", line }):wait(trial.PATIENCE_SECONDS)
    end
    trial.survive(function()
      assert.equal(32 * MB, #print_mb(32).stdout)
      assert.matches("32 MB", print_mb(33).stderr)
      local pipes = trial.list(32, function()
        local pipe, reply = open()
        assert.matches("^HTTP/1.1 200", reply)
        return pipe
      end)
      local pipe, reply = open()
      assert.matches("at most 32 REPLs", reply)
      for _, each in ipairs({ pipe, unpack(pipes) }) do
        each:close()
      end
      hang_up()
    end)
  end)
end)

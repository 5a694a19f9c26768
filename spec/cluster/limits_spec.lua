local json = require("heddle.util.json")
local live = require("spec.support.live")
local process = require("spec.support.process")
local protobuf = require("heddle.hadoop.protobuf")
local rpc = require("spec.support.hadoop_rpc")
local secure = require("spec.support.secure")
local socket = require("spec.support.socket")

local KB, MB = 1024, 1024 * 1024
local INFO = "GET /heddle/v1/info HTTP/1.1\r\nHost: localhost\r\n\r\n"

-- Accounts that every Debian machine has. Each story has its own, since debts outlast connections.
local DAEMON, BIN, SYS, GAMES, MAN, LP = 1, 2, 3, 5, 6, 7

local cluster

local function stop()
  socket.close_all()
  cluster:stop()
end

local function post(route, body, ...)
  return secure.curl(
    cluster,
    route,
    { "--data-binary", "@" .. cluster.conf:write("body", body), ... }
  )
end

local function client()
  return rpc.connect(cluster.ports.address, rpc.CLIENTS)
end

local function headers(size)
  return ("POST /heddle/v1/info HTTP/1.0\r\nContent-Length: %d\r\n\r\n"):format(size)
end

local function count(list, test)
  local found = 0
  for _, item in ipairs(list) do
    found = found + (test(item) and 1 or 0)
  end
  return found
end

describe("input past a limit", function()
  lazy_setup(function()
    cluster = live.cluster()
  end)

  lazy_teardown(stop)

  it("a frame is refused by its length alone", function()
    local greeting = socket.connect(cluster.ports.address)
    assert.equal("", greeting:send("hrpc\9\0\0" .. rpc.length(64 * KB + 1)):rest())

    local caller = client()
    assert.truthy(caller:call("getApplications", "apps_request", { name = ("x"):rep(MB) }))
    assert.equal("", caller.socket:send(rpc.length(16 * MB + 1)):rest())
  end)

  it("a small frame cannot unpack into a great many parts", function()
    local caller = rpc.master(cluster, "tim").connection
    local ask = protobuf.encode("allocate_request", { asks = { rpc.ask(1, 0) } })
    caller.socket:send(caller:compose("allocate", ask:rep(math.floor(15 * MB / #ask))))
    assert.matches("has too many parts", select(2, caller:receive()))
  end)

  it("a body is refused by its length, or else as it grows", function()
    local web = socket.connect(cluster.ports["webapp.address"])
    assert.matches("413.*at most 4 MB", web:send(headers(4 * MB + 1)):rest())
    local chunked = post("info", (" "):rep(5 * MB), "-H", "Transfer-Encoding: chunked")
    assert.matches("at most 4 MB 413$", chunked)
    assert.matches(" 431$", post("info", "{}", "-H", "Padding: " .. ("x"):rep(90 * KB)))
  end)

  it("JSON that would be slow to decode is refused before that", function()
    local function nested(depth)
      return ('{"a":'):rep(depth) .. "1" .. ("}"):rep(depth)
    end
    assert.matches("no parameter 'a'", post("info", nested(32)))
    assert.matches("more than 32 levels.* 400$", post("info", nested(33)))
    assert.matches("at most 256 KB.* 400$", post("info", "[" .. ("1 "):rep(MB) .. "]"))
    assert.matches("at most 256 KB.* 400$", post("info", '"' .. ("\\n"):rep(MB) .. '"'))
    assert.matches("without comments.* 400$", post("info", '/*"*/' .. nested(33)))
    assert.matches("doesn't exist.* 404$", post("app", json.encode({ app = ('\\"[/'):rep(100) })))
  end)

  it("the longest command is taken, and a complaint does not echo all of a request", function()
    local job = { count = 1, resources = json.object({}), queue = "none", priority = 0, tags = {} }
    job.argv = { ("a"):rep(MB - 2) .. "/b" }
    assert.matches("unknown queue.* 400$", post("run", json.encode(job)))
    job.argv[2] = "c"
    assert.matches("at most 1024 KB.* 400$", post("run", json.encode(job)))
    assert.is_true(#post("app", json.encode({ app = ("a"):rep(MB) })) < 17 * KB)
  end)

  it("an application cannot have too many asks, nor a job too many tasks", function()
    local master, asks = rpc.master(cluster, "tim"), {}
    for priority = 1, 100001 do
      asks[priority] = rpc.ask(priority, 1)
    end
    assert.matches("at most 100000 ", select(2, master:allocate({ asks = asks })))
    cluster:heddle({ "app", "kill", tostring(master.id.number) })
    assert.matches(
      "from 1 to 100000 tasks",
      cluster:refused({ "run", "-n", "100001", "--", "true" })
    )
  end)

  it("callers that stall at any stage hold up nobody", function()
    local agent_port = tonumber(cluster.agents[1].id:match("%d+$"))
    for _, port in ipairs({ agent_port, cluster.ports["resource-tracker.address"] }) do
      socket.connect(port)
      socket.connect(port):send("hrpc\9\0\223\0\0")
    end
    client().socket:send(rpc.length(MB) .. "half")
    socket.connect(cluster.ports["webapp.address"]):send("GET /hed")
    socket.deaf(cluster.ports["webapp.address"]):send(INFO:rep(1000))
    local slow = socket.connect(cluster.ports["webapp.address"]):send(headers(2) .. "{")

    assert.equal("served\n", cluster:heddle({ "run", "--", "echo", "served" }))
    assert.matches("200 OK", slow:send("}"):rest())
  end)
end)

describe("a user who takes too much", function()
  if not process.IS_ROOT then
    pending("needs root")
    return
  end

  local function start(rate)
    cluster = live.cluster({ agents = 0, site = { ["heddle.limits.requests-per-second"] = rate } })
  end

  local function open_as(uid, how_many, open)
    return socket.as_user(uid, function()
      local opened = {}
      for index = 1, how_many do
        opened[index] = open()
      end
      return opened
    end)
  end

  local function is_served(uid)
    return secure.curl(cluster, "info", { uid = uid }):find(" 200$") ~= nil
  end

  local function has_ended(connection)
    return (connection.socket or connection).ended
  end

  after_each(stop)

  it("is refused past the rate, on HTTP and RPC, until it has waited", function()
    start(10)
    local web = open_as(GAMES, 1, function()
      return socket.connect(cluster.ports["webapp.address"])
    end)[1]
    local replies = web:send(INFO:rep(200) .. headers(0)):rest()
    assert.matches("^HTTP/1.1 200.*HTTP/1.1 429.*heddle.limits.requests%-per%-second", replies)

    local caller, complaints = open_as(MAN, 1, client)[1], {}
    caller.socket:send(caller:compose("getClusterMetrics"):rep(200))
    for index = 1, 200 do
      complaints[index] = select(2, caller:receive()) or "served"
    end
    assert.matches("served", table.concat(complaints))
    assert.matches("too many requests", table.concat(complaints))

    assert.is_true(is_served(LP))
    local privileged = socket.connect(cluster.ports["webapp.address"])
    assert.is_nil(privileged:send(INFO:rep(200) .. headers(0)):rest():find(" 429 "))
    cluster:wait_until(function()
      return is_served(GAMES)
    end)
  end)

  it("cannot have costly requests served by getting them all admitted first", function()
    start(5000)
    local body = "[" .. ("1,"):rep(120 * KB) .. "1]"
    local callers = open_as(GAMES, 200, function()
      return socket.connect(cluster.ports["webapp.address"]):send(headers(#body))
    end)
    assert.is_true(is_served(LP))
    for _, caller in ipairs(callers) do
      caller:send(body)
    end
    local throttled = count(callers, function(caller)
      return caller:rest():find("429.*too costly")
    end)
    assert.is_true(throttled > 0)
  end)

  it("loses the connections past its share, and nobody else does", function()
    start(100000)
    local callers = open_as(DAEMON, 4096 + 10, client)
    cluster:wait_until(function()
      return count(callers, has_ended) == 10
    end)
    assert.is_false(is_served(DAEMON))
    assert.is_true(is_served(LP))
    assert.truthy(callers[1]:call("getClusterMetrics", "empty", {}))
    socket.close_all()
    cluster:wait_until(function()
      return is_served(DAEMON)
    end)
  end)

  it(
    "cannot fill the memory with unfinished frames, or with replies that it never reads",
    function()
      start(100000)
      local unfinished = rpc.length(16 * MB) .. ("x"):rep(15 * MB)
      local callers = open_as(BIN, 24, client)
      for _, caller in ipairs(callers) do
        caller.socket:send(unfinished):flush()
      end
      cluster:wait_until(function()
        return count(callers, has_ended) == 20
      end)

      -- The complaint quotes the method's name. That of another protocol is refused at once, so no
      -- call gets the shorter answer of a manager that has fallen behind.
      local deaf = open_as(SYS, 1, client)[1]
      deaf.protocol = rpc.ADMIN
      deaf.socket.tcp:read_stop()
      local calls = deaf:compose(("x"):rep(2 * KB)):rep(MB / (2 * KB))
      for _ = 1, 256 do
        if not deaf.socket.broken then
          deaf.socket:send(calls):flush()
        end
      end
      assert.truthy(deaf.socket.broken)
      assert.is_true(is_served(LP))
    end
  )
end)

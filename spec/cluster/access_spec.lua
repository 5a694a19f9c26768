local json = require("heddle.util.json")
local live = require("spec.support.live")
local process = require("spec.support.process")
local rpc = require("spec.support.hadoop_rpc")
local secure = require("spec.support.secure")
local socket = require("spec.support.socket")
local uv = require("luv")

local GAMES = 5
local PASSWORD = "correct-horse"
local JOB = '{"argv":["true"],"count":1,"resources":{},"queue":"open","priority":0,"tags":[]}'

local cluster

local function stop()
  socket.close_all()
  cluster:stop()
end

local function curl(route, arguments)
  return secure.curl(cluster, route, arguments)
end

describe("setting up keys and certificates", function()
  before_each(function()
    cluster = live.configure({})
    secure.add_https(cluster, "127.0.0.1")
  end)

  after_each(stop)

  it("the manager does not start with one that cannot protect it", function()
    secure.certify(cluster, "other", "127.0.0.1")
    secure.write_secret(cluster, "short.key", "sesame")
    cluster.conf:write("open.key", ("x"):rep(64))
    for setting, complaint in pairs({
      ["heddle.cluster-key-file=short.key"] = "fewer than 32 characters",
      ["heddle.cluster-key-file=open.key"] = "open to every user",
      ["heddle.cluster-key-file=absent.key"] = "cannot be read",
      ["heddle.https.key-file=other.key"] = "belong together",
      ["heddle.https.key-file="] = "needs heddle.https.key%-file",
      ["yarn.http.policy=HTTPS"] = "must be HTTP_ONLY, HTTP_AND_HTTPS or HTTPS_ONLY",
    }) do
      assert.matches(complaint, cluster:refused({ "manager", "-D" .. setting }))
    end
  end)

  it("HTTPS_ONLY closes the plain port, and the commands follow", function()
    cluster.conf:write_xml("core-site.xml", { ["yarn.http.policy"] = "HTTPS_ONLY" })
    cluster:start_manager()
    assert.equal(" 000", curl("info"))
    assert.matches(" 200$", curl("info", { https = true }))
    assert.matches("root.default", cluster:heddle({ "queue", "list" }))
  end)
end)

describe("a cluster with ACLs", function()
  local job, container, wire_id

  lazy_setup(function()
    cluster = live.cluster({
      site = { ["yarn.admin.acl"] = "boss", ["db.password"] = PASSWORD },
      queues = {
        ["root.queues"] = "open,closed",
        ["root.acl_administer_queue"] = " ",
        ["root.acl_submit_applications"] = " ",
        ["root.open.capacity"] = 50,
        ["root.open.acl_submit_applications"] = "*",
        ["root.closed.capacity"] = 50,
      },
    })
    job = cluster:detach({ "--queue", "open", "--", "sleep", "600", user = "tim" })
    cluster:wait_for_app(job, { containers = 1 })
    container = curl("containers", { "-d", json.encode({ app = job }) }):match("container_[%w_]+")
    wire_id = { cluster_timestamp = tonumber(job:match("%d+")), number = 1 }
  end)

  lazy_teardown(stop)

  local function call_as(user, route, parameters)
    return curl(route .. "?user.name=" .. user, { "-d", json.encode(json.object(parameters)) })
  end

  -- The lines that an action adds to the audit log, without their times.
  local function audited(action)
    local before = #secure.audit_lines(cluster)
    action()
    local lines = { unpack(secure.audit_lines(cluster), before + 1) }
    for _, line in ipairs(lines) do
      assert.matches("^%d+%-%d+%-%d+T%d+:%d+:%d+%.%d%d%dZ$", line.time)
      line.time = nil
    end
    return lines
  end

  it("audits changes, refusals and denials on every interface, and not questions", function()
    local from, node = ("uid %d"):format(uv.getuid()), cluster.agents[1].id
    local lines = audited(function()
      call_as("boss", "drain", { node = node })
      cluster:heddle({ "repl", "--write", "-e", "cluster.nodes:resume()" })
      rpc
        .connect(cluster.ports["admin.address"], rpc.ADMIN, { user = "boss" })
        :call("refreshQueues", "empty", {})
      call_as("eve", "apps", {})
      call_as("eve", "rollback", {})
      call_as("eve", "kill", { app = "7\n" })
    end)
    local own_name = uv.os_get_passwd().username
    assert.same({
      { user = "boss", from = from, action = "drain", subject = node, outcome = "done" },
      { user = own_name, from = from, action = "resume", subject = node, outcome = "done" },
      { user = "boss", from = from, action = "reload", outcome = "done" },
      {
        user = "eve",
        from = from,
        action = "rollback",
        outcome = "denied",
        why = "User eve may not roll back: see yarn.admin.acl",
      },
      {
        user = "eve",
        from = from,
        action = "kill",
        subject = "7\n",
        outcome = "refused",
        why = "Application with id '7\n' doesn't exist in RM.",
      },
    }, lines)
    local first = secure.audit_lines(cluster)[1]
    assert.same({ "tim", "submit", job }, { first.user, first.action, first.subject })
  end)

  it("denies over HTTP each action and each log that is not the caller's", function()
    local closed_job = json.decode(JOB)
    closed_job.queue, closed_job.resources = "closed", json.object({})
    for route, parameters in pairs({
      run = closed_job,
      kill = { app = job },
      move = { app = job, queue = "open" },
      follow = { app = job, seen = 0, wait_ms = 0 },
      containers = { app = job },
      log = { container = container, name = "stdout", offset = 0 },
      drain = { node = "localhost" },
      resume = { node = "localhost" },
      reload = {},
      rollback = {},
      snapshot = {},
    }) do
      assert.matches("eve.* 403$", call_as("eve", route, parameters), route)
    end
    assert.matches(" 403$", call_as("tim", "move", { app = job, queue = "closed" }))
    assert.matches(" 200$", call_as("tim", "containers", { app = job }))
  end)

  it("denies them over RPC", function()
    local client = rpc.connect(cluster.ports.address, rpc.CLIENTS, { user = "eve" })
    local admin = rpc.connect(cluster.ports["admin.address"], rpc.ADMIN, { user = "eve" })
    local new = client:call("getNewApplication", "empty", {}, "new_application_reply")
    local submission = { id = new.id, queue = "closed", unmanaged = true }
    for _, call in ipairs({
      { client, "submitApplication", "submit_request", { submission = submission } },
      { client, "forceKillApplication", "app_request", { id = wire_id } },
      { client, "moveApplicationAcrossQueues", "move_request", { id = wire_id, queue = "open" } },
      { admin, "refreshQueues", "empty", {} },
    }) do
      local _, complaint = client.call(unpack(call))
      assert.matches("AccessControlException: .*eve", complaint)
    end
    assert.equal("RUNNING", cluster:app(job).state)
  end)

  it("lets no page of another origin submit or read", function()
    local apps_before = #cluster:json({ "app", "list" })
    for _, header in ipairs({
      "Origin: http://page.example",
      "Origin: null",
      "Sec-Fetch-Site: cross-site",
      "Sec-Fetch-Site: same-site",
      "Host: rebound.example:8088",
    }) do
      assert.matches(" 403$", curl("run", { "-H", header, "-d", JOB }))
      assert.matches(" 403$", curl("apps", { "-H", header }))
    end
    assert.equal(apps_before, #cluster:json({ "app", "list" }))

    local preflight = curl("run", { "-i", "-X", "OPTIONS", "-H", "Origin: http://page.example" })
    assert.is_nil(preflight:find("Access%-Control"))
    assert.matches("Cross%-Origin%-Resource%-Policy: same%-origin.* 200$", curl("apps", { "-i" }))
  end)

  it("shows another service's password to nobody, and keeps its own files private", function()
    cluster.site["db.password"] = PASSWORD .. "-2"
    cluster.conf:write_xml("yarn-site.xml", cluster.site)
    local shown = call_as("boss", "snapshot", { with_candidate = true })
    assert.matches("db.password", shown)
    shown = shown .. cluster:heddle({ "reload" }) .. cluster:heddle({ "rollback" })
    shown = shown .. cluster.manager:output() .. json.encode(secure.audit_lines(cluster))
    assert.is_nil(shown:find(PASSWORD, 1, true))

    local state = cluster.conf.path .. "/state"
    local readable =
      { "find", state, "-maxdepth", "1", "-type", "f", "-size", "+0", "-perm", "/o=r" }
    assert.equal("", process.run(readable).stdout)
  end)

  it("does not let a flood of refusals push changes out of the audit log", function()
    local request =
      'POST /heddle/v1/kill HTTP/1.1\r\nHost: localhost\r\n%sContent-Length: 11\r\n\r\n{"app":"x"}'
    local lines = audited(function()
      local flood = request:format(""):rep(299) .. request:format("Connection: close\r\n")
      local replies = socket.connect(cluster.ports["webapp.address"]):send(flood):rest()
      assert.equal(300, select(2, replies:gsub("404 Not Found", "")))
      cluster:heddle({ "reload" })
    end)
    assert.is_true(#lines < 300)
    assert.equal("reload", lines[#lines].action)
  end)

  it("does not take for root a user who sends a request and closes at once", function()
    if not process.IS_ROOT then
      return pending("needs root")
    end
    local request = 'POST /heddle/v1/kill HTTP/1.0\r\nContent-Length: 11\r\n\r\n{"app":"1"}'
    cluster.manager:signal("sigstop")
    socket.as_user(GAMES, function()
      socket.connect(cluster.ports["webapp.address"]):send(request):flush():close()
      local client = rpc.connect(cluster.ports.address, rpc.CLIENTS)
      local kill = require("heddle.hadoop.protobuf").encode("app_request", { id = wire_id })
      client.socket:send(client:compose("forceKillApplication", kill)):flush():close()
    end)
    cluster.manager:signal("sigcont")
    cluster:heddle({ "reload" })
    assert.equal("RUNNING", cluster:app(job).state)
  end)
end)

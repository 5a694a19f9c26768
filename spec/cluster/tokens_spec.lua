local C = require("heddle.native").C
local json = require("heddle.util.json")
local live = require("spec.support.live")
local process = require("spec.support.process")
local rpc = require("spec.support.hadoop_rpc")
local secure = require("spec.support.secure")
local socket = require("spec.support.socket")

local cluster

local function stop()
  socket.close_all()
  cluster:stop()
end

local function with_last_byte_changed(bytes)
  return bytes:sub(1, -2) .. (bytes:sub(-1) == "0" and "1" or "0")
end

describe("a person's token", function()
  lazy_setup(function()
    cluster = live.configure({ queues = { ["root.acl_administer_queue"] = " " } })
    secure.add_https(cluster, "127.0.0.1")
    cluster:start_manager()
  end)

  lazy_teardown(stop)

  local function create(user, ttl)
    return cluster:json({ "token", "create", "--ttl", ttl or "1h", user = user })
  end

  local function holding(created, arguments)
    arguments.env = { HEDDLE_TOKEN = created.token, HADOOP_USER_NAME = arguments.user }
    return arguments
  end

  local function present(token, https)
    return secure.curl(cluster, "acls", { "-H", "Authorization: Bearer " .. token, https = https })
  end

  it("stands for its user, with that user's rights and no more", function()
    local tim = create("tim")
    assert.equal("tim", cluster:json(holding(tim, { "queue", "acls" })).user)
    assert.matches("User tim may not reload", cluster:refused(holding(tim, { "reload" })))
    assert.matches("may not act as ann", cluster:refused(holding(tim, { "app", user = "ann" })))
    assert.matches("cannot make tokens", cluster:refused(holding(tim, { "token", "create" })))
  end)

  it("is listed and revoked by its user, and by no other", function()
    local ann, bob = create("annika"), create("bob")
    local listed = cluster:json(holding(ann, { "token", "list" }))
    assert.same({ 1, ann.id }, { #listed, listed[1].id })
    assert.matches(
      "no token with that id",
      cluster:refused(holding(ann, { "token", "revoke", bob.id }))
    )
    cluster:heddle(holding(ann, { "token", "revoke", ann.id }))
    assert.matches("has been revoked.* 403$", present(ann.token, true))
    assert.matches('"user":"bob".* 200$', present(bob.token, true))
  end)

  it("is refused if it is forged or has expired", function()
    local forged = with_last_byte_changed(create("tim").token)
    assert.matches("not valid here.* 403$", present(forged, true))
    assert.matches("not valid here.* 403$", present("heddle_", true))
    local brief = create("tim", "0.001s")
    cluster:wait_until(function()
      return present(brief.token, true):find("expired at.* 403$")
    end)
    assert.matches("at most 366d", cluster:refused({ "token", "create", "--ttl", "400d" }))
  end)

  it("cannot be replayed by whoever overheard it on the plain port", function()
    local token = create("tim").token
    assert.matches("came without HTTPS.* 403$", present(token, false))
    assert.matches("has been revoked.* 403$", present(token, true))
  end)

  it("is not sent to a server with another certificate", function()
    secure.certify(cluster, "other", "127.0.0.1")
    local command = holding(create("tim"), { "app", "list", "-Dheddle.https.ca-file=other.crt" })
    assert.matches("certificate.*heddle.https.ca%-file", cluster:refused(command))
  end)

  it("outlasts a crash, as does its revocation, yet is written nowhere", function()
    local kept, revoked = create("tim"), create("tim")
    cluster:heddle({ "token", "revoke", revoked.id })
    cluster:refused({ "token", "revoke", kept.token })
    cluster:refused({ "app", "kill", kept.token })
    local log = cluster.manager:signal("sigkill"):wait():output()
    cluster:start_manager()
    assert.matches(" 200$", present(kept.token, true))
    assert.matches(" 403$", present(revoked.token, true))

    local function stored(text)
      local state = cluster.conf.path .. "/state"
      return process.run({ "grep", "-rl", "--devices=skip", text, state }).stdout
    end
    local secret = kept.token:match("%x+$")
    assert.matches("audit.log", stored(kept.id))
    assert.equal("", stored(secret))
    assert.is_nil((log .. json.encode(cluster:json({ "token", "list" }))):find(secret))
  end)
end)

describe("Hadoop's tokens", function()
  lazy_setup(function()
    -- The stories leave their masters running.
    cluster = live.cluster({ queues = { ["maximum-am-resource-percent"] = 1 } })
  end)

  lazy_teardown(stop)

  local function sign_in(options)
    return rpc.connect(cluster.ports["scheduler.address"], rpc.MASTERS, options)
  end

  -- A new master's container, and its connection to that container's node.
  local function obtain()
    local reply = assert(rpc.master(cluster, "tim"):allocate({ asks = { rpc.ask(1, 1) } }))
    local pass = reply.node_tokens[1]
    return reply.granted[1], assert(rpc.connect(pass.node.port, rpc.NODE, { token = pass.token }))
  end

  local function start(node, token)
    local request = { containers = { { context = { argv = { "true" } }, token = token } } }
    local reply = assert(
      node:call("startContainers", "start_containers_request", request, "start_containers_reply")
    )
    return reply.failed[1] and reply.failed[1].exception.message or "started"
  end

  it("a master's is refused if it is forged, replayed, or has outlived its application", function()
    local master = rpc.master(cluster, "tim")
    local forged = {
      identifier = master.token.identifier,
      password = with_last_byte_changed(master.token.password),
    }
    assert.matches("not valid here", select(2, sign_in({ token = forged })))
    assert.matches("not valid here", select(2, sign_in({ digest = master.connection.digest })))
    assert.truthy(sign_in({ token = master.token }))
    cluster:heddle({ "app", "kill", tostring(master.id.number) })
    assert.matches("not valid here", select(2, sign_in({ token = master.token })))
  end)

  it("a master's is in the report for its own user alone", function()
    local request = { id = rpc.master(cluster, "tim").id }
    local ann = rpc.connect(cluster.ports.address, rpc.CLIENTS, { user = "ann" })
    local reply = ann:call("getApplicationReport", "app_request", request, "app_report_reply")
    assert.same({ "tim" }, { reply.report.user, reply.report.master_token })
  end)

  it("a container's starts it once, unaltered, and for its own application", function()
    local container, node = obtain()
    local token = container.token
    local altered = { identifier = token.identifier:gsub("tim", "ann"), password = token.password }
    altered.kind, altered.service = token.kind, token.service
    assert.matches("Unauthorized", start(node, altered))

    local _, strangers_node = obtain()
    assert.matches("Unauthorized", start(strangers_node, token))
    assert.equal("started", start(node, token))
    assert.matches("Attempt to relaunch", start(node, token))

    local log = { id = container.id, name = "stdout", offset = 0 }
    assert.truthy(node:call("readLog", "read_log_request", log))
    assert.matches(
      "another application's",
      select(2, strangers_node:call("readLog", "read_log_request", log))
    )
  end)

  it("a container's cannot be replayed to an agent that has restarted", function()
    local container, node = obtain()
    assert.equal("started", start(node, container.token))
    cluster.agents[1]:signal("sigkill"):wait()
    cluster:start_agent()
    node = assert(rpc.connect(container.node.port, rpc.NODE, { token = node.token }))
    assert.matches("allocated by a previous RM", start(node, container.token))
  end)

  it("a container's expires", function()
    stop()
    local expiry = "yarn.resourcemanager.rm.container-allocation.expiry-interval-ms"
    cluster = live.cluster({ site = { [expiry] = 1 } })
    local container, node = obtain()
    local granted_by = C.clock_now()
    cluster:wait_until(function()
      return C.clock_now() > granted_by + 5
    end)
    assert.matches("token is expired", start(node, container.token))
  end)
end)

-- The attempts of a long-running application. Each master is a real container, which lends its token
-- to the spec and ends when it is told to.
local credentials = require("heddle.hadoop.credentials")
local files = require("heddle.util.files")
local ids = require("heddle.util.ids")
local live = require("spec.support.live")
local protobuf = require("heddle.hadoop.protobuf")
local rpc = require("spec.support.hadoop_rpc")
local services = require("spec.support.services")
local uv = require("luv")

local SIZE = { memory = 1024, vcores = 1 }

local SCRIPT = [[
  mine=$(dirname "$0")/$CONTAINER_ID
  cp container_tokens "$mine" && mv "$mine" "$mine.tokens"
  until test -s "$mine.exit"; do sleep 0.02; done
  exit "$(cat "$mine.exit")"
]]

describe("an application's attempts", function()
  local cluster, shared, client, app

  local function name_of(id)
    return ids.container(app.cluster_timestamp, app.number, id.attempt.attempt, id.number)
  end

  local function until_told()
    return { command = { "sh", shared .. "/container.sh" } }
  end

  local function tell_to_exit(container, status)
    files.write(("%s/%s.exit"):format(shared, container), tostring(status))
  end

  local function submit(submission)
    submission.master, submission.master_size = submission.master or until_told(), SIZE
    client, app = rpc.submit(cluster, "ann", submission)
  end

  local function attempts()
    return client:call("getApplicationAttempts", "app_request", { id = app }, "attempts_reply").reports
  end

  local function master_of(attempt)
    local report = cluster:wait_until(function()
      local each = attempts()[attempt]
      return each and each.container and each
    end)
    local path = ("%s/%s.tokens"):format(shared, name_of(report.container))
    cluster:wait_until(function()
      return uv.fs_stat(path)
    end)
    local master = rpc.as_master(cluster, credentials.tokens(files.read(path, 1))[1])
    master.container = name_of(report.container)
    return master
  end

  local function gather(master, field, count)
    local found = {}
    cluster:wait_until(function()
      for _, each in ipairs(assert(master:allocate({}))[field]) do
        table.insert(found, each)
      end
      return #found >= count
    end)
    return found
  end

  local function call_node(node_token, ...)
    return rpc.connect(node_token.node.port, rpc.NODE, { token = node_token.token }):call(...)
  end

  local function await_heartbeat()
    local function last_heard()
      return client:call("getClusterNodes", "nodes_request", {}, "nodes_reply").reports[1].last_heard
    end
    local before = last_heard()
    cluster:wait_until(function()
      return last_heard() > before
    end)
  end

  -- Of three containers, it starts two, and waits until the manager has heard that they run.
  local function start_tasks(master)
    assert(master:register())
    local reply = assert(master:allocate({ asks = { rpc.ask(1, 3) } }))
    for index = 1, 2 do
      local start = { token = reply.granted[index].token, context = until_told() }
      assert(
        call_node(
          reply.node_tokens[1],
          "startContainers",
          "start_containers_request",
          { containers = { start } }
        )
      )
    end
    await_heartbeat()
    await_heartbeat()
    return name_of(reply.granted[1].id), name_of(reply.granted[2].id)
  end

  local function names_of(containers)
    local names = {}
    for index, container in ipairs(containers) do
      names[index] = name_of(container.id)
    end
    table.sort(names)
    return names
  end

  local function restart_manager()
    cluster:restart_manager()
    client = rpc.connect(cluster.ports.address, rpc.CLIENTS, { user = "ann" })
  end

  before_each(function()
    cluster = live.cluster({ site = { ["yarn.resourcemanager.am.global.max-attempts"] = 5 } })
    shared = cluster:shared_directory()
    cluster.conf:write("shared/container.sh", SCRIPT)
  end)

  after_each(function()
    cluster:stop()
  end)

  it("end with their containers, unless the submission keeps those", function()
    submit({})
    local first = master_of(1)
    start_tasks(first)
    tell_to_exit(first.container, 1)
    local second = master_of(2)
    assert.same({}, assert(second:register()).kept)
    assert.matches("_02_000001$", second.container)
    assert.equal(1, cluster:app("1").containers)
  end)

  it("pass on the containers that run, with a token that their node accepts", function()
    submit({ keeps_containers = true })
    local first = master_of(1)
    local one, two = start_tasks(first)
    tell_to_exit(first.container, 1)
    local second = master_of(2)
    assert.matches("attempt of the application is over", select(2, first:allocate({})))
    local reply = assert(second:register())
    assert.same({ one, two }, names_of(reply.kept))
    assert.is_nil(reply.kept[1].token)
    local request = { ids = { reply.kept[1].id } }
    local statuses = call_node(
      reply.node_tokens[1],
      "getContainerStatuses",
      "containers_request",
      request,
      "container_statuses_reply"
    )
    assert.equal("RUNNING", statuses.statuses[1].state)
    assert.equal(1, #gather(second, "ended", 1)) -- The one that was never started.

    tell_to_exit(one, 7)
    local ended = gather(second, "ended", 1)[1]
    assert.same({ one, 7 }, { name_of(ended.id), ended.exit_code })
    assert.same(
      { two },
      names_of(assert(second:allocate({ releases = { reply.kept[2].id } })).ended)
    )
    assert.equal(1, cluster:app("1").containers)
  end)

  it("pass them on through a restart of the manager, for which they wait for their node", function()
    submit({ keeps_containers = true })
    local first = master_of(1)
    local one, two = start_tasks(first)
    tell_to_exit(first.container, 1)
    local second = master_of(2)
    cluster.agents[1]:signal("sigstop")
    restart_manager()
    local connection =
      rpc.connect(cluster.ports["scheduler.address"], rpc.MASTERS, { token = second.token })
    connection.socket:send(
      connection:compose(
        "registerApplicationMaster",
        protobuf.encode("register_master_request", {})
      )
    )
    assert.equal("ACCEPTED", cluster:app("1").state)
    cluster.agents[1]:signal("sigcont")
    assert.same(
      { one, two },
      names_of(protobuf.decode("register_master_reply", connection:receive()).kept)
    )
  end)

  it("pass them on later if their node is not back in time", function()
    cluster.site["heddle.recovery.node-wait-ms"] = 200
    cluster.conf:write_xml("yarn-site.xml", cluster.site)
    submit({ keeps_containers = true })
    local first = master_of(1)
    local one, two = start_tasks(first)
    tell_to_exit(first.container, 1)
    local second = master_of(2)
    cluster.agents[1]:signal("sigstop")
    restart_manager()
    assert.same({}, assert(second:register()).kept)
    cluster.agents[1]:signal("sigcont")
    assert.same({ one, two }, names_of(gather(second, "kept", 2)))
    assert.equal(3, cluster:app("1").containers)
  end)

  it("do not pass on an earlier master that its node still runs after a restart", function()
    submit({ keeps_containers = true })
    local first = master_of(1)
    local one, two = start_tasks(first)
    cluster.agents[1]:signal("sigstop")
    cluster:heddle({ "node", "drain", cluster.agents[1].id })
    assert(
      client:call("failApplicationAttempt", "attempt_request", { id = { app = app, attempt = 1 } })
    )
    restart_manager()
    cluster.agents[1]:signal("sigcont")
    cluster:heddle({ "node", "resume", cluster.agents[1].id })
    assert.same({ one, two }, names_of(assert(master_of(2):register()).kept))
    cluster:wait_until(function()
      return not services.pid_of(first)
    end)
  end)

  it("are as many as the submission says, up to the cluster's limit", function()
    submit({ max_attempts = 9, master = { command = { "exit 3" } } })
    assert.equal(5, cluster:wait_for_app("1", { state = "FAILED" }).attempt)
  end)

  it("go on without end while their failures are far enough apart", function()
    submit({ failure_validity_ms = 1, master = { command = { "sleep 0.01; exit 3" } } })
    local report = cluster:wait_until(function()
      local each = cluster:app("1")
      return (each.attempt > 110 or each.finished) and each
    end, 120)
    assert.is_falsy(report.finished)
    restart_manager()
    local remembered = attempts()
    assert.equal(100, #remembered)
    assert.matches("exitCode: 3", remembered[1].diagnostics)
  end)

  it("end at failures that are close together, also across a restart", function()
    submit({ failure_validity_ms = 3600000 })
    tell_to_exit(master_of(1).container, 1)
    local second = master_of(2)
    restart_manager()
    tell_to_exit(second.container, 1)
    assert.equal(2, cluster:wait_for_app("1", { state = "FAILED" }).attempt)
  end)

  it("start where the request for their master says", function()
    services.add_agent(cluster, 2)
    cluster:heddle({ "node", "drain", cluster.agents[2].id })
    submit({
      master_requests = {
        { place = "*", size = SIZE, relax_locality = false },
        { place = "/default-rack", relax_locality = false },
        { place = services.host(2) },
      },
    })
    assert.same({ 0, 1 }, { cluster:app("1").containers, cluster:app("1").pending })
    cluster:heddle({ "node", "resume", cluster.agents[2].id })
    master_of(1)
    assert.same({ services.host(2) }, cluster:eval("cluster.containers:map('host')"))
  end)

  it("let an unmanaged master register again, and count its calls afresh", function()
    local master = rpc.master(cluster, "ann", { keeps_containers = true })
    app = master.id
    local granted = assert(master:allocate({ asks = { rpc.ask(1, 1) } })).granted
    assert(master:allocate({}))
    local reply = assert(master:register())
    assert.same(names_of(granted), names_of(reply.kept))
    assert.equal(1, #reply.node_tokens)
    assert.equal(1, assert(master:allocate({})).response_id)
  end)

  it("take a new tracking URL at any call, and refuse placement constraints by name", function()
    local master = rpc.master(cluster, "ann")
    assert(master:allocate({ tracking_url = "http://localhost:1234/" }))
    client = rpc.connect(cluster.ports.address, rpc.CLIENTS, { user = "ann" })
    local reply =
      client:call("getApplicationReport", "app_request", { id = master.id }, "app_report_reply")
    assert.equal("http://localhost:1234/", reply.report.original_tracking_url)
    master.registration = { placement_constraints = { "" } }
    assert.matches("does not support placement constraints", select(2, master:register()))
  end)
end)

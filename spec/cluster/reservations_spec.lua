local json = require("heddle.util.json")
local live = require("spec.support.live")
local process = require("spec.support.process")
local rpc = require("spec.support.hadoop_rpc")
local secure = require("spec.support.secure")
local socket = require("spec.support.socket")
local virtual = require("spec.support.virtual")

local QUICKLY = { monitoring_interval = 500, max_wait_before_kill = 500 }
local ENABLE = "yarn.resourcemanager.reservation-system.enable"

local function definition(arrival, count)
  local stage =
    { capability = { memory = 1024, vCores = 1 }, ["num-containers"] = count, duration = 60000 }
  return {
    arrival = arrival and arrival * 1000,
    deadline = arrival and arrival * 1000 + 60000,
    ["reservation-requests"] = {
      ["reservation-request-interpreter"] = 1,
      ["reservation-request"] = { stage },
    },
  }
end

describe("a plan of ten slots", function()
  local cluster

  local function book(arguments)
    return (
      cluster
        :heddle({ "reservation", "submit", user = arguments.user, unpack(arguments) })
        :gsub("\n", "")
    )
  end

  local function status(id)
    return cluster:json({ "reservation", "status", id })
  end

  local function rest(route, body)
    local arguments = body and { "-d", json.encode(body), "-H", "Content-Type: application/json" }
      or {}
    local reply, code =
      secure.curl(cluster, "/ws/v1/cluster/reservation/" .. route, arguments):match("^(.*) (%d+)$")
    return tonumber(code), reply ~= "" and json.decode(reply) or nil
  end

  setup(function()
    cluster = live.cluster({
      site = virtual.preempting(QUICKLY, { [ENABLE] = true, ["yarn.admin.acl"] = "root" }),
      queues = {
        ["root.queues"] = "default",
        ["root.default.capacity"] = 100,
        ["root.default.reservable"] = true,
        ["root.default.acl_submit_reservations"] = "ann,bob",
        ["root.default.acl_list_reservations"] = "cy",
        ["root.default.acl_administer_reservations"] = "boss",
      },
    })
  end)

  after_each(function()
    for _, reservation in ipairs(cluster:json({ "reservation", "list" })) do
      cluster:json({ "reservation", "delete", reservation.id })
    end
    socket.close_all()
  end)

  teardown(function()
    cluster:stop()
  end)

  it("refuses a clash after kill -9, and honours the first booking on a full cluster", function()
    local hog = cluster:detach({ "-n", "10", "--", "sleep", "600" })
    cluster:wait_for_app(hog, { containers = 10 })
    local id = book({ "--at", "+4s", "--for", "1h", "-n", "8" })
    cluster:restart_manager()
    assert.matches(
      "too little room.*earliest that would fit",
      cluster:refused({ "reservation", "submit", "--at", "+30m", "--for", "1m", "-n", "3" })
    )
    local output =
      cluster:heddle({ "run", "--reservation", id, "--gang", "-n", "8", "--", "date", "+%s" })
    for started in output:gmatch("(%d+)\n") do
      assert.is_true(tonumber(started) >= status(id).from)
    end
    assert.equal(8, cluster:eval("#cluster.finished:where{exit_code = -102}"))
    cluster:json({ "reservation", "delete", id })
    cluster:wait_for_app(hog, { containers = 10, state = "RUNNING" })
    cluster:json({ "app", "kill", hog })
    assert.not_equal(id, book({ "--for", "1m" }))
  end)

  it("is booked, changed, explained and deleted in human terms", function()
    local id = book({
      "--at",
      "tomorrow 02:00",
      "--by",
      "06:00",
      "--for",
      "1h30m",
      "-n",
      "4",
      "--late",
      "--every",
      "1d",
      "--name",
      "night",
    })
    assert.matches(
      "night .* PLANNED .* 04:30:00 +1h30m +1d +4096",
      cluster:heddle({ "reservation" })
    )
    cluster:heddle({ "reservation", "update", id, "--early", "-n", "6" })
    assert.matches(
      "6144 MB from .* 02:00:00 for 1h30m",
      cluster:heddle({ "reservation", "status", id })
    )
    assert.matches(
      "more than the 10240",
      cluster:refused({ "reservation", "update", id, "-n", "11" })
    )
    assert.matches("is PLANNED: up to 6144 MB", cluster:heddle({ "why", id }))
    assert.equal(6144, cluster:eval("cluster.reservations.night.memory"))
    assert.matches(
      "not a time here",
      cluster:refused({ "reservation", "submit", "--at", "25:00", "--for", "1m" })
    )
    cluster:heddle({ "reservation", "delete", id })
    assert.matches("unknown", cluster:refused({ "run", "--reservation", id, "--", "true" }))
  end)

  it("takes a file, and names its faults", function()
    local path = cluster.conf.path .. "/night.json"
    cluster.conf:write(
      "night.json",
      "\239\187\191" .. json.encode(definition(nil, 3), true):gsub("\n", "\r\n")
    )
    assert.equal(3072, status(book({ "--file", path, "--at", "+1h" })).memory)
    cluster.conf:write("night.json", '{\n"arrival": 1\n"deadline": 2}')
    assert.matches(
      "night.json:3: expected",
      cluster:refused({ "reservation", "submit", "--file", path })
    )
    cluster.conf:write("night.json", '{"dedline": 2}')
    assert.matches(
      "night.json: .*did you mean 'deadline'",
      cluster:refused({ "reservation", "submit", "--file", path })
    )
  end)

  it("is guarded by its ACLs, and a reservation by its owner", function()
    local id = book({ "--for", "1h", user = "ann" })
    assert.matches(
      "cy may not reserve",
      cluster:refused({ "reservation", "submit", "--for", "1m", user = "cy" })
    )
    for user, count in pairs({ ann = 1, bob = 0, cy = 1, boss = 1 }) do
      assert.equal(count, #cluster:json({ "reservation", "list", user = user }), user)
    end
    local waiting = cluster:detach({ "--", "sleep", "600", user = "bob" })
    for _, command in ipairs({
      { "why", id },
      { "reservation", "delete", id },
      { "run", "--reservation", id, "--", "true" },
      { "run", "--queue", "root.default." .. id, "--", "true" },
      { "app", "move", waiting, "root.default." .. id },
    }) do
      command.user = "bob"
      assert.matches("bob may not", cluster:refused(command))
    end
    cluster:json({ "app", "kill", waiting })
    cluster:heddle({ "reservation", "delete", id, user = "boss" })
    local last = table.remove(secure.audit_lines(cluster))
    assert.same({ "boss", "delete-reservation", id }, { last.user, last.action, last.subject })
  end)

  it("answers YARN's REST routes", function()
    local arrival, id = os.time() + 3600, select(2, rest("new-reservation", {}))["reservation-id"]
    local body = {
      ["reservation-id"] = id,
      queue = "default",
      ["reservation-definition"] = definition(arrival, 4),
    }
    assert.same({ 202, 202 }, { rest("submit", body), (rest("submit", body)) })
    body["reservation-definition"] = definition(arrival, 11)
    assert.matches("exists already", select(2, rest("submit", body)).RemoteException.message)
    assert.equal(400, (rest("update", body)))
    body["reservation-definition"] = definition(arrival, 5)
    assert.equal(200, (rest("update", body)))

    local listed =
      select(2, rest("list?queue=default&include-resource-allocations=true")).reservations
    local span = {
      resource = { memory = 5120, vCores = 5 },
      startTime = arrival * 1000,
      endTime = arrival * 1000 + 60000,
    }
    assert.same(
      { id, { span } },
      { listed[1]["reservation-id"], listed[1]["resource-allocations"] }
    )
    assert.same(
      {},
      select(2, rest(("list?queue=default&end-time=%d"):format(os.time() * 1000))).reservations
    )
    assert.same(
      { 200, 404 },
      { rest("delete", { ["reservation-id"] = id }), (rest("delete", { ["reservation-id"] = id })) }
    )
    for _, bad in ipairs({
      {},
      { ["reservation-definition"] = { ["reservation-requests"] = 7 } },
      {
        ["reservation-id"] = "mine",
        queue = "default",
        ["reservation-definition"] = definition(arrival, 1),
      },
    }) do
      assert.equal(400, (rest("submit", bad)))
    end
  end)

  it("answers YARN's RPC calls, and hides the plan's leaves from them", function()
    local client, arrival =
      rpc.connect(cluster.ports.address, rpc.CLIENTS), (os.time() + 3600) * 1000
    local id = assert(client:call("getNewReservation", "empty", {}, "named_reservation")).id
    local stage =
      { size = { memory = 1024, vcores = 1 }, count = 4, concurrency = 2, duration = 60000 }
    local request = {
      id = id,
      queue = "default",
      definition = {
        arrival = arrival,
        deadline = arrival + 60000,
        stages = { list = { stage }, interpreter = "R_ORDER" },
      },
    }
    assert(client:call("submitReservation", "submit_reservation_request", request))
    stage.count = 6
    assert(client:call("updateReservation", "update_reservation_request", request))
    local report = client:call(
      "listReservations",
      "reservations_request",
      { queue = "default", with_allocations = true },
      "reservations_reply"
    ).reports[1]
    assert.same({ id, arrival, 6144, "R_ORDER" }, {
      report.id,
      report.from,
      report.allocation[1].amounts.memory,
      report.definition.stages.interpreter,
    })
    local queue = client:call(
      "getQueueInfo",
      "queue_request",
      { name = "default", with_children = true },
      "queue_reply"
    ).queue
    assert.same({ {}, false }, { queue.children, queue.preemption_disabled })
    assert(client:call("deleteReservation", "named_reservation", { id = id }))
    assert.matches(
      "is unknown",
      select(2, client:call("deleteReservation", "named_reservation", { id = id }))
    )
  end)

  it("tells a master which containers it will lose, and then that it has", function()
    local master, warned, ended = rpc.master(cluster), nil, nil
    master:allocate({ asks = { rpc.ask(1, 10) } })
    local job = cluster:detach({ "--reservation", book({ "--for", "1h" }), "--", "true" })
    cluster:wait_until(function()
      local reply = master:allocate({})
      warned, ended = warned or reply.preemption, reply.ended[1]
      return ended
    end)
    assert.same({ { id = ended.id } }, warned.contract.victims)
    assert.equal(-102, ended.exit_code)
    cluster:wait_for_app(job, { final_status = "SUCCEEDED" })
  end)
end)

describe("the nightly example", function()
  it("books its capacity, and gets it on a busy cluster", function()
    local cluster = live.cluster({
      site = virtual.preempting(QUICKLY, { [ENABLE] = true }),
      queue_file = "examples/nightly/capacity-scheduler.xml",
    })
    finally(function()
      cluster:stop()
    end)
    cluster:wait_for_app(
      cluster:detach({ "--queue", "adhoc", "-n", "20", "--", "sleep", "600" }),
      { containers = 10 }
    )
    local env = { HEDDLE = process.HEDDLE, HEDDLE_CONF_DIR = cluster.conf.path }
    local pipeline = process
      .start({ "examples/nightly/pipeline.sh", "now" }, { env = env })
      :wait(60)
    assert.equal(0, pipeline.status, pipeline.stderr)
    assert.matches(
      "extract: part 6 of 6.*transform: part 6 of 6.*load: part 2 of 2.*is deleted",
      pipeline.stdout
    )
  end)

  it("starts on the hour in the simulator", function()
    local result = process.run({
      process.HEDDLE,
      "sim",
      "--json",
      "--conf",
      "examples/nightly",
      "examples/nightly/night.lua",
    })
    assert.equal(0, result.status, result.stderr)
    local pipeline = json.decode(result.stdout)[1].users[2]
    assert.same({ "etl", 3600, 0 }, { pipeline.name, pipeline.longest_wait, pipeline.lost })
  end)
end)

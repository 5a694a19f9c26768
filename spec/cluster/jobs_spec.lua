local files = require("heddle.util.files")
local live = require("spec.support.live")
local process = require("spec.support.process")

-- Starts a shell that leaves children behind in every way it can, and prints all their ids.
local FAMILY = [[
  sleep 600 & echo $!
  (setsid sh -c 'trap "" TERM; echo $$; exec sleep 600' &) | head -n 1
  echo $$; touch litter; echo ready
]]

local function assert_all_gone(cluster, pids)
  assert.equal(3, select(2, pids:gsub("%d+", "")))
  cluster:wait_until(function()
    for pid in pids:gmatch("%d+") do
      if process.is_alive(pid) then
        return false
      end
    end
    return #files.list(cluster.conf.path .. "/state/work") == 0
  end)
end

describe("heddle run", function()
  local cluster

  setup(function()
    cluster = live.cluster()
  end)

  teardown(function()
    cluster:stop()
  end)

  it("streams both outputs, and exits with the command's status", function()
    local result = cluster:try({ "run", "--", "sh", "-c", "echo out; printf err >&2; exit 7" })
    assert.same({ 7, "out\n", "err" }, { result.status, result.stdout, result.stderr })
    assert.equal(128 + 9, cluster:try({ "run", "--", "sh", "-c", "kill -9 $$" }).status)
  end)

  it("passes arguments and output through untouched", function()
    local awkward = 'it\'s "$HOME" `id` {{X}} <LOG_DIR> \255\n--json'
    assert.equal(
      awkward .. "||\0",
      cluster:heddle({ "run", "--", "printf", "%s|%s|\\0", awkward, "" })
    )
    assert.equal(3000000, #cluster:heddle({ "run", "--", "head", "-c", "3000000", "/dev/zero" }))
  end)

  it("says so when there is no such program, queue or room", function()
    local missing = cluster:try({ "run", "--", "no-such-program" })
    assert.same(
      { 127, "heddle: cannot run no-such-program: No such file or directory\n" },
      { missing.status, missing.stderr }
    )
    assert.matches(
      "unknown queue: nowhere",
      cluster:refused({ "run", "--queue", "nowhere", "--", "true" })
    )
    assert.matches(
      "greater than maximum allowed",
      cluster:refused({ "run", "--memory", "99999", "--", "true" })
    )
    assert.matches("from 1 to 100000 tasks", cluster:refused({ "run", "-n", "0", "--", "true" }))
    assert.matches(
      "no resource 'gpu'",
      cluster:refused({ "run", "--resource", "gpu=1", "--", "true" })
    )
  end)

  it("runs more tasks than fit at once, and fails if one does", function()
    local result = cluster:try({
      "run",
      "-n",
      "12",
      "--",
      "sh",
      "-c",
      "echo $HEDDLE_TASK; test $HEDDLE_TASK != 11",
    })
    local sum = 0
    for number in result.stdout:gmatch("%d+") do
      sum = sum + tonumber(number)
    end
    assert.same(
      { 78, 1, "heddle: task 11 exited with status 1\n" },
      { sum, result.status, result.stderr }
    )
  end)

  it("leaves no process and no file behind when the command ends", function()
    assert_all_gone(cluster, cluster:heddle({ "run", "--", "sh", "-c", FAMILY }))
  end)

  it("shows output while the job runs, and kills it on Ctrl-C", function()
    local run = cluster:start({ "run", "--", "sh", "-c", FAMILY .. "exec sleep 600" })
    run:wait_for("ready")
    assert.equal(130, run:signal("sigint"):wait().status)
    assert_all_gone(cluster, run.stdout)
  end)

  it("kills the job when nobody reads its output any more", function()
    local pipeline =
      [["$0" run --conf "$1" --name chatty -- sh -c 'while echo y; do sleep 0.05; done' | head -n 1]]
    local result = process.run({ "sh", "-c", pipeline, process.HEDDLE, cluster.conf.path })
    assert.equal("y\n", result.stdout)
    local last = table.remove(cluster:json({ "app", "list" }))
    assert.same({ "chatty", "KILLED" }, { last.name, last.state })
  end)

  it("can detach, and leave the job to app, logs and why", function()
    local id = cluster:detach({
      "--name",
      "nap",
      "--memory",
      "2000",
      "--",
      "sh",
      "-c",
      "echo dreaming; sleep 600",
    })
    cluster:wait_until(function()
      return cluster:heddle({ "logs", id }) == "dreaming\n"
    end)
    assert.matches(
      id .. "%s+nap%s+%S+%s+root.default%s+RUNNING%s+1%s+0%s+2048",
      cluster:heddle({ "app", "list" })
    )
    assert.matches("RUNNING%s+1%s+2048/10240", cluster:heddle({ "node", "list" }))

    cluster:heddle({ "app", "kill", id })
    assert.equal("KILLED", cluster:app(id).state)
    local container = cluster:json({ "logs", id })[1]
    assert.equal("dreaming\n", container.stdout)
    assert.matches(
      "was stopped on localhost.*was killed by",
      cluster:heddle({ "why", container.container })
    )
    assert.matches("doesn't exist", cluster:refused({ "app", "kill", "application_1_1" }))
  end)

  it("waits while its node drains", function()
    cluster:heddle({ "node", "drain", "localhost" })
    local id = cluster:detach({ "--", "true" })
    assert.matches("of 1 node, 1 are draining", cluster:heddle({ "why", id }))
    cluster:heddle({ "node", "resume", cluster.agents[1].id })
    cluster:wait_for_app(id, { final_status = "SUCCEEDED" })
  end)
end)

describe("a task whose node goes", function()
  local cluster, run, pids

  before_each(function()
    cluster = live.cluster({ site = { ["yarn.nm.liveness-monitor.expiry-interval-ms"] = 2000 } })
    local script = ('[ "$NM_PORT" = %s ] || exec echo elsewhere; %s exec sleep 600'):format(
      cluster.agents[1].id:match("%d+$"),
      FAMILY
    )
    run = cluster:start({ "run", "--", "sh", "-c", script })
    pids = run:wait_for("^(.*)ready")
    cluster:start_agent()
  end)

  after_each(function()
    cluster:stop()
  end)

  for signal, state in pairs({ sigterm = "SHUTDOWN", sigkill = "LOST" }) do
    it("runs again elsewhere, and not on the old node, after " .. signal, function()
      cluster.agents[1]:signal(signal)
      assert.equal(0, run:wait().status)
      assert.matches("elsewhere\n$", run.stdout)
      assert.matches("task 1 will run again", run.stderr)
      assert_all_gone(cluster, pids)
      assert.equal(state, cluster:json({ "node", "list" })[2].state)
    end)
  end

  it("is stopped when the node comes back from being given up", function()
    cluster.agents[1]:signal("sigstop")
    cluster.manager:wait_for("is gone: LOST")
    cluster.agents[1]:signal("sigcont")
    assert.equal(0, run:wait().status)
    assert_all_gone(cluster, pids)
    cluster.agents[1]:wait_for("is registered.*is registered")
  end)
end)

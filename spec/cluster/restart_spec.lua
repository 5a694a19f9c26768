local files = require("heddle.util.files")
local Gated = require("spec.support.gated")
local live = require("spec.support.live")
local process = require("spec.support.process")
local text = require("heddle.util.text")

local function wait_until_gone(cluster, pid)
  cluster:wait_until(function()
    return not process.is_alive(pid)
  end)
end

-- The path of an agent's record of a container.
local function record_of(cluster, container)
  return ("%s/state/agent-localhost-0-1/%s"):format(cluster.conf.path, container)
end

describe("after kill -9", function()
  local cluster

  setup(function()
    cluster = live.cluster({
      queues = {
        ["root.queues"] = "default,b",
        ["root.default.capacity"] = 80,
        ["root.b.capacity"] = 20,
      },
    })
  end)

  teardown(function()
    cluster:stop()
  end)

  local function restart_agent()
    cluster.agents[1]:crash()
    return cluster:replace_agent(1):wait_for("agent (%S+) is registered")
  end

  it("a manager has its submissions, kills, moves and drains, and its containers", function()
    local moved, killed =
      Gated.new(cluster, "moved"):detach(), Gated.new(cluster, "killed"):detach()
    local ending, waiting = Gated.new(cluster, "ending"):detach(), Gated.new(cluster, "waiting")
    cluster:heddle({ "app", "move", moved.id, "b" })
    cluster:heddle({ "node", "drain", "localhost" })
    waiting.id = cluster:detach(waiting:command())
    cluster.agents[1]:signal("sigstop") -- So only the next manager can have the task stopped.
    cluster:heddle({ "app", "kill", killed.id })
    cluster.manager:crash()
    cluster.agents[1]:signal("sigcont")
    ending:open(7)
    wait_until_gone(cluster, ending:starts()[1].pid)

    cluster:start_manager()
    cluster:wait_for_app(ending.id, { state = "FINISHED", exit_code = 7 })
    wait_until_gone(cluster, killed:starts()[1].pid)
    assert.equal("KILLED", cluster:app(killed.id).state)
    assert.equal("root.b", cluster:app(moved.id).queue)
    assert.is_true(process.is_alive(moved:starts()[1].pid))
    local node = cluster:json({ "node", "list" })[1]
    assert.same({ "DRAINING", 1, 1024 }, { node.state, node.containers, node.used.memory })
    assert.equal(1, cluster:app(waiting.id).pending)

    cluster:heddle({ "node", "resume", "localhost" })
    for _, job in ipairs({ moved, waiting }) do
      job:open()
      cluster:wait_for_app(job.id, { final_status = "SUCCEEDED" })
      assert.equal(1, #job:starts())
    end
    assert.equal("before 1\nafter 1\n", cluster:heddle({ "logs", ending.id }))
  end)

  it("a manager repeats no id of an application or a container", function()
    local job = Gated.new(cluster, "serial"):detach("-n", "2", "--memory", "6000")
    cluster:restart_manager()
    job:open()
    local starts = job:wait_for_starts(2)
    assert.not_equal(starts[1].container, starts[2].container)
    local stem, number = job.id:match("^(.*_)(%d+)$")
    local next_id = cluster:detach({ "--", "true" })
    assert.equal(("%s%04d"):format(stem, number + 1), next_id)
    cluster:wait_for_app(next_id, { final_status = "SUCCEEDED" })
  end)

  it("an agent adopts its containers, and learns how those ended that it missed", function()
    local ending, staying =
      Gated.new(cluster, "missed"):detach(), Gated.new(cluster, "kept"):detach()
    cluster.agents[1]:crash()
    ending:open(42)
    wait_until_gone(cluster, ending:starts()[1].supervisor)
    assert.equal(cluster.agents[1].id, restart_agent())
    cluster:wait_for_app(ending.id, { state = "FINISHED", exit_code = 42 })

    restart_agent()
    local nodes = cluster:json({ "node", "list" })
    assert.same({ 1, 1, 1024 }, { #nodes, nodes[1].containers, nodes[1].used.memory })
    local finished = ("#cluster.finished:where{id = %q}"):format(ending:starts()[1].container)
    assert.equal(1, cluster:eval(finished))
    assert.is_true(process.is_alive(staying:starts()[1].pid))

    cluster:heddle({ "app", "kill", staying.id })
    wait_until_gone(cluster, staying:starts()[1].pid)
    cluster:wait_until(function()
      return #files.list(record_of(cluster, "")) == 1
    end)
    assert.same({ 1, 1 }, { #ending:starts(), #staying:starts() })
  end)

  it("an agent refuses a later Heddle's record, and gives up a damaged one", function()
    local job = Gated.new(cluster, "recorded"):detach()
    local first = job:starts()[1]
    local path = record_of(cluster, first.container)
    cluster.agents[1]:crash()
    -- Protocol Buffers put the version first: a byte for the field, and one for the value.
    files.write(path, "\8\2" .. files.read(path, 1):sub(3))
    assert.matches("is of version 2, from a later Heddle", cluster:refused({ "agent" }))
    assert.is_true(process.is_alive(first.pid))

    files.write(path, "\255")
    cluster:replace_agent(1):wait_for("is damaged, so the container counts as lost")
    job:wait_for_starts(2)
    wait_until_gone(cluster, first.pid)
    job:open()
    cluster:wait_for_app(job.id, { final_status = "SUCCEEDED" })
  end)

  it("a waiting heddle run prints all its output once, whichever daemon died", function()
    local job = Gated.new(cluster, "followed")
    local run = cluster:start(job:command("run", "-n", "2"))
    run:wait_for("before.*before")
    cluster.manager:crash()
    run:wait_for("heddle: waiting: cannot reach the manager")
    cluster:start_manager()
    cluster.agents[1]:crash()
    job:open(3)
    restart_agent()
    assert.equal(3, run:wait().status)
    local lines = text.split(run.stdout, "\n")
    table.sort(lines)
    assert.same({ "after 1", "after 2", "before 1", "before 2" }, lines)
    assert.equal(2, #job:starts())
  end)

  it("Ctrl-C, or an end to its patience, leaves a job that heddle run cannot kill", function()
    local job = Gated.new(cluster, "abandoned")
    local interrupted = cluster:start(job:command("run"))
    local impatient =
      cluster:start(job:command("run", "-Dyarn.resourcemanager.connect.max-wait.ms=0"))
    interrupted:wait_for("before")
    impatient:wait_for("before")
    cluster.manager:crash()
    interrupted:wait_for("heddle: waiting")
    interrupted:signal("sigint"):wait()
    impatient:wait()

    cluster:start_manager()
    for _, run in ipairs({ interrupted, impatient }) do
      assert.equal(1, run.status)
      local id = run.stderr:match("\n(application_%S+) may still be running; see heddle app kill")
      assert.equal("RUNNING", cluster:app(id).state)
      cluster:heddle({ "app", "kill", id })
    end
  end)
end)

describe("heddle up", function()
  it("takes its own containers back after kill -9", function()
    local cluster = live.configure({})
    finally(function()
      cluster:stop()
    end)
    cluster.manager = cluster:start({ "up" })
    cluster.manager:wait_for("is registered")
    local job = Gated.new(cluster, "alone"):detach()
    cluster.manager:crash()
    cluster.manager = cluster:start({ "up" })
    cluster.manager:wait_for("is registered")
    job:open(5)
    cluster:wait_for_app(job.id, { state = "FINISHED", exit_code = 5 })
    assert.equal(1, #job:starts())
  end)
end)

describe("the soak", function()
  it("finds nothing lost, repeated or left behind in a few rounds", function()
    local result = process.start({ process.HEDDLE, "lua", "spec/soak/kills.lua", "rounds=4" })
    result:wait(150)
    assert.equal(0, result.status, result:output())
    assert.is_true(tonumber(result.stdout:match("tasks run%s+(%d+)")) > 0)
  end)
end)

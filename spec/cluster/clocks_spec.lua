-- Clocks that are wrong or are set, and a manager that is paused.
local C = require("heddle.native").C
local live = require("spec.support.live")
local process = require("spec.support.process")
local rpc = require("spec.support.hadoop_rpc")
local services = require("spec.support.services")

local DAY = 86400
local NODE_EXPIRY = "yarn.nm.liveness-monitor.expiry-interval-ms"
local MASTER_EXPIRY = "yarn.am.liveness-monitor.expiry-interval-ms"
local LAUNCH_EXPIRY = "yarn.resourcemanager.rm.container-allocation.expiry-interval-ms"

local function obtain(cluster, master)
  master:allocate({ asks = { rpc.ask(1, 1) } })
  cluster:wait_for_app(master.id.number .. "", { containers = 1 })
end

describe("a wrong clock", function()
  local library =
    process.run({ "sh", "-c", "ls /usr/lib/*/faketime/libfaketimeMT.so.1" }).stdout:match("%S+")
  if not library then
    pending("needs libfaketime")
    return
  end
  local cluster

  local function set_clock(seconds)
    os.rename(
      cluster.conf:write("clock.new", ("%+d\n"):format(seconds)),
      cluster.conf.path .. "/clock"
    )
  end

  -- The sanitizers' library has to be the first that is loaded.
  local function start_with_clock(daemon, seconds)
    set_clock(seconds)
    local env = {
      LD_PRELOAD = library,
      FAKETIME_TIMESTAMP_FILE = cluster.conf.path .. "/clock",
      FAKETIME_NO_CACHE = "1",
      FAKETIME_DONT_FAKE_MONOTONIC = "1",
    }
    local child = cluster:start({ daemon, env = env, unsanitized = true })
    child:wait_for(daemon == "agent" and "is registered" or "is listening")
    return child
  end

  local function step_manager(seconds)
    set_clock(seconds)
    cluster.manager:wait_for("the system's clock was set")
  end

  after_each(function()
    cluster:stop()
  end)

  it("does not keep an agent from starting containers, before or after it is set", function()
    cluster = live.cluster({ agents = 0 })
    start_with_clock("agent", 3600)
    for _, seconds in ipairs({ 3600, 0, -3600, 3 * DAY }) do
      set_clock(seconds)
      local result = cluster:try({ "run", "--", "true" })
      assert.same({ 0, "" }, { result.status, result.stderr })
    end
  end)

  it("is followed by the manager once it is put right", function()
    cluster = live.configure({})
    cluster.manager = start_with_clock("manager", -3600)
    cluster:start_agent()
    step_manager(0)
    assert.equal("hello\n", cluster:heddle({ "run", "--", "echo", "hello" }))
    assert.near(os.time(), cluster:app("1").submitted / 1000, 60)
  end)

  it("ends nothing by being set forward", function()
    cluster = live.configure({
      queues = {
        ["root.queues"] = "default",
        ["root.default.capacity"] = 100,
        ["root.default.maximum-application-lifetime"] = 3600,
      },
    })
    cluster.manager = start_with_clock("manager", 0)
    cluster:start_agent()
    local master, service = rpc.master(cluster, "ann"), services.named(cluster, "slow")
    obtain(cluster, master)
    local role = { count = 1, command = "exec sleep 600 # ${PORT.a}", ["ready.port"] = "a" }
    service:run("create", services.arguments({ main = role }, "--provider", "command"))
    local before = service:wait_until(function(report)
      return report.members[1].container
    end)
    cluster:heddle({
      "repl",
      "--write",
      "-e",
      'cluster.queues.default:override({ maximum = 90, ttl = "1h" })',
    })

    step_manager(3 * DAY)
    -- Timeouts are looked at in each tick.
    local stepped_at = cluster:eval("now()")
    cluster:wait_until(function()
      return cluster:eval("now()") > stepped_at + 1.2
    end)
    assert.same({}, assert(master:allocate({})).ended)
    assert.equal(1, cluster:app("1").containers)
    local after = service:status().members[1]
    assert.same({ before.members[1].container, "STARTING" }, { after.container, after.state })
    assert.not_matches("LOST", cluster.manager:output())
    assert.not_matches("has expired", cluster.manager:output())
  end)

  it("delays no timeout by being set back", function()
    cluster = live.configure({
      site = { [MASTER_EXPIRY] = 1500, [NODE_EXPIRY] = 1500 },
      queues = {
        ["root.queues"] = "default,brief",
        ["root.default.capacity"] = 50,
        ["root.brief.capacity"] = 50,
        ["root.brief.maximum-application-lifetime"] = 2,
      },
    })
    cluster.manager = start_with_clock("manager", 0)
    cluster:start_agent():crash()
    rpc.master(cluster, "ann")
    local id = cluster:detach({ "--queue", "brief", "--", "sleep", "600" })
    step_manager(-3 * DAY)
    cluster.manager:wait_for("is gone: LOST")
    cluster.manager:wait_for("its master was silent")
    assert.matches(
      "exceeded its lifetime",
      cluster:wait_for_app(id, { state = "KILLED" }).diagnostics
    )
  end)
end)

describe("a manager that is paused past every expiry", function()
  local EXPIRY_MS = 2500
  local cluster

  after_each(function()
    cluster:stop()
  end)

  it("gives up no node, no master and no container", function()
    cluster = live.cluster({
      site = { [NODE_EXPIRY] = EXPIRY_MS, [MASTER_EXPIRY] = EXPIRY_MS, [LAUNCH_EXPIRY] = EXPIRY_MS },
    })
    local run = cluster:start({ "run", "--", "sh", "-c", "echo $$; exec sleep 600" })
    local pid = run:wait_for("(%d+)\n")
    local master = rpc.master(cluster, "ann")
    master:allocate({ asks = { rpc.ask(1, 1) } })

    cluster.manager:signal("sigstop")
    local until_then = C.clock_now() + EXPIRY_MS + 1000
    cluster:wait_until(function()
      return C.clock_now() > until_then
    end)
    cluster.manager:signal("sigcont")

    cluster.manager:wait_for("the manager was paused")
    assert.same({}, assert(master:allocate({})).ended)
    assert.is_true(process.is_alive(pid))
    assert.not_matches("LOST", cluster.manager:output())
    assert.not_matches("run again", run.stderr)

    -- The container that is never started is still taken back.
    local ended = cluster:wait_until(function()
      return assert(master:allocate({})).ended[1]
    end)
    assert.matches("expired since it was unused", ended.diagnostics)
  end)
end)

-- Changing a running service without harming it: health, upgrades, rollbacks and drains.
local files = require("heddle.util.files")
local services = require("spec.support.services")

-- Its page says how it is, and is as its option `state` says until the spec writes another.
local PROVIDER = [[
return {
  roles = { a = { ports = { "web" }, ready = { port = "web" }, health = { port = "web", path = "/state" } } },
  launch = function(task)
    local script = 'cd "$0" && mkdir -p "$1" && cd "$1" && printf %s "$2" >state && exec python3 -m http.server -b "$3" "$4"'
    return { command = { "sh", "-c", script, task.options.folder, task.name, task.options.state or "well", task.host, task.ports.web } }
  end,
  judge = function(_, page)
    return not page:find("^well") and "it is " .. page or nil
  end,
}
]]

describe("a service whose provider judges its health", function()
  local cluster, service, shared

  local function state_of(member)
    return files.read(("%s/%s/state"):format(shared, member), 1)
  end

  before_each(function()
    cluster =
      services.cluster({ agents = 3, files = { ["policies/providers/web.lua"] = PROVIDER } })
    service, shared = services.named(cluster, "s"), cluster:shared_directory()
    service:call(
      "create",
      services.arguments(
        { a = { count = 2 } },
        "--provider",
        "web",
        "--option",
        "folder",
        shared,
        "--wait"
      )
    )
  end)

  after_each(function()
    cluster:stop()
  end)

  it("says when a member is unwell, and leaves it running", function()
    local before = service:status().members["a-1"]
    files.write(shared .. "/a-1/state", "stuck")
    local report = service:wait_until(function(now)
      return now.state == "UNHEALTHY"
    end)
    assert.same(
      { 1, "UNHEALTHY", "it is stuck" },
      { report.ready, report.members["a-1"].state, report.members["a-1"].why }
    )
    files.write(shared .. "/a-1/state", "well")
    report = service:wait_until(function(now)
      return now.state == "STABLE"
    end)
    assert.equal(before.container, report.members["a-1"].container)
  end)

  it("undoes an upgrade whose first member opens its port and never gets well", function()
    local untouched = service:status().members["a-1"].container
    local complaint = service:refused(
      "upgrade",
      "--option",
      "state=broken",
      "--option",
      "ready.timeout=3",
      "--wait"
    )
    assert.matches("a%-0 did not stay healthy within 3 seconds: it is broken", complaint)
    local report = service:status()
    assert.same(
      { "STABLE", 1, "well" },
      { report.state, report.members["a-0"].revision, state_of("a-0") }
    )
    assert.equal(untouched, report.members["a-1"].container)
  end)

  it("waits for a member to stay well, and is rolled back meanwhile, across a restart", function()
    service:call("upgrade", "--option", "state=well again", "--option", "healthy.seconds=600")
    local report = service:wait_until(function(now)
      return now.members["a-0"].revision == 2 and now.ready == 2
    end)
    assert.same({ "UPGRADING", 1 }, { report.state, report.members["a-1"].revision })
    service:call("rollback")
    cluster:restart_manager()
    service:wait_until(function(now)
      return now.state == "STABLE"
    end)
    assert.equal("well", state_of("a-0"))
  end)

  it("goes back to its last spec at its present size, and has an option taken away", function()
    assert.matches("no upgrade to undo", service:refused("rollback"))
    assert.matches("has no option 'state'", service:refused("upgrade", "--unset", "state"))
    service:call("freeze", "--wait")
    service:call(
      "upgrade",
      "--compopt",
      "a",
      "state",
      "well too",
      "--option",
      "jvm.opts",
      "-XX:+UseG1GC"
    )
    service:call("upgrade", "--compunset", "a", "state", "--unset", "jvm.opts")
    service:call("flex", "--component", "a", "1")
    service:call("thaw", "--wait")
    assert.equal("well", state_of("a-0"))
    local report = service:call("rollback", "--wait")
    assert.same({ 4, 1, "well too" }, { report.revision, report.wanted, state_of("a-0") })
  end)

  it("leaves a node that is drained with --move-services, a member at a time", function()
    local host = service:hosts()["a-0"]
    for _, agent in ipairs(cluster.agents) do
      cluster:json({ "node", agent.id:find(host, 1, true) and "resume" or "drain", agent.id })
    end
    service:call("flex", "--component", "a", "3", "--wait")
    assert.matches(
      "a%-2 of %S+/s stays, because no other node",
      cluster:heddle({ "node", "drain", "--move-services", host })
    )
    for _, agent in ipairs(cluster.agents) do
      cluster:json({ "node", "resume", agent.id })
    end
    assert.matches(
      "a%-0 of %S+/s will move",
      cluster:heddle({ "node", "drain", "--move-services", host })
    )
    service:wait_until(function(now)
      assert.is_true(now.ready >= 2)
      return now.state == "STABLE"
    end)
    for _, other in pairs(service:hosts()) do
      assert.not_equal(host, other)
    end
  end)

  it("shows the cause of a failure, though much was printed after it", function()
    local noisy = services.named(cluster, "noisy")
    local command = "{ echo '12:00 ERROR no class Missing'; seq 20000; } >&2; exit 1"
    noisy:call("create", services.arguments({ a = { command = command, restart = "never" } }))
    local tail = noisy:wait_until(function(now)
      return now.last_failure and now.last_failure.tail
    end).last_failure.tail
    assert.same({ "12:00 ERROR no class Missing", "20000" }, { tail[1], tail[#tail] })
  end)
end)

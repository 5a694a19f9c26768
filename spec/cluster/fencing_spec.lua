-- A node that the manager may give up stops its containers first, but a manager that is away costs none.
local C = require("heddle.native").C
local live = require("spec.support.live")
local machines = require("spec.support.machines")
local process = require("spec.support.process")

local EXPIRY, EXPIRY_MS = "yarn.nm.liveness-monitor.expiry-interval-ms", 2500

-- It ignores SIGTERM, and its agent would allow it a minute.
local STUBBORN = { "run", "--", "sh", "-c", "trap '' TERM; echo $$; exec sleep 600" }
local GRACE = "yarn.nodemanager.sleep-delay-before-sigkill.ms"

describe("fencing", function()
  local cluster

  local function start_task(view, command)
    local run = view:start(command or { "run", "--", "sh", "-c", "echo $$; exec sleep 600" })
    return run:wait_for("(%d+)\n"), run
  end

  local function outlast_expiry()
    local until_then = C.clock_now() + EXPIRY_MS + 500
    cluster:wait_until(function()
      return C.clock_now() > until_then
    end)
  end

  after_each(function()
    cluster:stop()
  end)

  it("costs no container while the manager is down", function()
    cluster = live.cluster({ site = { [EXPIRY] = EXPIRY_MS } })
    local pid, run = start_task(cluster)
    cluster.manager:crash()
    outlast_expiry()
    cluster:start_manager()
    cluster.agents[1]:wait_for("is registered.*is registered")
    assert.is_true(process.is_alive(pid))
    assert.not_matches("run again", run.stderr)
  end)

  it("can be told to take a manager that is down for one that is cut off", function()
    cluster =
      live.cluster({ site = { [EXPIRY] = EXPIRY_MS, ["heddle.agent.fencing"] = "unanswered" } })
    local pid, run = start_task(cluster)
    cluster.manager:crash()
    cluster:wait_until(function()
      return not process.is_alive(pid)
    end)
    cluster:start_manager()
    run:wait_for("task 1 will run again: its node lost touch with the manager")
  end)

  it("kills a hung agent's containers before the manager's expiry, whatever the agent's", function()
    cluster = live.cluster({ site = { [EXPIRY] = EXPIRY_MS }, agents = 0 })
    local agent = cluster:start_agent({ [EXPIRY] = 600000, [GRACE] = 60000 })
    local pid, run = start_task(cluster, { unpack(STUBBORN) })
    agent:signal("sigstop")
    cluster.manager:wait_for("is gone: LOST")
    assert.is_false(process.is_alive(pid))
    run:crash()
    cluster:heddle({ "app", "kill", "1" })
  end)

  describe("when the cable is pulled", function()
    if not machines.ARE_POSSIBLE then
      pending("needs root, and network namespaces")
      return
    end
    local first, second

    local function pull_cable_under_task(fencing)
      first, second = machines.pair("10.99.0.1", "10.99.0.2")
      cluster = live.configure({
        site = {
          [EXPIRY] = EXPIRY_MS,
          ["heddle.agent.fencing"] = fencing,
          ["heddle.trusted-networks"] = "10.99.0.0/30",
          ["yarn.nodemanager.hostname"] = second.address,
        },
      })
      cluster.site["yarn.resourcemanager.resource-tracker.address"] = first.address .. ":8031"
      cluster.conf:write_xml("yarn-site.xml", cluster.site)
      local here = first:view(cluster)
      here:start_manager()
      second:view(cluster):start_agent()
      local pid, run = start_task(here)
      run:crash()
      first:shell("ip link set cable down")
      cluster.manager:wait_for("is gone: LOST")
      return pid
    end

    after_each(function()
      first:shell("ip link set cable up")
      cluster.agents[1]:crash()
      first:remove()
      second:remove()
    end)

    it("stops containers before the node is given up", function()
      assert.is_false(process.is_alive((pull_cable_under_task())))
      assert.matches("its containers are being stopped", cluster.agents[1]:output())
    end)

    it("leaves them running if it is off", function()
      local pid = pull_cable_under_task("off")
      assert.is_true(process.is_alive(pid))
      require("luv").kill(tonumber(pid), "sigkill")
    end)
  end)
end)

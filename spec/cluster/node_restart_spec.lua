-- What a crash of either daemon must not lose.
local Gated = require("spec.support.gated")
local files = require("heddle.util.files")
local live = require("spec.support.live")
local services = require("spec.support.services")

local MEMORY = "yarn.nodemanager.resource.memory-mb"

describe("an agent that is restarted", function()
  local SUPERVISED = {
    ["yarn.nodemanager.recovery.enabled"] = true,
    ["yarn.nodemanager.recovery.supervised"] = true,
  }

  for signal, settings in pairs({ sigusr2 = {}, sigterm = SUPERVISED }) do
    it(("by %s leaves its containers to the next"):format(signal), function()
      local cluster = live.cluster({ agents = 0 })
      finally(function()
        cluster:stop()
      end)
      local agent, job = cluster:start_agent(settings), Gated.new(cluster, "long")
      local id = cluster:detach(job:command())
      job:wait_for_starts(1)
      assert.equal(0, agent:signal(signal):wait().status, agent.stderr)
      cluster:start_agent()
      job:open()
      cluster:wait_for_app(id, { final_status = "SUCCEEDED" })
      assert.equal(1, #job:starts())
    end)
  end
end)

describe("after a crash", function()
  local cluster

  after_each(function()
    cluster:stop()
  end)

  it("a node that comes back smaller keeps its tasks, and gets no more until they end", function()
    cluster = live.cluster({ agents = 0 })
    cluster:start_agent({ [MEMORY] = 6144 })
    local job = Gated.new(cluster, "large")
    local id = cluster:detach(job:command("-n", "3", "--memory", "2048"))
    job:wait_for_starts(3)
    cluster.agents[1]:crash()
    cluster:start_agent({ [MEMORY] = 4096 })
    local later = cluster:detach({ "--", "true" })

    local function assert_over_size()
      local node = cluster:wait_for_node({ state = "RUNNING" })
      assert.same({ 4096, 6144, 3 }, { node.total.memory, node.used.memory, node.containers })
      assert.equal(1, cluster:app(later).pending)
    end
    assert_over_size()
    cluster:restart_manager()
    assert_over_size()

    job:open()
    cluster:wait_for_app(id, { final_status = "SUCCEEDED" })
    cluster:wait_for_app(later, { final_status = "SUCCEEDED" })
    assert.equal(3, #job:starts())
  end)

  describe("a member that was being stopped", function()
    local service, stops

    -- The agent is away, so the stop is stored and cannot be delivered.
    before_each(function()
      cluster = services.cluster({ agents = 1 })
      service, stops = services.named(cluster, "s"), cluster:shared_directory() .. "/stops"
      local command = ("trap 'echo clean >>%s; exit' TERM; sleep 600 & wait"):format(stops)
      local role = { count = 2, command = command, ["stop.seconds"] = 600 }
      service:call("create", services.arguments({ a = role }, "--wait"))
      cluster.agents[1]:crash()
      service:call("flex", "--component", "a", "1")
      service:wait_until(function(report)
        return report.members[2].state == "STOPPING"
      end)
    end)

    local function assert_stopped_cleanly()
      cluster:replace_agent(1)
      service:wait_until(function(report)
        return #report.members == 1
      end)
      assert.equal("clean\n", files.read(stops, 1))
    end

    it("gets SIGTERM once its agent is back", assert_stopped_cleanly)

    it("gets SIGTERM from the next manager", function()
      cluster:restart_manager()
      assert_stopped_cleanly()
    end)
  end)
end)

-- A broken node stays the emptiest, and must not attract every container for that.
local Gated = require("spec.support.gated")
local files = require("heddle.util.files")
local mounts = require("spec.support.mounts")
local process = require("spec.support.process")
local rpc = require("spec.support.hadoop_rpc")
local services = require("spec.support.services")

local GOOD, BAD = services.host(1), services.host(2)
local BLACKLISTING = "yarn.resourcemanager.am-scheduling.node-blacklisting-"
local MEMORY = "yarn.nodemanager.resource.memory-mb"
local FAILS_ON_BAD = ('[ "$NM_HOST" != %s ]'):format(BAD)

describe("beside a bad node", function()
  local cluster, filler

  -- The good node has 4 GB, of which a job takes this much.
  local function start(site, taken_mb)
    site[MEMORY], site["yarn.admin.acl"] = 4096, "boss"
    cluster = services.cluster({
      agents = 1,
      site = site,
      queues = {
        ["root.queues"] = "default",
        ["root.default.capacity"] = 100,
        ["root.default.accessible-node-labels.ssd.capacity"] = 100,
        ["maximum-am-resource-percent"] = 1,
      },
    })
    filler = Gated.new(cluster, "filler"):detach("--memory", tostring(taken_mb or 1024))
  end

  local function add_bad_node(settings)
    settings = settings or {}
    settings[MEMORY] = settings[MEMORY] or 8192
    local agent = services.add_agent(cluster, 2, settings)
    cluster:wait_for_node({ state = "RUNNING" }, agent)
    return agent
  end

  -- It sends heartbeats, but does not listen where it says that it does.
  local function add_unreachable_node()
    return add_bad_node({ ["yarn.nodemanager.bind-host"] = services.host(3) })
  end

  local function label(agent, name)
    local admin = rpc.connect(cluster.ports["admin.address"], rpc.ADMIN, { user = "boss" })
    assert(admin:call("addToClusterNodeLabels", "labels", { labels = { { name = name } } }))
    local host, port = agent.id:match("(.*):(%d+)")
    local entry = { node = { host = host, port = tonumber(port) }, labels = { name } }
    assert(admin:call("replaceLabelsOnNodes", "nodes_labels", { nodes = { entry } }))
  end

  after_each(function()
    cluster:stop()
    mounts.unmount_all()
  end)

  describe("an ApplicationMaster", function()
    local function ledger()
      return cluster:shared_directory() .. "/hosts"
    end

    local function submit(options)
      options = options or {}
      local client = rpc.connect(cluster.ports.address, rpc.CLIENTS, { user = "ann" })
      local id = assert(client:call("getNewApplication", "empty", {}, "new_application_reply")).id
      local command = ("echo $NM_HOST >>%s; %s && sleep 600"):format(ledger(), FAILS_ON_BAD)
      local submission = {
        id = id,
        label = options.label,
        master = { command = { command } },
        master_size = { memory = options.memory or 1024, vcores = 1 },
      }
      assert(client:call("submitApplication", "submit_request", { submission = submission }))
      return tostring(id.number)
    end

    local function hosts_of_two_attempts()
      return cluster:wait_until(function()
        local hosts = files.exists(ledger()) and files.read(ledger(), 1) or ""
        local first, second = hosts:match("(%S+)\n(%S+)\n")
        return first and { first, second }
      end)
    end

    it("is tried again on another host, even after a restart of the manager", function()
      start({}, 4096)
      add_bad_node()
      local id = submit()
      cluster:wait_for_app(id, { attempt = 2, pending = 1 })
      cluster.manager:crash()

      -- The bad node is back first.
      cluster.agents[1]:signal("sigstop")
      cluster:start_manager()
      cluster:wait_for_node({ state = "RUNNING" }, cluster.agents[2])
      cluster.agents[1]:signal("sigcont")
      filler:open()
      assert.same({ BAD, GOOD }, hosts_of_two_attempts())
      cluster.manager:wait_for("may again use " .. BAD) -- Its tasks may go there.
    end)

    for name, setting in pairs({
      ["past a threshold that is set"] = { [BLACKLISTING .. "disable-threshold"] = "0.5f" },
      ["with blacklisting off"] = { [BLACKLISTING .. "enabled"] = false },
      ["exactly as YARN would on so few nodes"] = { ["heddle.yarn-exact"] = true },
    }) do
      it("goes back to the same host " .. name, function()
        start(setting)
        add_bad_node()
        submit()
        assert.same({ BAD, BAD }, hosts_of_two_attempts())
      end)
    end

    it("keeps off it below a threshold that is set", function()
      start({ [BLACKLISTING .. "disable-threshold"] = 0.6 })
      add_bad_node()
      submit()
      assert.same({ BAD, GOOD }, hosts_of_two_attempts())
    end)

    it("goes back to the only host that is large enough", function()
      start({})
      add_bad_node()
      submit({ memory = 6144 })
      assert.same({ BAD, BAD }, hosts_of_two_attempts())
    end)

    it("goes back to the only host with its label", function()
      start({ ["yarn.node-labels.enabled"] = true })
      label(add_bad_node(), "ssd")
      submit({ label = "ssd" })
      assert.same({ BAD, BAD }, hosts_of_two_attempts())
    end)

    it("goes back once the other hosts have gone", function()
      start({}, 4096)
      add_bad_node()
      cluster:wait_for_app(submit(), { attempt = 2, pending = 1 })
      cluster:heddle({ "node", "drain", cluster.agents[1].id, user = "boss" })
      assert.same({ BAD, BAD }, hosts_of_two_attempts())
    end)
  end)

  describe("a job's tasks", function()
    it("are started elsewhere if the node lacks their program", function()
      start({})
      local tool = cluster.conf:write("bin/tool", '#!/bin/sh\necho "$NM_HOST"\n')
      process.run({ "chmod", "-R", "a+rx", cluster.conf.path .. "/bin" })
      add_bad_node()
      cluster.agents[1]:crash()
      cluster.agents[1].arguments.env.PATH = tool:match("(.*)/") .. ":" .. os.getenv("PATH")
      cluster:replace_agent(1):wait_for("is registered")
      cluster:wait_for_node({ state = "RUNNING" })
      local result = cluster:try({ "run", "--", "tool" })
      assert.same({ 0, GOOD .. "\n" }, { result.status, result.stdout })
      assert.matches("task 1 will run again: cannot run tool", result.stderr)

      result = cluster:try({ "run", "--", "no-such-tool" })
      assert.equal(127, result.status)
      assert.matches(
        "\nheddle: cannot run no%-such%-tool: No such file or directory\n$",
        result.stderr
      )
    end)

    it("are started elsewhere if the manager cannot call the node", function()
      start({})
      add_unreachable_node()
      local result = cluster:try({ "run", "--", "sh", "-c", "echo $NM_HOST" })
      assert.same({ 0, GOOD .. "\n" }, { result.status, result.stdout })
      cluster.manager:wait_for("blacklists " .. BAD)
    end)

    it("go last to a node where other jobs have failed at once, until one succeeds", function()
      start({})
      add_bad_node()
      local function host_of(script, memory)
        script = "echo $NM_HOST; " .. script
        return cluster
          :try({ "run", "--memory", memory or "1024", "--", "sh", "-c", script }).stdout
          :match("%S+")
      end
      local hosts = {}
      for index = 1, 5 do
        hosts[index] = host_of(FAILS_ON_BAD)
      end
      assert.same({ BAD, BAD, BAD, GOOD, GOOD }, hosts)
      assert.equal(BAD, host_of("true", "6144"))
      assert.equal(BAD, host_of("true"))
    end)

    it("stop going where they fail at once, and none runs twice", function()
      start({})
      add_bad_node({ [MEMORY] = 2048 })
      local script = ("echo $NM_HOST; %s && sleep 0.1"):format(FAILS_ON_BAD)
      local result = cluster:try({ "run", "-n", "30", "--", "sh", "-c", script })
      local _, bad = result.stdout:gsub(BAD, "")
      local _, good = result.stdout:gsub(GOOD, "")
      assert.same({ 1, 30 }, { result.status, bad + good })
      assert.is_true(bad >= 3 and bad <= 8, result.stdout)
    end);

    (mounts.are_allowed() and it or pending)(
      "leave a node whose state directory is full",
      function()
        start({})
        local state = mounts.tmpfs(cluster.conf.path .. "/agent2", "1m")
        local agent = add_bad_node({
          ["yarn.nodemanager.local-dirs"] = "disk2",
          ["yarn.nodemanager.disk-health-checker.interval-ms"] = 600000,
        })
        process.run({ "sh", "-c", 'cat /dev/zero >"$0"', state .. "/filling" })
        assert.equal(GOOD .. "\n", cluster:heddle({ "run", "--", "sh", "-c", "echo $NM_HOST" }))
        assert.matches(
          "heddle.state%-dir: .* is full",
          cluster:wait_for_node({ state = "UNHEALTHY" }, agent).health
        )
      end
    );

    (mounts.are_allowed() and it or pending)(
      "stay off it until there is room for many records",
      function()
        start({})
        local state = mounts.tmpfs(cluster.conf.path .. "/agent2", "1m")
        local agent = add_bad_node({
          ["yarn.nodemanager.local-dirs"] = "disk2",
          ["yarn.nodemanager.disk-health-checker.interval-ms"] = 50,
        })
        files.write(state .. "/filling", ("x"):rep(980 * 1024))
        cluster:wait_for_node({ state = "UNHEALTHY" }, agent)
        os.remove(state .. "/filling")
        cluster:wait_for_node({ state = "RUNNING" }, agent)
      end
    )
  end)

  describe("a service's member", function()
    local function create(options)
      local service = services.named(cluster, "s")
      options.count, options["yarn.memory"] = 1, 1024
      service:call("create", services.arguments({ a = options }))
      return service
    end

    it("leaves a node that cannot launch it", function()
      start({})
      add_unreachable_node()
      local report = create({ command = "exec sleep 600" }):wait_until(function(report)
        return report.state == "STABLE"
      end)
      assert.equal(GOOD, report.members[1].host)
      cluster.manager:wait_for("blacklists " .. BAD)
    end)

    it("is not kept off the only host with its label", function()
      start({ ["yarn.node-labels.enabled"] = true })
      services.add_agent(cluster, 4)
      label(add_bad_node(), "ssd")
      local options = {
        command = "exit 1",
        ["yarn.label.expression"] = "ssd",
        ["yarn.node.failure.threshold"] = 1,
      }
      create(options):wait_until(function(report)
        return report.state == "FAILED"
      end)
      assert.not_matches("blacklists", cluster.manager:output())
    end)
  end)
end)

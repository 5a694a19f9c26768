local live = require("spec.support.live")
local process = require("spec.support.process")

describe("the REPL", function()
  local cluster, job

  local function write(line)
    return cluster:try({ "repl", "--write", "-e", line })
  end

  setup(function()
    cluster = live.cluster({
      queues = {
        ["root.queues"] = "etl,other",
        ["root.etl.capacity"] = 50,
        ["root.etl.user-limit-factor"] = 2,
        ["root.other.capacity"] = 50,
      },
      files = {
        ["policies/budget.lua"] = [[return { allow = function(app) return app.user ~= "broke", "over budget" end }]],
      },
    })
    cluster:try({ "run", "--queue", "etl", "-n", "2", "--", "false" })
    cluster:detach({ "--queue", "etl", "--", "sleep", "600", user = "ann" })
    cluster:detach({ "--queue", "etl", "-n", "2", "--", "sleep", "600", user = "bob" })
    job = cluster:detach({ "--queue", "etl", "--", "true", user = "broke" })
  end)

  teardown(function()
    cluster:stop()
  end)

  it("answers an incident's questions in a line each", function()
    assert.equal(
      "name  count  memory\nbob       1    2048\nann       1    1024\n",
      cluster:heddle({
        "repl",
        "-e",
        'cluster.apps:where{queue = "root.etl"}:group("user", "memory"):first(2)',
      })
    )
    assert.same(
      { { name = "over budget (budget.lua)", count = 1 } },
      cluster:eval('cluster.asks:group("reason")')
    )
    assert.same(
      { { name = "localhost", count = 2 } },
      cluster:eval('cluster.finished:since("10m"):where{failed = true}:group("host")')
    )
    assert.equal("broke", cluster:eval(("cluster.apps[%q]"):format(job)).user)
    assert.equal(7168, cluster:eval("cluster.nodes.localhost.free.memory"))
    assert.matches("1 waiting ask: over budget", cluster:heddle({ "why", "localhost" }))
  end)

  it("only reads, unless it is started with --write, and then logs who acted", function()
    local drain = 'cluster.nodes:where{rack = "/default-rack"}:drain()'
    assert.matches("this REPL only reads", cluster:refused({ "repl", "-e", drain }))
    assert.matches("done: drain localhost", write(drain).stderr)
    assert.equal("DRAINING", cluster:eval("cluster.nodes[1].state"))
    cluster.manager:wait_for("in the REPL: drain localhost")
    write("cluster.nodes:resume()")
    assert.matches("there is no 'os' here", write("os.exit()").stderr)
  end)

  it("disables a script until it is enabled, but not the scheduler", function()
    write("cluster.policies.budget:disable()")
    cluster:wait_for_app(job, { final_status = "SUCCEEDED" })
    cluster:heddle({ "reload" })
    assert.equal("disabled", cluster:eval("cluster.policies.budget.mode"))
    write("cluster.policies.budget:enable()")
    assert.equal("enforce", cluster:eval("cluster.policies.budget.mode"))
    assert.matches("no script defines next", write("cluster.policies.capacity:disable()").stderr)
  end)

  it("overrides a queue: listed, through reloads, and until it expires", function()
    write('cluster.queues["root.etl"]:override{maximum = 80, ttl = "2h"}')
    cluster:heddle({ "reload" })
    assert.matches(
      "root.etl .* 80%% .* maximum=80 by %S+ in the REPL until",
      cluster:heddle({ "queue", "list" })
    )
    assert.matches(
      "'maximun' cannot be overridden",
      write("cluster.queues.etl:override{maximun = 1}").stderr
    )

    write('cluster.queues.etl:override{} cluster.queues.root:override{state = "STOPPED", ttl = 2}')
    cluster:heddle({ "reload" })
    cluster.manager:wait_for("the override of root has expired")
    assert.same(
      { 100, "RUNNING" },
      cluster:eval("{ cluster.queues.etl.maximum, cluster.queues.etl.state }")
    )
  end)

  it("stops a runaway line, takes none of its actions, and goes on", function()
    local result = cluster:try({
      "repl",
      "--write",
      input = "cluster.nodes:drain() while true do end\n#cluster.nodes:where{state = 'RUNNING'}\n",
    })
    assert.same({ 1, "1\n" }, { result.status, result.stdout })
    assert.matches("the line ran for more than 500 ms", result.stderr)
  end)

  it("has editing, history, completion, long lines and its own variables on a terminal", function()
    local command = ("exec %s repl --conf %s"):format(process.HEDDLE, cluster.conf.path)
    local terminal = process.start(
      { "script", "-qefc", command, "/dev/null" },
      { interactive = true, env = { HOME = cluster.conf.path, TERM = "xterm" } }
    )
    table.insert(cluster.processes, terminal)
    local function expect(keys, pattern)
      terminal.stdout = ""
      terminal:type(keys)
      terminal:wait_for(pattern .. ".*> $")
    end
    terminal:wait_for("heddle> $")
    expect("mine = 6\r", "\n")
    expect("* 7\1mine \r", "\n42\r")
    expect("mine = 5\r", "\n")
    expect("\27[A\27[A\r", "\n35\r")
    expect("cluster.nod\t.local\t.ra\t\r", "\n/default%-rack\r")
    expect("function many()\r", "%.%.%.")
    expect(
      "local list = cluster.nodes for i = 2, 99 do list[i] = list[1] end return list end\r",
      "heddle"
    )
    expect("many()\r", "id%s+rack%s+state.* and 69 more")
    expect("1 +\r", "%.%.%.")
    expect("\3", "%^C.*heddle")
    expect("mine\r", "\n5\r")
    expect("help()\r", "Queries")
    assert.matches("there is no 'mine' here", cluster:refused({ "repl", "-e", "mine" }))
    terminal:type("\4")
    assert.equal(0, terminal:wait().status)
    assert.matches(
      "help",
      require("heddle.util.files").read(cluster.conf.path .. "/.heddle_history", 1)
    )
  end)
end)

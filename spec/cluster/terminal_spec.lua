local live = require("spec.support.live")
local process = require("spec.support.process")
local text = require("heddle.util.text")

describe("a person at a terminal", function()
  local cluster

  local function on_terminal(arguments, env)
    local line =
      text.shell_words({ process.HEDDLE, "--conf", cluster.conf.path, unpack(arguments) })
    env = env or {}
    env.TERM, env.NO_COLOR, env.ASAN_OPTIONS = "xterm", env.NO_COLOR or "", "detect_leaks=0"
    return process.start({ "script", "-qec", line, "/dev/null" }, { interactive = true, env = env })
  end

  setup(function()
    cluster = live.cluster()
  end)

  teardown(function()
    cluster:stop()
  end)

  it("watches the cluster change in top, and leaves with q", function()
    local top = on_terminal({ "top", "--interval", "0.2s" })
    top:wait_for("1 node +0 applications")
    cluster:detach({ "--name", "big\27[2J", "-n", "3", "--memory", "4G", "--", "sleep", "600" })
    top:wait_for("big %[2J +%S+ +root.default +8G +2 +1 +%a")
    top:type("q")
    assert.equal(0, top:wait().status)
    assert.matches("\27[?1049l", top.stdout, 1, true)

    local piped = cluster:heddle({ "top" })
    assert.matches("memory %[#+ +%] 8G of 10G", piped)
    assert.not_matches("\27", piped)
  end)

  it("gets colour, unless they have asked for none", function()
    assert.matches("\27[31m", on_terminal({ "why", "999" }):wait().stdout, 1, true)
    assert.not_matches("\27", on_terminal({ "why", "999" }, { NO_COLOR = "1" }):wait().stdout)
  end)

  it("is offered the nearest name after a typo", function()
    for command, name in pairs({
      [{ "relaod" }] = "reload",
      [{ "run", "--memroy", "1G", "--", "true" }] = "--memory",
      [{ "run", "--queue", "defualt", "--", "true" }] = "default",
      [{ "node", "drain", cluster.agents[1].id:gsub("^.(.-):.*", "x%1") .. "" }] = cluster.agents[1].id:match(
        "^(.*):"
      ),
    }) do
      assert.matches(("id you mean '%s'?"):format(name), cluster:refused(command), 1, true)
    end
  end)

  it("is told what to do if there is no manager", function()
    local nowhere = "-Dyarn.resourcemanager.webapp.address=127.0.0.1:" .. process.free_port()
    assert.matches("Start one with `heddle up`", cluster:refused({ "top", nowhere }))
  end)
end)

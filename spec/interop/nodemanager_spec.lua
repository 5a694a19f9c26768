local files = require("heddle.util.files")
local hadoop = require("spec.interop.hadoop")
local live = require("spec.support.live")
local process = require("spec.support.process")
local text = require("heddle.util.text")

local GATED_SCRIPT = [[
echo "$CONTAINER_ID $$" >>"$1/starts"
until [ -e "$1/$CONTAINER_ID.gate" ]; do sleep 0.1; done
]]

describe("a stock NodeManager", function()
  local cluster, nodemanager

  local function start_distributed_shell(user, ...)
    local jar = hadoop.jar("yarn-applications-distributedshell")
    return hadoop.start(
      cluster,
      "yarn jar",
      { jar, "-jar", jar, "-queue", "render", "-master_memory", "512", user = user, ... }
    )
  end

  local function distributed_shell(user, ...)
    return start_distributed_shell(user, ...):wait(180)
  end

  local function last_app()
    return table.remove(cluster:json({ "app", "list" }))
  end

  setup(function()
    cluster = live.cluster({ queue_file = "examples/studio/capacity-scheduler.xml", agents = 0 })
    hadoop.configure(cluster)
    local script = files.absolute("examples/nodemanager/temperature.sh")
    local wrapper =
      cluster.conf:write("heat", ("#!/bin/sh\nexec %s %s/sys"):format(script, cluster.conf.path))
    process.run({ "chmod", "+x", wrapper })
    nodemanager = hadoop.start_nodemanager(cluster, {
      "-conf",
      files.absolute("examples/nodemanager/yarn-site.xml"),
      "-Dyarn.nodemanager.node-attributes.provider.script.path=" .. wrapper,
    })
  end)

  teardown(function()
    nodemanager:signal("sigkill") -- It would take 18 seconds to stop by itself.
    cluster:stop()
  end)

  it("runs a job of `heddle run`, whose arguments reach it untouched", function()
    local awkward = [[it's "$HOME" `id` {{X}} <LOG_DIR> 100% \n]]
    local script = 'printf "%s\\n" "$1"; echo "task $HEDDLE_TASK" >&2; exit 3'
    local result = cluster:try({
      "run",
      "--queue",
      "render",
      "--",
      "sh",
      "-c",
      script,
      "sh",
      awkward,
      user = "rosa",
    })
    assert.equal(awkward .. "\n", result.stdout)
    assert.matches("^task 1\n", result.stderr)
    assert.equal(3, result.status)
  end)

  it("gives a job its files and variables", function()
    local note = cluster.conf:write("note", "weft\n")
    local job = { "run", "--queue=render", "--file", note, "--env", "A=$HOME 'x'", user = "rosa" }
    table.move({ "--", "sh", "-c", 'cat note; echo "$A"' }, 1, 4, #job + 1, job)
    assert.equal("weft\n$HOME 'x'\n", cluster:heddle(job))
  end)

  it("runs a gang in a directory, with its peers and a script's wrapper #full", function()
    local script = "return { launch = function(container) return container.app.params.wrapped and "
      .. "{ env = { A = 'a' }, wrapper = { 'env', 'B=b' } } end }"
    cluster.conf:write("policies/wrap.lua", script)
    cluster:heddle({ "reload" })
    local shared = cluster:shared_directory()
    local job =
      text.split("run --queue=render --gang -n 2 --param wrapped=1 --output %t.out --chdir", " ")
    job.user = "rosa"
    table.move({ shared, "--", "sh", "-c", "echo $A $B $HEDDLE_PEERS" }, 1, 5, #job + 1, job)
    cluster:heddle(job)
    assert.matches("^a b [^,]+,[^,]+\n$", files.read(shared .. "/2.out", 1))
  end)

  it("reports its temperature through the script and settings that ship #full", function()
    local node = cluster:json({ "node", "list" })[1]
    cluster.conf:write("sys/class/hwmon/hwmon0/name", "coretemp\n")
    cluster.conf:write("sys/class/hwmon/hwmon0/temp1_crit", "90000\n")
    cluster.conf:write("sys/class/hwmon/hwmon0/temp1_input", "91500\n")
    cluster:wait_for_node({ temperature = 91.5, critical_temperature = 90, share = 0 }, node)
    cluster.conf:write("sys/class/hwmon/hwmon0/temp1_input", "50000\n")
    cluster:wait_for_node({ temperature = 50, share = 1 }, node)
  end)

  it("runs DistributedShell, master and all", function()
    local marks = cluster.conf.path .. "/marks"
    files.make_directory(marks)
    local result =
      distributed_shell("rosa", "-num_containers", "2", "-shell_command", "mktemp -p " .. marks)
    assert.equal(0, result.status, result:output())
    assert.equal(2, #files.list(marks))
    cluster:wait_for_app(
      last_app().id,
      { final_status = "SUCCEEDED", containers = 0, queue = "root.production.render" }
    )
  end)

  it("finishes DistributedShell across kill -9 of the manager, running nothing twice", function()
    local shared = cluster:shared_directory()
    local script = cluster.conf:write("gated.sh", GATED_SCRIPT)
    local command = ("sh %s %s"):format(script, shared)
    local client =
      start_distributed_shell("rosa", "-num_containers", "3", "-shell_command", command)
    local function starts()
      local ledger = shared .. "/starts"
      return text.split(files.exists(ledger) and files.read(ledger, 1) or "", "\n")
    end
    local function open_gate(start)
      files.write(("%s/%s.gate"):format(shared, start:match("^%S+")), "")
    end
    cluster:wait_until(function()
      return #starts() == 3
    end, 120)
    local before, id = starts(), last_app().id

    -- One container ends while there is no manager, and the others under the next.
    cluster.manager:crash()
    open_gate(before[1])
    cluster:wait_until(function()
      return not process.is_alive(before[1]:match("%d+$"))
    end)
    cluster:start_manager()
    cluster.manager:wait_for("node %S+ joined", 120)
    cluster:wait_for_app(id, { state = "RUNNING", containers = 3 })
    open_gate(before[2])
    open_gate(before[3])

    assert.equal(0, client:wait(180).status, client:output())
    local app = cluster:wait_for_app(id, { final_status = "SUCCEEDED", containers = 0 })
    assert.equal(1, app.attempt)
    assert.same(before, starts())
  end)

  it("is refused DistributedShell for a user whom the ACLs do not name #full", function()
    local result = distributed_shell("dana", "-shell_command", "true")
    assert.not_equal(0, result.status)
    assert.matches(
      "User dana cannot submit applications to queue root.production.render",
      result:output()
    )
  end)
end)

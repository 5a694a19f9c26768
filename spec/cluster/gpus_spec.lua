local files = require("heddle.util.files")
local live = require("spec.support.live")
local process = require("spec.support.process")
local secure = require("spec.support.secure")
local uv = require("luv")

local GPU, PLUGINS = "yarn.io/gpu", "yarn.nodemanager.resource-plugins"

describe("an agent's GPUs", function()
  local cluster

  local function configure(site, more_files)
    site["yarn.resource-types"] = GPU
    cluster = live.configure({ site = site, files = more_files })
    cluster:start_manager()
  end

  local function start_holder(gpus, source)
    local script = (source or "")
      .. 'echo "has $HEDDLE_GPUS $HEDDLE_APP"; while :; do sleep 0.05; done'
    return cluster
      :start({ "run", "--gpus", tostring(gpus), "--", "sh", "-c", script })
      :wait_for("has (%S+ %S+)\n")
      :match("(%S+) (%S+)")
  end

  local function visible(gpus)
    return cluster:heddle({
      "run",
      "--gpus",
      tostring(gpus),
      "--",
      "printenv",
      "CUDA_VISIBLE_DEVICES",
    })
  end

  after_each(function()
    cluster:stop()
  end)

  it("are each given to one container, through restarts, and show in every listing", function()
    configure({ ["yarn.nodemanager.resource-type." .. GPU] = 4 })
    cluster:start_agent()
    local held, id = start_holder(2)
    assert.same({ "0,1", "2\n", "\n" }, { held, visible(1), visible(0) })
    cluster.agents[1]:crash()
    cluster:restart_manager()
    cluster:replace_agent(1)
    assert.equal("2,3\n", visible(2))

    for command, expected in pairs({
      [{ "node", "list" }] = "YARN.IO/GPU\n.* 2/4\n",
      [{ "node", "status", cluster.agents[1].id }] = "yarn.io/gpu +2/4",
      [{ "app", "list" }] = "YARN.IO/GPU\n.* 2\n",
      [{ "app", "status", id }] = "yarn.io/gpu +2",
      [{ "app", "containers", id }] = " 2 %(0,1%)",
      [{ "queue", "list" }] = "YARN.IO/GPU\nroot .* 2\n",
      [{ "repl", "-e", "cluster.containers" }] = "resources.yarn.io/gpu\n.* 2\n",
      [{ "top" }] = "yarn.io/gpu %[#+ +%] 2 of 4",
    }) do
      assert.matches(expected, cluster:heddle(command))
    end
    local metrics = secure.curl(cluster, "/metrics")
    assert.matches('heddle_resource{label="",resource="yarn.io/gpu"} 4', metrics)
    assert.matches('heddle_queue_used_resource{queue="root",resource="yarn.io/gpu"} 2', metrics)
  end)

  it("are not given again until the process has gone, even if the manager restarts", function()
    configure({
      ["yarn.nodemanager.resource-type." .. GPU] = 1,
      ["yarn.nodemanager.sleep-delay-before-sigkill.ms"] = 600000,
      ["heddle.placement.held-nodes-share"] = 0,
    })
    cluster:start_agent()
    local gate = cluster:shared_directory() .. "/gate"
    local _, id =
      start_holder(1, ("trap 'until [ -e %s ]; do sleep 0.05; done; exit' TERM; "):format(gate))
    local next_id = cluster:detach({ "--gpus", "1", "--", "test", "-e", gate })
    cluster:heddle({ "app", "kill", id })
    assert.equal("\n", visible(0))
    assert.matches("1 wait for a GPU whose last process", cluster:heddle({ "why", next_id }))
    cluster:restart_manager()
    assert.equal("\n", visible(0))
    assert.equal(1, cluster:app(next_id).pending)
    files.write(gate, "")
    cluster:wait_for_app(next_id, { final_status = "SUCCEEDED" })
  end)

  it("are found by nvidia-smi, and an agent does not start if that fails", function()
    local report =
      "<gpu><minor_number>1</minor_number></gpu><gpu><minor_number>0</minor_number></gpu>"
    configure(
      { [PLUGINS] = GPU, [PLUGINS .. ".gpu.path-to-discovery-executables"] = "bin" },
      { ["bin/nvidia-smi"] = ("#!/bin/sh\necho '%s'\n"):format(report) }
    )
    assert.matches("nvidia%-smi found no GPU: .*denied", cluster:refused({ "agent" }))
    assert.matches(
      "INDEX:MINOR",
      cluster:refused({ "agent", "-D" .. PLUGINS .. ".gpu.allowed-gpu-devices=0,1" })
    )
    uv.fs_chmod(cluster.conf.path .. "/bin/nvidia-smi", tonumber("755", 8))
    cluster:start_agent()
    assert.equal("0,1\n", visible(2))
  end)

  -- Links to /dev/zero and /dev/full stand for the GPUs' device files.
  it("are closed to other containers, where cgroups allow", function()
    configure({ [PLUGINS] = GPU, [PLUGINS .. ".gpu.allowed-gpu-devices"] = "0:5,3:7" })
    local prefix = cluster:shared_directory() .. "/gpu"
    uv.fs_symlink("/dev/zero", prefix .. "5")
    uv.fs_symlink("/dev/full", prefix .. "7")
    if
      cluster:start_agent({ ["heddle.agent.gpu-device-prefix"] = prefix }).stderr:find("watching")
      or not process.IS_ROOT
    then
      return pending("this process may not make cgroups for devices")
    end
    start_holder(1)
    local script =
      'for n in 5 7; do head -c0 "$0$n" 2>/dev/null && echo $n; done; echo $HEDDLE_GPUS $CUDA_VISIBLE_DEVICES'
    assert.equal(
      "7\n3 0\n",
      cluster:heddle({ "run", "--gpus", "1", "--", "sh", "-c", script, prefix })
    )
    assert.equal("\n", cluster:heddle({ "run", "--", "sh", "-c", script, prefix }))
  end)
end)

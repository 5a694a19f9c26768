local files = require("heddle.util.files")
local live = require("spec.support.live")
local process = require("spec.support.process")

local REAL_TREE = "../shared/data/sysfs"

local CPU = "sys/class/hwmon/hwmon2/"

-- One of each thing that goes wrong on healthy machines.
local TREE = {
  [CPU .. "name"] = "coretemp\n",
  [CPU .. "temp1_label"] = "Package id 0\n",
  [CPU .. "temp1_input"] = "50000\n",
  [CPU .. "temp1_max"] = "80000\n",
  [CPU .. "temp1_crit"] = "100000\n",
  [CPU .. "temp2_input"] = "127000\n",
  [CPU .. "temp3_input"] = "4294967000\n",
  [CPU .. "temp4_input"] = "\n",
  [CPU .. "temp5_input"] = "45000\n",
  [CPU .. "temp5_max"] = "-273150\n",
  [CPU .. "temp5_crit"] = "65261850\n",
  ["sys/class/hwmon/hwmon0/name"] = "iwlwifi_1\n",
  ["sys/class/hwmon/hwmon0/temp1_input"] = "110000\n",
  ["sys/class/hwmon/hwmon1/device/name"] = "nct6775\n",
  ["sys/class/hwmon/hwmon1/device/temp1_input"] = "115000\n",
  ["sys/class/thermal/thermal_zone0/type"] = "acpitz\n",
  ["sys/class/thermal/thermal_zone0/temp"] = "27800\n",
  ["sys/class/thermal/thermal_zone0/trip_point_0_type"] = "critical\n",
  ["sys/class/thermal/thermal_zone0/trip_point_0_temp"] = "119000\n",
}

local function states(node)
  local by_name = {}
  for _, sensor in ipairs(node.sensors) do
    by_name[sensor.name] = sensor.state
  end
  return by_name
end

describe("an agent's sensors", function()
  local cluster

  local function start(site, tree)
    site["heddle.agent.sensor-interval-ms"] = 100
    cluster = live.cluster({ site = site, files = tree })
  end

  after_each(function()
    cluster = cluster and cluster:stop()
  end)

  it("close a node for its processor's heat, and for nothing else", function()
    start({ ["heddle.agent.sysfs-root"] = "sys" }, TREE)
    local node =
      cluster:wait_for_node({ temperature = 50, share = 1, sensor = "coretemp/Package id 0" })
    assert.same({
      ["coretemp/Package id 0"] = "used",
      ["coretemp/temp2"] = "absurd",
      ["coretemp/temp3"] = "absurd",
      ["coretemp/temp4"] = "unreadable",
      ["coretemp/temp5"] = "used",
      ["iwlwifi_1/temp1"] = "irrelevant",
      ["nct6775/temp1"] = "spare",
      ["acpitz/thermal_zone0"] = "spare",
    }, states(node))
    assert.is_true(node.memory_load > 0 and node.memory_load < 1)
    assert.matches(
      "coretemp/Package id 0 +used +50 +80 +100",
      cluster:heddle({ "node", "status", node.id })
    )

    cluster.conf:write(CPU .. "temp5_input", "103000\n")
    cluster:wait_for_node({ temperature = 103, share = 0 })
    local id = cluster:detach({ "--", "true" })
    assert.matches("its temperature is 103 °C, and 100 is critical", cluster:heddle({ "why", id }))
    assert.matches("its temperature is 103", cluster:heddle({ "why", node.id }))

    process.run({ "rm", "-r", cluster.conf.path .. "/" .. CPU })
    cluster:wait_for_node({ temperature = 27.8, critical_temperature = 119 })
    cluster:wait_for_app(id, { final_status = "SUCCEEDED" })
  end)

  it("can be chosen by name", function()
    start(
      { ["heddle.agent.sysfs-root"] = "sys", ["heddle.agent.sensors"] = "iwl*, acpitz/*" },
      TREE
    )
    cluster:wait_for_node({ temperature = 110 })
  end)

  it("are read from a real tree", function()
    if not files.exists(REAL_TREE) then
      return pending("there is no " .. REAL_TREE)
    end
    start({ ["heddle.agent.sysfs-root"] = files.absolute(REAL_TREE) })
    local node =
      cluster:wait_for_node({ temperature = 55, max_temperature = 84, critical_temperature = 100 })
    assert.equal("irrelevant", states(node)["mt7996_phy0_2/temp1"])
  end)

  it("may be an operator's command, whose failure closes nothing", function()
    start({ ["heddle.agent.sensor-command"] = "false" })
    local path = cluster.conf:write(
      "readings",
      "Inlet Temp | 24 degrees C\r\nGPU 0: 88 °C, 83, 93\r\n71\nFan2 na\n"
    )
    local agent = cluster:start_agent({ ["heddle.agent.sensor-command"] = "cat " .. path })
    local node =
      cluster:wait_for_node({ temperature = 88, max_temperature = 83, sensor = "GPU 0" }, agent)
    assert.same(
      { ["Inlet Temp"] = "used", ["GPU 0"] = "used", ["line 3"] = "used", Fan2 = "unreadable" },
      states(node)
    )
    assert.same(
      { ["heddle.agent.sensor-command"] = "unreadable" },
      states(cluster:wait_for_node({ share = 1 }))
    )
  end)

  it("have a job's task shed, and run again elsewhere", function()
    start({ ["heddle.agent.sysfs-root"] = "sys", ["heddle.thermal.shed"] = true }, TREE)
    local port = cluster.agents[1].id:match("%d+$")
    local job = cluster:start({
      "run",
      "--",
      "sh",
      "-c",
      ("echo on $NM_PORT; [ $NM_PORT != %s ] || sleep 600"):format(port),
    })
    job:wait_for("on " .. port)
    cluster:start_agent({ ["heddle.agent.sysfs-root"] = "none" })
    cluster.conf:write(CPU .. "temp1_input", "101000\n")
    assert.equal(0, job:wait().status)
    assert.matches("will run again: .*thermal.lua: its node's temperature is 101", job.stderr)
  end)

  it("are read for a stock NodeManager by the script that ships", function()
    cluster = live.configure({ files = TREE })
    local result =
      process.run({ "examples/nodemanager/temperature.sh", cluster.conf.path .. "/sys" })
    assert.equal(
      "NODE_ATTRIBUTE:temperature,STRING,50.0\nNODE_ATTRIBUTE:temperature-max,STRING,80.0\n"
        .. "NODE_ATTRIBUTE:temperature-critical,STRING,100.0\n",
      result:output()
    )
    assert.equal("", process.run({ "examples/nodemanager/temperature.sh", "/none" }):output())
  end)
end)

describe("a health script", function()
  local cluster

  after_each(function()
    cluster:stop()
  end)

  it("makes its node unhealthy by printing ERROR or by overrunning, and not by failing", function()
    cluster = live.cluster({ agents = 0 })
    local script = cluster.conf:write("health", '#!/bin/sh\n. "$1"\n')
    local mood = cluster.conf:write("mood", "echo no ERROR here; exit 3")
    process.run({ "chmod", "+x", script })
    cluster:start_agent({
      ["yarn.nodemanager.health-checker.script.path"] = "health",
      ["yarn.nodemanager.health-checker.script.opts"] = mood,
      ["yarn.nodemanager.health-checker.interval-ms"] = 50,
      ["yarn.nodemanager.health-checker.timeout-ms"] = 2000,
    })
    cluster:heddle({ "run", "--", "true" })
    cluster.conf:write("mood", "echo fine; echo ERROR the fan is gone")
    cluster:wait_for_node({ state = "UNHEALTHY", health = "ERROR the fan is gone" })
    cluster.conf:write("mood", "sleep 600")
    cluster:wait_for_node({ state = "UNHEALTHY", health = "Node health script timed out" })
    cluster.conf:write("mood", "")
    cluster:wait_for_node({ state = "RUNNING" })
  end)
end)

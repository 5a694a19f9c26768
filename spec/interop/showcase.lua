-- A cluster that has something of everything for the console and the metrics to show.
local services = require("spec.support.services")

local showcase = {}

showcase.MARKUP = '<img src=x onerror="document.title=1">'

local RACKS = { "/a", "/b", "/c" }
local CELSIUS = { 41, 48, 52, 57, 44, 61, 50, 68, 77, 83, 66, 58, 39, 47, 43, 54, 93, 49 }

local POLICY = [[
--- Holds rendering to six containers, so that the artists' simulations get the rest.
local policy = {}

function policy.allow(app)
  if app.name == "frames" and app.containers >= 6 then
    return false, "rendering gets six containers during the day shift"
  end
end

function policy.tick()
  heddle.gauge('odd "name"\n\255', 42)
end

function policy.admit(app)
  return app.name ~= "typo" or app.no_such_field
end

return policy
]]

local QUEUES = {
  ["root.queues"] = "studio,etl,services",
  ["root.studio.capacity"] = 50,
  ["root.studio.queues"] = "render,simulate",
  ["root.studio.render.capacity"] = 60,
  ["root.studio.render.maximum-capacity"] = 70,
  ["root.studio.render.minimum-user-limit-percent"] = 50,
  ["root.studio.simulate.capacity"] = 40,
  ["root.studio.simulate.maximum-capacity"] = 60,
  ["root.studio.simulate.user-limit-factor"] = 1.5,
  ["root.etl.capacity"] = 35,
  ["root.etl.reservable"] = true,
  ["root.services.capacity"] = 15,
  ["root.services.maximum-capacity"] = 25,
}

local function add_nodes(cluster)
  for number, celsius in ipairs(CELSIUS) do
    local sensor = ("sys%d/class/hwmon/hwmon0/"):format(number)
    cluster.conf:write(sensor .. "name", "coretemp\n")
    cluster.conf:write(sensor .. "temp1_input", celsius .. "000\n")
    cluster.conf:write(sensor .. "temp1_max", "80000\n")
    cluster.conf:write(sensor .. "temp1_crit", "100000\n")
    -- Nothing can be made beneath a file, so that disk is bad.
    local disks = ("data%d%s"):format(number, number == 4 and ",racks/broken" or "")
    services.add_agent(cluster, number, {
      ["heddle.agent.sysfs-root"] = "sys" .. number,
      ["yarn.nodemanager.local-dirs"] = disks,
    })
  end
end

local function add_work(cluster)
  local function run(user, queue, name, count, memory)
    local script = 'echo "<b>frame $HEDDLE_TASK</b> is under way"; exec sleep 600'
    local options = { "--queue", queue, "--name", name, "-n", count, "--memory", memory }
    table.move({ "--", "sh", "-c", script }, 1, 4, #options + 1, options)
    options.user = user
    return cluster:detach(options)
  end
  local function reserve(name, ...)
    cluster:heddle({ user = "ines", "reservation", "submit", "--name", name, "--memory", "8G", ... })
  end
  reserve("ingest", "--at", "now", "--for", "3h", "-n", "10")
  reserve("nightly", "--at", "+6h", "--for", "4h", "--every", "1d", "-n", "30")
  reserve("reports", "--at", "+8h", "--for", "7h", "-n", "12")
  reserve(showcase.MARKUP, "--at", "+18h", "--for", "90m", "-n", "20")

  local roles = { web = { count = 2, command = "exec sleep 600 # ${PORT.cache}" } }
  services
    .named(cluster, "shop", "olga")
    :run("create", services.arguments(roles, "--queue", "services", "--wait"))

  cluster:heddle({ "run", "--queue", "render", "--name", "typo", "--", "true" })
  run("tom", "render", showcase.MARKUP, 9, "8G")
  cluster.frames = run("rosa", "render", "frames", 40, "8G")
  cluster.smoke = run("sam", "simulate", "smoke", 60, "8G")
  cluster:wait_for_app(cluster.frames, { containers = 6 })
end

function showcase.start()
  local racks = {}
  for number in ipairs(CELSIUS) do
    racks[number] = services.host(number) .. " " .. RACKS[math.ceil(number / 6)]
  end
  local cluster = services.cluster({
    agents = 0,
    queues = QUEUES,
    files = { racks = table.concat(racks, "\n") },
    site = {
      ["net.topology.table.file.name"] = "racks",
      ["yarn.resourcemanager.reservation-system.enable"] = true,
      ["yarn.resourcemanager.nodemanagers.heartbeat-interval-ms"] = 500,
      ["yarn.nodemanager.resource.memory-mb"] = 65536,
      ["yarn.nodemanager.resource.cpu-vcores"] = 16,
    },
  })
  add_nodes(cluster)
  cluster.conf:write("policies/day_shift.lua", POLICY)
  cluster:heddle({ "reload" })
  add_work(cluster)
  cluster.console = ("http://127.0.0.1:%d/"):format(cluster.ports["webapp.address"])
  return cluster
end

return showcase

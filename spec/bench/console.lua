-- How long the console and the metrics take, on 10,000 nodes in 250 racks, with 1,000 leaf queues
-- and 100,000 containers. It needs tools/isolated.sh.
package.path = "./?.lua;" .. package.path
local Browser = require("spec.interop.browser")
local Contestant = require("spec.bench.race.contestant")
local process = require("spec.support.process")
local secure = require("spec.support.secure")
local spread = require("spec.bench.spread")
local uv = require("luv")

local RUNS = 5
local RACK_SCRIPT =
  '#!/bin/sh\nhost=${1#127.1.}\necho "/r$(((${host%.*} * 250 + ${host#*.} - 1) / 40))"\n'

-- Until the view has content, and that has been painted.
local SHOW = [[new Promise((done) => {
  const started = performance.now();
  location.hash = "#/%s";
  const look = () => document.querySelector("%s")
    ? requestAnimationFrame(() => setTimeout(() => done(performance.now() - started)))
    : setTimeout(look, 5);
  look();
})]]

local VIEWS = { { "nodes", ".cell" }, { "queues", ".queue" }, { "apps", "#view .badge" } }

local function queue_settings()
  local settings, parents = {}, {}
  for parent = 1, 10 do
    local leaves = {}
    for leaf = 1, 100 do
      leaves[leaf] = "q" .. (parent - 1) * 100 + leaf - 1
      settings[("root.p%d.%s.capacity"):format(parent, leaves[leaf])] = 1
      settings[("root.p%d.%s.user-limit-factor"):format(parent, leaves[leaf])] = 100
    end
    parents[parent] = "p" .. parent
    settings[("root.p%d.capacity"):format(parent)] = 10
    settings[("root.p%d.queues"):format(parent)] = table.concat(leaves, ",")
  end
  settings["root.queues"], settings["maximum-am-resource-percent"] = table.concat(parents, ","), 1
  return settings
end

local manager = Contestant.new("Heddle")
local cluster = manager.cluster
uv.fs_chmod(cluster.conf:write("rack.sh", RACK_SCRIPT), tonumber("755", 8))
cluster.site["net.topology.script.file.name"] = "rack.sh"
cluster.conf:write_xml("yarn-site.xml", cluster.site)
cluster:set_queues(queue_settings())
manager:start()
local load = manager:load({ nodes = 10000, apps = 200, hold = 500 })

local browser, times =
  Browser.open(), { nodes = {}, queues = {}, apps = {}, metrics = {}, top = {} }
browser:emulate(1280, 800, "light")
browser:go(("http://127.0.0.1:%d/#/plan"):format(cluster.ports["webapp.address"]))
local function time(name, action)
  local started = uv.hrtime()
  action()
  table.insert(times[name], Contestant.seconds_since(started) * 1000)
end
local seen = manager:measure(load, function()
  for _ = 1, RUNS do
    for _, view in ipairs(VIEWS) do
      table.insert(times[view[1]], browser:eval(SHOW:format(unpack(view))))
      browser:screenshot("large-" .. view[1])
    end
    time("metrics", function()
      assert(secure.curl(cluster, "/metrics", { "-o", "/dev/null" }) == " 200")
    end)
    time("top", function()
      assert(process.run({ process.HEDDLE, "top", "--conf", cluster.conf.path }).status == 0)
    end)
  end
end)
for _, name in ipairs({ "nodes", "queues", "apps", "metrics", "top" }) do
  print(("%-8s %s ms"):format(name, spread(times[name])))
end
print(("longest heartbeat meanwhile: %.0f ms"):format(seen.longest_heartbeat_ms))
browser:close()
manager:stop()

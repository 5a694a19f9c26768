local files = require("heddle.util.files")
local live = require("spec.support.live")
local process = require("spec.support.process")

describe("the daemons", function()
  local cluster

  after_each(function()
    cluster:stop()
  end)

  it("run together as heddle up, from any directory, and size the node from the machine", function()
    cluster = live.configure({ site = { ["yarn.nodemanager.resource.memory-mb"] = -1 } })
    cluster.manager = cluster:start({ "up", cwd = "/" })
    cluster.manager:wait_for("is registered")
    assert.equal("hello\n", cluster:heddle({ "run", "--", "echo", "hello", cwd = "/" }))
    local machine_mb = require("luv").get_total_memory() / 2 ^ 20
    local memory = cluster:json({ "node" })[1].total.memory
    assert.is_true(memory >= 1024 and memory <= machine_mb * 0.8)
  end)

  -- The store is opened first, since it may have a generation to fall back on.
  it("refuse a bad configuration before they listen or store anything", function()
    cluster = live.configure({ queues = { ["root.queues"] = "a", ["root.a.capacity"] = 99 } })
    assert.matches(
      "capacity%-scheduler.xml:3: Illegal capacity sum of 0.99",
      cluster:refused({ "manager" })
    )
    assert.same({ "store" }, files.list(cluster.conf.path .. "/state"))
    assert.equal("0", cluster:query_store("SELECT count(*) FROM entries"))
    assert.matches("cannot reach the manager at 127.0.0.1", cluster:refused({ "node", "list" }))
  end)

  it("turn away a node that is too small", function()
    cluster = live.cluster({ agents = 0 })
    assert.matches(
      "turned this node away: .* less than",
      cluster:refused({ "agent", "-Dyarn.nodemanager.resource.memory-mb=1" })
    )
  end)

  it("count custom resources", function()
    cluster = live.cluster({
      site = { ["yarn.resource-types"] = "gpu", ["yarn.nodemanager.resource-type.gpu"] = 2 },
    })
    local id = cluster:detach({ "-n", "3", "--resource", "gpu=1", "--", "sleep", "600" })
    cluster:wait_for_app(id, { containers = 2, pending = 1 })
    assert.matches("1 lack gpu", cluster:heddle({ "why", id }))
  end)

  it("take racks from a script or a table", function()
    cluster = live.cluster({
      agents = 0,
      site = { ["net.topology.script.file.name"] = "racks.sh" },
      files = {
        ["racks.sh"] = '#!/bin/sh\necho "/rack-of-$1"\n',
        ["racks.txt"] = "# racks\r\n127.0.0.3\t/listed\r\n",
      },
    })
    process.run({ "chmod", "+x", cluster.conf.path .. "/racks.sh" })
    cluster:start_agent({ ["yarn.nodemanager.hostname"] = "127.0.0.2" })
    cluster.conf:write_xml("core-site.xml", {
      ["net.topology.node.switch.mapping.impl"] = "org.apache.hadoop.net.TableMapping",
      ["net.topology.table.file.name"] = "racks.txt",
    })
    cluster:heddle({ "reload" })
    cluster:start_agent({ ["yarn.nodemanager.hostname"] = "127.0.0.3" })
    cluster:start_agent({ ["yarn.nodemanager.hostname"] = "127.0.0.4" })
    assert.same(
      { "/rack-of-127.0.0.2", "/listed", "/default-rack" },
      cluster:eval("cluster.nodes:map('rack')")
    )
  end)

  it("delete logs that are past their time, but not those of a running container", function()
    cluster = live.cluster({ site = { ["yarn.nodemanager.log.retain-seconds"] = 0 } })
    local running = cluster:detach({ "--", "sh", "-c", "echo kept; sleep 600" })
    cluster:wait_for_app(cluster:detach({ "--", "true" }), { state = "FINISHED" })
    cluster:wait_until(function()
      return #files.list(cluster.conf.path .. "/state/logs") == 1
    end)
    assert.equal("kept\n", cluster:heddle({ "logs", running }))
  end)

  it("apply the studio's ACLs, with groups from the static mapping or the system", function()
    cluster = live.cluster({
      queue_file = "examples/studio/capacity-scheduler.xml",
      site = { ["hadoop.user.group.static.mapping.overrides"] = "ivy=staff,artists;joe=" },
    })
    cluster:detach({ "--queue", "render", "--", "sleep", "600", user = "ivy" })
    assert.matches(
      "User joe cannot submit applications to queue root.production.render",
      cluster:refused({ "run", "--queue", "render", "--", "true", user = "joe" })
    )
    assert.matches("denoise%s+STOPPED%s+90%%%s+36%%%s+50%%", cluster:heddle({ "queue", "list" }))
    assert.matches(
      "simulate%s+ADMINISTER_QUEUE,SUBMIT_APPLICATIONS\n",
      cluster:heddle({ "queue", "acls", user = "sam" })
    )

    cluster:set_queues({ ["root.queues"] = "production,research", ["root.state"] = "STOPPED" })
    assert.matches("nothing has changed", cluster:refused({ "reload" }))
    cluster.conf:write(
      "capacity-scheduler.xml",
      (files.read("examples/studio/capacity-scheduler.xml", 1):gsub("rosa artists", " daemon"))
    )
    cluster:heddle({ "reload" })
    cluster:heddle({ "run", "--queue", "render", "--", "true", user = "daemon" })
  end)
end)

describe("make run", function()
  it("shows two queues sharing a cluster, and a reload taking effect", function()
    local result = process.start({ "examples/demo.sh", process.HEDDLE }):wait(150)
    assert.equal(0, result.status, result:output())
    assert.matches("rosa%s+1%s+2048", result.stdout)
    assert.matches("day_shift.lua%)", result.stdout)
  end)
end)

local files = require("heddle.util.files")
local hadoop = require("spec.interop.hadoop")
local live = require("spec.support.live")

local STUDIO = "examples/studio/capacity-scheduler.xml"
local LEAGUE = "../shared/data/league/capacity-scheduler.xml"

-- Reads `mapred queue -list` into lines of indentation, name, state and capacity.
local function listed_queues(cluster)
  local queues = {}
  local pattern =
    "( *)Queue Name : (%S+)%s+Queue State : (%S+)%s+Scheduling Info : Capacity: ([%d.]+)"
  for indent, name, state, capacity in
    hadoop.run(cluster, "mapred queue", { "-list" }):gmatch(pattern)
  do
    table.insert(
      queues,
      ("%s%s %s %.0f"):format(indent == "" and "" or "  ", name:match("[^.]*$"), state, capacity)
    )
  end
  return queues
end

describe("Hadoop's own tools", function()
  local cluster

  setup(function()
    cluster = live.cluster({ queue_file = STUDIO })
    hadoop.configure(cluster)
  end)

  teardown(function()
    cluster:stop()
  end)

  it("list the queues with their nesting, states and capacities", function()
    assert.same({
      "production running 60",
      "  render running 50",
      "  simulate running 50",
      "research running 40",
      "  denoise stopped 90",
      "  scratch running 10",
    }, listed_queues(cluster))
  end)

  it("show a user's ACLs", function()
    local acls = hadoop.run(cluster, "mapred queue", { "-showacls", user = "sam" })
    assert.matches("simulate%s+ADMINISTER_QUEUE,SUBMIT_APPLICATIONS\n", acls)
    assert.matches("render%s+ADMINISTER_QUEUE\n", acls)
  end)

  it("list the nodes", function()
    local nodes = hadoop.run(cluster, "yarn node", { "-list" })
    assert.matches("Total Nodes:1", nodes)
    assert.matches(cluster.agents[1].id .. "%s+RUNNING", nodes)
  end)

  it("describe a queue #full", function()
    local status = hadoop.run(cluster, "yarn queue", { "-status", "denoise" })
    assert.matches("State : STOPPED", status)
    assert.matches("Capacity : 90.00?%%", status)
  end)

  it("list, move and kill a job #full", function()
    local id = cluster:detach({ "--queue", "render", "--", "sleep", "600", user = "rosa" })
    assert.matches(
      id .. "%s+sleep%s+HEDDLE%s+rosa",
      hadoop.run(cluster, "yarn application", { "-list" })
    )
    hadoop.run(cluster, "yarn application", { "-movetoqueue", id, "-queue", "simulate" })
    assert.equal("root.production.simulate", cluster:app(id).queue)
    hadoop.run(cluster, "yarn application", { "-kill", id })
    assert.equal("KILLED", cluster:app(id).state)
  end)

  it("refresh the queues, and hear why a bad file is refused", function()
    local original = files.read(STUDIO, 1)
    cluster.conf:write("capacity-scheduler.xml", (original:gsub(">60<", ">70<")))
    local refused = hadoop.try(cluster, "yarn rmadmin", { "-refreshQueues" })
    assert.not_equal(0, refused.status)
    assert.matches("Failed to re%-init queues : .*Illegal capacity sum of 1.1", refused:output())

    cluster.conf:write(
      "capacity-scheduler.xml",
      (original:gsub(">60<", ">70<"):gsub(">40<", ">30<"))
    )
    hadoop.run(cluster, "yarn rmadmin", { "-refreshQueues" })
    assert.equal(70, cluster:eval("cluster.queues.production.capacity"))
  end)
end)

describe("the league's queues", function()
  if not files.exists(LEAGUE) then
    pending("need " .. LEAGUE)
    return
  end

  it("look to Hadoop's tools as they do under YARN", function()
    local cluster = live.cluster({ queue_file = LEAGUE })
    finally(function()
      cluster:stop()
    end)
    hadoop.configure(cluster)
    assert.same({
      "Spurs running 60",
      "  Duncan running 50",
      "  Parker running 50",
      "Heat running 40",
      "  James stopped 90",
      "  Wade stopped 10",
    }, listed_queues(cluster))
    local acls = hadoop.run(cluster, "mapred queue", { "-showacls", user = "tim" })
    assert.matches("Duncan%s+ADMINISTER_QUEUE,SUBMIT_APPLICATIONS\n", acls)
    assert.matches("James%s+ADMINISTER_QUEUE\n", acls)
  end)
end)

local json = require("heddle.util.json")
local process = require("spec.support.process")

local ONE_JOB = "1 0 0 60 1 -1 -1 1 60 -1 1 1 1 1 1 1 -1 -1\n"
local QUEUE = "-Dyarn.scheduler.capacity.root."
local LABELLED = {
  "-Dyarn.node-labels.enabled=true",
  QUEUE .. "accessible-node-labels.work.capacity=100",
  QUEUE .. "default.accessible-node-labels.work.capacity=100",
}

describe("the nodes of heddle sim", function()
  local folder

  local function try(...)
    return process.run({ process.HEDDLE, "sim", "--json", ... })
  end

  local function simulate(...)
    local result = try(...)
    assert.equal(0, result.status, result.stderr)
    local run = json.decode(result.stdout)[1]
    return run, table.concat(run.remarks, "\n")
  end

  local function topology(...)
    return "--topology=" .. folder:write("nodes.json", json.encode({ rack = "r", nodes = { ... } }))
  end

  local function trace(job, task)
    task["container.duration.ms"], job["job.start.ms"], job["job.tasks"] = 1000, 0, { task }
    return folder:write("jobs.json", json.encode(job))
  end

  before_each(function()
    folder = process.directory()
  end)

  after_each(function()
    folder:remove()
  end)

  it("have the sizes of a topology, whatever the workload is", function()
    local nodes = topology({ node = "big", ["memory-mb"] = "65536" }, { node = "plain" })
    for _, workload in ipairs({ trace({}, {}), folder:write("log.swf", ONE_JOB) }) do
      local run = simulate(workload, nodes)
      assert.same({ 2, 65536 + 10240, 0 }, { run.nodes, run.memory, run.stuck })
    end
  end)

  it("have a topology's vcores and other resources, which tasks may ask for", function()
    local function span(node, task)
      node.node, task.count = "a", 4
      return simulate(
        trace({}, task),
        topology(node),
        "-Dyarn.resource-types=gpu",
        "-Dyarn.scheduler.capacity.resource-calculator=DominantResourceCalculator"
      ).span
    end
    assert.equal(4, span({ vcores = 2 }, {}))
    assert.equal(2, span({ gpu = 2 }, { ["container.gpu"] = 1 }))
  end)

  it("have a topology's labels, which jobs may ask for or borrow", function()
    local function finishes(job, labels)
      local nodes = topology({ node = "a", labels = labels }, { node = "b", ["memory-mb"] = 1024 })
      local run = simulate(trace(job, {}), nodes, unpack(LABELLED))
      return run.stuck + run.refused == 0
    end
    assert.is_true(finishes({ ["job.label.expression"] = "work" }, "work"))
    assert.is_false(finishes({}, "work(exclusive=true)"))
    assert.is_true(finishes({}, "work(exclusive=false)"))
    local refused = try(trace({}, {}), topology({ node = "a", labels = "work,ssd" }))
    assert.matches("nodes.json:1: labels must be one label", refused.stderr)
  end)

  it("come with a remark on all that the files have and is not used", function()
    local _, remarks = simulate(
      trace({ ["job.prio"] = 1 }, { ["container.request.delay"] = 5, ["container.host"] = "a" }),
      topology({ node = "a", fpga = 1 }, { node = "a" })
    )
    assert.matches(
      "ignored: container.host, container.request.delay, fpga, job.prio\n",
      remarks,
      1,
      true
    )
    assert.matches("listed twice, such as a,", remarks)
    local plain = trace({ ["job.end.ms"] = 9 }, { ["container.execution.type"] = "GUARANTEED" })
    assert.equal("", (select(2, simulate(plain))))
  end)

  it("can be given the default label of a queue, as the report advises", function()
    local function run(...)
      local default = QUEUE .. "default.default-node-label-expression=work"
      local arguments = { folder:write("log.swf", ONE_JOB), "--nodes=4", default, ... }
      return unpack(table.move(LABELLED, 1, #LABELLED, #arguments + 1, arguments))
    end
    local without, remarks = simulate(run())
    assert.equal(1, without.stuck)
    assert.matches("the label work, which no node has; add --node-label work", remarks, 1, true)
    for _, labels in ipairs({
      { "--node-label=work" },
      { "--node-label=x=3", "--node-label=work=1" },
    }) do
      local with = simulate(run(unpack(labels)))
      assert.same({ 0, 4 }, { with.stuck, with.nodes })
    end
    for _, first in ipairs({ "--node-label=x=4", "--node-label=x" }) do
      assert.matches(
        "too few nodes are left for %S+ work",
        try(run(first, "--node-label=work")).stderr
      )
    end
  end)
end)

local process = require("spec.support.process")
local refusal = require("heddle.util.refusal")
local workloads = require("heddle.sim.workloads")

local function job(fields, task_fields)
  local template = '{"job.start.ms": 0, "job.tasks": [{"container.duration.ms": 500, %s}], %s}\n'
  return template:format(task_fields or "", fields or "")
end

describe("an SLS trace", function()
  local folder

  local function read(source)
    return workloads.read(folder:write("trace.json", source))
  end

  -- The mistake goes on the second line, after a good job.
  local function assert_refused(expected, mistake)
    local ok, problem = refusal.catch(read, job() .. mistake)
    assert.is_false(ok)
    assert.matches("trace.json:2: " .. expected, problem.message)
  end

  before_each(function()
    folder = process.directory()
  end)

  after_each(function()
    folder:remove()
  end)

  it("gives the same jobs however it was typed", function()
    local clean = read(job('"job.user": "ann"', '"count": 2, "container.type": "reduce"'))
    local typed =
      job('"job.user": " ann ", "job.queue.name": ""', '"count": "2", "container.type": "Reduce"')
    assert.same(clean, read("\239\187\191// Monday\r\n" .. typed .. "/* the end */"))
    assert.same({ 2, 2 }, { clean.jobs[1].tasks[1].count, clean.jobs[1].tasks[1].stage })
  end)

  it("may be joined from files that each have a byte order mark", function()
    assert.equal(2, #read(("\239\187\191" .. job()):rep(2)).jobs)
  end)

  it("is refused where a number is not one that the simulator can use", function()
    assert_refused("task 1: count must be a whole number .* not '1.5'", job("", '"count": 1.5'))
    assert_refused("task 1: count must be .* not 'nan'", job("", '"count": "nan"'))
    assert_refused("task 1: container.vcores must be", job("", '"container.vcores": 1e10'))
    assert_refused("am.memory%-mb must be .* not '2g'", job('"am.memory-mb": "2g"'))
    assert_refused("job.start.ms must be .* not 'inf'", job('"job.start.ms": "inf"'))
    assert_refused("real number overflow at line 2 near '1e999'", job('"job.start.ms": 1e999'))
    assert_refused("expected a name in double quotes", job('"am.memory-mb": 2,048'))
    assert_refused(
      "task 1: container.end.ms is before container.start.ms",
      '{"job.tasks": [{"container.start.ms": 2, "container.end.ms": 1}]}'
    )
  end)

  it("is refused, and not cut down, where it is larger than a cluster may be", function()
    assert_refused("num.nodes must be .* to 1000000,", '{"num.nodes": 1000001}')
    assert_refused("job.count may bring a trace to at most 1000000", job('"job.count": 1000000'))
  end)

  it("is refused where it has the wrong shape", function()
    assert_refused("expected an object; .* no list around them", "[" .. job() .. "]")
    assert_refused("this is neither a job", '{"jobs": []}')
    assert_refused("job.tasks must be a list", '{"job.tasks": {"count": 1}}')
    assert_refused("item 1 of job.tasks must be an object", '{"job.tasks": [null, {}]}')
    assert_refused("item 1 of nodes must be an object", '{"rack": "r", "nodes": ["a"]}')
    assert_refused("each of nodes needs a name in node", '{"rack": "r", "nodes": [{"name": "a"}]}')
    assert_refused("job.user must be a name, not a list", job('"job.user": ["ann"]'))
  end)
end)

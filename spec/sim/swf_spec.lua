local process = require("spec.support.process")
local refusal = require("heddle.util.refusal")
local workloads = require("heddle.sim.workloads")

local function job(submit, run_time, processors)
  return ("1 %s -1 %s %s -1 -1 -1 -1 -1 1 1 1 -1 1 -1 -1 -1\n"):format(submit, run_time, processors)
end

local JOB = job(0, 100, 4)

describe("an SWF log", function()
  local folder

  local function read(source)
    return workloads.read(folder:write("log.swf", source))
  end

  local function complaint(source)
    local ok, problem = refusal.catch(read, source)
    assert.is_false(ok)
    return problem.message
  end

  before_each(function()
    folder = process.directory()
  end)

  after_each(function()
    folder:remove()
  end)

  it("gives the same cluster however its header was typed", function()
    for _, header in ipairs({
      "; MaxNodes: 2\n; MaxProcs: 8\n",
      ";maxnodes:2\r;MAXPROCS : 8\r",
      ";; Max Nodes = 2\n; max_procs: 8\n",
      ";\194\160MaxNodes:\194\1602\n; MaxProcs: 8\n",
      "; MaxNodes: 2 (1 for batch)\n; MaxProcs: 8, all alike\n; Note: MaxProcs: 9\n",
    }) do
      assert.same({ { count = 2, processors = 4 } }, read(header .. JOB).nodes)
    end
  end)

  it("gives the same jobs when it was copied from a web page", function()
    assert.same(read(JOB), read((JOB:gsub(" ", "\194\160"))))
  end)

  it("is refused if only the start of a number in its header could be read", function()
    for _, number in ipairs({ "1,024", "1.024", "1 024", "4k" }) do
      local expected = "log.swf:2: MaxProcs must be plain digits, and at most 16000000, not '%s'"
      assert.matches(expected:format(number), complaint(";\n; MaxProcs: " .. number), 1, true)
    end
  end)

  it("is refused where it goes beyond the simulator", function()
    assert.matches("log.swf:1: MaxNodes .* at most 1000000,", complaint("; MaxNodes: 1000001"))
    assert.matches("log.swf:1: UnixStartTime must", complaint("; UnixStartTime: 1700000000000"))
    assert.matches("log.swf:2: times are in seconds", complaint(JOB .. job(1700000000000, 1, 1)))
    assert.matches("log.swf:1: times are in seconds", complaint(job(0, "1e15", 1)))
    assert.matches("log.swf:1: .* at most 10000000 processors", complaint(job(0, 1, "1e8")))
    assert.matches("log.swf:1: 'nan' is not a number", complaint(job(0, "nan", 1)))
    assert.matches("log.swf:1: '1,5' is not a number", complaint(job(0, "1,5", 1)))
  end)

  it("has its run times rounded to milliseconds", function()
    local jobs = read(job(0, "0.00001", 1) .. job(0, "1.2346", 1)).jobs
    assert.same({ 0, 1.235 }, { jobs[1].tasks[1].seconds, jobs[2].tasks[1].seconds })
  end)

  it("gets no more nodes than a cluster may have", function()
    assert.equal(1000000, read(job(0, 100, 10000000):rep(3)).nodes[1].count)
  end)
end)

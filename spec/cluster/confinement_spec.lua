local files = require("heddle.util.files")
local live = require("spec.support.live")
local process = require("spec.support.process")

local STRICT = "yarn.nodemanager.linux-container-executor.cgroups.strict-resource-usage"

local function hog(megabytes, afterwards)
  return ("$x = 'x'; $x x= %d * 2**20; %s"):format(megabytes, afterwards)
end

describe("an idle agent", function()
  it("stays under 15 MB resident, after work too #unsanitized", function()
    local cluster = live.cluster()
    finally(function()
      cluster:stop()
    end)
    cluster:heddle({ "run", "-n", "50", "--", "echo", "output" })
    local status = files.read(("/proc/%d/status"):format(cluster.agents[1].pid), 1)
    assert.is_true(tonumber(status:match("VmRSS:%s*(%d+) kB")) < 15000, status)
  end)
end)

for _, cgroups in ipairs({ "own", "off" }) do
  describe("limits, with heddle.agent.cgroups=" .. cgroups, function()
    local cluster, has_cgroups

    local function start(site)
      site["heddle.agent.cgroups"], site["yarn.scheduler.minimum-allocation-mb"] = cgroups, 64
      cluster = live.cluster({ site = site })
      has_cgroups = not cluster.agents[1].stderr:find("watching")
      if cgroups == "own" and not has_cgroups then
        pending("this process may not make cgroups")
      end
    end

    after_each(function()
      cluster:stop()
    end)

    it("kill a container that takes too much memory, all of it, and give the numbers", function()
      start({})
      local script = 'echo begun; (perl -e "$0" &); sleep 600'
      local result =
        cluster:try({ "run", "--memory", "64", "--", "sh", "-c", script, hog(200, "sleep 600") })
      assert.same({ 1, "begun\n" }, { result.status, result.stdout })
      assert.matches(
        "ran out of memory: it was using %d+ MB, and its limit is 64 MB",
        result.stderr
      )
      assert.equal(-104, cluster:eval("cluster.finished[1].exit_code"))
    end)

    it("do not count twice the memory that processes share", function()
      start({})
      local script = hog(40, "fork; fork; select undef, undef, undef, 1.2; 1 while wait > 0")
      cluster:heddle({ "run", "--memory", "128", "--", "perl", "-e", script })
    end)

    it("kill a container that has too many processes", function()
      start({ ["heddle.agent.max-processes"] = 20 })
      local script = "for each in $(seq 40); do sleep 600 & done; wait"
      assert.matches("limit .- 20", cluster:refused({ "run", "--", "sh", "-c", script }))
    end)

    it("hold a container to its processors, if they are strict", function()
      start({ [STRICT] = true, ["yarn.nodemanager.resource.cpu-vcores"] = 100 })
      local script = "echo $CONTAINER_ID; while :; do :; done"
      local job = cluster:start({ "run", "--", "sh", "-c", script })
      if not has_cgroups then
        return assert.matches(
          "used [%d.]+ processors for 10 seconds, and its limit",
          job:wait().stderr
        )
      end
      local own = ("*/heddle-%s/cpu.stat"):format(job:wait_for("(container_%S+)\n"))
      local search = { "find", "/sys/fs/cgroup", "-path", own, "-exec", "cat", "{}", "+" }
      cluster:wait_until(function()
        return process.run(search).stdout:find("nr_throttled [1-9]")
      end)
    end)

    it("leave no process or file even if the supervisor is killed", function()
      start({})
      local script = "(setsid sleep 600 & echo stray $!); echo $PPID $PWD.; sleep 600"
      local job = cluster:start({ "run", "--", "sh", "-c", script })
      local directory = job:wait_for("%d+ (/.*)%.")
      process.run({ "kill", "-9", job.stdout:match("(%d+) /") })
      assert.matches("its supervisor was killed", job:wait().stderr)
      assert.is_false(files.exists(directory))
      cluster:wait_until(function()
        return not process.is_alive(job.stdout:match("stray (%d+)"))
      end)
      local name = "heddle-" .. directory:match("[^/]*$")
      assert.equal("", process.run({ "find", "/sys/fs/cgroup", "-name", name }).stdout)
    end)
  end)
end

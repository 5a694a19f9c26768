local flood = require("spec.support.flood")
local json = require("heddle.util.json")
local process = require("spec.support.process")
local trial = require("spec.limits.trial")

local KB, MB = trial.KB, trial.MB

local function run(fields, user)
  return trial.call("run", flood.job(fields), user)
end

local function refused(fields, user)
  return trial.refused("run", flood.job(fields), user)
end

-- Each is different, since equal ones are kept once.
local function large_job(index)
  local job = json.encode(flood.job({ argv = { "true", "COMMAND" }, environment = { "A=VALUE" } }))
  local command = ("%08d"):format(index) .. ("x"):rep(MB - 16)
  return (job:gsub("%u%u+", { COMMAND = command, VALUE = ("x"):rep(127 * KB) }))
end

describe("the limit on", function()
  after_each(trial.finish)

  -- Submitting them all would take a quarter of an hour, so most are put straight into the store.
  it("applications", function()
    local cluster = trial.start({ queues = trial.queues({ ["maximum-applications"] = 2000000 }) })
    assert(run({}))
    cluster.manager:signal("sigterm"):wait()
    local state = cluster.conf.path .. "/state"
    local copying =
      process.start({ process.HEDDLE, "lua", "spec/limits/copy_job.lua", state, "990000" })
    assert.equal(0, copying:wait(trial.PATIENCE_SECONDS).status, copying.stderr)
    flood.start_manager(cluster)

    local taken, refusal = flood.post(cluster, 10000, function(index)
      return "run", flood.job(), "user" .. index % 100
    end)
    assert.equal(10000, taken, refusal)
    trial.survive(function()
      assert.matches("at most 1000000 applications", refused({}))
      assert.equal(1, assert(trial.call("app", { app = "1000000" })).pending)
    end)
  end)

  it("names and tags", function()
    trial.start()
    local longest = ("n"):rep(4096)
    local tags = trial.list(100, function(index)
      return ("%04d"):format(index):rep(1024)
    end)
    local user = ("u"):rep(255)
    local job = assert(run({ name = longest, tags = tags }, user))
    trial.survive(function()
      local app = assert(trial.call("app", { app = job.id }))
      assert.same({ longest, tags, user }, { app.name, app.tags, app.user })
      assert.matches("at most 4096 bytes", refused({ name = longest .. "n" }))
      assert.matches("at most 4096 bytes", refused({ tags = { longest .. "n" } }))
      assert.matches("at most 100 tags", refused({ tags = { "more", unpack(tags) } }))
      assert.matches("at most 255 bytes", refused({}, user .. "u"))
    end)
  end)

  it("a job's command, variables and files", function()
    local cluster = trial.start()
    local source = cluster.conf:write("part", "")
    local function files(count)
      return trial.list(count, function(index)
        local file = { scheme = "file", path = source, size = 0, timestamp = 0, content = "" }
        file.name = "part" .. index
        return file
      end)
    end
    -- The kernel takes no one argument of over 128 KB.
    local argv = trial.list(16, function()
      return ("x"):rep(64 * KB - 1)
    end)
    local script = 'test $# = 15 -a ${#A} = 65534 -a "$(ls -d part* | wc -l)" = 1000'
    argv[1] = argv[1]:sub(#"sh -c  " + #script)
    argv = { "sh", "-c", script, unpack(argv) }
    local variables = { "A=" .. ("x"):rep(64 * KB - 2), "B=" .. ("x"):rep(64 * KB - 2) }
    assert.equal(MB, #table.concat(argv, " "))
    local job = assert(run({ argv = argv, environment = variables, files = files(1000) }))
    trial.survive(function()
      assert.matches("at most 1024 KB", refused({ argv = { ("x"):rep(MB + 1) } }))
      assert.matches(
        "at most 128 KB",
        refused({ environment = { variables[1] .. "x", variables[2] } })
      )
      assert.matches("at most 1000 files", refused({ files = files(1001) }))
    end)
    cluster:start_agent()
    assert.equal("SUCCEEDED", cluster:wait_for_app(job.id, { progress = 1 }).final_status)
  end)

  it("a job's tasks", function()
    local cluster = trial.start({ site = { ["yarn.nodemanager.resource.memory-mb"] = 65536 } })
    cluster:start_agent({ ["yarn.nodemanager.resource.cpu-vcores"] = 64 })
    local last_waits = 'test "$HEDDLE_TASK" != 100000 || exec sleep 3600'
    local job = assert(run({ count = 100000, argv = { "sh", "-c", last_waits } }))
    trial.wait_until(function()
      return cluster:app(job.id).progress > 0.999985
    end)
    trial.survive(function()
      assert.matches("from 1 to 100000 tasks", refused({ count = 100001 }))
      local app = cluster:app(job.id)
      assert.same({ 1, 0 }, { app.containers, app.pending })
      local news = assert(trial.call("follow", { app = job.id, seen = 199000, wait_ms = 0 }))
      assert.equal(999, #news.events)
    end)
  end)

  it("submissions of a user and of all", function()
    local cluster, sent = trial.start(), 0
    local jobs, refusal = flood.post(cluster, 1000, function(index)
      return "run", large_job(index), "ann"
    end, { connections = 1 })
    assert.equal(227, jobs, refusal)

    local function submit(user)
      sent = sent + 1
      return flood.submit(cluster, user, 1, function()
        return sent .. ("x"):rep(16 * MB - KB)
      end)
    end
    for index = 0, 7 * 16 - 1 do
      assert.same({ 1 }, { submit("user" .. index % 7) })
    end
    trial.survive(function()
      assert.matches("for ann, .* allows 256", trial.refused("run", large_job(0), "ann"))
      assert.matches("for user1, .* allows 256", select(2, submit("user1")))
      assert.matches("for all users, .* allows 2048", select(2, submit("bob")))
      assert(run({}, "ann"))
    end)
  end)

  it("finished applications", function()
    local cluster = trial.start()
    local tags = trial.list(100, function()
      return ("t"):rep(4096)
    end)
    local job = json.encode(flood.job({ tags = tags, queue = "none" }))
    for _ = 1, 400 do
      assert.matches("unknown queue", trial.refused("run", job))
    end
    trial.survive(function()
      assert.equal("FAILED", cluster:app("75").state)
      assert.matches("doesn't exist", trial.refused("app", { app = "73" }))
    end)
  end)
end)

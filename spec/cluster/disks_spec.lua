local files = require("heddle.util.files")
local live = require("spec.support.live")
local mounts = require("spec.support.mounts")
local process = require("spec.support.process")
local text = require("heddle.util.text")

local CHECKER = "yarn.nodemanager.disk-health-checker."

describe("an agent's disks", function()
  local cluster, disks

  local function start(count, settings, make_first)
    cluster, disks, settings = live.cluster({ agents = 0 }), {}, settings or {}
    for index = 1, count do
      local make = index == 1 and make_first or mounts.tmpfs
      disks[index] = make(cluster.conf.path .. "/disk" .. index)
      if not disks[index] then
        return false
      end
    end
    settings[CHECKER .. "interval-ms"] = settings[CHECKER .. "interval-ms"] or 50
    settings["yarn.nodemanager.local-dirs"] = table.concat(disks, "/local, ") .. "/local"
    return cluster:start_agent(settings)
  end

  local function column(field)
    local values = {}
    for index, disk in ipairs(cluster:wait_for_node({}).disks) do
      values[index] = disk[field]
    end
    return table.concat(values, " ")
  end

  local function wait_for(field, expected)
    process.wait_until(function()
      return column(field) == expected
    end, function()
      return column(field)
    end)
  end

  local function local_dirs(...)
    local arguments = { "run", ... }
    table.move({ "--", "printenv", "LOCAL_DIRS" }, 1, 3, #arguments + 1, arguments)
    return cluster:heddle(arguments)
  end

  local function with_mounts(name, spec)
    (mounts.are_allowed() and it or pending)(name, spec)
  end

  after_each(function()
    mounts.unmount_all()
    cluster:stop()
  end)

  it("count as one when they are directories on one device", function()
    cluster = live.cluster({ site = { ["yarn.nodemanager.local-dirs"] = "a/, b,file://c," } })
    wait_for("path", cluster.conf.path .. "/a")
    assert.matches("^[^,]*/a/container_[^,]*$", local_dirs("--env", "HEDDLE_DISKS=all"))
    assert.matches(
      "positive number, or all",
      cluster:refused({ "run", "--env", "HEDDLE_DISKS=0", "--", "true" })
    )
  end)

  with_mounts("take ten containers two to each of five, which all restarts remember", function()
    start(5)
    local id =
      cluster:detach({ "-n", "10", "--", "sh", "-c", "echo $LOCAL_DIRS $LOG_DIRS; sleep 600" })
    cluster:wait_until(function()
      return select(2, cluster:heddle({ "logs", id }):gsub("/logs/", "")) == 10
    end)
    cluster:restart_manager()
    cluster.agents[1]:crash()
    cluster:replace_agent(1)
    wait_for("containers", "2 2 2 2 2")
    for index, each in ipairs(cluster:json({ "logs", id })) do
      local expected = ("%s/%s %s/logs/%s\n"):format(
        each.disk,
        each.container,
        each.disk,
        each.container
      )
      assert.equal(expected, each.stdout)
      assert.equal(each.disk, cluster:eval(("cluster.containers[%d].disk"):format(index)))
      assert.matches(each.disk, cluster:heddle({ "why", each.container }), 1, true)
    end
    assert.matches(
      "RUNNING +" .. disks[5]:gsub("%p", "%%%0"),
      cluster:heddle({ "app", "containers", id })
    )
  end)

  with_mounts("are given to a job as HEDDLE_DISKS asks, and are left clean", function()
    start(3)
    assert.equal(2, #text.split(local_dirs("--env", "HEDDLE_DISKS=2"), ","))
    local script = "IFS=,; for each in $LOCAL_DIRS; do touch $each/mark && echo ok; done"
    assert.equal(
      "ok\nok\nok\n",
      cluster:heddle({ "run", "--env", "HEDDLE_DISKS=all", "--", "sh", "-c", script })
    )
    for _, disk in ipairs(disks) do
      assert.same({ "logs" }, files.list(disk .. "/local"))
    end
  end)

  with_mounts("are not touched for another disk's container #unsanitized", function()
    local agent = start(4, { [CHECKER .. "interval-ms"] = 3600000 })
    local trace = cluster.conf.path .. "/trace"
    local strace = process.start({ "strace", "-f", "-y", "-s", "0", "-o", trace, "-p", agent.pid })
    strace:wait_for("attached")
    local input = cluster.conf:write("input", "warp\n")
    local script = "mkdir -p a/b; cp input a/b; cat input >&2; echo $LOCAL_DIRS"
    local own = cluster:heddle({ "run", "--file", input, "--", "sh", "-c", script }):match("disk%d")
    strace:signal("sigterm"):wait()
    local calls, touched = files.read(trace, 100), {}
    for disk in calls:gmatch("/(disk%d)/local") do
      touched[disk] = true
    end
    assert.same({ [own] = true }, touched)
    for _, step in ipairs({ "mkdir%(", "linkat%(", "pread64%([^\n]*/stdout", "unlinkat%(" }) do
      assert.matches(step .. "[^\n]*" .. (step:find("pread") and "" or own), calls)
    end
  end)

  with_mounts("get no work while full, read-only or gone, and come back", function()
    start(4)
    mounts.remount(disks[2], "ro")
    wait_for("state", "good read-only good good")
    local bystander = cluster:detach({ "-n", "3", "--", "sleep", "600" })
    wait_for("containers", "1 0 1 1")
    process.run({ "dd", "if=/dev/zero", "of=" .. disks[1] .. "/filler", "bs=1M" })
    mounts.unmount(disks[3])
    wait_for("state", "full read-only vanished good")
    assert.same({}, files.list(disks[3]))
    assert.equal(3, select(2, local_dirs("-n", "3"):gsub("/disk4/", "")))
    assert.equal(3, cluster:app(bystander).containers)

    process.run({ "mv", disks[4] .. "/local", disks[4] .. "/elsewhere" })
    assert.matches("4 of 4 disks are bad", cluster:wait_for_node({ state = "UNHEALTHY" }).health)
    cluster:heddle({ "app", "kill", bystander })

    os.remove(disks[1] .. "/filler")
    mounts.remount(disks[2], "rw")
    mounts.tmpfs(disks[3])
    files.make_directory(disks[4] .. "/local")
    wait_for("state", "good good good good")
    assert.equal(4, #text.split(local_dirs("--env", "HEDDLE_DISKS=all"), ","))
  end)

  with_mounts("cost a task nothing if one fails between checks", function()
    start(2, { [CHECKER .. "interval-ms"] = 3600000 })
    mounts.remount(disks[1], "ro")
    assert.equal(4, select(2, local_dirs("-n", "4"):gsub("/disk2/", "")))
    wait_for("state", "read-only good")
  end)

  with_mounts("hold up nothing else when one hangs", function()
    if not start(2, { ["heddle.agent.disk-timeout-ms"] = 1500 }, mounts.ext4) then
      return pending("there are no loop devices")
    end
    mounts.freeze(disks[1], true)
    wait_for("state", "hung good")
    assert.equal(4, select(2, local_dirs("-n", "4"):gsub("/disk2/", "")))
    mounts.freeze(disks[1], false)
    wait_for("state", "good good")
  end)

  with_mounts("keep logs in the log directory on the same disk, until they are old", function()
    cluster = live.cluster({ agents = 0 })
    local first, second =
      mounts.tmpfs(cluster.conf.path .. "/1"), mounts.tmpfs(cluster.conf.path .. "/2")
    cluster:start_agent({
      ["yarn.nodemanager.local-dirs"] = "1/work,2/work",
      ["yarn.nodemanager.log-dirs"] = "2/log,1/log",
      ["yarn.nodemanager.log.retain-seconds"] = 2,
    })
    local script = 'stat -c %d "$LOCAL_DIRS" "$LOG_DIRS" | uniq | wc -l'
    assert.equal("1\n1\n", cluster:heddle({ "run", "-n", "2", "--", "sh", "-c", script }))
    cluster:wait_until(function()
      return #files.list(first .. "/log") + #files.list(second .. "/log") == 0
    end)
  end)
end)

local files = require("heddle.util.files")
local live = require("spec.support.live")
local process = require("spec.support.process")
local uv = require("luv")

describe("heddle run", function()
  local cluster, shared

  local function script(options, source)
    local arguments = { "run", unpack(options) }
    arguments.user, arguments.cwd = options.user, options.cwd
    return cluster:try(
      table.move({ "--", "sh", "-c", source, shared }, 1, 5, #arguments + 1, arguments)
    )
  end

  local function gate(name)
    return ("until [ -e %s/%s ]; do sleep 0.02; done"):format(shared, name)
  end

  setup(function()
    cluster = live.cluster({ agents = 2 })
    shared = cluster:shared_directory()
  end)

  teardown(function()
    cluster:stop()
  end)

  it("ends a task at its time limit, also after a restart", function()
    local run =
      cluster:start({ "run", "--time", "2s", "--", "sh", "-c", "echo $$; exec sleep 600" })
    local pid = run:wait_for("(%d+)\n")
    cluster:restart_manager()
    assert.matches("task 1 failed: it ran past its time limit of 2s", run:wait().stderr)
    cluster:wait_until(function()
      return not process.is_alive(pid)
    end)
    assert.equal(
      5400,
      cluster:json({ "run", "--detach", "--time", "1:30:00", "--", "true" }).time_limit
    )
  end)

  it("does not hold the manager's absence against a task that ended in time", function()
    local source = "echo >$0/begun; " .. gate("in_time")
    local id = cluster:detach({ "--time", "2s", "--", "sh", "-c", source, shared })
    local due = uv.hrtime() + 2.2e9
    cluster:wait_until(function()
      return files.exists(shared .. "/begun")
    end)
    cluster.manager:crash()
    files.write(shared .. "/in_time", "")
    for _, agent in ipairs(cluster.agents) do
      agent:signal("sigstop")
    end
    cluster:start_manager()
    cluster:wait_until(function()
      return uv.hrtime() > due + 1e9 -- A tick has passed since.
    end)
    for _, agent in ipairs(cluster.agents) do
      agent:signal("sigcont")
    end
    cluster:wait_for_app(id, { final_status = "SUCCEEDED" })
  end)

  it("retries a task so many times, and shows each try", function()
    local source = 'echo try; echo >>"$0/tries"; [ $(wc -l <"$0/tries") -ge 4 ] || exit 3'
    local result = script({ "--retries", "1" }, source)
    assert.same({ 3, "try\ntry\n" }, { result.status, result.stdout })
    assert.matches("task 1 will run again: it exited with status 3", result.stderr)
    result = script({ "--retries", "5" }, source)
    assert.same({ 0, "try\ntry\n" }, { result.status, result.stdout })
  end)

  it("runs no more tasks at once than it may, across a restart", function()
    local source = gate("few") .. "; mkdir $0/a$HEDDLE_TASK"
    local id = cluster:detach({ "-n", "5", "--max-running", "2", "--", "sh", "-c", source, shared })
    cluster:wait_for_app(id, { containers = 2, pending = 0 })
    cluster:restart_manager()
    cluster:wait_for_app(id, { containers = 2, pending = 0 })
    assert.matches("3 more of its tasks wait their turn", cluster:heddle({ "why", id }))
    files.write(shared .. "/few", "")
    cluster:wait_for_app(id, { final_status = "SUCCEEDED" })
    assert.is_true(files.exists(shared .. "/a5"))
  end)

  it("runs after others have succeeded, and fails down the chain if one does not", function()
    local good = cluster:detach({ "--", "sh", "-c", gate("chain") })
    local bad = cluster:detach({ "--after", good, "--", "false" })
    local never = cluster:detach({ "--after", good .. "," .. bad, "--", "true" })
    local last = cluster:detach({ "--after", never, "--", "true" })
    cluster:restart_manager()
    assert.matches("it runs after " .. good .. " and 1 more", cluster:heddle({ "why", never }))
    files.write(shared .. "/chain", "")
    assert.matches(
      never .. ", which has ended as FAILED",
      cluster:wait_for_app(last, { state = "FAILED" }).diagnostics
    )
    assert.same({ 1 }, { cluster:app(bad).exit_code, cluster:app(never).launched })
    assert.equal(0, script({ "--after", good }, "true").status)
    assert.matches(bad .. ", which has ended as FAILED", script({ "--after", bad }, "true").stderr)
    assert.matches(
      "'999', which the manager does not know",
      script({ "--after", "999" }, "true").stderr
    )
  end)

  it("runs in a directory, and writes to files, whatever their names", function()
    local directory = shared .. "/it's $(here) 100%"
    files.make_directory(directory)
    uv.fs_chmod(directory, tonumber("777", 8))
    local options = { "--chdir", directory, "--output", "out-%t.%%", "-n", "2" }
    for _ = 1, 2 do
      assert.equal("", script(options, "pwd; echo error >&2"):output())
    end
    assert.equal(directory .. "\nerror\n", files.read(directory .. "/out-2.%", 1))
    assert.equal(
      0,
      script({ "--chdir", directory, "--output", "all", "-n", "2" }, "echo line").status
    )
    assert.equal("line\nline\n", files.read(directory .. "/all", 1))
    local absent = script({ "--chdir", "/no/such" }, "true")
    assert.same({ 126, "heddle: cannot enter /no/such\n" }, { absent.status, absent.stderr })
  end)

  it("opens those paths only as the job's user", function()
    if not process.IS_ROOT then
      return pending("it takes root to run a job as another user")
    end
    local private = cluster.conf:write("private", "kept")
    local result = script({ "--output", private, user = "nobody" }, "echo lost")
    assert.matches("Permission denied", result.stderr)
    assert.equal("kept", files.read(private, 1))
  end)

  it("sends a program along that is named by a relative path, or says what to do", function()
    cluster.conf:write("tools/train.sh", "#!/bin/sh\necho trained $1\n")
    local function run(program)
      return cluster:try({ "run", "--", program, "well", cwd = cluster.conf.path .. "/tools" })
    end
    assert.equal("trained well\n", run("./train.sh"):output())
    assert.equal("trained well\n", run("../tools/train.sh"):output())
    assert.matches("run it as ./train.sh", run("train.sh").stderr)
    assert.matches("is not a file here.*%-%-file.*%-%-chdir", run("./absent.sh").stderr)
  end)

  it("tells a gang's tasks their peers, and ends them all when one fails", function()
    local peers = script({ "--gang", "-n", "12" }, "echo $HEDDLE_PEERS").stdout
    local host = cluster.agents[1].id:match("^(.*):")
    assert.equal(12, select(2, peers:gsub((host:gsub("%p", "%%%0") .. ","):rep(11), "")))

    local result = script({ "--gang", "-n", "3" }, "[ $HEDDLE_TASK = 2 ] && exit 5; exec sleep 600")
    assert.equal(5, result.status)
    assert.matches("task 2 exited with status 5; the rest of its gang was stopped", result.stderr)

    local source = "[ $HEDDLE_TASK = 2 ] && exit 5; " .. gate("survivor")
    local id = cluster:detach({ "--gang", "--keep-going", "-n", "2", "--", "sh", "-c", source })
    cluster:wait_for_app(id, { progress = 0.5, state = "RUNNING", containers = 1 })
    files.write(shared .. "/survivor", "")
    cluster:wait_for_app(id, { exit_code = 5 })
  end)

  it("retries a gang as a whole", function()
    local source = [[
      echo >>"$0/gang$HEDDLE_TASK"
      [ $(wc -l <"$0/gang$HEDDLE_TASK") = 2 ] && exit 0
      [ $HEDDLE_TASK = 1 ] || exec sleep 600
      until [ -e "$0/gang2" -a -e "$0/gang3" ]; do sleep 0.02; done; exit 1]]
    local result = script({ "--gang", "-n", "3", "--retries", "1" }, source)
    assert.equal(0, result.status, result.stderr)
    assert.matches("task 3 will run again: its gang starts again", result.stderr)
  end)

  it("refuses bad values by name", function()
    for complaint, options in pairs({
      ["--time: '1:30' is not a time"] = { "--time", "1:30" },
      ["--time: '0' is not a time"] = { "--time", "0" },
      ["--retries: 'few'"] = { "--retries", "few" },
      ["retries must be from 0 to 100"] = { "--retries", "101" },
      ["--max-running: '0'"] = { "--max-running", "0" },
      ["a gang of 3 could never start"] = { "--gang", "-n", "3", "--max-running", "2" },
      ["--param takes NAME=VALUE"] = { "--param", "size" },
      ["output has '%x'"] = { "--output", "/tmp/%x" },
      ["no resource 'yarn.io/gpu'"] = { "--gpus", "1" },
    }) do
      assert.matches(complaint, script(options, "true").stderr, 1, true)
    end
  end)
end)

local files = require("heddle.util.files")
local live = require("spec.support.live")
local process = require("spec.support.process")

describe("a job's files and variables", function()
  local cluster, home

  local function shell(script)
    local result = process.run({ "sh", "-ec", script }, { cwd = home })
    assert(result.status == 0, result:output())
    return result.stdout
  end

  local function command(options, script)
    local arguments = { "run", unpack(options) }
    table.move({ "--", "sh", "-c", script }, 1, 4, #arguments + 1, arguments)
    arguments.cwd, arguments.user = home, options.user
    return arguments
  end

  local function run(options, script)
    return cluster:heddle(command(options, script))
  end

  local function refused(options)
    return cluster:refused(command(options, "echo it ran >&2"))
  end

  before_each(function()
    cluster = live.cluster({
      site = {
        ["yarn.nodemanager.localizer.cache.target-size-mb"] = 3,
        ["heddle.agent.fetch-limit-mb"] = 8,
      },
    })
    home = cluster.conf.path .. "/home"
    files.make_directory(home)
  end)

  after_each(function()
    cluster:stop()
  end)

  it("arrive as they were given", function()
    cluster.conf:write("home/my notes#1", "\0\255 é\r\n")
    cluster.conf:write("home/tool", "#!/bin/sh\necho $A$LANGUAGE")
    cluster.conf:write("home/empty", "")
    local arguments = command({
      "--file",
      "my notes#1",
      "--file",
      "tool#go",
      "--file=empty",
      "--env",
      "A=$(id) 'x'=",
      "--env",
      "LANGUAGE",
    }, "cat my* empty; ./go")
    arguments.env = { LANGUAGE = "cy" }
    assert.equal("\0\255 é\r\n$(id) 'x'=cy\n", cluster:heddle(arguments))
  end)

  it("are refused at once if they make no sense", function()
    cluster.conf:write("home/a", "")
    assert.matches("missing: there is no such file", refused({ "--file", "missing" }))
    assert.matches("a directory; pack it", refused({ "--file", "." }))
    assert.matches("may not be a path", refused({ "--file", "a#../a" }))
    assert.matches("two files are called a", refused({ "--file", "a", "--archive", "a" }))
    assert.matches("set fs.defaultFS", refused({ "--file", "hdfs:///a" }))
    assert.matches("'1 x' is not the name of a variable", refused({ "--env", "1 x=y" }))
    assert.same({}, cluster:json({ "app", "list" }))
  end)

  it("reach a node that does not have them", function()
    cluster:heddle({ "node", "drain", cluster.agents[1].id })
    cluster.conf:write("home/note", "weft\n")
    local id = cluster:detach({ "--file", "note", "--", "cat", "note", cwd = home })
    os.remove(home .. "/note")
    cluster:restart_manager()
    local follower = cluster:start({ "logs", "-f", id })
    cluster:start_agent()
    assert.same({ 0, "weft\n" }, { follower:wait().status, follower.stdout })
  end)

  it("are fetched once, again when they change, and into a cache of bounded size", function()
    shell("for name in a b c d; do head -c 1000000 /dev/urandom >$name; done")
    local function file(name)
      return "--file=file://" .. home .. "/" .. name
    end
    local inodes = run({ "-n", "4", file("a") }, "stat -c %i a")
      .. run({ file("a") }, "stat -c %i a")
    assert.equal(inodes:match(".-\n"):rep(5), inodes)
    shell("echo new >a")
    assert.equal("new\n", run({ file("a") }, "cat a"))
    shell("cp b a")
    assert.equal(
      "4000000\n",
      run({ file("a"), file("b"), file("c"), file("d") }, "cat a b c d | wc -c")
    )
    assert.is_true(tonumber(shell("du -sk ../state/work/cache"):match("%d+")) <= 3200)
  end)

  it("are unpacked from tar and zip archives", function()
    shell(
      [[mkdir -p env/bin; echo 'echo ran' >env/bin/é; ln -s /bin/sh env/sh; ln env/bin/é env/hard
      chmod 555 env/bin; tar czf env.tgz -C env .; chmod 755 env/bin; tar caf env.tar.xz env
      cd env; zip -qry ../env.zip .]]
    )
    local archives =
      { "--archive", "env.tgz#a", "--archive", "env.zip#b", "--archive", "env.tar.xz" }
    local script = "a/sh a/bin/é; b/sh b/bin/é; sh env.tar.xz/env/hard; touch a/bin/new"
    assert.equal("ran\nran\nran\n", run(archives, script))
  end)

  it("are not unpacked if they would escape, or are too large or damaged", function()
    local outside = cluster:shared_directory()
    shell(
      ([[echo x >f; ln -s %s out; ln f g; mkfifo pipe; truncate -s 9M big
      tar cPf up.tar --transform s,f,../../../../../../../shared/f, f
      tar cPf root.tar --transform s,f,%s/f, f
      tar cf link.tar out; tar rf link.tar --transform s,f,out/f, f
      tar cPf hard.tar --transform 's,^f$,/etc/passwd,RSh' f g
      tar cf pipe.tar pipe; tar czf bomb.tgz big; head -c 3000 bomb.tgz >cut.tgz]]):format(
        outside,
        outside
      )
    )
    for name, complaint in pairs({
      ["up.tar"] = "would escape",
      ["root.tar"] = "would escape",
      ["hard.tar"] = "would escape",
      ["link.tar"] = "through symlink",
      ["pipe.tar"] = "is not a file, a directory or a link",
      ["bomb.tgz"] = "more than heddle.agent.fetch%-limit%-mb",
      ["cut.tgz"] = "[Tt]runcated",
      f = "Unrecognized archive format",
    }) do
      assert.matches(
        "cannot fetch [^\n]*" .. name .. ": .*" .. complaint,
        refused({ "--archive", name })
      )
    end
    assert.matches("more than heddle.agent.fetch%-limit%-mb", refused({ "--file", "big" }))
    assert.same({}, files.list(outside))
  end)

  it("are read with the submitter's rights, and kept from other users", function()
    if not process.IS_ROOT then
      return pending("it needs root")
    end
    shell("echo secret >mine; chown daemon mine; chmod 600 mine")
    local script = "cat mine; chmod u+w mine || echo sealed; echo $PWD.; sleep 600"
    local owner = cluster:start(command({ "--file", "mine", user = "daemon" }, script))
    local directory = owner:wait_for("secret\nsealed\n(.*)%.")
    assert.matches(
      "cannot fetch .*mine: Permission denied",
      refused({ "--file", "mine", user = "games" })
    )
    local prying = ("ls %s; cat %s/mine; ls ../cache; ls ../../logs/%s; true"):format(
      directory,
      directory,
      directory:match("[^/]*$")
    )
    local result = cluster:try(command({ user = "games" }, prying))
    assert.equal(4, select(2, result.stderr:gsub("Permission denied", "")))
  end)

  it("are cleaned up without following a link", function()
    local outside = cluster:shared_directory()
    cluster.conf:write("shared/keep", "")
    local directory = run({}, ("mkdir d; ln -s %s d/out; chmod 0 d; printf $PWD"):format(outside))
    assert.is_false(files.exists(directory))
    assert.same({ "keep" }, files.list(outside))
  end)
end)

describe("heddle logs -f", function()
  it("follows tasks on several nodes until they end", function()
    local cluster = live.cluster({ agents = 2 })
    finally(function()
      cluster:stop()
    end)
    local gate = cluster:shared_directory() .. "/gate"
    local script = 'echo "in $NM_PORT"; until [ -e "$0" ]; do sleep 0.05; done; echo out >&2'
    local follower =
      cluster:start({ "logs", "-f", cluster:detach({ "-n", "2", "--", "sh", "-c", script, gate }) })
    for _, agent in ipairs(cluster.agents) do
      follower:wait_for("in " .. agent.id:match("%d+$"))
    end
    files.write(gate, "")
    assert.same({ 0, "out\nout\n" }, { follower:wait().status, follower.stderr })
  end)
end)

-- Containers as Hadoop's masters describe them, with the spec itself as the master.
local base64 = require("heddle.util.base64")
local credentials = require("heddle.hadoop.credentials")
local files = require("heddle.util.files")
local live = require("spec.support.live")
local process = require("spec.support.process")
local protobuf = require("heddle.hadoop.protobuf")
local rpc = require("spec.support.hadoop_rpc")
local socket = require("spec.support.socket")

local SECRET = "the job's secret"
local SHUFFLE = protobuf.encode("named_bytes", {
  name = "mapreduce_shuffle",
  bytes = credentials.encode({ identifier = "job", password = SECRET, kind = "job", service = "" }),
})

-- An index says where each reducer's part starts, and its size twice: here "warp", and then "weft!".
local WRITE_OUTPUT = [[
  cd "$LOCAL_DIRS" && mkdir -p output/$1 && cd output/$1
  printf 'warpweft!' > file.out
  for n in 0 4 4 4 5 5; do printf "\0\0\0\0\0\0\0\\$n"; done > file.out.index
]]

describe("a container that a master starts", function()
  local cluster, master, node

  local function try_to_start(context)
    local reply = assert(master:allocate({ asks = { rpc.ask(master.response_id + 1, 1) } }))
    local pass, container = reply.node_tokens[1], reply.granted[1]
    node = pass and assert(rpc.connect(pass.node.port, rpc.NODE, { token = pass.token })) or node
    local request = { containers = { { context = context, token = container.token } } }
    return assert(
      node:call("startContainers", "start_containers_request", request, "start_containers_reply")
    )
  end

  -- Returns its output, or its diagnostics if it fails.
  local function run(script, context, argument)
    context = context or {}
    local path = cluster.conf:write("script.sh", script)
    context.command = { ("sh %s %s 1><LOG_DIR>/stdout 2>&1"):format(path, argument or "") }
    local reply = try_to_start(context)
    local id = assert(reply.succeeded[1], reply.failed[1] and reply.failed[1].exception.message)
    local ended = cluster:wait_until(function()
      return master:allocate({}).ended[1]
    end)
    local log = node:call(
      "readLog",
      "read_log_request",
      { id = id, name = "stdout", offset = 0 },
      "read_log_reply"
    )
    local complaint = ended.diagnostics ~= "" and ended.diagnostics or "exit " .. ended.exit_code
    return ended.exit_code == 0 and log.text or complaint
  end

  local function resource(name, path, fields)
    fields.url = { scheme = "file", path = path }
    return protobuf.encode("named_resource", { name = name, resource = fields })
  end

  local function next_application()
    if master then
      cluster:json({ "app", "kill", tostring(master.id.number) })
    end
    master = rpc.master(cluster, process.USER)
  end

  lazy_setup(function()
    cluster = live.cluster({
      queues = { ["maximum-am-resource-percent"] = 1 },
      site = { ["mapreduce.shuffle.port"] = process.free_port() },
    })
  end)

  lazy_teardown(function()
    socket.close_all()
    cluster:stop()
  end)

  before_each(next_application)

  it("has its variables expanded, each after those that it names", function()
    local environment = {
      { name = "CLOTH", value = "{{WARP}}<CPS>${WEFT}" },
      { name = "WEFT", value = "$WARP-across" },
      { name = "WARP", value = "along" },
    }
    assert.equal("along:along-across\n", (run('echo "$CLOTH"', { environment = environment })))
  end)

  it("finds its credentials, and leaves files that last as long as its application", function()
    local file = credentials.with_secret("name", "hidden")
    local script =
      'tail -c 6 "$HADOOP_TOKEN_FILE_LOCATION"; touch "$LOCAL_DIRS/kept"; echo " $LOCAL_DIRS"'
    local directory = run(script, { credentials = file }):match("^hidden (%S+)")
    assert.is_true(files.exists(directory .. "/kept"))
    cluster:heddle({ "app", "kill", tostring(master.id.number) })
    cluster:wait_until(function()
      return not files.exists(directory)
    end)
  end)

  it("shares a private file with its user's next application, but not one of its own", function()
    local path = cluster.conf:write("yarn", "spun")
    local context = {
      local_resources = {
        resource("private", path, { visibility = "PRIVATE" }),
        resource("own", path, { visibility = "APPLICATION" }),
      },
    }
    local function copies() -- An inode's number alone may be used again.
      return run("stat -Lc '%i %z' private own", context):match("(%d+)[^\n]*\n([^\n]+)")
    end
    local private, own = copies()
    next_application()
    local later_private, later_own = copies()
    assert.equal(assert(private), later_private)
    assert.not_equal(own, later_own)
  end)

  it("gets the part of a jar that its pattern names", function()
    cluster.conf:write("jar/lib/a.jar", "")
    cluster.conf:write("jar/Main.class", "")
    process.run({ "zip", "-qr", "../job.jar", "." }, { cwd = cluster.conf.path .. "/jar" })
    local path = cluster.conf.path .. "/job.jar"
    local jar = resource("job.jar", path, { type = "PATTERN", pattern = "(?:classes/|lib/).*" })
    assert.equal(
      "job.jar/job.jar\njob.jar/lib/a.jar\n",
      (run("find -L job.jar -type f | sort", { local_resources = { jar } }))
    )
  end)

  it("is refused if it needs an auxiliary service other than the shuffle", function()
    local service = protobuf.encode("named_bytes", { name = "spark_shuffle", bytes = "" })
    local reply = try_to_start({ command = { "true" }, service_data = { service } })
    assert.matches("auxService:spark_shuffle does not exist", reply.failed[1].exception.message)
    cluster:wait_until(function()
      return cluster
        :heddle({ "why", tostring(master.id.number) })
        :find("could not start.*spark_shuffle")
    end)
  end)

  it("is refused if it is meant for Docker", function()
    local environment = { { name = "YARN_CONTAINER_RUNTIME_TYPE", value = "docker" } }
    local reply = try_to_start({ command = { "true" }, environment = environment })
    assert.matches("docker needs a stock NodeManager", reply.failed[1].exception.message)
  end)

  it("gets a directory whole, or with a star its contents at the top", function()
    cluster.conf:write("libjars/a.jar", "a")
    cluster.conf:write("libjars/deep/b.jar", "b")
    local path = cluster.conf.path .. "/libjars"
    local context =
      { local_resources = { resource("whole", path, {}), resource("libjars/*", path, {}) } }
    local script = "cat whole/a.jar whole/deep/b.jar a.jar deep/b.jar"
    assert.equal("abab", (run(script, context)))
    cluster.conf:write("libjars/deep/b.jar", "c")
    assert.equal("acac", (run(script, context)))
  end)

  it("gets a copy of an archive that is none by its name", function()
    local path = cluster.conf:write("plain.txt", "as it is")
    assert.equal(
      "as it is",
      (run("cat it", { local_resources = { resource("it", path, { type = "ARCHIVE" }) } }))
    )
  end)

  it("finds its own directory within its application's, until it ends", function()
    local link = run(
      'touch mine && test -f "$LOCAL_DIRS/$CONTAINER_ID/mine" && echo "$LOCAL_DIRS/$CONTAINER_ID"'
    )
    assert.is_nil(require("luv").fs_lstat(link:match("^(/%S+)\n$")))
  end)

  it("is run again as its retry context says", function()
    local script = 'echo x >> tries; test "$(wc -l < tries)" = 2 && echo second || exit 3'
    assert.equal(
      "second\n",
      (run(script, { retries = { policy = 2, exit_codes = { 3 }, most = 1 } }))
    )
    assert.equal(
      "exit 3",
      (run(script, { retries = { policy = 2, exit_codes = { 4 }, most = 1 } }))
    )
    assert.equal("exit 3", (run(script, { retries = { policy = 1, most = 0 } })))
  end)

  it("takes a signal for a thread dump, and runs on", function()
    local script = cluster.conf:write(
      "dump.py",
      [[
import signal, time
signal.signal(signal.SIGQUIT, lambda *_: print("dump", flush=True))
print("up", flush=True)
time.sleep(600)
]]
    )
    local id = try_to_start({ command = { "python3", script, "1><LOG_DIR>/stdout" } }).succeeded[1]
    local function await_output(text)
      cluster:wait_until(function()
        local request = { id = id, name = "stdout", offset = 0 }
        return node:call("readLog", "read_log_request", request, "read_log_reply").text == text
      end)
    end
    await_output("up\n")
    assert(
      node:call("signalToContainer", "signal_request", { id = id, command = "OUTPUT_THREAD_DUMP" })
    )
    await_output("up\ndump\n")
    assert(
      node:call("signalToContainer", "signal_request", { id = id, command = "FORCEFUL_SHUTDOWN" })
    )
    local ended = cluster:wait_until(function()
      return master:allocate({}).ended[1]
    end)
    assert.equal(137, ended.exit_code)
  end)

  describe("for a map", function()
    local function sign(text, secret)
      local digest = process.run(
        { "openssl", "dgst", "-sha1", "-binary", "-hmac", secret },
        { input = text }
      )
      return base64.encode(digest.stdout)
    end

    local function job()
      return ("%d_%04d"):format(master.id.cluster_timestamp, master.id.number)
    end

    local function map(number)
      return ("attempt_%s_m_%06d_0"):format(job(), number)
    end

    local function run_map(number, script)
      return (run(WRITE_OUTPUT .. (script or ""), { service_data = { SHUFFLE } }, map(number)))
    end

    local function fetch(number, reducer, secret)
      local port = cluster.site["mapreduce.shuffle.port"]
      local uri = ("/mapOutput?job=job_%s&reduce=%d&map=%s"):format(job(), reducer, map(number))
      local signature = sign(port .. uri, secret or SECRET)
      local curl =
        { "curl", "-si", "--noproxy", "*", "-H", "name: mapreduce", "-H", "version: 1.0.0" }
      table.move(
        { "-H", "UrlHash: " .. signature, "http://127.0.0.1:" .. port .. uri },
        1,
        3,
        #curl + 1,
        curl
      )
      return process.run(curl).stdout, signature
    end

    it("has its output served to those who sign with the job's secret", function()
      run_map(1)
      local reply, signature = fetch(1, 1)
      assert.equal(sign(signature, SECRET), reply:match("ReplyHash: (%S+)"))
      assert.equal(string.char(#map(1)) .. map(1) .. "\5\5\1weft!", reply:match("\r\n\r\n(.*)"))
      assert.matches("^HTTP/1.1 401", (fetch(1, 1, "a guess")))
      assert.matches("no output for reducer 2", (fetch(1, 2)))
    end)

    it("is served also if its command names no task, as in Tez", function()
      local script = "set -- "
        .. map(7)
        .. "\n"
        .. WRITE_OUTPUT
        .. 'echo "$NM_AUX_SERVICE_mapreduce_shuffle"'
      local port = base64.decode(run(script, { service_data = { SHUFFLE } }):match("%S+"))
      assert.equal(cluster.site["mapreduce.shuffle.port"], port:byte(3) * 256 + port:byte(4))
      assert.matches("warp$", (fetch(7, 0)))
    end)

    it("cannot have the agent serve a link, or what no map of that name wrote", function()
      local target = cluster.conf:write("of-the-agent", "not for you")
      run_map(1, "cp -r . ../" .. map(2))
      run_map(3, ("ln -sf %s file.out"):format(target))
      assert.matches("warp$", (fetch(1, 0)))
      assert.matches("has no output here", (fetch(2, 0)))
      assert.matches("has no output here", (fetch(3, 0)))
    end)
  end)
end)

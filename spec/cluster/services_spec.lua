-- The life of a service, and what users may give it.
local files = require("heddle.util.files")
local json = require("heddle.util.json")
local process = require("spec.support.process")
local services = require("spec.support.services")
local socket = require("spec.support.socket")

local SLEEP = "exec sleep 600"

describe("a service", function()
  local cluster, shared

  local function lines_of(name)
    return files.exists(shared .. "/" .. name) and files.read(shared .. "/" .. name, 1) or ""
  end

  setup(function()
    cluster = services.cluster({
      agents = 3,
      files = {
        ["policies/providers/memcached.lua"] = files.read("examples/providers/memcached.lua", 1),
      },
      queues = {
        ["root.queues"] = "default,closed",
        ["root.acl_submit_applications"] = " ",
        ["root.default.capacity"] = 90,
        ["root.default.acl_submit_applications"] = "*",
        ["root.closed.capacity"] = 10,
      },
      site = { ["yarn.admin.acl"] = "root" },
    })
    shared = cluster:shared_directory()
  end)

  after_each(function()
    for _, app in ipairs(cluster:json({ "app", "list" })) do
      assert(app.finished or cluster:json({ "app", "kill", app.id }))
    end
    socket.close_all()
  end)

  teardown(function()
    cluster:stop()
  end)

  it("is created, flexed, frozen, thawed on the same hosts and ports, and destroyed", function()
    local cache = services.named(cluster, "cache", "ann")
    assert.matches(
      "STABLE, with 3 of 3",
      cache:run("create", "--provider", "memcached", "--component", "MEMCACHED", "3", "--wait")
    )
    local servers, first = cache:run("config", "servers"), cache:status().members[1]
    local said = process.run({
      "bash",
      "-c",
      'exec 3<>/dev/tcp/$0/$1; printf "version\\r\\nquit\\r\\n" >&3; cat <&3',
      first.host,
      tostring(first.ports.client),
    })
    assert.matches("^VERSION", said.stdout)

    assert.matches("freeze it first", cache:refused("destroy", "--force"))
    assert.matches("FROZEN", cache:run("stop", "--wait"))
    assert.equal(servers, cache:call("config").files.servers)
    cache:call("flex", "--component", "server", "+1")
    assert.matches("4 of 4", cache:run("start", "--wait", "30"))
    assert.equal(servers, cache:call("config").files.servers:sub(1, #servers))
    assert.matches("2 of 2", cache:run("flex", "--component", "server", "-2", "--wait"))
    assert.matches(
      "cache +ann +memcached +root.default +STABLE +2/2",
      cluster:heddle({ "service" })
    )
    assert.equal("STABLE", cluster:eval("cluster.services.cache.state"))

    local directory = cache:call("freeze", "--wait").directory:sub(#"file://" + 1)
    assert.equal(
      cache:call("config").files.servers,
      files.read(directory .. "/generated/servers", 1)
    )
    assert.matches("add %-%-force", cache:refused("destroy"))
    cache:run("destroy", "--force")
    assert.is_false(files.exists(directory))
    assert.matches("ann has no service called cache", cache:refused("thaw"))
  end)

  it(
    "starts its roles in order, and stops them gracefully in reverse, or the member that is named",
    function()
      local function command(delay)
        local line =
          "sleep %g; echo up $HEDDLE_MEMBER >>%s/order; trap 'sleep 0.3; echo down $HEDDLE_MEMBER >>%s/order; exit' TERM; memcached -l ${THIS_HOST} -p ${PORT.a} & wait"
        return line:format(delay, shared, shared)
      end
      local tiers = services.named(cluster, "tiers")
      tiers:call(
        "create",
        services.arguments({
          db = { command = command(0.5), ["ready.port"] = "a" },
          web = { command = command(0), ["ready.port"] = "a", count = 2, after = "db" },
        }, "--wait")
      )
      assert.matches("^up db%-0\nup web.*\nup web", lines_of("order"))
      os.remove(shared .. "/order")
      tiers:call("flex", "--remove", "web-0", "--wait")
      tiers:call("freeze", "--wait")
      assert.equal("down web-0\ndown web-1\ndown db-0\n", lines_of("order"))
    end
  )

  it(
    "runs beside another on one host, each with its own ports and data, and only its owner's to touch",
    function()
      local ann, bob, ports =
        services.named(cluster, "twin", "ann"), services.named(cluster, "twin", "bob"), {}
      for _, twin in ipairs({ ann, bob }) do
        local command =
          "d=${DEFAULT_DATA_DIR}; echo ${USER} >${d#file://}/owner; exec memcached -l ${THIS_HOST} -p ${PORT.a}"
        twin:call(
          "create",
          services.arguments(
            { main = { command = command, count = 4, ["ready.port"] = "a" } },
            "--wait"
          )
        )
        for _, member in ipairs(twin:status().members) do
          ports[member.host .. ":" .. member.ports.a] = true
        end
      end
      assert.equal(8, #require("heddle.util.text").sorted_keys(ports))
      assert.matches("bob may not", services.named(cluster, "ann/twin", "bob"):refused("freeze"))
      assert.matches("called twin already", bob:refused("create", "--option", "command", SLEEP))
      services.named(cluster, "ann/twin"):call("freeze", "--wait")
      ann:call("destroy", "--force")
      assert.equal(
        "bob\n",
        files.read(bob:status().directory:sub(#"file://" + 1) .. "/data/owner", 1)
      )
    end
  )

  it("leaves nothing behind if its queue's ACL refuses it", function()
    local shut = services.named(cluster, "shut", "ann")
    assert.matches(
      "does not have permission",
      shut:refused("create", "--queue", "closed", "--option", "command=" .. SLEEP)
    )
    assert.matches("no service called shut", shut:refused("status"))
  end)

  it("takes Slider's files with their tokens, a base directory and an image", function()
    local conf, report = cluster.conf, services.named(cluster, "slider")
    conf:write(
      "image/tool-1.0/bin/tool",
      '#!/bin/sh\ncat conf/app-site.xml conf/notes >"$OUT.new"; echo "$1" >>"$OUT.new"; mv "$OUT.new" "$OUT"; exec sleep 600'
    )
    process.run({
      "sh",
      "-c",
      'chmod +x "$0"/image/*/bin/tool && tar czf "$1/tool.tgz" -C "$0/image" tool-1.0',
      conf.path,
      shared,
    })
    conf:write_xml("base/app-site.xml", { kept = "a &lt; b", changed = "old" })
    conf:write("base/notes", "it's $HOME `here`\r\n")
    conf:write(
      "resources.json",
      json.encode({
        global = { ["yarn.memory"] = "2000" },
        components = { ["slider-appmaster"] = {}, TOOL = { ["yarn.role.priority"] = "1" } },
      })
    )
    conf:write("template.json", "\239\187\191" .. json.encode({
      global = {
        ["env.OUT"] = shared .. "/slider",
        ["site.global.port"] = "${TOOL.ALLOCATED_PORT}{PER_CONTAINER}",
        ["site.app-site.changed"] = "${USER}/${CLUSTER_NAME}:${@//site/global/port} ${hadoop.tmp.dir}",
        command = "exec ${APP_HOME}/bin/tool ${AGENT_WORK_ROOT}",
      },
    }))
    report:call(
      "create",
      "--resources",
      conf.path .. "/resources.json",
      "--template",
      conf.path .. "/template.json",
      "--appconf",
      conf.path .. "/base",
      "--image",
      shared .. "/tool.tgz",
      "--wait"
    )
    local status, seen = report:status(), lines_of("slider")
    assert.matches(
      ("%s/slider:%d ${hadoop.tmp.dir}"):format(
        process.USER,
        status.members[1].ports["site.global.port"]
      ),
      seen,
      1,
      true
    )
    assert.matches("a &lt; b.*it's $HOME `here`\n/.*/container_", seen)
    assert.equal(2048, cluster:app(status.app).memory)
  end)

  it("runs an installation's own script, if it has one", function()
    local conf, home = cluster.conf, cluster.conf.path .. "/home"
    local recorder =
      '#!/bin/sh\n{ echo "$HBASE_HEAPSIZE $*"; cat "$2/hbase-site.xml"; } >%s/hbase\nexec sleep 600'
    conf:write("home/bin/hbase", recorder:format(shared))
    process.run({ "chmod", "+x", home .. "/bin/hbase" })
    conf:write(
      "policies/providers/lone.lua",
      'local hbase = require("providers.hbase") hbase.zookeeper = false return hbase'
    )
    cluster:json({ "reload" })
    local roles = {
      master = { ["ready.port"] = "none", ["health.port"] = "none" },
      regionserver = { count = 0 },
    }
    local member = services.named(cluster, "lone"):call(
      "create",
      services.arguments(roles, "--provider", "lone", "--apphome", home, "--wait")
    ).members[1]
    assert.matches(
      "^614m %-%-config /.*/conf master start\n.*hbase.master.port</name><value>"
        .. member.ports.rpc,
      lines_of("hbase")
    )
  end)

  it("takes a Yarnfile, and freezes when all that it has to do is done", function()
    local component = {
      name = "batch",
      number_of_containers = 2,
      launch_command = ("cat conf/a.properties >%s/${COMPONENT_INSTANCE_NAME}"):format(shared),
      restart_policy = "ON_FAILURE",
      resource = { cpus = 1, memory = "256" },
      configuration = {
        files = {
          {
            type = "PROPERTIES",
            dest_file = "a.properties",
            properties = { id = "${COMPONENT_ID}" },
          },
        },
      },
    }
    cluster.conf:write(
      "Yarnfile",
      json.encode({
        name = "batch",
        components = { component },
        quicklinks = { home = "http://${BATCH_HOST}" },
      })
    )
    local batch = services.named(cluster, "batch")
    assert.matches(
      "have finished",
      batch:call("create", "--file", cluster.conf.path .. "/Yarnfile", "--wait").note
    )
    assert.same({ "id=0\n", "id=1\n" }, { lines_of("batch-0"), lines_of("batch-1") })
    assert.matches("http://127.0.0.1%d,127", batch:call("config").files["exports.json"])
  end)

  it("refuses by name what it cannot honour, or understand", function()
    local bad, path = services.named(cluster, "bad"), cluster.conf.path .. "/bad.json"
    for complaint, case in pairs({
      ["DOCKER artifacts"] = {
        "--file",
        { components = { { name = "a", artifact = { id = "nginx" } } } },
      },
      ["kerberos_principal is not supported"] = {
        "--file",
        { kerberos_principal = { keytab = "k" } },
      },
      ["Python command scripts"] = {
        "--template",
        { global = { ["application.def"] = ".slider/package/KOYA/k.zip" } },
      },
      ["did you mean 'components'"] = { "--resources", { componets = {} } },
      ["yarn.memory must be a number"] = {
        "--resources",
        { global = { ["yarn.memory"] = "lots" } },
      },
      ["would wait for itself"] = {
        "--template",
        { components = { a = { after = "b" }, b = { after = "a" } } },
      },
      ["needs a command"] = { "--template", { components = { a = { x = "y" } } } },
    }) do
      cluster.conf:write("bad.json", json.encode(case[2]))
      assert.matches(
        complaint,
        json.decode(cluster:try(bad:command("build", case[1], path, "--json")).stdout).error
      )
    end
    assert.matches("did you mean 'hbase'", bad:refused("build", "--provider", "hbsae"))
    assert.matches("cannot be a service's name", services.named(cluster, "a.b"):refused("status"))
  end)

  it(
    "is not restarted by a change to its provider, and a broken provider refuses the reload",
    function()
      local function provide(body)
        cluster.conf:write(
          "policies/providers/own.lua",
          "return { roles = { a = {} }, launch = function() " .. body .. " end }"
        )
      end
      provide("return { command = { 'sleep', 600 } }")
      cluster:json({ "reload" })
      local own = services.named(cluster, "own")
      local member =
        own:call("create", services.arguments({}, "--provider", "own", "--wait")).members[1]
      provide("return return")
      assert.matches("providers/own.lua:1:", cluster:refused({ "reload" }))
      provide(
        ("return { command = { 'sh', '-c', 'touch %s/new; exec sleep 600' } }"):format(shared)
      )
      cluster:json({ "reload" })
      assert.equal(member.container, own:status().members[1].container)
      services.signal(member, "sigkill")
      own:wait_for_replacement(member)
      assert.is_true(files.exists(shared .. "/new"))

      provide("while true do end")
      cluster:json({ "reload" })
      assert.matches(
        "was stopped",
        services.named(cluster, "other"):refused("build", "--provider", "own")
      )
      assert.equal("STABLE", own:status().state)
    end
  )
end)

local files = require("heddle.util.files")
local live = require("spec.support.live")
local machines = require("spec.support.machines")
local process = require("spec.support.process")
local secure = require("spec.support.secure")

local MANAGER, WORKER = "10.99.0.1", "10.99.0.2"
local KEY = ("0123456789abcdef"):rep(4)

describe("across machines", function()
  if not machines.ARE_POSSIBLE then
    pending("needs root, and network namespaces")
    return
  end
  local first, second, cluster, here, there

  local function configure(site)
    site["yarn.nodemanager.hostname"] = WORKER
    cluster = live.configure({ site = site })
    for name, port in pairs(cluster.ports) do
      cluster.site["yarn.resourcemanager." .. name] = MANAGER .. ":" .. port
    end
    cluster.conf:write_xml("yarn-site.xml", cluster.site)
    secure.write_secret(cluster, "cluster.key", KEY .. "\n")
    cluster:share_executable()
    here, there = first:view(cluster), second:view(cluster)
  end

  local function complaint_of_agent(key_file)
    local agent = there:start({ "agent", "-Dheddle.cluster-key-file=" .. key_file })
    local complaint = agent:wait_for("cannot work for the manager at [%d.:]+ ([^\n]*)\n")
    agent:signal("sigterm"):wait()
    return complaint
  end

  before_each(function()
    first, second = machines.pair(MANAGER, WORKER)
  end)

  after_each(function()
    first:remove()
    second:remove()
    cluster:stop()
  end)

  it(
    "a machine is served only if it is trusted, and this one's users cannot pass for it",
    function()
      configure({ ["heddle.trusted-networks"] = "10.99.0.0/30" })
      here:start_manager()
      assert.matches("RIGHTS OF tim", there:heddle({ "queue", "acls", user = "tim" }))
      assert.matches(
        "games may not act as tim",
        first:view(cluster, "games"):refused({ "queue", "acls", user = "tim" })
      )
      second:set_address("10.99.0.9")
      assert.matches(
        "10.99.0.9 is not in heddle.trusted%-networks",
        there:refused({ "queue", "acls", user = "tim" })
      )
    end
  )

  it("another machine is not taken for this one where any address can be bound", function()
    configure({ ["heddle.trusted-networks"] = WORKER })
    first:shell("echo 1 >/proc/sys/net/ipv4/ip_nonlocal_bind")
    here:start_manager()
    assert.matches("RIGHTS OF tim", there:heddle({ "queue", "acls", user = "tim" }))
    assert.matches(
      "may not act as tim",
      first:view(cluster, "games"):refused({ "queue", "acls", user = "tim" })
    )
  end)

  it("a job runs with the key, a token and HTTPS, though no network is trusted", function()
    configure({ ["heddle.cluster-key-file"] = "cluster.key", ["yarn.http.policy"] = "HTTPS_ONLY" })
    secure.add_https(cluster, MANAGER)
    here:start_manager()
    local agent = there:start_agent()
    local env = { HEDDLE_TOKEN = first:view(cluster, "games"):heddle({ "token", "create" }) }

    local output = there:heddle({ "run", "--", "sh", "-c", "echo $NM_HOST $(id -un)", env = env })
    assert.equal(WORKER .. " games\n", output)
    assert.equal(output, there:heddle({ "logs", "1", env = env }):match("[^\n]*\n$"))
    assert.matches("has shown no token", there:refused({ "logs", "1", user = "games" }))
    assert.is_nil((cluster.manager:output() .. agent:output()):find(KEY))
  end)

  it("a nameless reader on a trusted machine may look, and no more", function()
    configure({ ["heddle.trusted-networks"] = WORKER })
    here:start_manager()
    local base = ("http://%s:%d/"):format(MANAGER, cluster.ports["webapp.address"])
    local function curl(route, ...)
      return second:run({ "curl", "-s", "--noproxy", "*", base .. route, ... }).stdout
    end
    assert.matches("heddle_ready 1", curl("metrics"))
    assert.matches("User dr.who may not", curl("heddle/v1/view/source?generation=1&module=thermal"))
    assert.matches("has to give a user name", curl("heddle/v1/rollback", "-X", "POST"))
  end)

  it("docs/cluster.md leads to a working cluster", function()
    first:set_address("10.1.0.1")
    second:set_address("10.1.0.2")
    cluster = live.configure({})
    here, there = first:view(cluster), second:view(cluster)
    local blocks = { sh = {}, xml = {} }
    for language, block in files.read("docs/cluster.md", 1):gmatch("```(%a+)\n(.-)```") do
      table.insert(blocks[language], block)
    end
    local make_key, run_job, make_certificate, list_apps = unpack(blocks.sh)
    local function type_in(machine, commands)
      local preamble = 'cd "$1"; heddle() { "$0" "$@"; }; export HEDDLE_CONF_DIR=$2\n'
      local conf = machine == first and cluster.conf.path or cluster.conf.path .. "/empty"
      local result =
        machine:run({ "sh", "-ec", preamble .. commands, process.HEDDLE, cluster.conf.path, conf })
      assert(result.status == 0, result:output())
      return result.stdout
    end
    local state = "<property><name>heddle.state-dir</name><value>state</value></property>"
    local site = ("<configuration>%s%s</configuration>"):format(state, table.concat(blocks.xml))
    cluster.conf:write("yarn-site.xml", site)
    cluster.conf:write("empty/.keep", "")

    type_in(first, make_key .. make_certificate)
    here:start_manager()
    there:start_agent()
    assert.matches("10.1.0.2:8041.*task 2 ran on 10.1.0.2", type_in(first, run_job))
    local token = here:heddle({ "token", "create" }):match("%S+")
    local listing = list_apps:gsub("heddle_%.%.%.", token):gsub("app list", "%0 --all")
    assert.matches("application_%d+_0001", type_in(second, listing))
  end)

  it("an agent joins only with the manager's key", function()
    configure({ ["heddle.cluster-key-file"] = "cluster.key" })
    secure.write_secret(cluster, "other.key", KEY:reverse())
    here:start_manager()
    assert.matches("heddle.cluster%-key%-file", complaint_of_agent("other.key"))

    local keyless = there:start({
      "agent",
      "-Dheddle.cluster-key-file=",
      "-Dheddle.trusted-networks=" .. MANAGER,
    })
    keyless:wait_for(WORKER .. " is not in heddle.trusted%-networks, and has no heddle.cluster")
    assert.same({}, here:json({ "node", "list" }))
  end)

  it("an agent with a key obeys no manager without it, even one that welcomes it", function()
    configure({ ["heddle.trusted-networks"] = "10.99.0.0/30" })
    here:start_manager()
    assert.matches("heddle.cluster%-key%-file", complaint_of_agent("cluster.key"))
    assert.same({}, here:json({ "node", "list" }))
  end)

  it("an agent limits strangers, but not its manager", function()
    configure({ ["heddle.cluster-key-file"] = "cluster.key" })
    here:start_manager()
    there:start_agent({ ["heddle.limits.requests-per-second"] = 10 })
    local result = here:try({ "run", "-n", "10", "--", "true" })
    assert.same({ 0, "" }, { result.status, result.stderr })
  end)
end)

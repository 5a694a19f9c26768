-- Here the agent is restarted as well as the manager.
local base64 = require("heddle.util.base64")
local credentials = require("heddle.hadoop.credentials")
local flood = require("spec.support.flood")
local mounts = require("spec.support.mounts")
local process = require("spec.support.process")
local protobuf = require("heddle.hadoop.protobuf")
local rpc = require("spec.support.hadoop_rpc")
local trial = require("spec.limits.trial")
local uv = require("luv")

local SECRET = "the job's secret"
local QUEUES = trial.queues({ ["maximum-am-resource-percent"] = 1 })

local cluster

local function start(site)
  cluster = trial.start({ site = site, queues = QUEUES })
  cluster:start_agent()
end

local function restart_agent()
  cluster.agents[1]:crash()
  cluster:replace_agent(1):wait_for("is registered", trial.PATIENCE_SECONDS)
end

-- Returns how it ended, or nil and why the agent would not start it.
local function run_container(master, context)
  local reply = assert(master:allocate({ asks = { rpc.ask(1, 1) } }))
  cluster:wait_until(function()
    reply = reply.granted[1] and reply or assert(master:allocate({}))
    return reply.granted[1]
  end)
  local pass = reply.node_tokens[1]
  local node = assert(rpc.connect(pass.node.port, rpc.NODE, { token = pass.token }))
  local request = { containers = { { context = context, token = reply.granted[1].token } } }
  local failure = assert(
    node:call("startContainers", "start_containers_request", request, "start_containers_reply")
  ).failed[1]
  if failure then
    return nil, failure.exception.message
  end
  return cluster:wait_until(function()
    return master:allocate({}).ended[1]
  end)
end

-- Runs a map whose output is one byte for one reducer. Returns the names of its job and of itself.
local function run_map()
  local master = rpc.master(cluster, process.USER)
  local id = ("%d_%04d"):format(master.id.cluster_timestamp, master.id.number)
  local map = ("attempt_%s_m_000001_0"):format(id)
  local script = cluster.conf:write(
    "map.sh",
    [[cd "$LOCAL_DIRS" && mkdir -p output/$1 && cd output/$1 && printf x > file.out
      for n in 0 1 1; do printf "\0\0\0\0\0\0\0\\$n"; done > file.out.index]]
  )
  local token = { identifier = "job", password = SECRET, kind = "job", service = "" }
  local service = { name = "mapreduce_shuffle", bytes = credentials.encode(token) }
  local context = {
    command = { ("sh %s %s"):format(script, map) },
    service_data = { protobuf.encode("named_bytes", service) },
  }
  assert.equal(0, assert(run_container(master, context)).exit_code)
  return "job_" .. id, map
end

local function fetch(port, job, map, count)
  local uri = ("/mapOutput?job=%s&reduce=0&map=%s"):format(job, map:rep(count, ","))
  local signing = { "openssl", "dgst", "-sha1", "-binary", "-hmac", SECRET }
  local signature = base64.encode(process.run(signing, { input = port .. uri }).stdout)
  local curl =
    'curl -si --noproxy "*" -H "name: mapreduce" -H "version: 1.0.0" -H "UrlHash: $0" "$1"'
  return process.run({ "sh", "-c", curl, signature, "http://127.0.0.1:" .. port .. uri }).stdout
end

-- Returns the connection, and a test of whether the shuffle has closed it.
local function connect_from(address, port)
  local tcp, state = uv.new_tcp(), nil
  assert(tcp:bind(address, 0))
  tcp:connect("127.0.0.1", port, function()
    state = "open"
    tcp:read_start(function(_, more)
      state = more and state or "closed"
    end)
  end)
  process.wait_until(function()
    return state
  end)
  return tcp, function()
    return state == "closed"
  end
end

describe("the limit on", function()
  after_each(trial.finish)

  it("an agent's containers", function()
    local most = 4000
    start({
      ["yarn.nodemanager.resource.memory-mb"] = 1024 * (most + 1),
      ["yarn.nodemanager.resource.cpu-vcores"] = most + 1,
    })
    local marks = cluster:shared_directory()
    local script = ("echo >>%s/started; exec sleep 3600"):format(marks)
    local job =
      assert(trial.call("run", flood.job({ count = most, argv = { "sh", "-c", script } })))
    local function started()
      return (uv.fs_stat(marks .. "/started") or {}).size
    end
    trial.wait_until(function()
      return started() == most
    end)
    trial.survive(function()
      local more = assert(trial.call("run", flood.job()))
      local ended = cluster:wait_for_app(more.id, { progress = 1 })
      assert.matches("an agent runs at most " .. most, ended.diagnostics)
      assert.same({ most, most }, { cluster:app(job.id).containers, started() })
    end, restart_agent)
  end)

  it("an agent's variables, disks and sensors", function()
    local function directories(count)
      return table.concat(
        trial.list(count, function(index)
          return "disk" .. index
        end),
        ","
      )
    end
    cluster = trial.start({ queues = QUEUES })
    finally(mounts.unmount_all)
    for index = 1, 64 do
      mounts.tmpfs(cluster.conf.path .. "/disk" .. index)
    end
    cluster:start_agent({
      ["yarn.nodemanager.local-dirs"] = directories(64),
      ["heddle.agent.sensor-command"] = "seq -f 's%g: 40' 513",
    })
    local function with_variables(count)
      local variables = trial.list(count, function(index)
        return { name = "V" .. index, value = "1" }
      end)
      return run_container(
        rpc.master(cluster, process.USER),
        { command = { "true" }, environment = variables }
      )
    end
    trial.survive(function()
      assert.equal(0, with_variables(10000).exit_code)
      assert.matches("more than 10000 variables", select(2, with_variables(10001)))
      local node = cluster:wait_for_node({ temperature = 40 })
      assert.same({ 64, 512 }, { #node.disks, #node.sensors })
      local too_many = "-Dyarn.nodemanager.local-dirs=" .. directories(65)
      assert.matches("at most 64 directories", cluster:refused({ "agent", too_many }))
    end, restart_agent)
  end)

  it("the shuffle", function()
    local port = process.free_port()
    start({ ["mapreduce.shuffle.port"] = port })
    local job, map = run_map()
    local function is_served()
      return fetch(port, job, map, 1):find("^HTTP/1.1 200") ~= nil
    end
    trial.survive(function()
      process.wait_until(is_served)
      assert.matches("^HTTP/1.1 200", fetch(port, job, map, 500))
      assert.matches("at most 500 maps", fetch(port, job, map, 501))

      local open, checks = {}, {}
      local function connect(address)
        local index = #open + 1
        open[index], checks[index] = connect_from("127.0.0." .. address, port)
        return checks[index]
      end
      for address = 2, 5 do
        for _ = 1, 512 do
          connect(address)
        end
        process.wait_until(connect(address))
      end
      assert.is_false(is_served())
      local closed = 0
      for index, tcp in ipairs(open) do
        closed = closed + (checks[index]() and 1 or 0)
        tcp:close()
      end
      assert.equal(4, closed)
    end, restart_agent)
  end)
end)

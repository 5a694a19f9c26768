-- Hadoop's clients and jobs, with a real KDC and an HDFS that trusts nothing else.
local Kdc = require("spec.support.kdc")
local Team = require("spec.interop.team")
local hadoop = require("spec.interop.hadoop")
local live = require("spec.support.live")
local services = require("spec.support.services")

local USER, QUEUE = Team.QUEUES.user, Team.QUEUES.own

local function start_cluster(site)
  site["hadoop.proxyuser.oozie.users"], site["hadoop.proxyuser.oozie.hosts"] = USER, "127.0.0.1"
  local cluster = live.configure({ queue_file = Team.QUEUES.file, site = site })
  Kdc.protect(cluster)
  hadoop.configure(cluster, "file:///")
  return cluster
end

describe("under Kerberos, with RPC signed,", function()
  local cluster

  local function show_acls(user, variables)
    return hadoop.try(cluster, "mapred queue", { "-showacls", user = user, env = variables })
  end

  local function assert_own_acls(output)
    assert.matches(QUEUE .. " +[%u_,]*SUBMIT_APPLICATIONS", output)
    assert.not_matches(Team.QUEUES.other .. " +[%u_,]*SUBMIT_APPLICATIONS", output)
  end

  setup(function()
    -- Without a ticket, clients keep trying.
    cluster = start_cluster({
      ["yarn.resourcemanager.connect.max-wait.ms"] = 2000,
      ["hadoop.rpc.protection"] = "integrity",
    })
    cluster:start_manager()
  end)

  teardown(function()
    cluster:stop()
  end)

  it("a user's ACLs go by the ticket, whatever HADOOP_USER_NAME says", function()
    local claim = { HADOOP_USER_NAME = "rm" }
    local output = show_acls(USER, claim).stdout
    assert.matches("Queue acls for user : +" .. USER, output)
    assert_own_acls(output)
    assert_own_acls(cluster:heddle({ "queue", "acls", user = USER, env = claim }))
  end)

  it("there are none without a ticket", function()
    local claim = { HADOOP_USER_NAME = USER }
    for _, result in ipairs({ show_acls(nil, claim), cluster:try({ "queue", "acls", env = claim }) }) do
      assert.not_equal(0, result.status)
      assert.not_matches(QUEUE, result:output())
    end
  end)

  it("a proxy acts for its own users alone #full", function()
    assert_own_acls(show_acls("oozie", { HADOOP_PROXY_USER = USER }).stdout)
    assert.matches(
      "oozie is not allowed to impersonate rm",
      show_acls("oozie", { HADOOP_PROXY_USER = "rm" }).stderr
    )
  end)

  it("yarn rmadmin is for administrators #full", function()
    hadoop.run(cluster, "yarn rmadmin", { "-refreshQueues", user = "rm" })
    assert.matches(
      "may not",
      hadoop.try(cluster, "yarn rmadmin", { "-refreshQueues", user = USER }).stderr
    )
  end)

  it("a delegation token stands for its owner until it is cancelled #full", function()
    local output = hadoop.run(cluster, "spec/interop/Delegate.java", { user = USER })
    for _, line in ipairs({
      "owner: " .. USER .. "\n",
      "use: done",
      "beget: [^\n]*it takes a Kerberos ticket",
      "renew: done",
      "renew another's: [^\n]*" .. USER .. " is not the renewer",
      "forge: [^\n]*the token is not valid here",
      "renew a forgery: [^\n]*the delegation token is not valid here",
      "use once cancelled: [^\n]*delegation token 1 has expired, or has been cancelled",
    }) do
      assert.matches(line, output)
    end
  end)

  it("a stock NodeManager joins with its keytab, and runs a job #full", function()
    hadoop.start_nodemanager(cluster, {}, "127.0.0.1")
    local id = cluster:detach({ "--queue", QUEUE, "--", "true", user = USER })
    cluster:wait_for_app(id, { final_status = "SUCCEEDED" })
  end)
end)

describe("on Kerberized HDFS, with RPC encrypted, #full", function()
  local TOKEN_LIFE_MS = 8000
  local cluster, team, namenode

  local function renewals()
    return select(2, namenode:output():gsub("Token renewal for identifier", ""))
  end

  setup(function()
    cluster = start_cluster({ ["hadoop.rpc.protection"] = "privacy" })
    cluster.jars = hadoop.jars_of(cluster, "hadoop")
    namenode = hadoop.start_hdfs(cluster, {
      ["dfs.namenode.delegation.token.renew-interval"] = TOKEN_LIFE_MS,
      ["hadoop.proxyuser.rm.users"] = "*",
      ["hadoop.proxyuser.rm.hosts"] = "127.0.0.1",
    })
    team = Team.move_in(cluster)
    cluster:start_manager()
    cluster:start_agent({
      ["yarn.nodemanager.admin-env"] = "JAVA_TOOL_OPTIONS="
        .. cluster:environment().JAVA_TOOL_OPTIONS,
    })
  end)

  teardown(function()
    cluster:stop()
  end)

  it("wordcount gives the right counts, and then its token is cancelled", function()
    team:count_words("/counts")
    namenode:wait_for("Token cancellation requested for identifier")
  end)

  it("a job outlives its token's first term, and a manager", function()
    local before = renewals()
    cluster:heddle({ "node", "drain", cluster.agents[1].id, user = "rm" })
    local job = team:start_example("wordcount", "/words", "/late-counts")
    Team.app_of(job)
    cluster:restart_manager()
    cluster:wait_until(function()
      return renewals() >= before + 4
    end, 60)
    cluster:heddle({ "node", "resume", cluster.agents[1].id, user = "rm" })
    team:succeed(job)
    assert.equal(
      "warp\t2\nweft\t1\n",
      team:run("hdfs dfs", { "-cat", "/late-counts/part-r-00000" })
    )
  end)

  it("heddle run fetches a file that only its user may read", function()
    local function reading(owner)
      local path = "/of-" .. owner
      hadoop.run(
        cluster,
        "hdfs dfs",
        { "-Dfs.permissions.umask-mode=077", "-cp", "/words", path, user = owner }
      )
      return {
        "run",
        "--queue",
        QUEUE,
        "--file",
        "hdfs://" .. path .. "#words",
        "--",
        "cat",
        "words",
        user = USER,
      }
    end
    assert.equal("warp weft warp\n", cluster:heddle(reading(USER)))
    assert.matches("Permission denied", cluster:refused(reading("ann")))
  end)

  it("a service is kept in its owner's home", function()
    local roles = { idle = { command = "sleep 600" } }
    local service = services.named(cluster, "s", USER)
    service:run("create", services.arguments(roles, "--wait", "--queue", QUEUE))
    assert.matches(
      " " .. USER .. " [^\n]*/history.json",
      team:run("hdfs dfs", { "-ls", "-R", "/user/" .. USER })
    )
    service:run("freeze")
  end)

  it("Spark runs in cluster mode", function()
    team:run_spark("cluster", hadoop.jars_of(cluster, "python") .. "/pyspark")
  end)
end)

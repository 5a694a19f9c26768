-- spec/fixtures/write_store.lua says what the store was told.
local files = require("heddle.util.files")
local live = require("spec.support.live")
local process = require("spec.support.process")
local secure = require("spec.support.secure")
local text = require("heddle.util.text")

local FIXTURE = "spec/fixtures/store-1"

describe("a store of version 1", function()
  local cluster

  before_each(function()
    -- The broken script leaves the stored generation in charge.
    cluster = live.configure({ files = { ["policies/tally.lua"] = "return {" } })
    secure.add_https(cluster, "127.0.0.1")
    files.make_directory(cluster:store_path(""))
    process.run({ "cp", FIXTURE .. "/heddle.db", FIXTURE .. "/commits", cluster:store_path("") })
    cluster:start_manager()
  end)

  after_each(function()
    cluster:stop()
  end)

  it("has its applications and its drain, and its waiting job runs", function()
    local finished, running, waiting = unpack(cluster:json({ "app", "list", "--all" }))
    assert.same({ "FINISHED", "tim", 3 }, { finished.state, finished.user, finished.exit_code })
    assert.same({ "RUNNING", "root.a", 1 }, { running.state, running.queue, running.containers })
    assert.same({ "ACCEPTED", 1 }, { waiting.state, waiting.pending })
    local node = cluster:json({ "node", "list" })[1]
    assert.same({ "127.0.0.9", 1 }, { node.host, node.containers })
    assert.equal("DRAINING", node.state)

    cluster:start_agent()
    cluster:wait_for_app(waiting.id, { final_status = "SUCCEEDED" })
    assert.equal("from the store\n", cluster:heddle({ "logs", waiting.id }))
    assert.equal(waiting.id:sub(1, -2) .. "4", cluster:detach({ "--queue", "a", "--", "true" }))
  end)

  it("has its generations, its override and its script's state", function()
    local function submit_and_tally()
      cluster:detach({ "--queue", "a", "--", "true" })
      return cluster:eval("cluster.policies.tally.metrics.n")
    end
    assert.matches("policy generation 2 stays active", cluster.manager.stderr)
    assert.matches("^maximum=90 by ", cluster:eval("cluster.queues.b.overridden"))
    assert.equal(202, submit_and_tally())
    cluster:heddle({ "rollback" })
    assert.equal(203, submit_and_tally())
  end)

  it("has its reservation", function()
    local booked = cluster:json({ "reservation", "list" })[1]
    assert.same(
      { "tim", "root.b", 3072, 5400, 86400 },
      { booked.user, booked.queue, booked.memory, booked.to - booked.from, booked.period }
    )
  end)

  it("knows its token, though that may have expired by now", function()
    local header = "Authorization: Bearer " .. text.trim(files.read(FIXTURE .. "/token", 1))
    local reply = secure.curl(cluster, "acls", { "-H", header, https = true })
    assert.truthy(reply:find('"user":"tim".* 200$') or reply:find("expired at 2027%-"), reply)
  end)
end)

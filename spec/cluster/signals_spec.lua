local files = require("heddle.util.files")
local json = require("heddle.util.json")
local live = require("spec.support.live")
local process = require("spec.support.process")
local secure = require("spec.support.secure")
local uv = require("luv")

local ATTRIBUTES = "yarn.nodemanager.node-attributes.provider"

local SCRIPT = [[return {
  allow = function(app)
    return not app.params.most or heddle.data("price") <= tonumber(app.params.most), "too dear"
  end,
  launch = function(container)
    local params = container.app.params
    if params.image == "unknown" then
      return false, "there is no such image"
    end
    return params.image and { env = { A = "the script's" }, wrapper = { "env", "IMAGE=" .. params.image } }
  end,
  ended = function(app, outcome)
    heddle.state.last = app.name
    heddle.emit("ended", { name = app.name, exit_code = outcome.exit_code })
  end,
}]]

-- Answers the first `failures` requests with an error, and keeps the bodies of all.
local function start_receiver(port, failures)
  local server, bodies = uv.new_tcp(), {}
  assert(server:bind("127.0.0.1", port))
  server:listen(8, function()
    local client, received = uv.new_tcp(), ""
    server:accept(client)
    client:read_start(function(_, bytes)
      received = received .. (bytes or "")
      local body = json.decode(received:match("\r\n\r\n(.*)") or "")
      if body and bytes then
        table.insert(bodies, body)
        client:write(
          ("HTTP/1.1 %d \r\nContent-Length: 0\r\n\r\n"):format(#bodies > failures and 200 or 503)
        )
      elseif not bytes then
        client:close()
      end
    end)
  end)
  return server, bodies
end

describe("a live cluster", function()
  local cluster, port

  setup(function()
    port = process.free_port()
    cluster = live.configure({
      site = {
        ["heddle.events.webhook-url"] = ("http://127.0.0.1:%d/secret"):format(port),
        ["yarn.admin.acl"] = "boss",
        [ATTRIBUTES] = "script",
        [ATTRIBUTES .. ".script.path"] = "meter.sh",
        [ATTRIBUTES .. ".fetch-interval-ms"] = 100,
      },
      files = {
        ["policies/own.lua"] = SCRIPT,
        ["data/price.json"] = "9",
        ["meter.sh"] = '#!/bin/sh\necho "NODE_ATTRIBUTE:watts,STRING,$(cat "${0%/*}/watts")"\n',
        watts = "350",
      },
    })
    uv.fs_chmod(cluster.conf.path .. "/meter.sh", tonumber("755", 8))
    cluster:start_manager()
    cluster:start_agent()
  end)

  teardown(function()
    cluster:stop()
  end)

  it("logs an event, and posts it again until the webhook takes it", function()
    local server, bodies = start_receiver(port, 2)
    finally(function()
      server:close()
    end)
    cluster:try({ "run", "--name", "first", "--", "false" })
    cluster:wait_until(function()
      return secure.curl(cluster, "/metrics"):find('webhook_events_total{outcome="delivered"} 1')
    end)
    assert.same({ bodies[1], bodies[1], bodies[1] }, bodies)
    assert.same({ "ended", { name = "first", exit_code = 1 } }, { bodies[1].name, bodies[1].data })
    assert.matches("own.lua: event ended {", cluster.manager.stderr)
    assert.equal("first", cluster:eval("heddle.state.own.last"))
  end)

  it("takes data from administrators, stores and audits it, and makes no generation", function()
    local id = cluster:detach({ "--param", "most=5", "--", "true" })
    assert.matches("too dear", cluster:heddle({ "why", id }))
    local cheap, broken =
      cluster.conf:write("cheap", "\239\187\1913\r\n"), cluster.conf:write("broken", "{\n]")
    assert.matches(
      "may not set data",
      cluster:refused({ "data", "set", "price", cheap, user = "ann" })
    )
    assert.matches("broken:2:", cluster:refused({ "data", "set", "price", broken }))
    assert.equal("price is set\n", cluster:heddle({ "data", "set", "price", cheap }))
    cluster:wait_for_app(id, { final_status = "SUCCEEDED" })
    cluster:restart_manager()
    cluster:heddle({ "run", "--param", "most=5", "--", "true" })
    assert.matches('"generation": ?1', secure.curl(cluster, "info"))
    assert.matches("price +3 ", cluster:heddle({ "data", "list" }))
    assert.matches("set%-data", files.read(cluster.conf.path .. "/state/audit.log", 1))
    assert.matches("data/price.json is hidden", cluster:try({ "reload" }).stderr)
    cluster:heddle({ "data", "unset", "price" })
    id = cluster:detach({ "--param", "most=5", "--", "true" })
    assert.matches("too dear", cluster:heddle({ "why", id }))
    cluster:heddle({ "app", "kill", id })
  end)

  it("launches a task with a script's variables and wrapper, or not at all", function()
    local function run(image)
      return cluster:try({
        "run",
        "--env",
        "A=mine",
        "--param",
        "image=" .. image,
        "--",
        "sh",
        "-c",
        "echo $A $IMAGE",
      })
    end
    assert.equal("the script's $(debian)\n", run("$(debian)"):output())
    assert.matches("would not launch it: there is no such image %(own.lua%)", run("unknown").stderr)
  end)

  it("has the attributes that an agent's script prints, as they change", function()
    for _, watts in ipairs({ "350", "410" }) do
      cluster.conf:write("watts", watts)
      cluster:wait_until(function()
        return cluster:eval("cluster.nodes[1].attributes").watts == watts
      end)
    end
  end)

  it("shows in a dry run who would change places in line", function()
    local ids = {}
    for index = 1, 2 do
      ids[index] = cluster:detach({ "--param", "most=1", "--", "true" })
    end
    cluster.conf:write(
      "policies/newest.lua",
      "return { rank = function(app) return app.number end }"
    )
    local report = cluster:heddle({ "reload", "--dry-run" })
    assert.matches(ids[1] .. "[^\n]* 1 %-> 2\n" .. ids[2] .. "[^\n]* 2 %-> 1", report)
  end)
end)

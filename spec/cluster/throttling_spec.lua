local live = require("spec.support.live")
local process = require("spec.support.process")
local secure = require("spec.support.secure")
local socket = require("spec.support.socket")

local GAMES = 5

-- Reading this takes the manager's time, which leaves its sender in debt for a while.
local BODY = "[" .. ("1,"):rep(120000) .. "1]"
local COSTLY = "POST /heddle/v1/info HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
  .. ("Content-Length: %d\r\n\r\n%s"):format(#BODY, BODY)

describe("a user who is past the rate", function()
  if not process.IS_ROOT then
    pending("needs root")
    return
  end

  local cluster

  before_each(function()
    cluster = live.configure({ site = { ["heddle.limits.requests-per-second"] = 10 } })
    secure.add_https(cluster, "127.0.0.1")
    cluster:share_executable()
    cluster:start_manager()
  end)

  after_each(function()
    socket.close_all()
    cluster:stop()
  end)

  local function ask_on_new_connection()
    return socket.as_user(GAMES, function()
      return socket.connect(cluster.ports["webapp.address"]):send(COSTLY):rest()
    end)
  end

  local function use_up_rate()
    return cluster:wait_until(function()
      local reply = ask_on_new_connection()
      assert.matches("^HTTP/1.1 ", reply)
      return reply:find("^HTTP/1.1 429") and reply
    end)
  end

  it("is told so on a new connection, with HTTP or HTTPS", function()
    assert.matches("Retry%-After: 1.*heddle.limits.requests%-per%-second", use_up_rate())
    cluster:wait_until(function()
      use_up_rate()
      local reply = secure.curl(cluster, "info", { https = true, uid = GAMES })
      assert.not_equal(" 000", reply)
      return reply:find(" 429$")
    end)
  end)

  it("has commands that wait, and then act", function()
    local id = cluster:detach({ "--", "true", user = "games" })
    use_up_rate()
    local killing = cluster:start({ "app", "kill", id, uid = GAMES })
    local listing = cluster:start({ "queue", "list", uid = GAMES })
    assert.same({ 0, 0 }, { killing:wait().status, listing:wait().status })
    assert.equal("KILLED", cluster:app(id).state)
  end)
end)

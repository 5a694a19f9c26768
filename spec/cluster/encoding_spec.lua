local files = require("heddle.util.files")
local json = require("heddle.util.json")
local live = require("spec.support.live")
local process = require("spec.support.process")
local rpc = require("spec.support.hadoop_rpc")
local secure = require("spec.support.secure")
local socket = require("spec.support.socket")
local utf8 = require("heddle.util.utf8")

local LATIN1, REPAIRED = "r\233sum\233", "r\u{FFFD}sum\u{FFFD}"

-- By an implementation that is not ours. Unlike UTF-8 itself, UTF-32 refuses all beyond Unicode.
local function is_utf8(bytes)
  return process.run({ "iconv", "-f", "UTF-8", "-t", "UTF-32" }, { input = bytes }).status == 0
end

local MALFORMED = {
  "\128",
  "\192\175", -- Overlong, like the next two.
  "\224\159\191",
  "\240\143\191\191",
  "\237\160\128", -- A surrogate.
  "\244\144\128\128", -- Beyond Unicode, like the next.
  "\245\128\128\128",
  "\226\130", -- Cut short.
  "\255",
}
local EDGES = "\u{80}\u{7FF}\u{800}\u{D7FF}\u{E000}\u{FFFD}\u{10000}\u{10FFFF}"

describe("repairing UTF-8", function()
  it("keeps every character, and replaces each other byte", function()
    assert.equal(EDGES, utf8.repair(EDGES))
    for _, bytes in ipairs(MALFORMED) do
      assert.is_false(is_utf8(bytes))
      assert.equal("é" .. ("\u{FFFD}"):rep(#bytes) .. "é", utf8.repair("é" .. bytes .. "é"))
    end
  end)

  it("is done to JSON's names and values, and spares the quote after a bad byte", function()
    assert.same({ [REPAIRED] = REPAIRED }, json.decode(json.encode({ [LATIN1] = LATIN1 })))
    assert.same({ LATIN1 }, json.decode(json.encode_bytes({ LATIN1 })))
  end)
end)

describe("a job whose names are not UTF-8", function()
  local cluster, printed

  setup(function()
    cluster = live.cluster()
    printed = cluster:heddle({
      "run",
      "--name",
      LATIN1,
      "--tag",
      LATIN1,
      "--",
      "echo",
      LATIN1,
      user = LATIN1,
    })
  end)

  teardown(function()
    socket.close_all()
    cluster:stop()
  end)

  it("gets its arguments byte for byte", function()
    assert.equal(LATIN1 .. "\n", printed)
  end)

  it("spoils nobody's JSON, metrics or logs", function()
    cluster:refused({ "app", "kill", LATIN1 })
    for where, shown in pairs({
      rest = secure.curl(cluster, "/ws/v1/cluster/apps"),
      console = secure.curl(cluster, "view/apps"),
      complaint = secure.curl(cluster, "app?app=r%E9sum%E9"),
      command = cluster:heddle({ "app", "list", "--json" }),
      failure = cluster:try({ "sim", "--json", LATIN1 }).stdout,
      repl = cluster:heddle({ "repl", "--json", "-e", '"r\\233sum\\233"' }),
      audit = files.read(cluster.conf.path .. "/state/audit.log", 1),
    }) do
      assert.matches(REPAIRED, shown:gsub("\\ufffd", "\u{FFFD}"), 1, true)
      assert.is_true(is_utf8(shown), where)
    end
    assert.is_true(is_utf8(secure.curl(cluster, "/metrics")))
    assert.matches("from r?sum? is accepted", cluster.manager:output(), 1, true)
  end)

  it("cannot make a service's XML unreadable", function()
    local result = cluster:try({
      "service",
      "build",
      "s",
      "--compopt",
      "a",
      "command",
      "true",
      "--option",
      "format.a.xml",
      "xml",
      "--option",
      "property.a.xml/name",
      LATIN1,
    })
    assert.equal(0, result.status, result.stderr)
    assert.matches("a.xml has bytes that are not UTF-8, which are replaced", result.stderr, 1, true)
  end)

  it("spoils no reply or exception of Hadoop's RPC", function()
    local client = rpc.connect(cluster.ports.address, rpc.CLIENTS)
    local report = client:call("getApplications", "apps_request", {}, "apps_reply").reports[1]
    assert.same({ REPAIRED, REPAIRED, REPAIRED }, { report.name, report.user, report.tags[1] })
    local method = EDGES .. table.concat(MALFORMED, " ")
    local _, complaint = client:call(method, "empty", {})
    assert.matches(EDGES .. "? ?? ??? ???? ??? ???? ???? ?? ? of", complaint, 1, true)
  end)
end)

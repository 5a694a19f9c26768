-- The shipped providers, on Slider's own files. Nothing is started.
local files = require("heddle.util.files")
local json = require("heddle.util.json")
local live = require("spec.support.live")
local services = require("spec.support.services")

local SLIDER = "../shared/data/slider/"

describe("Slider's own files", function()
  if not files.exists(SLIDER) then
    return pending("need " .. SLIDER)
  end
  local cluster

  local function build(name, ...)
    local result = cluster:try({ "service", "build", name, "--json", ... })
    return json.decode(result.stdout), result.stderr
  end

  local function build_slider(name, resources, template, ...)
    return build(
      name,
      "--resources",
      SLIDER .. name .. resources,
      "--template",
      SLIDER .. name .. template,
      ...
    )
  end

  local function names(report)
    local found = {}
    for index, member in ipairs(report.members or {}) do
      found[index] = member.name
    end
    return report.error or table.concat(found, " ")
  end

  setup(function()
    local provider = files.read("examples/providers/memcached.lua", 1)
    cluster = live.cluster({
      agents = 0,
      site = { ["hadoop.zk.address"] = "127.0.0.1:1" },
      files = { ["policies/providers/memcached.lua"] = provider },
    })
  end)

  teardown(function()
    cluster:stop()
  end)

  it("define HBase, in both of its styles", function()
    local report, warnings = build_slider(
      "hbase",
      "/resources-default.json",
      "/appConfig-default.json",
      "--apphome",
      "/opt/hbase"
    )
    assert.equal("master-0 regionserver-0 rest-0 thrift-0 thrift2-0", names(report))
    assert.matches("coprocessor.region.classes is left out", warnings)
    assert.matches(
      "/services/hbase/data/data<.*/services/heddle/users/root/hbase<",
      services.named(cluster, "hbase"):call("config").files["hbase-site.xml"]
    )
    report = build_slider(
      "hbase-native",
      "/resources.json",
      "/appconf.json",
      "--provider",
      "hbase",
      "--apphome",
      "/opt/hbase"
    )
    assert.equal("master-0 regionserver-0 regionserver-1", names(report))
  end)

  it("define Accumulo, once the roles that it no longer has are left out", function()
    local given =
      { "/resources-default.json", "/appConfig-default.json", "--apphome", "/opt/accumulo" }
    assert.matches(
      "add %-%-component ACCUMULO_PROXY 0",
      names(build_slider("accumulo", unpack(given)))
    )
    table.move(
      { "--component", "ACCUMULO_PROXY", "0", "--component", "ACCUMULO_TRACER", "0" },
      1,
      6,
      5,
      given
    )
    assert.equal(
      "init-0 manager-0 gc-0 monitor-0 tserver-0",
      names(build_slider("accumulo", unpack(given)))
    )
    local report = build_slider(
      "accumulo-native",
      "/resources.json",
      "/appconf.json",
      "--provider",
      "accumulo",
      "--apphome",
      "/opt/accumulo"
    )
    assert.equal("init-0 manager-0 tserver-0 tserver-1", names(report))
  end)

  it("define what has a provider, and are refused by name otherwise", function()
    assert.equal(
      "server-0",
      names(build_slider("memcached", "/resources-default.json", "/appConfig-default.json"))
    )
    for _, name in ipairs({ "kafka", "tomcat", "command-logger" }) do
      assert.matches(
        "Python command scripts",
        names(build_slider(name, "/resources-default.json", "/appConfig-default.json"))
      )
    end
    assert.equal(
      "sleeper-0 sleeper-1",
      names(build("sleeper", "--file", SLIDER .. "yarnfile/sleeper.json"))
    )
    for _, name in ipairs({ "anti-affinity", "hbase", "httpd", "httpd-no-dns" }) do
      assert.matches(
        "DOCKER",
        names(build("docker", "--file", SLIDER .. "yarnfile/" .. name .. ".json"))
      )
    end
  end)
end)

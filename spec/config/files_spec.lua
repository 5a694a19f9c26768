local Config = require("heddle.config")
local files = require("heddle.util.files")
local json = require("heddle.util.json")
local process = require("spec.support.process")
local refusal = require("heddle.util.refusal")
local virtual = require("spec.support.virtual")

local function property(name, value, more)
  return ("<property><name>%s</name><value>%s</value>%s</property>"):format(name, value, more or "")
end

describe("a configuration directory", function()
  local conf

  local function write(name, ...)
    conf:write(name, "<configuration>\n" .. table.concat({ ... }, "\n") .. "\n</configuration>\n")
  end

  local function complaint()
    local ok, problem = refusal.catch(Config.load, conf.path)
    assert.is_false(ok)
    return problem.message
  end

  local function check(...)
    return process.run({ process.HEDDLE, "check", "--conf", conf.path, ... })
  end

  before_each(function()
    conf = process.directory()
  end)

  after_each(function()
    conf:remove()
  end)

  it("takes the last definition, unless an earlier one was final", function()
    write("core-site.xml", property("a", "1"), property("b", "1", "<final>true</final>"))
    write("yarn-site.xml", property("a", "2"), property("a", "3"), property("b", "2"))
    local config = Config.load(conf.path)
    assert.same({ "3", "1" }, { config:get("a"), (config:get("b")) })
    assert.matches(
      "yarn%-site.xml:4: b is ignored, because it is final at .*core%-site.xml:3",
      config.warnings[2]
    )
  end)

  it(
    "trims names but not values, and ignores an empty element but not an empty attribute",
    function()
      write(
        "yarn-site.xml",
        property("\n  acl\t", " "),
        property("a", "1"),
        property("a", ""),
        property("b", "1"),
        '<property name="b" value=""/>'
      )
      local config = Config.load(conf.path)
      assert.same({ " ", "1", "" }, { config:get("acl"), config:get("a"), (config:get("b")) })
    end
  )

  it("expands variables, and leaves those that stand for nothing", function()
    write(
      "yarn-site.xml",
      property("a", "${b}/${env.HEDDLE_UNSET:-d}/${env.PATH}/${none}/${b}"),
      property("b", "${c}"),
      property("c", "x")
    )
    assert.equal("x/d/" .. os.getenv("PATH") .. "/${none}/${b}", Config.load(conf.path):get("a"))
  end)

  it("refuses variables that go round in a circle", function()
    write("yarn-site.xml", property("a", "${b}"), property("b", "${c}"), property("c", "${b}"))
    assert.matches("yarn%-site.xml:2: a needs 20 or more substitutions", check().stderr)
  end)

  it("follows includes, with or without a fallback", function()
    write("more/part.xml", property("a", "included"))
    write(
      "yarn-site.xml",
      '<xi:include href="more/part.xml"/>',
      '<include href="none.xml"><fallback>' .. property("b", "fell") .. "</fallback></include>"
    )
    local config = Config.load(conf.path)
    assert.same({ "included", "fell" }, { config:get("a"), (config:get("b")) })
    assert.matches("more/part.xml:2$", config.origins.a)

    write("yarn-site.xml", '<include href="none.xml"/>')
    assert.matches("yarn%-site.xml:2: cannot include none.xml", complaint())
    write("yarn-site.xml", '<include href="yarn-site.xml"/>')
    assert.matches("does yarn%-site.xml include itself", complaint())
  end)

  it("expands its own entities, but loads no external one and no bomb", function()
    local function with_entities(declarations)
      conf:write(
        "yarn-site.xml",
        ("<!DOCTYPE configuration [%s]>\n<configuration>%s</configuration>"):format(
          declarations,
          property("a", "&e9;")
        )
      )
    end
    with_entities('<!ENTITY e9 "inner">')
    assert.equal("inner", Config.load(conf.path):get("a"))

    with_entities(('<!ENTITY e9 SYSTEM "%s">'):format(conf:write("secret", "hidden")))
    assert.matches("yarn%-site.xml:1: the entity e9 names an external file", complaint())

    local bomb = '<!ENTITY e0 "0123456789">'
    for level = 1, 9 do
      bomb = bomb .. ('<!ENTITY e%d "%s">'):format(level, ("&e" .. level - 1 .. ";"):rep(20))
    end
    with_entities(bomb)
    assert.matches("yarn%-site.xml:%d+: .*entity", complaint())
  end)

  it("reads the same with a byte order mark, CRLF, or in UTF-16", function()
    local xml = "<configuration>\r\n" .. property("a", "1") .. "\r\n</configuration>\r\n"
    for _, saved in ipairs({ "\239\187\191" .. xml, "\255\254" .. xml:gsub(".", "%0\0") }) do
      conf:write("yarn-site.xml", saved)
      assert.equal("1", Config.load(conf.path):get("a"))
    end
  end)

  it("warns of a space that is none, and keeps it as Hadoop would", function()
    write("yarn-site.xml", property("acl", "ann\194\160staff"), property("b\226\128\139", "1"))
    local config = Config.load(conf.path)
    assert.equal("ann\194\160staff", config:get("acl"))
    assert.matches("yarn%-site.xml:2: acl has a no%-break space in it", config.warnings[1])
    assert.matches("yarn%-site.xml:3: b.* has a zero%-width space in it", config.warnings[2])
  end)

  describe("under heddle check", function()
    local QUEUE = "yarn.scheduler.capacity.root."

    it("has its errors named by file, line and cause", function()
      for expected, line in pairs({
        ["yarn%-site.xml:3: Opening and ending tag mismatch"] = "<property><name>a</value></property>",
        ["yarn%-site.xml:3: .*minimum%-allocation%-mb must be a whole number .* not '1g'"] = property(
          "yarn.scheduler.minimum-allocation-mb",
          "1g"
        ),
        ["yarn%-site.xml:3: .* names org.example.FifoScheduler, but"] = property(
          "yarn.resourcemanager.scheduler.class",
          "org.example.FifoScheduler"
        ),
        ["yarn%-site.xml:3: Illegal capacity sum of 0 .* a 0 must total 100"] = property(
          QUEUE .. "queues",
          "a"
        ),
      }) do
        write("yarn-site.xml", "", line)
        local result = check()
        assert.equal(1, result.status)
        assert.matches(expected, result.stderr)
      end
    end)

    it("is warned of what YARN would ignore", function()
      write(
        "capacity-scheduler.xml",
        property(QUEUE .. "queues", "etl"),
        property(QUEUE .. "etl.capacity", "100"),
        property(QUEUE .. "etl.maximum-capcity", "50"),
        property(QUEUE .. "elt.state", "STOPPED"),
        property(QUEUE .. "etl.reservable", "true"),
        property("yarn.scheduler.minimum-alocation-mb", "512"),
        property("yarn.resourcemanager.auto-update.containers", "true"),
        property("dfs.replication", "3")
      )
      local result = check()
      assert.equal(0, result.status)
      assert.matches(
        ":4: .*maximum%-capcity is not a setting; did you mean [%w.]*root.etl.maximum%-capacity%?",
        result.stderr
      )
      assert.matches(
        ":5: .* queue elt that root.queues does not declare; did you mean etl%?",
        result.stderr
      )
      assert.matches(":6: root.etl takes no reservations until .*enable is true", result.stderr)
      assert.matches(":7: .* did you mean yarn.scheduler.minimum%-allocation%-mb%?", result.stderr)
      assert.matches(":8: .*update.containers is not supported", result.stderr)
      assert.equal(5, #json.decode(check("--json").stdout).warnings)
    end)
  end)
end)

describe("a real capacity-scheduler.xml", function()
  local CONFIGS = "../shared/data/configs"
  if not files.exists(CONFIGS) then
    pending("needs " .. CONFIGS)
    return
  end
  after_each(virtual.close_all)

  for name, verdict in pairs(json.decode(files.read(CONFIGS .. "/VERDICTS.json", 1))) do
    it("is read as YARN read it: " .. name, function()
      local options =
        { conf = CONFIGS .. "/" .. name, nodes = { count = 10, memory = 102400, vcores = 100 } }
      if verdict.refused then
        assert.matches("capacity%-scheduler.xml:%d+: ", virtual.refusal(options))
        return
      end
      local queues = {}
      for _, queue in ipairs(virtual.cluster(options):queues()) do
        queues[queue.path] = { queue.capacity, queue.maximum, queue.state }
      end
      assert.same(verdict.queues, queues)
    end)
  end
end)

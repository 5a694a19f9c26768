local fair = require("spec.support.fair")
local process = require("spec.support.process")
local virtual = require("spec.support.virtual")

local GPUS = { ["yarn.resource-types"] = "gpu" }

local function queue_with(body)
  return ('<queue name="a">%s</queue>'):format(body)
end

describe("an allocation file", function()
  after_each(virtual.close_all)

  for spelling, expected in pairs({
    ["20480 mb, 5 vcores"] = { 20480, 5, 0 },
    ["5vcores,20480MB"] = { 20480, 5, 0 },
    ["\n  20480.5 mb\n  5 vcores\n"] = { 20480, 5, 0 },
    ["20480\194\160mb, 5 vcores"] = { 20480, 5, 0 },
    ["20% memory, 5.0 % cpu"] = { 20480, 5, 0 },
    ["50%"] = { 51200, 50, 10 },
    ["memory-mb = 20480, gpu=3"] = { 20480, 100, 3 },
    ["vcores=5%, gpu=25%"] = { 102400, 5, 5 },
  }) do
    it(("spells a maximum %q"):format(spelling), function()
      local cluster = fair.cluster(queue_with("<maxResources>" .. spelling .. "</maxResources>"), {
        settings = GPUS,
        nodes = { count = 10, memory = 10240, vcores = 10, resources = { gpu = 2 } },
      })
      local most = cluster:queues().a.maximum_resources
      assert.same(expected, { most.memory, most.vcores, most.gpu })
    end)
  end

  for body, complaint in pairs({
    [queue_with("\n<maxResources>10,240 mb, 5 vcores</maxResources>")] = ":3: <maxResources> must be like '1024 mb",
    [queue_with("<maxResources>10 gb, 5 vcores</maxResources>")] = ":2: <maxResources> must be like",
    [queue_with("<maxResources>1024 mb, 50% cpu</maxResources>")] = ":2: <maxResources> must be like",
    [queue_with("<minResources>memory-mb=1, vcores=5%</minResources>")] = ":2: <minResources> must be like",
    [queue_with("<minResources>memory=1024</minResources>")] = ":2: there is no resource 'memory'; there are memory-mb, vcores",
    [queue_with("<weight>heavy</weight>")] = ":2: <weight> must be a number, not 'heavy'",
    [queue_with("<weight/>")] = ":2: <weight> must be a number, not ''",
    [queue_with("<maxRunningApps>1.5</maxRunningApps>")] = ":2: <maxRunningApps> must be a whole number",
    [queue_with("<schedulingPolicy>lifo</schedulingPolicy>")] = ":2: <schedulingPolicy> must be fair, fifo or drf",
    [queue_with("<reservation/><queue name='b'/>")] = ":2: a is a parent, and <reservation> is only for a leaf",
    [queue_with("<maxAMShare>0.1</maxAMShare><queue name='b'/>")] = ":2: a is a parent, and <maxAMShare>",
    [queue_with("<schedulingMode>fifo</schedulingMode><pool name='b'/>")] = ":2: a is a parent, and the policy fifo",
    ["<defaultQueueSchedulingPolicy>FIFO</defaultQueueSchedulingPolicy>"] = ":2: fifo is only for a leaf",
    ["<queue name='a.b'/>"] = ":2: 'a.b' cannot name a queue",
    ["<queue/>"] = ":2: '' cannot name a queue",
    ["<queue name='a'/>\n<queue name='root'/>"] = ":3: where root is declared, all other queues",
    ["<queue name='a'>"] = ":3: Opening and ending tag mismatch",
    [("<queue name='q'>"):rep(33) .. ("</queue>"):rep(33)] = ":2: there may be at most 20000 queues, 32 deep",
    [("<a>"):rep(100) .. ("</a>"):rep(100)] = ":2: elements may be nested at most 40 deep",
  }) do
    it("is refused with " .. complaint .. " (" .. #body .. " bytes)", function()
      assert.matches("fair-scheduler.xml" .. complaint, fair.refusal(body), 1, true)
    end)
  end

  it("must be one", function()
    local complaint = virtual.refusal({ allocations = "<configuration/>" })
    assert.matches(
      "fair-scheduler.xml:1: the top element must be <allocations>",
      complaint,
      1,
      true
    )
  end)

  it("warns of what it would otherwise ignore in silence", function()
    local cluster = fair.cluster(
      [[
      <queue name="a"><onlyCoordinators>true</onlyCoordinators><wieght>2</wieght></queue>
      <user name="ann"><maxRunningJobs>1</maxRunningJobs></user>
      <queue name="b"><weight>1</weight><weight>2</weight><schedulingPolicy>drf</schedulingPolicy></queue>
      <queue name="c" type="Parent"/><queuePlacementPolicy><rule name="user" craete="false"/></queuePlacementPolicy>]]
    )
    assert.same({
      "fair-scheduler.xml:3: <maxRunningJobs> is not known here, and does nothing; did you mean <maxRunningApps>?",
      "fair-scheduler.xml:2: <onlyCoordinators> is not known here, and does nothing",
      "fair-scheduler.xml:2: <wieght> is not known here, and does nothing; did you mean <weight>?",
      "fair-scheduler.xml:4: <weight> replaces an earlier value",
      'fair-scheduler.xml:5: type="Parent" is not understood in <queue>',
      'fair-scheduler.xml:5: craete="false" is not understood in <rule>',
      "fair-scheduler.xml:4: YARN would not make root.b, which is drf beneath a fair parent; Heddle does",
    }, cluster.warnings)
  end)

  it("changes nothing if a reload finds it bad", function()
    local cluster = fair.cluster(queue_with("<maxResources>10%</maxResources>"))
    local app = virtual.busy(cluster, { queue = "a" })
    local _, reason =
      cluster:reload({ allocations = fair.file(queue_with("<maxResources>20</maxResources>")) })
    assert.matches("fair-scheduler.xml:2:", reason, 1, true)
    assert.equal(10, app.facts.containers)
    local report =
      cluster:reload({ allocations = fair.file(queue_with("<maxResources>20%</maxResources>")) })
    assert.same({ { "changed fair-scheduler.xml" }, 20 }, { report.changes, app.facts.containers })
  end)

  it("that is damaged at random either runs, or is refused with a line", function()
    local whole = fair.file(
      [[<defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>
      <queue name="a" type="parent"><weight>2</weight><maxChildResources>50%</maxChildResources></queue>
      <queue name="b"><minResources>1024 mb, 1 vcores</minResources><maxRunningApps>3</maxRunningApps>
        <maxResources>memory-mb=4096</maxResources><maxAMShare>0.5</maxAMShare><aclSubmitApps>ann</aclSubmitApps></queue>
      <user name="ann"><maxRunningApps>1</maxRunningApps></user>
      <queuePlacementPolicy><rule name="specified" create="true"/><rule name="default" queue="b"/></queuePlacementPolicy>]]
    )
    local values = {
      "",
      " ",
      "0",
      "-1",
      "1e400",
      "1e18",
      "nan",
      "%s",
      "..",
      "root",
      "0%",
      "9e9 mb, 0 vcores",
      "<b/>",
      ("9"):rep(30),
    }
    math.randomseed(1)
    local ran = 0
    for _ = 1, 120 do
      local damaged = whole:gsub('([>"])([%w][^<>"=\n]*=?%d*)([<"])', function(before, _, after)
        return math.random(12) == 1 and before .. values[math.random(#values)] .. after or nil
      end)
      local ok, cluster = pcall(virtual.cluster, { allocations = damaged })
      if ok then
        for _, queue in ipairs({ "a.x", "b", "default" }) do
          local app = cluster:submit({ user = "ann", queue = queue, master = {} })
          assert.is_string(app and app:ask({ count = 3 }):why() or "")
        end
        cluster:advance(1)
        assert.same(
          { 0, 0 },
          { cluster.scheduler.policies.stops, cluster:policies():sum("errors") },
          damaged
        )
        ran = ran + 1
      else
        assert.matches("^fair%-scheduler.xml:%d+: ", cluster)
      end
      virtual.close_all()
    end
    assert.is_true(ran > 20 and ran < 100)
  end)

  describe("on disk", function()
    local conf
    local FILE_KEY = "yarn.scheduler.fair.allocation.file"

    local function options(file)
      return {
        conf = conf.path,
        settings = { [fair.CLASS] = "a.b.FairScheduler", [FILE_KEY] = file },
      }
    end

    before_each(function()
      conf = process.directory()
    end)
    after_each(function()
      conf:remove()
    end)

    it("reads the same however an editor has saved it", function()
      local clean = fair.file(queue_with("\n<weight>3</weight>\n"))
      for _, saved in ipairs({
        "\239\187\191" .. clean,
        (clean:gsub("\n", "\r\n")),
        "\255\254" .. clean:gsub(".", "%0\0"),
        '<?xml version="1.0" encoding="ISO-8859-1"?><!-- \233 -->' .. clean,
        (clean:gsub("3", " <![CDATA[3.0f]]> <!-- was 2 -->")),
      }) do
        conf:write("pools.xml", saved)
        assert.equal(3, virtual.cluster(options("pools.xml")):queues().a.weight)
      end
    end)

    it("need not exist, unless the key names it", function()
      local warning = virtual.cluster(options()).warnings[1]
      assert.matches("fair-scheduler.xml, and there is no such file", warning, 1, true)
      assert.matches("pools.xml, and there is no such file", virtual.refusal(options("pools.xml")))
      assert.matches("must name a local file", virtual.refusal(options("hdfs:///pools.xml")))
    end)
  end)
end)

local Config = require("heddle.config")
local live = require("spec.support.live")
local Manager = require("heddle.daemon")

local JOB =
  { argv = { "true" }, count = 2, resources = {}, queue = "default", priority = 0, tags = {} }

-- They open no ports, and are never freed.
describe("two managers in one process #unsanitized", function()
  local managers, directories = {}, {}

  setup(function()
    for index = 1, 2 do
      directories[index] = live.configure({ site = { ["yarn.node-labels.enabled"] = true } }).conf
      managers[index] = Manager.new(Config.load(directories[index].path, {}))
      managers[index]:restore()
    end
  end)

  teardown(function()
    for index, manager in ipairs(managers) do
      manager.scheduler.policies:close()
      manager.store:close()
      directories[index]:remove()
    end
  end)

  it("share no applications, labels or tokens", function()
    local first, second, account =
      managers[1], managers[2], { user = "ann", groups = {}, submitter_uid = 0 }
    local killed = first.jobs:submit(account, JOB)
    first.jobs:submit(account, JOB)
    first.scheduler.labels:add({ { name = "x", exclusive = true } })
    first.tokens:create(account, "", "1h")
    local other = second.jobs:submit(account, JOB)
    first.fibers:spawn(first.scheduler.apps.kill, first.scheduler.apps, killed, "ann")

    assert.same({ 1, "KILLED" }, { killed.number, killed.state })
    assert.same({ 1, "ACCEPTED" }, { other.number, other.state })
    assert.same({ 2, 1 }, { #first.scheduler.records:all(), #second.scheduler.records:all() })
    assert.same(
      { { x = true }, {} },
      { first.scheduler.labels.declared, second.scheduler.labels.declared }
    )
    assert.same({ 1, 0 }, { #first.tokens:list(), #second.tokens:list() })
  end)
end)

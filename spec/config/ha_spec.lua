local Config = require("heddle.config")
local election = require("heddle.config.election")
local ha = require("heddle.config.ha")
local process = require("spec.support.process")

local PREFIX = "yarn.resourcemanager."
local UNSET = {}

-- As Ambari writes it, with the addresses of a lone manager left in. 203.0.113.0/24 is nobody's.
local function pair_with(changes)
  local settings = {
    [PREFIX .. "ha.enabled"] = "true",
    [PREFIX .. "ha.rm-ids"] = "rm1, rm2",
    [PREFIX .. "cluster-id"] = "yarn-cluster",
    [PREFIX .. "address"] = "127.0.0.1:8050",
    [PREFIX .. "hostname.rm1"] = "127.0.0.1",
    [PREFIX .. "hostname.rm2"] = "203.0.113.2",
    [PREFIX .. "resource-tracker.address.rm2"] = "203.0.113.2:8025",
    [PREFIX .. "zk-address"] = "203.0.113.5:2181, 203.0.113.6/yarn",
    [PREFIX .. "zk-acl"] = "sasl:rm:rwcda,digest:ops:a2V5:r",
  }
  for key, value in pairs(changes) do
    settings[key] = value ~= UNSET and value or nil
  end
  return settings
end

local function check(changes)
  local conf = process.directory()
  conf:write_xml("yarn-site.xml", pair_with(changes))
  local result = process.run({ process.HEDDLE, "check", "--conf", conf.path })
  conf:remove()
  return result
end

describe("the keys of HA", function()
  it("give each manager its addresses, and say which this is", function()
    local config = Config.load(nil, pair_with({}))
    local clients, nodes = ha.addresses(config, "clients"), ha.addresses(config, "nodes")
    assert.same({ 8032, 8031, 8025 }, { clients[1].port, nodes[1].port, nodes[2].port })
    assert.equal("rm1", ha.own_id(config))
  end)

  it("are read by their old names too", function()
    local settings = election.read(Config.load(nil, pair_with({})))
    assert.equal("203.0.113.5:2181,203.0.113.6/yarn", settings.zookeeper.servers)
    assert.equal("/yarn-leader-election/yarn-cluster", settings.lock_path)
    assert.same({
      { scheme = "sasl", id = "rm", permissions = 31 },
      { scheme = "digest", id = "ops:a2V5", permissions = 1 },
    }, settings.zookeeper.acls)
  end)
end)

describe("heddle check #unsanitized", function()
  it("finds nothing wrong with a pair of managers", function()
    local result = check({})
    assert.same({ 0, "" }, { result.status, result.stderr })
  end)

  for complaint, changes in pairs({
    ["ha.rm-ids must name 2 to 9 managers"] = { [PREFIX .. "ha.rm-ids"] = UNSET },
    ["ha.id is rm3, which"] = { [PREFIX .. "ha.id"] = "rm3" },
    ["ha.rm-ids names rm1 twice"] = { [PREFIX .. "ha.rm-ids"] = "rm1,rm1" },
    ["ha.rm-ids cannot have 'rm1 rm2'"] = { [PREFIX .. "ha.rm-ids"] = "rm1 rm2,rm3" },
    ["names rm2, so yarn.resourcemanager.hostname.rm2 or"] = { [PREFIX .. "hostname.rm2"] = UNSET },
    ["hostname.rm2 gives rm2 the address of rm1"] = { [PREFIX .. "hostname.rm2"] = "127.0.0.1" },
    ["hadoop.zk.address must name ZooKeeper's servers"] = { [PREFIX .. "zk-address"] = UNSET },
    ["zk-address must be host:port"] = { [PREFIX .. "zk-address"] = "zk1:2181;zk2:2181" },
    ["cluster-id must name the cluster"] = { [PREFIX .. "cluster-id"] = UNSET },
    ["hadoop.zk.acl must have entries such as"] = { ["hadoop.zk.acl"] = "world:anyone:all" },
    ["hadoop.zk.auth cannot be read"] = { ["hadoop.zk.auth"] = "@absent" },
    ["store-path must have a znode's path"] = { ["heddle.ha.store-path"] = "/a/../b" },
    ["would not see Heddle's lock"] = { [PREFIX .. "ha.curator-leader-elector.enabled"] = "true" },
    ["does not speak TLS"] = { ["hadoop.zk.ssl.enabled"] = "true" },
  }) do
    it("refuses: " .. complaint, function()
      local result = check(changes)
      assert.equal(1, result.status)
      assert.matches(complaint, result.stderr, 1, true)
    end)
  end

  for warning, changes in pairs({
    ["ha.id must be set, since none of the managers"] = {
      [PREFIX .. "hostname.rm1"] = "203.0.113.1",
    },
    ["ha.id must be set, since more than one"] = { [PREFIX .. "hostname.rm2"] = "127.0.0.2" },
    ["does not name rm3"] = { [PREFIX .. "webapp.address.rm3"] = "203.0.113.3:8088" },
    ["opens the store, with its keys"] = { [PREFIX .. "zk-acl"] = UNSET },
    ["zk-address is ignored, because hadoop.zk.address"] = { ["hadoop.zk.address"] = "203.0.113.7" },
    ["hostname.rm1 does nothing, since"] = { [PREFIX .. "ha.enabled"] = "false" },
  }) do
    it("warns: " .. warning, function()
      local result = check(changes)
      assert.equal(0, result.status, result.stderr)
      assert.matches(warning, result.stderr, 1, true)
    end)
  end
end)

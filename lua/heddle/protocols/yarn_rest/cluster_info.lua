--- /ws/v1/cluster/info, by which tools find the active manager. A standby answers it too.
local rest = require("heddle.protocols.yarn_rest.rest")

---@param election? heddle.Election
---@return string
local function connection_state(election)
  if not election then
    return "Heddle has one manager, and no leader election."
  end
  return election.failure and "DISCONNECTED" or "CONNECTED"
end

---@param manager heddle.Manager
---@return table
return function(manager)
  local election = manager.election
  local cluster = {
    id = manager.scheduler.timestamp,
    startedOn = manager.started,
    state = "STARTED",
    haState = manager.is_active and "ACTIVE" or "STANDBY",
    rmStateStoreName = election and "ZooKeeper" or "SQLite",
    haZooKeeperConnectionState = connection_state(election),
  }
  for _, part in ipairs({ "resourceManager", "hadoop" }) do
    cluster[part .. "Version"], cluster[part .. "BuildVersion"] =
      rest.VERSION, rest.VERSION .. ", as spoken by Heddle"
    cluster[part .. "VersionBuiltOn"] = "unknown"
  end
  return { clusterInfo = cluster }
end

--- ResourceManagerAdministrationProtocol.
local changes = require("heddle.protocols.changes")
local refusal = require("heddle.util.refusal")
local reports = require("heddle.protocols.yarn_rpc.reports")

local methods, define = require("heddle.protocols.yarn_rpc.methods")()

define("refreshQueues", "empty", "empty", function(manager, _, account)
  local ok, problem = refusal.catch(
    changes.to_cluster,
    manager,
    account,
    "reload",
    manager.reloads,
    "reload",
    account.user
  )
  if not ok and problem.kind == "invalid" then
    refusal.raise("java.io.IOException: Failed to re-init queues : %s", problem.message)
  elseif not ok then
    error(problem)
  end
end)

for _, name in ipairs({
  "AdminAcls",
  "ClusterMaxPriority",
  "SuperUserGroupsConfiguration",
  "UserToGroupsMappings",
}) do
  define("refresh" .. name, "empty", "empty", function(manager, _, account)
    changes.to_cluster(
      manager,
      account,
      "read the settings again",
      manager.reloads,
      "reread_settings"
    )
  end)
end

define("getGroupsForUser", "names", "names", function(manager, request)
  return { names = manager.accounts:groups(request.names[1] or "") }
end)

define("refreshNodes", "refresh_nodes_request", "empty", function(manager, request, account)
  local lists, is_graceful = manager.host_lists, request.manner == "GRACEFUL"
  changes.to_cluster(
    manager,
    account,
    "refresh the nodes",
    lists,
    "refresh",
    is_graceful,
    request.seconds
  )
end)

define("checkForDecommissioningNodes", "empty", "node_ids", function(manager)
  local listed = {}
  for index, address in ipairs(manager.host_lists:decommissioning()) do
    listed[index] = reports.node_id(address)
  end
  return { nodes = listed }
end)

define("addToClusterNodeLabels", "labels", "empty", function(manager, request, account)
  changes.to_cluster(
    manager,
    account,
    "add labels",
    manager.scheduler.labels,
    "add",
    request.labels
  )
end)

define("removeFromClusterNodeLabels", "names", "empty", function(manager, request, account)
  changes.to_cluster(
    manager,
    account,
    "remove labels",
    manager.scheduler.labels,
    "remove",
    request.names
  )
end)

define("replaceLabelsOnNodes", "nodes_labels", "empty", function(manager, request, account)
  changes.to_cluster(
    manager,
    account,
    "label nodes",
    manager.scheduler.labels,
    "replace",
    request.nodes,
    request.must_be_known
  )
end)

return methods

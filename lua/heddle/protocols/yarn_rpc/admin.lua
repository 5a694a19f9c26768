--- ResourceManagerAdministrationProtocol.
local refusal = require("heddle.util.refusal")
local reports = require("heddle.protocols.yarn_rpc.reports")

local methods, define = require("heddle.protocols.yarn_rpc.methods")()

define("refreshQueues", "empty", "empty", function(view)
  local ok, problem = refusal.catch(view.change_cluster, view, "reload", function()
    view.manager.reloads:reload(view.account.user)
  end)
  if not ok and problem.kind == "invalid" then
    refusal.raise("java.io.IOException: Failed to re-init queues : %s", problem.message)
  elseif not ok then
    error(problem)
  end
end)

for _, name in ipairs({
  "AdminAcls",
  "ClusterMaxPriority",
  "ServiceAcls",
  "SuperUserGroupsConfiguration",
  "UserToGroupsMappings",
}) do
  define("refresh" .. name, "empty", "empty", function(view)
    view:change_cluster("read the settings again", function()
      view.manager.reloads:reread_settings()
    end)
  end)
end

define("getGroupsForUser", "names", "names", function(view, request)
  return { names = view.manager.accounts:groups(request.names[1] or "") }
end)

define("refreshNodes", "refresh_nodes_request", "empty", function(view, request)
  view:change_cluster("refresh the nodes", function()
    view.manager.host_lists:refresh(request.manner == "GRACEFUL", request.seconds)
  end)
end)

define("checkForDecommissioningNodes", "empty", "node_ids", function(view)
  local listed = {}
  for index, address in ipairs(view.manager.host_lists:decommissioning()) do
    listed[index] = reports.node_id(address)
  end
  return { nodes = listed }
end)

define("addToClusterNodeLabels", "labels", "empty", function(view, request)
  view:change_labels("add", request.labels)
end)

define("removeFromClusterNodeLabels", "names", "empty", function(view, request)
  view:change_labels("remove", request.names)
end)

define("replaceLabelsOnNodes", "nodes_labels", "empty", function(view, request)
  view:change_labels("replace", request.nodes, request.must_be_known)
end)

return methods

--- ResourceManagerAdministrationProtocol, and what clients may ask about labels.
local accounts = require("heddle.daemon.security.accounts")
local changes = require("heddle.protocols.changes")
local keys = require("heddle.config.keys")
local labels = require("heddle.scheduler.labels")
local methods = require("heddle.protocols.yarn_rpc.methods")
local nodes = require("heddle.daemon.nodes.tracker")
local refusal = require("heddle.util.refusal")
local reloads = require("heddle.daemon.reloads")
local roster = require("heddle.daemon.nodes.host_lists")
local server = require("heddle.daemon.server")
local text = require("heddle.util.text")
local views = require("heddle.protocols.yarn_views")

local define, define_question = methods.definer(methods.admin), methods.definer(methods.clients)

---@param address string
---@return table
local function node_id(address)
  local host, port = address:match("^(.*):(%d+)$")
  return { host = host, port = tonumber(port) }
end

define("refreshQueues", "empty", "empty", function(_, account)
  local ok, problem =
    refusal.catch(changes.to_cluster, account, "reload", reloads.reload, account.user)
  if not ok and problem.kind == "invalid" then
    refusal.raise("java.io.IOException: Failed to re-init queues : %s", problem.message)
  elseif not ok then
    error(problem)
  end
end)

--- The queues and scripts stay as they are.
local function reread_settings()
  local config = server.config:reread()
  keys.check(config)
  server.config = config
  accounts.forget()
end

for _, name in ipairs({
  "AdminAcls",
  "ClusterMaxPriority",
  "SuperUserGroupsConfiguration",
  "UserToGroupsMappings",
}) do
  define("refresh" .. name, "empty", "empty", function(_, account)
    changes.to_cluster(account, "read the settings again", reread_settings)
  end)
end

define("getGroupsForUser", "names", "names", function(request)
  return { names = accounts.groups(request.names[1] or "") }
end)

define("refreshNodes", "refresh_nodes_request", "empty", function(request, account)
  changes.to_cluster(account, "refresh the nodes", function()
    roster.refresh(request.manner == "GRACEFUL", request.seconds, nodes.is_drained)
  end)
end)

define("checkForDecommissioningNodes", "empty", "node_ids", function()
  local retiring = {}
  for index, address in ipairs(roster.retiring()) do
    retiring[index] = node_id(address)
  end
  return { nodes = retiring }
end)

define("addToClusterNodeLabels", "labels", "empty", function(request, account)
  changes.to_cluster(account, "add labels", labels.add, request.labels)
end)

define("removeFromClusterNodeLabels", "names", "empty", function(request, account)
  changes.to_cluster(account, "remove labels", labels.remove, request.names)
end)

define("replaceLabelsOnNodes", "nodes_labels", "empty", function(request, account)
  changes.to_cluster(account, "label nodes", labels.replace, request.nodes, request.must_be_known)
end)

define_question("getClusterNodeLabels", "empty", "labels", function()
  local listed = text.sorted_keys(labels.declared)
  for index, name in ipairs(listed) do
    listed[index] = { name = name, exclusive = labels.declared[name] }
  end
  return { labels = listed }
end)

define_question("getNodeToLabels", "empty", "nodes_labels", function()
  local listed = {}
  for address, label in pairs(labels.of_nodes()) do
    table.insert(listed, { node = node_id(address), labels = { label } })
  end
  return { nodes = listed }
end)

define_question("getLabelsToNodes", "names", "labels_nodes", function(request)
  local listed, by_label, is_wanted = {}, {}, views.any_of(request.names)
  for address, label in pairs(labels.of_nodes()) do
    if not by_label[label] then
      by_label[label] = { label = label, nodes = {} }
      listed[#listed + 1] = is_wanted(label) and by_label[label] or nil
    end
    table.insert(by_label[label].nodes, node_id(address))
  end
  return { labels = listed }
end)

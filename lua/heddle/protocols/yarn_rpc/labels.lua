--- What clients may ask about node labels.
local reports = require("heddle.protocols.yarn_rpc.reports")
local text = require("heddle.util.text")
local views = require("heddle.protocols.yarn_views")

local methods, define = require("heddle.protocols.yarn_rpc.methods")()

define("getClusterNodeLabels", "empty", "labels", function(manager)
  local listed = text.sorted_keys(manager.scheduler.labels.declared)
  for index, name in ipairs(listed) do
    listed[index] = { name = name, exclusive = manager.scheduler.labels.declared[name] }
  end
  return { labels = listed }
end)

define("getNodeToLabels", "empty", "nodes_labels", function(manager)
  local listed = {}
  for address, label in pairs(manager.scheduler.labels:of_nodes()) do
    table.insert(listed, { node = reports.node_id(address), labels = { label } })
  end
  return { nodes = listed }
end)

define("getLabelsToNodes", "names", "labels_nodes", function(manager, request)
  local listed, by_label, is_wanted = {}, {}, views.any_of(request.names)
  for address, label in pairs(manager.scheduler.labels:of_nodes()) do
    if not by_label[label] then
      by_label[label] = { label = label, nodes = {} }
      listed[#listed + 1] = is_wanted(label) and by_label[label] or nil
    end
    table.insert(by_label[label].nodes, reports.node_id(address))
  end
  return { labels = listed }
end)

return methods

--- What clients may ask about node labels.
local reports = require("heddle.protocols.yarn_rpc.reports")
local text = require("heddle.util.text")
local View = require("heddle.protocols.yarn_view")

local methods, define = require("heddle.protocols.yarn_rpc.methods")()

define("getClusterNodeLabels", "empty", "labels", function(view)
  local listed = text.sorted_keys(view.scheduler.labels.declared)
  for index, name in ipairs(listed) do
    listed[index] = { name = name, exclusive = view.scheduler.labels.declared[name] }
  end
  return { labels = listed }
end)

define("getNodeToLabels", "empty", "nodes_labels", function(view)
  local listed = {}
  for address, label in pairs(view.scheduler.labels:of_nodes()) do
    table.insert(listed, { node = reports.node_id(address), labels = { label } })
  end
  return { nodes = listed }
end)

define("getLabelsToNodes", "names", "labels_nodes", function(view, request)
  local listed, by_label, is_wanted = {}, {}, View.any_of(request.names)
  for address, label in pairs(view.scheduler.labels:of_nodes()) do
    if not by_label[label] then
      by_label[label] = { label = label, nodes = {} }
      listed[#listed + 1] = is_wanted(label) and by_label[label] or nil
    end
    table.insert(by_label[label].nodes, reports.node_id(address))
  end
  return { labels = listed }
end)

return methods

--- Node labels: which there are, and which hosts and nodes have them. They outlast their nodes.
local ffi = require("ffi")
local keys = require("heddle.config.keys")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")
local text = require("heddle.util.text")

local C = native.C

local labels = {}

local MAX_LABELS, MAX_NAME, MAX_PLACES = 500, 255, 1000000

--- Whether each is exclusive.
---@type table<string, boolean>
labels.declared = {}

--- By host:port, where port 0 stands for all of a host's nodes.
---@type table<string, string>
labels.assigned = {}

local assigned_count = 0

---@param name string
local function declare(name)
  native.check(C.engine_declare_label(server.engine, name, not labels.declared[name], native.err))
end

--- Gives a node the label that it should have.
---@param node any
function labels.apply(node)
  local assigned = labels.assigned
  local label = assigned[ffi.string(node.address)] or assigned[ffi.string(node.host.name) .. ":0"]
  label = keys.read(server.config, "yarn.node-labels.enabled") and label or ""
  native.check(C.engine_label_node(server.engine, node, label, native.err))
end

--- Comes before the nodes.
---@param rows table<string, any>
function labels.restore(rows)
  labels.declared, labels.assigned = rows.labels or {}, store.within(rows, "label")
  assigned_count = #text.sorted_keys(labels.assigned)
  for _, name in ipairs(text.sorted_keys(labels.declared)) do
    declare(name)
  end
end

local function require_enabled()
  local complaint = "Node-label-based scheduling is disabled. Please check yarn.node-labels.enabled"
  refusal.check(keys.read(server.config, "yarn.node-labels.enabled"), complaint)
  store.require_working()
end

--- Refuses an ask's label if there is no such label.
---@param label? string
---@return string
function labels.check(label)
  label = text.trim(label or "")
  if label ~= "" and labels.declared[label] == nil then
    local complaint = "Invalid label resource request, cluster do not contain , label= %s"
    refusal.raise_as("InvalidLabelResourceRequestException", complaint, text.excerpt(label))
  end
  return label
end

---@param added {name: string, exclusive: boolean}[]
function labels.add(added)
  require_enabled()
  refusal.check(
    #text.sorted_keys(labels.declared) + #added <= MAX_LABELS,
    ("there may be at most %d labels"):format(MAX_LABELS)
  )
  for _, label in ipairs(added) do
    if #label.name > MAX_NAME or not label.name:find("^%w[%w_-]*$") then
      refusal.raise(
        "a label's name has up to %d letters, digits, - and _, and starts with neither of those",
        MAX_NAME
      )
    elseif labels.declared[label.name] == not label.exclusive then
      refusal.raise("Exclusivity cannot be modified for an existing label with : %s", label.name)
    end
  end
  for _, label in ipairs(added) do
    labels.declared[label.name] = label.exclusive
    declare(label.name)
  end
  store.put("labels", labels.declared)
end

---@param place string
---@param label? string
local function assign(place, label)
  assigned_count = assigned_count + (label and 1 or 0) - (labels.assigned[place] and 1 or 0)
  labels.assigned[place] = label
  if label then
    store.put("label/" .. place, label)
  else
    store.erase("label/" .. place)
  end
end

local function apply_all()
  for _, node in ipairs(server.cluster.facts.node.all()) do
    labels.apply(node)
  end
end

---@param names string[]
function labels.remove(names)
  require_enabled()
  local queues = server.cluster.policies:demand("describe_briefly")
  for _, name in ipairs(names) do
    refusal.check(
      labels.declared[name] ~= nil,
      ("Node label=%s to be removed doesn't existed in cluster node labels collection."):format(
        text.excerpt(name)
      )
    )
    for _, queue in ipairs(queues) do
      local is_used = ("," .. table.concat(queue.labels or {}, ",") .. ","):find(
        "," .. name .. ",",
        1,
        true
      )
      refusal.check(
        not is_used,
        ("Cannot remove label=%s, because queue=%s is using this label."):format(name, queue.path)
      )
    end
  end
  for _, name in ipairs(names) do
    labels.declared[name] = nil
  end
  for place, label in pairs(labels.assigned) do
    if label ~= "" and labels.declared[label] == nil then
      assign(place, nil)
    end
  end
  store.put("labels", labels.declared)
  apply_all()
end

--- Labelling a whole host takes the place of its nodes' own labels.
---@param changes {node: {host: string, port: integer}, labels: string[]}[]
---@param must_be_known? boolean
function labels.replace(changes, must_be_known)
  require_enabled()
  refusal.check(
    assigned_count + #changes <= MAX_PLACES,
    ("at most %d hosts and nodes may be labelled"):format(MAX_PLACES)
  )
  local whole_hosts = {}
  for _, change in ipairs(changes) do
    local host, port = change.node.host, change.node.port
    refusal.check(
      #host <= MAX_NAME and host:find("^%w[%w._-]*$"),
      "a node's name must be a host name or an IPv4 address"
    )
    refusal.check(#change.labels <= 1, host .. ": a node may have only one label")
    refusal.check(
      not change.labels[1] or labels.declared[change.labels[1]] ~= nil,
      "Not all labels being replaced contained by known label collections, please check"
    )
    whole_hosts[host] = whole_hosts[host] or port == 0
    if must_be_known then
      server.cluster:find_nodes(port == 0 and host or host .. ":" .. port)
    end
  end
  for place in pairs(labels.assigned) do
    if whole_hosts[place:match("^(.*):")] then
      assign(place, nil)
    end
  end
  for _, change in ipairs(changes) do
    assign(
      change.node.host .. ":" .. change.node.port,
      change.labels[1]
        or change.node.port ~= 0 and labels.assigned[change.node.host .. ":0"] and ""
        or nil
    )
  end
  apply_all()
end

--- The label of each node that has one, and of each labelled host that has no node now.
---@return table<string, string>
function labels.of_nodes()
  local found = {}
  for place, label in pairs(labels.assigned) do
    found[place] = label ~= "" and label or nil
  end
  for _, node in ipairs(server.cluster.facts:nodes()) do
    found[node.id], found[node.host .. ":0"] = node.label ~= "" and node.label or nil, nil
  end
  return found
end

return labels

--- Node labels: which there are, and which hosts and nodes have them. They outlast their nodes.
local ffi = require("ffi")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

---@class heddle.Labels
---@field declared table<string, boolean> # Whether each is exclusive.
---@field private scheduler heddle.HostScheduler
---@field private assigned table<string, string> # By host:port, where port 0 stands for all of a host's nodes.
---@field private assigned_count integer
---@field private awaited table<string, string> # By address: what a node has reported, and is not declared.
local Labels = {}
Labels.__index = Labels

local MAX_LABELS, MAX_NAME, MAX_PLACES = 500, 255, 1000000

---@param scheduler heddle.HostScheduler
---@return heddle.Labels
function Labels.new(scheduler)
  local labels =
    { scheduler = scheduler, declared = {}, assigned = {}, assigned_count = 0, awaited = {} }
  return setmetatable(labels, Labels)
end

--- Gives a node the label that it should have.
---@param node any
function Labels:apply(node)
  local assigned = self.assigned
  local label = assigned[ffi.string(node.address)] or assigned[ffi.string(node.host.name) .. ":0"]
  label = self.scheduler:setting("yarn.node-labels.enabled") and label or ""
  self.scheduler.writer:label_node(node, label)
end

--- Comes before the nodes.
---@param rows heddle.Rows
function Labels:restore(rows)
  self.declared, self.assigned = rows:get("labels") or {}, rows:within("label")
  self.assigned_count = #text.sorted_keys(self.assigned)
  for _, name in ipairs(text.sorted_keys(self.declared)) do
    self.scheduler.writer:declare_label(name, not self.declared[name])
  end
end

function Labels:require_enabled()
  local complaint = "Node-label-based scheduling is disabled. Please check yarn.node-labels.enabled"
  refusal.check(self.scheduler:setting("yarn.node-labels.enabled"), complaint)
  self.scheduler.store:require_working()
end

--- Refuses an ask's label if there is no such label.
---@param label? string
---@return string
function Labels:check(label)
  label = text.trim(label or "")
  if label ~= "" and self.declared[label] == nil then
    local complaint = "Invalid label resource request, cluster do not contain , label= %s"
    refusal.raise_as("InvalidLabelResourceRequestException", complaint, text.excerpt(label))
  end
  return label
end

---@param added {name: string, exclusive: boolean}[]
function Labels:add(added)
  self:require_enabled()
  refusal.check(
    #text.sorted_keys(self.declared) + #added <= MAX_LABELS,
    ("there may be at most %d labels"):format(MAX_LABELS)
  )
  for _, label in ipairs(added) do
    if #label.name > MAX_NAME or not label.name:find("^%w[%w_-]*$") then
      refusal.raise(
        "a label's name has up to %d letters, digits, - and _, and starts with neither of those",
        MAX_NAME
      )
    elseif self.declared[label.name] == not label.exclusive then
      refusal.raise("Exclusivity cannot be modified for an existing label with : %s", label.name)
    end
  end
  for _, label in ipairs(added) do
    self.declared[label.name] = label.exclusive
    self.scheduler.writer:declare_label(label.name, not label.exclusive)
  end
  self.scheduler.store:put("labels", self.declared)
  for _, address in ipairs(text.sorted_keys(self.awaited)) do
    self:take_reported(address, self.awaited[address], "")
  end
end

---@return boolean
function Labels:are_reported()
  return self.scheduler:setting("yarn.node-labels.configuration-type") == "distributed"
end

--- A node says which label it has. One that is not declared yet takes effect when it is.
---@param address string
---@param label string # Empty for none, like the next.
---@param second string
function Labels:take_reported(address, label, second)
  local node, log = self.scheduler.nodes:at_address(address), self.scheduler.log
  local was_awaited = self.awaited[address] == label
  self.awaited[address] = nil
  if node and second ~= "" then
    log.warn("node %s reports several labels, and may have only one", address)
  elseif node and label ~= "" and self.declared[label] == nil then
    self.awaited[address] = label:sub(1, MAX_NAME + 1)
    if not was_awaited then
      log.warn(
        "node %s reports the label %s, which the cluster does not have",
        address,
        text.excerpt(label)
      )
    end
  elseif node and (self.assigned[address] or "") ~= label then
    self:assign(address, label:match(".+"))
    self:apply(node)
  end
end

---@param place string
---@param label? string
function Labels:assign(place, label)
  self.assigned_count = self.assigned_count + (label and 1 or 0) - (self.assigned[place] and 1 or 0)
  self.assigned[place] = label
  if label then
    self.scheduler.store:put("label/" .. place, label)
  else
    self.scheduler.store:erase("label/" .. place)
  end
end

function Labels:apply_all()
  for _, node in ipairs(self.scheduler.facts.node.all()) do
    self:apply(node)
  end
end

---@param names string[]
function Labels:remove(names)
  self:require_enabled()
  local queues = self.scheduler.policies:demand("describe_briefly")
  for _, name in ipairs(names) do
    refusal.check(
      self.declared[name] ~= nil,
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
    self.declared[name] = nil
  end
  for place, label in pairs(self.assigned) do
    if label ~= "" and self.declared[label] == nil then
      self:assign(place, nil)
    end
  end
  self.scheduler.store:put("labels", self.declared)
  self:apply_all()
end

--- Labelling a whole host takes the place of its nodes' own labels.
---@param changes {node: {host: string, port: integer}, labels: string[]}[]
---@param must_be_known? boolean
function Labels:replace(changes, must_be_known)
  self:require_enabled()
  refusal.check(
    not self:are_reported(),
    "nodes report their own labels: see yarn.node-labels.configuration-type"
  )
  refusal.check(
    self.assigned_count + #changes <= MAX_PLACES,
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
      not change.labels[1] or self.declared[change.labels[1]] ~= nil,
      "Not all labels being replaced contained by known label collections, please check"
    )
    whole_hosts[host] = whole_hosts[host] or port == 0
    if must_be_known then
      self.scheduler.nodes:find(port == 0 and host or host .. ":" .. port)
    end
  end
  for place in pairs(self.assigned) do
    if whole_hosts[place:match("^(.*):")] then
      self:assign(place, nil)
    end
  end
  for _, change in ipairs(changes) do
    self:assign(
      change.node.host .. ":" .. change.node.port,
      change.labels[1]
        or change.node.port ~= 0 and self.assigned[change.node.host .. ":0"] and ""
        or nil
    )
  end
  self:apply_all()
end

--- The label of each node that has one, and of each labelled host that has no node now.
---@return table<string, string>
function Labels:of_nodes()
  local found = {}
  for place, label in pairs(self.assigned) do
    found[place] = label ~= "" and label or nil
  end
  for _, node in ipairs(self.scheduler.facts:nodes()) do
    found[node.id], found[node.host .. ":0"] = node.label ~= "" and node.label or nil, nil
  end
  return found
end

return Labels

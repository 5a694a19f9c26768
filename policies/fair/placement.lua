--- Placement rules: which queue a submission goes to. The first rule that names one decides.
local elements = require("fair.elements")
local settings = require("shipped.settings")

---@class fair.Rule
---@field name string
---@field creates boolean # It may name a queue that is not declared.
---@field queue? string # Of `default`.
---@field parent? fair.Rule # Names the queue beneath which this one's lies.

local placement = {}

local PREFIX = "yarn.scheduler.fair."

--- A queue's name may lack its "root.".
---@param name string
---@return string
function placement.path_of(name)
  return (name == "root" or name:find("^root%.")) and name or "root." .. name
end

---@param parent string
---@param name string # Of a user or a group.
---@return string
local function beneath(parent, name)
  return parent .. "." .. name:gsub("%.", "_dot_")
end

--- Each gives the path that it proposes; or nothing, to pass; or `nil, reason` to refuse.
---@type table<string, fun(app: heddle.App, parent: string, rule: fair.Rule, tree: fair.Tree): string?, string?>
local PROPOSALS = {}

function PROPOSALS.specified(app)
  if app.queue:find("^[%s.]") or app.queue:find("[%s.]$") then
    return nil,
      ("Application submitted by user %s with illegal queue name '%s'."):format(app.user, app.queue)
  end
  return app.queue ~= "default" and app.queue ~= "" and placement.path_of(app.queue) or nil
end

function PROPOSALS.user(app, parent)
  return beneath(parent, app.user)
end
PROPOSALS.nestedUserQueue = PROPOSALS.user

function PROPOSALS.primaryGroup(app, parent)
  local group = app.groups[1]
  if not group then
    return nil, "No groups returned for user " .. app.user
  end
  return beneath(parent, group)
end

--- As in Hadoop 3.4, the primary group counts too.
function PROPOSALS.secondaryGroupExistingQueue(app, parent, _, tree)
  for _, group in ipairs(app.groups) do
    if tree:is_declared(beneath(parent, group)) then
      return beneath(parent, group)
    end
  end
end

function PROPOSALS.default(_, _, rule)
  return placement.path_of(rule.queue or "default")
end

function PROPOSALS.reject() end

local NAMES =
  "specified, user, primaryGroup, secondaryGroupExistingQueue, nestedUserQueue, default and reject"
local ATTRIBUTES = { name = true, queue = true, create = { ["true"] = true, ["false"] = true } }
local TAKES_NO_PARENT = { specified = true, default = true, reject = true }

---@param rule fair.Rule
---@param app heddle.App
---@param tree fair.Tree
---@return string? path
---@return string? reason
local function apply(rule, app, tree)
  ---@type string?, string?
  local parent, reason = "root", nil
  if rule.parent then
    parent, reason = apply(rule.parent, app, tree)
  end
  local above = tree.model.by_path[parent]
  if not parent or (above and not above.children) then
    return nil, reason
  end
  local path, refusal = PROPOSALS[rule.name](app, parent, rule, tree)
  return path and (rule.creates or tree:is_declared(path)) and path or nil, refusal
end

---@param rules fair.Rule[]
---@param app heddle.App
---@param tree fair.Tree
---@return string? path
---@return string? reason
function placement.place(rules, app, tree)
  for _, rule in ipairs(rules) do
    local path, reason = apply(rule, app, tree)
    if path or reason then
      return path, reason
    end
  end
  local complaint =
    "Reject application %s submitted by user %s application rejected by placement rules."
  return nil, complaint:format(app.id, app.user)
end

--- Whether YARN takes it that no application gets past the rule.
---@param rule fair.Rule
---@return boolean
local function is_terminal(rule)
  if rule.name == "specified" or rule.name == "secondaryGroupExistingQueue" then
    return false
  end
  return rule.name == "reject" or rule.creates and (not rule.parent or is_terminal(rule.parent))
end

---@param element heddle.Element
---@return heddle.Element[]
local function rules_within(element)
  local found = {}
  for _, child in ipairs(element) do
    if child.name:lower() == "rule" then
      table.insert(found, child)
    else
      elements.warn(child, "<%s> is not a <rule>, and does nothing", child.name)
    end
  end
  return found
end

---@param name string
---@param parent fair.Rule
---@return boolean
local function may_contain(name, parent)
  local is_alike = PROPOSALS[parent.name] == PROPOSALS[name]
  return not (TAKES_NO_PARENT[name] or is_alike or parent.parent or parent.name == "reject")
end

---@param element heddle.Element
---@return fair.Rule
local function read_rule(element)
  elements.check_attributes(element, ATTRIBUTES)
  local name, create =
    elements.attribute(element, "name"), elements.attribute(element, "create"):lower()
  local queue, nested = elements.attribute(element, "queue"), rules_within(element)
  local parent = nested[1] and read_rule(nested[#nested])
  if not PROPOSALS[name] then
    elements.refuse(element, "there is no rule '%s'; there are %s", name, NAMES)
  elseif name == "nestedUserQueue" and not parent then
    elements.refuse(element, "nestedUserQueue needs a rule within it, to name the parent")
  elseif parent and not may_contain(name, parent) then
    elements.refuse(element, "%s cannot have %s within it", name, parent.name)
  elseif queue:find("^%.") or queue:find("%.$") then
    elements.refuse(element, "'%s' cannot name a queue", queue)
  end
  if nested[2] then
    elements.warn(element, "only the last rule within %s counts", name)
  end
  if queue ~= "" and name ~= "default" then
    elements.warn(element, "only the rule default takes a queue; in %s it does nothing", name)
  end
  return {
    name = name,
    creates = create == "" or create == "true",
    queue = queue:match(".+"),
    parent = parent,
  }
end

---@return fair.Rule[]
local function rules_of_keys()
  local creates = settings.flag(PREFIX .. "allow-undeclared-pools", true)
  local rules = { { name = "specified", creates = creates } }
  if settings.flag(PREFIX .. "user-as-default-queue", true) then
    table.insert(rules, { name = "user", creates = creates })
  end
  table.insert(rules, { name = "default", creates = true })
  return rules
end

---@param policy? heddle.Element # <queuePlacementPolicy>
---@return fair.Rule[]
function placement.read(policy)
  local rules, listed = {}, policy and rules_within(policy) or {}
  local complain = settings.flag(PREFIX .. "no-terminal-rule.check") and elements.warn
    or elements.refuse
  for index, element in ipairs(listed) do
    rules[index] = read_rule(element)
    if index > 1 and is_terminal(rules[index - 1]) then
      complain(element, "this rule can never be reached, since the one before it always decides")
    elseif index == #listed and not is_terminal(rules[index]) then
      elements.refuse(
        element,
        "the last rule has to decide always: end with default, or with reject"
      )
    end
    heddle.yield(10)
  end
  return rules[1] and rules or rules_of_keys()
end

return placement

--- Queue mappings: YARN's rules, legacy or JSON, for choosing a submission's queue.

--- A `target` is a path with %variables in it.
---@class capacity.Mapping
---@field type "user"|"group"|"application"
---@field matches string
---@field target? string
---@field action? string # "reject", "placeDefault" or "setDefaultQueue", in place of a target.
---@field value? string
---@field create boolean
---@field fallback "skip"|"reject"|"placeDefault"

---@class capacity.Mappings
---@field tree capacity.Tree
---@field rules capacity.Mapping[]
---@field overrides boolean # Rules also apply to a submission that names a queue.
local Mappings = {}
Mappings.__index = Mappings

local REJECTED =
  "Application submission have been rejected by a mapping rule. Please see the logs for details"
local JSON_KEY = "mapping-rule-json"

local TARGETS = {
  user = "%user",
  primaryGroup = "%primary_group",
  secondaryGroup = "%secondary_group",
  primaryGroupUser = "%primary_group.%user",
  secondaryGroupUser = "%secondary_group.%user",
  applicationName = "%application",
}
local ACTIONS =
  { reject = "reject", defaultQueue = "placeDefault", setDefaultQueue = "setDefaultQueue" }
local TYPES =
  { u = "user", g = "group", user = "user", group = "group", application = "application" }
local FALLBACKS = { skip = true, reject = true, placeDefault = true }

---@param source capacity.Source
---@param rules capacity.Mapping[]
local function read_legacy(source, rules)
  for _, key in ipairs({ "queue-mappings", "queue-placement-rules.app-name" }) do
    for _, word in ipairs(heddle.split(source:text(key) or "", ",")) do
      local parts = heddle.split((key == "queue-mappings" and "" or "application:") .. word, ":")
      if #parts ~= 3 or not TYPES[parts[1]] then
        source:refuse(
          key,
          "Illegal queue mapping %s: it must be u:USER:QUEUE or g:GROUP:QUEUE",
          word
        )
      end
      local matches = (parts[2] == "%user" or parts[2] == "%application") and "*" or parts[2]
      table.insert(rules, {
        type = TYPES[parts[1]],
        matches = matches,
        target = parts[3],
        create = true,
        fallback = "placeDefault",
      })
    end
  end
end

---@param given any
---@return capacity.Mapping?
---@return string? problem
local function rule_from_json(given)
  if type(given) ~= "table" or not TYPES[given.type] or type(given.matches) ~= "string" then
    return nil, "needs a type of user, group or application, and what it matches"
  end
  local named, policy = TARGETS[given.policy], given.policy
  local target = named and (given.parentQueue and tostring(given.parentQueue) .. "." or "") .. named
    or policy == "specified" and "%specified"
    or policy == "custom" and type(given.customPlacement) == "string" and given.customPlacement
    or nil
  if
    not (target or ACTIONS[policy])
    or (policy == "setDefaultQueue" and type(given.value) ~= "string")
  then
    return nil,
      ("has the policy %s, which is unknown, or lacks its customPlacement or value"):format(policy)
  elseif not FALLBACKS[given.fallbackResult or "skip"] then
    return nil, "needs a fallbackResult of skip, reject or placeDefault"
  end
  return {
    type = TYPES[given.type],
    matches = given.matches,
    target = target,
    action = ACTIONS[policy],
    value = given.value,
    create = given.create ~= false,
    fallback = given.fallbackResult or "skip",
  }
end

---@param source capacity.Source
---@param rules capacity.Mapping[]
local function read_json(source, rules)
  local document, problem = heddle.parse_json(source:word(JSON_KEY) or '{"rules": []}')
  if type(document) ~= "table" or type(document.rules) ~= "table" then
    source:refuse(
      JSON_KEY,
      "the mapping rules must be a JSON object with a list of rules: %s",
      problem or "it has none"
    )
  end
  for index, given in ipairs(document.rules) do
    rules[index], problem = rule_from_json(given)
    if problem then
      source:refuse(JSON_KEY, "mapping rule %d %s", index, problem)
    end
  end
end

--- The full path of a leaf that exists, or may be made.
---@param tree capacity.Tree
---@param name string
---@param create boolean
---@return string?
local function leaf_called(tree, name, create)
  local first, rest = name:match("^([^.]+)(%..+)$")
  local start = first and tree:find(first)
  local queue = tree:find(start and start.path .. rest or name)
  if queue then
    return (queue.plan or not queue.children) and queue.path or nil
  end
  return create and tree:find_creatable(name) or nil
end

---@param tree capacity.Tree
---@return capacity.Mappings
function Mappings.read(tree)
  local source, rules = tree.source, {}
  local format = source:word("mapping-rule-format") or "legacy"
  if format ~= "legacy" and format ~= "json" then
    source:refuse(
      "mapping-rule-format",
      "mapping-rule-format must be legacy or json, not '%s'",
      format
    )
  end
  local overrides = source:flag("queue-mappings-override.enable", false)
  local read = format == "json" and read_json or read_legacy
  read(source, rules)
  for _, rule in ipairs(rules) do
    if
      rule.target
      and not rule.target:find("%", 1, true)
      and not leaf_called(tree, rule.target, true)
    then
      source:refuse(
        format == "json" and JSON_KEY or "queue-mappings",
        "a mapping's target, %s, is not a leaf queue, or is ambiguous",
        rule.target
      )
    end
  end
  return setmetatable({ tree = tree, rules = rules, overrides = overrides }, Mappings)
end

---@param name string
---@return string
local function undotted(name)
  return (name:gsub("%.", "_dot_"))
end

--- The secondary group is the first, after the primary, that a queue is named after.
---@param tree capacity.Tree
---@param app heddle.App
---@return table<string, string>
local function variables_of(tree, app)
  local groups = app.groups
  local variables = {
    ["%user"] = undotted(app.user),
    ["%primary_group"] = undotted(groups[1] or ""),
    ["%secondary_group"] = "",
    ["%application"] = app.name,
    ["%specified"] = app.queue ~= "default" and app.queue or "",
    ["%default"] = "root.default",
  }
  for index = #groups, 2, -1 do
    local queue, is_ambiguous = tree:find(undotted(groups[index]))
    variables["%secondary_group"] = (queue or is_ambiguous) and undotted(groups[index])
      or variables["%secondary_group"]
  end
  return variables
end

---@param rule capacity.Mapping
---@param app heddle.App
---@return boolean
local function applies(rule, app)
  for _, name in
    ipairs(rule.type == "group" and app.groups or { rule.type == "user" and app.user or app.name })
  do
    if rule.matches == "*" or rule.matches == name then
      return true
    end
  end
  return false
end

--- The queue for a new application: the one that it names, unless a rule says otherwise.
---@param app heddle.App
---@return string? name
---@return string? reason
function Mappings:place(app)
  local tree, rules = self.tree, self.rules
  if not rules[1] or (app.queue ~= "default" and not self.overrides) then
    return app.queue
  end
  local variables = variables_of(tree, app)
  for _, rule in ipairs(rules) do
    if applies(rule, app) then
      local path = rule.target
        and leaf_called(tree, rule.target:gsub("%%[%a_]+", variables), rule.create)
      local action = rule.action or rule.fallback
      if path or action == "placeDefault" or action == "reject" then
        return path or action ~= "reject" and leaf_called(
          tree,
          variables["%default"]:gsub("%%[%a_]+", variables),
          false
        ) or nil,
          REJECTED
      end
      variables["%default"] = action == "setDefaultQueue" and rule.value or variables["%default"]
    end
  end
  return app.queue
end

return Mappings

--- What the allocation file declares: queues, users' limits, defaults and placement rules.
--- A mistake raises an error with its line, and an element that would be ignored gets a warning.
local amounts = require("lib.queues.amounts")
local elements = require("fair.elements")
local settings = require("shipped.settings")

--- A queue as the file has it. What it leaves unset is nil.
---@class fair.Declaration
---@field name string
---@field element? heddle.Element
---@field children table<string, fair.Declaration>
---@field is_parent? boolean
---@field is_reservable? boolean
---@field weight? number
---@field minimum? fair.Amounts
---@field maximum? fair.Amounts
---@field child_maximum? fair.Amounts
---@field largest? table<string, number>
---@field max_running? integer
---@field master_share? number
---@field policy? string
---@field minimum_timeout? number
---@field fair_timeout? number
---@field threshold? number
---@field preemptable? boolean
---@field submit? heddle.Acl
---@field administer? heddle.Acl
---@field submit_reservations? heddle.Acl
---@field list_reservations? heddle.Acl
---@field administer_reservations? heddle.Acl

---@class fair.Allocations
---@field root fair.Declaration
---@field defaults table # Of the fields of a declaration, and `user_max_running`.
---@field user_max_running table<string, integer>
---@field rules? heddle.Element
---@field unknown table<string, integer> # How often each such element has come.
local Allocations = {}
Allocations.__index = Allocations

local WARNINGS_OF_A_KIND = 10

local QUEUE_ATTRIBUTES = { name = true, type = { parent = true, leaf = true } }

---@param element heddle.Element
---@return fair.Amounts
local function maximum(element)
  return elements.amounts(element, math.huge)
end

---@param element heddle.Element
---@return fair.Amounts?
local function minimum(element)
  local read = elements.amounts(element, 0)
  if read.is_percent then
    elements.warn(
      element,
      "YARN ignores a minimum in percent; Heddle, unless it is to be exact, does not"
    )
  end
  return not (read.is_percent and settings.flag("heddle.yarn-exact")) and read or nil
end

---@param element heddle.Element
---@return table<string, number>?
local function largest(element)
  local read, limits = maximum(element), {}
  if read.is_percent then
    return elements.warn(element, "<%s> does nothing in percent", element.name)
  end
  for name, amount in pairs(read.of) do
    limits[name] = amount > 0 and amount < math.huge and amount or nil
  end
  return limits
end

--- YARN keeps weights in floats, which decides its near ties.
---@param element heddle.Element
---@return number
local function weight(element)
  return amounts.single_precision(math.max(elements.number(element), 0))
end

---@param element heddle.Element
---@return number
local function at_most_one(element)
  return math.min(elements.number(element), 1)
end

---@param element heddle.Element
---@return string
local function default_policy(element)
  local policy = elements.policy(element)
  return policy ~= "fifo" and policy
    or elements.refuse(element, "fifo is only for a leaf, and cannot be the default")
end

---@return boolean
local function is_present()
  return true
end

---@param element heddle.Element
local function needless(element)
  elements.warn(element, "<%s> is needless here, and does nothing", element.name)
end

--- By an element's name: the field that it sets, and how it is read.
local OF_QUEUE = {
  weight = { "weight", weight },
  minResources = { "minimum", minimum },
  maxResources = { "maximum", maximum },
  maxChildResources = { "child_maximum", maximum },
  maxContainerAllocation = { "largest", largest },
  maxRunningApps = { "max_running", elements.integer },
  maxAMShare = { "master_share", at_most_one },
  schedulingPolicy = { "policy", elements.policy },
  schedulingMode = { "policy", elements.policy },
  minSharePreemptionTimeout = { "minimum_timeout", elements.integer },
  fairSharePreemptionTimeout = { "fair_timeout", elements.integer },
  fairSharePreemptionThreshold = { "threshold", at_most_one },
  allowPreemptionFrom = { "preemptable", elements.flag },
  aclSubmitApps = { "submit", elements.acl },
  aclAdministerApps = { "administer", elements.acl },
  reservation = { "is_reservable", is_present },
  aclSubmitReservations = { "submit_reservations", elements.acl },
  aclListReservations = { "list_reservations", elements.acl },
  aclAdministerReservations = { "administer_reservations", elements.acl },
}

local OF_USER = { maxRunningApps = OF_QUEUE.maxRunningApps }

local OF_FILE = {
  queueMaxResourcesDefault = OF_QUEUE.maxResources,
  queueMaxAppsDefault = OF_QUEUE.maxRunningApps,
  queueMaxAMShareDefault = OF_QUEUE.maxAMShare,
  userMaxAppsDefault = { "user_max_running", elements.integer },
  defaultQueueSchedulingPolicy = { "policy", default_policy },
  defaultQueueSchedulingMode = { "policy", default_policy },
  defaultMinSharePreemptionTimeout = OF_QUEUE.minSharePreemptionTimeout,
  defaultFairSharePreemptionTimeout = OF_QUEUE.fairSharePreemptionTimeout,
  fairSharePreemptionTimeout = { "older_fair_timeout", elements.integer },
  defaultFairSharePreemptionThreshold = OF_QUEUE.fairSharePreemptionThreshold,
  ["reservation-agent"] = { "nothing", needless },
  ["reservation-planner"] = { "nothing", needless },
  ["reservation-policy"] = { "nothing", needless },
}

---@param element heddle.Element
---@param known table<string, table>
function Allocations:warn_of_unknown(element, known)
  local count, names = (self.unknown[element.name] or 0) + 1, { "queue" }
  self.unknown[element.name] = count
  if count > WARNINGS_OF_A_KIND then
    return
  end
  for name in pairs(known) do
    table.insert(names, name)
  end
  table.sort(names)
  local nearest = heddle.nearest((element.name:gsub("Jobs", "Apps")), names)
  local advice = nearest and ("; did you mean <%s>?"):format(nearest) or ""
  elements.warn(element, "<%s> is not known here, and does nothing%s", element.name, advice)
end

---@param into table
---@param element heddle.Element
---@param known table<string, table>
function Allocations:read_field(into, element, known)
  heddle.yield(10)
  if not known[element.name] then
    return self:warn_of_unknown(element, known)
  end
  local field, read = unpack(known[element.name])
  if into[field] ~= nil then
    elements.warn(element, "<%s> replaces an earlier value", element.name)
  end
  into[field] = read(element)
end

---@param element heddle.Element
---@return boolean
local function is_queue(element)
  return element.name == "queue" or element.name == "pool"
end

--- A queue that is declared twice has what both say.
---@param parent fair.Declaration
---@param element heddle.Element
---@return fair.Declaration
local function declare(parent, element)
  local name = elements.attribute(element, "name")
  if name == "" or name:find("[.%c]") or #name > 255 then
    elements.refuse(
      element,
      "'%s' cannot name a queue: a name has 1 to 255 characters, and no dots",
      name:sub(1, 100)
    )
  end
  parent.children[name] = parent.children[name] or { name = name, children = {} }
  parent.is_parent = true
  return parent.children[name]
end

---@param queue fair.Declaration
---@param element heddle.Element
function Allocations:read_queue(queue, element)
  queue.element = element
  elements.check_attributes(element, QUEUE_ATTRIBUTES)
  queue.is_parent = queue.is_parent or elements.attribute(element, "type") == "parent"
  for _, child in ipairs(element) do
    if is_queue(child) then
      self:read_queue(declare(queue, child), child)
    else
      self:read_field(queue, child, OF_QUEUE)
    end
  end
  local for_leaves = queue.is_reservable and "<reservation>"
    or queue.master_share and "<maxAMShare>"
    or queue.policy == "fifo" and "the policy fifo"
  if queue.is_parent and for_leaves then
    elements.refuse(element, "%s is a parent, and %s is only for a leaf", queue.name, for_leaves)
  end
  heddle.yield(10)
end

---@param element heddle.Element
function Allocations:read_user(element)
  local name, user = elements.attribute(element, "name"), {}
  if name == "" then
    elements.warn(element, "<user> has no name, and does nothing")
  end
  for _, child in ipairs(element) do
    self:read_field(user, child, OF_USER)
  end
  self.user_max_running[name] = user.max_running or self.user_max_running[name]
end

---@param queues heddle.Element[] # At the top of the file.
function Allocations:read_queues(queues)
  for _, element in ipairs(queues) do
    local is_root = elements.attribute(element, "name"):lower() == "root"
    if is_root and queues[2] then
      elements.refuse(element, "where root is declared, all other queues have to be within it")
    end
    self:read_queue(is_root and self.root or declare(self.root, element), element)
  end
end

---@param top? heddle.Element
---@return fair.Allocations
function Allocations.read(top)
  local root, queues = { name = "root", children = {}, is_parent = true }, {}
  local self =
    setmetatable({ root = root, defaults = {}, user_max_running = {}, unknown = {} }, Allocations)
  if top and top.name ~= "allocations" then
    elements.refuse(top, "the top element must be <allocations>, not <%s>", top.name)
  end
  for _, element in ipairs(top or {}) do
    if is_queue(element) then
      table.insert(queues, element)
    elseif element.name == "user" then
      self:read_user(element)
    elseif element.name == "queuePlacementPolicy" then
      self.rules = element
    else
      self:read_field(self.defaults, element, OF_FILE)
    end
  end
  self.defaults.fair_timeout = self.defaults.fair_timeout or self.defaults.older_fair_timeout
  self:read_queues(queues)
  return self
end

return Allocations

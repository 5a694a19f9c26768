--- What a user has asked of a service. Whether it comes as Slider's files, as a Yarnfile or as
--- options, it ends as this, which is what service.json holds.
local launches = require("heddle.drivers.launch_context")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")
local yarnfile = require("heddle.drivers.service.yarnfile")

--- The shape of both of Slider's files.
---@class heddle.Settings
---@field global table<string, string>
---@field components table<string, table<string, string>>

---@class heddle.ServiceSpec
---@field provider? string
---@field queue string
---@field resources heddle.Settings
---@field template heddle.Settings
---@field home? string # An installation that every node has.
---@field image? heddle.JobFile # Or an archive of one.
---@field base table<string, string|table<string, string>> # Files: their text, or the properties of XML.

local specs = {}

specs.INSTANCES = "yarn.component.instances"

local MAX_ROLES, MAX_MB, MAX_NAME = 100, 2, 63
local SLIDERS_MASTER = "slider-appmaster"

---@param name any
---@return boolean
function specs.is_name(name)
  return type(name) == "string" and #name <= MAX_NAME and name:find("^%a[%w_-]*$") ~= nil
end

---@param name any
---@param what string
---@return string
function specs.check_name(name, what)
  if not specs.is_name(name) then
    local complaint =
      "'%s' cannot be %s: start with a letter, and use up to %d letters, digits, - and _"
    refusal.raise(complaint, text.excerpt(tostring(name)), what, MAX_NAME)
  end
  return name
end

--- Numbers and booleans are taken as the text that they would be in quotes.
---@param value any
---@param where string
---@return string
local function as_text(value, where)
  if type(value) == "table" or tostring(value):find("[%z\1-\8]") then
    refusal.raise("%s must be text, with no control characters", where)
  end
  return tostring(value)
end

---@param given any
---@param where string
---@return table<string, string>
local function as_map(given, where)
  local map = {}
  refusal.check(
    given == nil or (type(given) == "table" and not given[1]),
    where .. " must be an object"
  )
  for key, value in pairs(given or {}) do
    map[as_text(key, where)] = as_text(value, ("%s.%s"):format(where, text.excerpt(key)))
  end
  return map
end

---@param given any
---@param what string
---@return heddle.Settings
local function as_settings(given, what)
  given = given or {}
  refusal.check(
    type(given) == "table" and type(given.components or {}) == "table",
    what .. " must be an object, with global and components"
  )
  for key in pairs(given) do
    local known = { "schema", "metadata", "global", "components", "credentials" }
    if text.nearest(tostring(key), known) ~= key then
      refusal.raise(
        "%s has no '%s'; %s",
        what,
        text.excerpt(tostring(key)),
        text.suggest(key, known)
      )
    end
  end
  local settings = { global = as_map(given.global, what .. ": global"), components = {} }
  for role, options in pairs(given.components or {}) do
    specs.check_name(role, "a component's name")
    settings.components[role] = role ~= SLIDERS_MASTER and as_map(options, what .. ": " .. role)
      or nil
  end
  refusal.check(
    #text.sorted_keys(settings.components) <= MAX_ROLES,
    ("a service has at most %d roles"):format(MAX_ROLES)
  )
  return settings
end

---@param given any
---@return table
local function as_base(given)
  local base = {}
  refusal.check(type(given) == "table", "the base configuration must be an object")
  for name, content in pairs(given) do
    if not tostring(name):find("^[%w_][%w_.-]*$") then
      refusal.raise(
        "the base configuration cannot have a file called '%s'",
        text.excerpt(tostring(name))
      )
    end
    base[name] = type(content) == "table" and as_map(content, name) or as_text(content, name)
  end
  return base
end

---@param value any
---@return integer
local function size_of(value)
  local size = type(value) == "string" and #value or 0
  for key, part in pairs(type(value) == "table" and value or {}) do
    size = size + #tostring(key) + size_of(part)
  end
  return size
end

--- Returns a copy.
---@param given any
---@return heddle.ServiceSpec
function specs.check(given)
  refusal.check(type(given) == "table", "a service's spec must be an object")
  local spec = {
    provider = given.provider and specs.check_name(given.provider, "a provider's name"):lower(),
    queue = as_text(given.queue or "default", "the queue"),
    resources = as_settings(given.resources, "the resources"),
    template = as_settings(given.template, "the template"),
    home = given.home and as_text(given.home, "the home"),
    image = given.image and launches.read_file(given.image),
    base = as_base(given.base or {}),
  }
  if spec.image then
    spec.image.name, spec.image.archive, spec.image.content = "app", true, nil
  end
  refusal.check(not spec.home or spec.home:find("^/"), "the home must be an absolute path")
  refusal.check(
    size_of(spec) <= MAX_MB * 2 ^ 20,
    ("a service's spec may have at most %d MB"):format(MAX_MB)
  )
  return spec
end

--- Keys that start with "yarn." are resources, as in Slider.
---@param spec heddle.ServiceSpec
---@param role? string
---@param key string
---@param value string
function specs.set(spec, role, key, value)
  local settings = key:find("^yarn%.") and spec.resources or spec.template
  if role then
    settings.components[role] = settings.components[role] or {}
  end
  (role and settings.components[role] or settings.global)[key] = value
end

--- Returns whether it was set.
---@param spec heddle.ServiceSpec
---@param role? string
---@param key string
---@return boolean
function specs.unset(spec, role, key)
  local was_set = false
  for _, settings in ipairs({ spec.resources, spec.template }) do
    local options = (role and settings.components[role]) or (not role and settings.global) or {}
    was_set, options[key] = was_set or options[key] ~= nil, nil
  end
  return was_set
end

--- A role's options, or those of the service as a whole.
---@param spec heddle.ServiceSpec
---@param role? string
---@return table<string, string>
function specs.options(spec, role)
  local options, template, resources = {}, spec.template, spec.resources
  for _, layer in ipairs({
    template.global,
    resources.global,
    template.components[role] or {},
    resources.components[role] or {},
  }) do
    for key, value in pairs(layer) do
      options[key] = value
    end
  end
  return options
end

--- The parts that a request gives take the place of the spec's. Its options are returned apart,
--- since they may call a role by another of its names.
---@param earlier heddle.ServiceSpec|{}
---@param request table
---@return heddle.ServiceSpec
---@return heddle.Settings overrides
function specs.amend(earlier, request)
  local given, merged =
    request.yarnfile and yarnfile.translate(request.yarnfile, request.image) or {}, {}
  for _, part in ipairs({ "provider", "queue", "resources", "template", "base" }) do
    merged[part] = request[part] or given[part] or earlier[part]
  end
  local installation = (request.home or request.image) and request or earlier
  refusal.check(not (request.home and request.image), "give a home or an image, and not both")
  merged.home, merged.image = installation.home, installation.image
  return specs.check(merged), as_settings(request.options, "the options")
end

return specs

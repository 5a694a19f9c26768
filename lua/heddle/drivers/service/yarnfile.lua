--- A Yarnfile, as the options of the `command` provider. What cannot be honoured is refused by name.
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local yarnfile = {}

local FIELDS = {
  service = "name version description lifetime queue quicklinks components artifact resource configuration",
  component = "name description number_of_containers launch_command artifact resource configuration dependencies readiness_check restart_policy placement_policy",
  resource = "cpus memory",
  configuration = "properties env files",
  file = "type dest_file properties",
  constraint = "name type scope target_tags",
  readiness = "type properties",
}

--- What YARN adds when it saves or reports a service. It tells of that run, and asks nothing of this
--- one. A component's quicklinks only name some of the service's.
local REPORTED = {
  service = {
    id = true,
    uri = true,
    state = true,
    launch_time = true,
    number_of_running_containers = true,
  },
  component = {
    state = true,
    containers = true,
    decommissioned_instances = true,
    quicklinks = true,
  },
  resource = { uri = true },
}

local FILE_TYPES =
  { XML = "xml", HADOOP_XML = "xml", PROPERTIES = "properties", JSON = "json", YAML = "json" }

--- YARN's own settings that Heddle has under another name.
local PROPERTIES = {
  ["yarn.service.container-failure-per-component.threshold"] = "yarn.container.failure.threshold",
  ["yarn.service.node-blacklist.threshold"] = "yarn.node.failure.threshold",
  ["yarn.service.failure-count-reset.window"] = "yarn.container.failure.window.seconds",
}

---@param value any
---@param where string
---@return table
local function as_table(value, where)
  refusal.check(value == nil or type(value) == "table", where .. " must be an object or a list")
  return value or {}
end

--- Files that YARN has written back have many fields that are empty, or false.
---@param value any
---@param kind string
---@param where string
---@return table
local function object(value, kind, where)
  for _, key in ipairs(text.sorted_keys(as_table(value, where))) do
    local names, field = text.split(FIELDS[kind], " "), value[key]
    local is_empty = not field or (type(field) == "table" and not next(field))
    local nearest = text.nearest(tostring(key), names)
    if nearest ~= key and not is_empty and not (REPORTED[kind] or {})[key] then
      refusal.raise(
        "%s: %s is not supported%s",
        where,
        text.excerpt(tostring(key)),
        nearest and ("; did you mean '%s'?"):format(nearest) or ""
      )
    end
  end
  return value or {}
end

---@param list any
---@param where string
---@return string
local function joined(list, where)
  local words = {}
  for index, word in ipairs(as_table(list, where)) do
    words[index] = tostring(word)
  end
  return table.concat(words, ",")
end

---@param options table
---@param file table
---@param where string
local function add_file(options, file, where)
  local name, kind = tostring(file.dest_file), tostring(file.type):upper()
  local properties = as_table(file.properties, where)
  if not name:find("^[%w_][%w_.-]*$") then
    refusal.raise(
      "%s: dest_file must be a plain name, for conf/; only Docker could put it at %s",
      where,
      name
    )
  elseif kind == "TEMPLATE" then
    options["file." .. name] = properties.content or ""
    return
  end
  options["format." .. name] =
    refusal.check(FILE_TYPES[kind], ("%s: files of type %s are not supported"):format(where, kind))
  for key, value in pairs(properties) do
    options[("property.%s/%s"):format(name, key)] = value
  end
end

---@param options table
---@param check table
---@param where string
local function add_readiness(options, check, where)
  local kind, properties =
    tostring(check.type or "DEFAULT"):upper(), as_table(check.properties, where)
  if kind == "HTTP" then
    local port, path = tostring(properties.url):match("^http://%${THIS_HOST}:?([^/]*)(.*)$")
    refusal.check(port, where .. ": the readiness check's url must start with http://${THIS_HOST}")
    options["ready.port"], options["ready.path"] =
      port ~= "" and port or "80", path ~= "" and path or "/"
  elseif kind == "PORT" then
    options["ready.port"] =
      refusal.check(properties.port, where .. ": the readiness check needs a port")
  elseif kind ~= "DEFAULT" then
    refusal.raise("%s: a readiness check of type %s is not supported", where, kind)
  end
end

---@param options table
---@param component table
---@param where string
local function add_placement(options, component, where)
  local constraints = as_table(as_table(component.placement_policy, where).constraints, where)
  refusal.check(#constraints <= 1, where .. ": more than one placement constraint is not supported")
  for _, constraint in ipairs(constraints) do
    if object(constraint, "constraint", where).type ~= "ANTI_AFFINITY" then
      refusal.raise(
        "%s: a placement constraint of type %s is not supported",
        where,
        constraint.type
      )
    end
    local targets = joined(constraint.target_tags, where)
    options.avoid, options["avoid.scope"] =
      targets ~= "" and targets or component.name, tostring(constraint.scope or "node"):lower()
  end
end

--- What a service and a component can both have.
---@param part table
---@param where string
---@return table resources
---@return table options
local function read_shared(part, where)
  local size, configuration =
    object(part.resource, "resource", where), object(part.configuration, "configuration", where)
  local resources, options = { ["yarn.memory"] = size.memory, ["yarn.vcores"] = size.cpus }, {}
  for key, value in pairs(as_table(configuration.properties, where)) do
    options[PROPERTIES[key] or key] = value
  end
  for name, value in pairs(as_table(configuration.env, where)) do
    options["env." .. name] = value
  end
  for _, file in ipairs(as_table(configuration.files, where)) do
    add_file(options, object(file, "file", where), where)
  end
  return resources, options
end

--- The id of its one tarball, if it has any.
---@param document table
---@return string?
function yarnfile.artifact(document)
  local found
  for _, part in ipairs({ document, unpack(as_table(document.components, "components")) }) do
    local where = as_table(part, "a component").name or "the Yarnfile"
    local artifact = as_table(part.artifact, "an artifact")
    local kind = artifact.id and tostring(artifact.type or "DOCKER"):upper()
    if kind and kind ~= "TARBALL" then
      refusal.raise(
        "%s: %s artifacts, such as %s, are not supported; only a TARBALL is",
        where,
        kind,
        artifact.id
      )
    elseif kind and (found or artifact.id) ~= artifact.id then
      refusal.raise("%s: a service's components must all have the same tarball", where)
    end
    found = found or artifact.id
  end
  return found and tostring(found)
end

---@param document table
---@param image? table # Where its tarball is.
---@return table # Parts of a heddle.ServiceSpec.
function yarnfile.translate(document, image)
  refusal.check(
    not yarnfile.artifact(document) or image,
    "a Yarnfile's tarball has to be described in the request's image"
  )
  local resources, template = { components = {} }, { components = {} }
  resources.global, template.global =
    read_shared(object(document, "service", "the Yarnfile"), "the Yarnfile")
  template.global.lifetime = document.lifetime
  for name, link in pairs(as_table(document.quicklinks, "quicklinks")) do
    template.global["export." .. name] = link
  end
  for _, component in ipairs(as_table(document.components, "components")) do
    local name = tostring(refusal.check(component.name, "a component needs a name"))
    local sizes, options = read_shared(object(component, "component", name), name)
    refusal.check(not template.components[name], "two components are called " .. name)
    sizes["yarn.component.instances"], options.command =
      component.number_of_containers, component.launch_command
    options.after, options.restart = joined(component.dependencies, name), component.restart_policy
    add_readiness(options, object(component.readiness_check, "readiness", name), name)
    add_placement(options, component, name)
    resources.components[name], template.components[name] = sizes, options
  end
  refusal.check(next(template.components), "the Yarnfile has no components")
  return { provider = "command", queue = document.queue, resources = resources, template = template }
end

return yarnfile

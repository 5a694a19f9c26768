--- A submission in the JSON of YARN's REST interface, as the Submission that RPC would bring.
local base64 = require("heddle.util.base64")
local ids = require("heddle.util.ids")
local protobuf = require("heddle.hadoop.protobuf")
local refusal = require("heddle.util.refusal")
local rest = require("heddle.protocols.yarn_rest.rest")

local submissions = {}

local VISIBILITIES = { PUBLIC = true, PRIVATE = true, APPLICATION = true }
local ACL_KINDS = { VIEW_APP = 1, MODIFY_APP = 2 }
local VALIDITY = "attempt-failures-validity-interval"
local FILE_TYPES = { ARCHIVE = true, FILE = true, PATTERN = true }

---@param value any
---@param what string
---@param most? number
---@return integer
function submissions.whole(value, what, most)
  local number = type(value) ~= "table" and tonumber(value or "")
  return refusal.check(
    number and number % 1 == 0 and math.abs(number) < (most or (2 ^ 31)) and number,
    what .. " must be a whole number"
  )
end

---@param value any
---@param what string
---@return string?
local function word(value, what)
  refusal.check(type(value) ~= "table" and not tostring(value):find("%z"), what .. " must be text")
  return value ~= nil and tostring(value) or nil
end

---@param value any
---@param what string
---@return table
local function object(value, what)
  refusal.check(value == nil or type(value) == "table", what .. " must be an object")
  return value or {}
end

--- JAXB's form of a map.
---@param map any
---@param what string
---@param convert fun(key: string, value: any): any
---@return any[]
local function entries(map, what, convert)
  local converted = {}
  for index, entry in ipairs(rest.list_of(object(map, what).entry or {})) do
    converted[index] = convert(
      refusal.check(word(object(entry, what).key, what), what .. " needs keys"),
      entry.value
    )
  end
  return converted
end

---@param name string
---@param given any
---@return string
local function local_resource(name, given)
  local scheme, host, port, path = (word(object(given, name).resource, name) or ""):match(
    "^(%a+)://([^:/]*):?(%d?%d?%d?%d?%d?)(/.*)$"
  )
  refusal.check(
    scheme and FILE_TYPES[given.type],
    name .. " needs a resource, which is a URL, and a type of FILE or ARCHIVE"
  )
  local resource = {
    url = { scheme = scheme, host = host ~= "" and host or nil, port = tonumber(port), path = path },
    size = submissions.whole(given.size, "size", 2 ^ 53),
    timestamp = submissions.whole(given.timestamp, "timestamp", 2 ^ 53),
    type = given.type,
    visibility = VISIBILITIES[given.visibility] and given.visibility,
    pattern = word(given.pattern, "pattern"),
  }
  return protobuf.encode("named_resource", { name = name, resource = resource })
end

---@param given table
---@return table
local function launch_context(given)
  local credentials, commands = object(given.credentials, "credentials"), {}
  refusal.check(
    not next(credentials) or not (credentials.tokens or credentials.secrets),
    "credentials cannot be submitted over REST"
  )
  for index, command in ipairs(rest.list_of(object(given.commands, "commands").command or {})) do
    commands[index] = word(command, "a command")
  end
  return {
    command = commands,
    local_resources = entries(given["local-resources"], "local-resources", local_resource),
    environment = entries(given.environment, "environment", function(name, value)
      return { name = name, value = word(value, name) }
    end),
    service_data = entries(given["service-data"], "service-data", function(name, value)
      local bytes = refusal.check(base64.decode(word(value, name) or ""), name .. " must be base64")
      return protobuf.encode("named_bytes", { name = name, bytes = bytes })
    end),
    acls = entries(given["application-acls"], "application-acls", function(name, value)
      local kind =
        refusal.check(ACL_KINDS[name], "an application's ACLs are VIEW_APP and MODIFY_APP")
      return protobuf.encode("app_acl", { kind = kind, acl = word(value, name) })
    end),
  }
end

---@param body table
---@return table
function submissions.from_json(body)
  local number, timestamp = ids.parse_app(word(body["application-id"], "application-id") or "")
  refusal.check(
    number and timestamp,
    "Could not parse application id; get one from apps/new-application"
  )
  local size, tags = object(body.resource, "resource"), {}
  for index, tag in
    ipairs(rest.list_of(object(body["application-tags"], "application-tags").tag or {}))
  do
    tags[index] = (word(tag, "a tag") or ""):lower()
  end
  local reserved, reserved_at =
    ids.parse_reservation(word(body["reservation-id"], "reservation-id") or "")
  refusal.check(
    reserved or (body["reservation-id"] or "") == "",
    "reservation-id is not the id of a reservation"
  )
  return {
    id = { number = number, cluster_timestamp = timestamp },
    name = word(body["application-name"], "application-name") or "",
    type = word(body["application-type"], "application-type") or "YARN",
    queue = word(body.queue, "queue") or "default",
    priority = { value = submissions.whole(body.priority or 0, "priority") },
    tags = tags,
    unmanaged = tostring(body["unmanaged-AM"]) == "true",
    max_attempts = submissions.whole(body["max-app-attempts"] or 0, "max-app-attempts"),
    keeps_containers = tostring(body["keep-containers-across-application-attempts"]) == "true",
    failure_validity_ms = submissions.whole(body[VALIDITY] or -1, VALIDITY, 2 ^ 53),
    master = launch_context(object(body["am-container-spec"], "am-container-spec")),
    master_size = {
      memory = submissions.whole(size.memory or 0, "memory"),
      vcores = submissions.whole(size.vCores or 0, "vCores"),
    },
    master_requests = { { label = word(body["am-container-node-label-expression"], "a label") } },
    label = word(body["app-node-label-expression"], "a label"),
    reservation = reserved and { number = reserved, cluster_timestamp = reserved_at },
    lifetimes = {},
  }
end

return submissions

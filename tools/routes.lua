-- Prints docs/routes.md, or with `openapi` docs/openapi.json, from the tables that the manager serves.
-- Usage: heddle lua tools/routes.lua [openapi]
local json = require("heddle.util.json")
local repl_routes = require("heddle.protocols.routes.repl")
local routes = require("heddle.protocols.routes")
local text = require("heddle.util.text")
local yarn_rest = require("heddle.protocols.yarn_rest")
local yarn_rpc = require("heddle.protocols.yarn_rpc")

local PREFIX = "/heddle/v1/"

local TYPES = {
  string = { words = "string", schema = { type = "string" } },
  integer = { words = "integer", schema = { type = "integer" } },
  boolean = { words = "boolean", schema = { type = "boolean" } },
  strings = { words = "list of strings", schema = { type = "array", items = { type = "string" } } },
  table = { words = "object or list", schema = { type = { "object", "array" } } },
}

local OPENING = [[
# HTTP routes

The manager serves these at `yarn.resourcemanager.webapp.address`. Heddle's commands and its console use nothing else, and
later releases only add to them. `make format` writes this page and [openapi.json](openapi.json) from the tables that the
manager itself serves.

```sh
curl -d '{"app": "application_1767614400000_0007"}' http://localhost:8088/heddle/v1/app
curl 'http://localhost:8088/heddle/v1/app?app=7'
```

- Parameters are a JSON object in the body of a POST. A route that changes nothing also takes a GET, with its strings and
  integers in the query. A parameter that a route does not have is refused.
- An application is named by its id, or by just its number. Times are milliseconds since 1970 unless a route says otherwise,
  and memory is in MB.
- [Security](security.md) says how a caller is identified, and lists the limits on a request.
- A change is answered once it is stored.

A refusal is an object with an `error`:

| status | means |
|---|---|
| 307 | The manager is [a standby](ha.md#who-follows-and-how), and has done nothing. |
| 400 | The request is wrong, or the policy refuses it. |
| 401 | The manager wants a Kerberos ticket. |
| 403 | The caller may not do that. |
| 404 | There is no such route, application, node, reservation or service. |
| 405 | The route needs a POST. |
| 429 | The caller has asked too much, or the policy is being rebuilt. Try again. |
| 500 | A fault of Heddle's, which its log has too. |
| 503 | The store, HDFS or a node is unavailable. |

Anybody may get `/healthz`, `/readyz`, `/isActive` and the console at `/`; see [Monitoring](monitoring.md). `/proxy/APPLICATION/` has the
pages of an ApplicationMaster.
]]

--- In the order of their names.
---@param route heddle.Route
---@return {name: string, type: table, is_required: boolean}[]
local function parameters_of(route)
  local listed = text.sorted_keys(route.parameters)
  for index, name in ipairs(listed) do
    local kind, mark = route.parameters[name]:match("^(%a+)(%??)$")
    listed[index] = { name = name, type = TYPES[kind], is_required = mark == "" }
  end
  return listed
end

---@param group table<string, heddle.Route>
local function print_routes(group)
  for _, name in ipairs(text.sorted_keys(group)) do
    local route, words = group[name], {}
    for index, parameter in ipairs(parameters_of(route)) do
      local optional = parameter.is_required and "" or "optional "
      words[index] = ("`%s` (%s%s)"):format(parameter.name, optional, parameter.type.words)
    end
    print(("### %s %s%s\n"):format(route.acts and "POST" or "GET", PREFIX, name))
    print(route.summary .. "\n")
    print("- Parameters: " .. (words[1] and table.concat(words, ", ") or "none") .. ".")
    print("- Reply: " .. route.reply .. "\n")
  end
end

local function print_page()
  print(OPENING)
  print("## Heddle's routes\n")
  print_routes(routes)
  print(
    "## On the REPL's socket\n\nThese are served only on `repl.sock`, in the state directory.\n"
  )
  print_routes(repl_routes)
  print("## YARN's REST API\n")
  print(
    "These take and give what Hadoop's own documentation says, in JSON. A `*` stands for an id."
  )
  print("[Migration](migration.md#what-is-supported) lists what is not supported.\n")
  for _, route in ipairs(yarn_rest.routes) do
    print(("- `%s %s`"):format(route.method, ("/ws/v1/cluster/" .. route.path):gsub("/$", "")))
  end
  print("\n## YARN's RPC\n\nBeside `allocate`, and the protocol of NodeManagers:\n")
  for _, protocol in ipairs(text.sorted_keys(yarn_rpc)) do
    local methods = table.concat(text.sorted_keys(yarn_rpc[protocol]), "`, `")
    print(("- %s: `%s`."):format(protocol:gsub("PB$", ""), methods))
  end
end

---@param name string
---@param route heddle.Route
---@return table
local function path_item(name, route)
  local properties, required, query, is_queryable = json.object({}), {}, {}, not route.acts
  for _, parameter in ipairs(parameters_of(route)) do
    local schema = parameter.type.schema
    properties[parameter.name] = schema
    required[#required + 1] = parameter.is_required and parameter.name or nil
    if schema.type == "string" or schema.type == "integer" then
      local entry = { name = parameter.name, required = parameter.is_required, schema = schema }
      entry["in"] = "query"
      table.insert(query, entry)
    elseif parameter.is_required then
      is_queryable = false
    end
  end
  local content = { [route.type or "application/json"] = json.object({}) }
  local responses = {
    ["200"] = { description = route.reply, content = content },
    default = { ["$ref"] = "#/components/responses/Refusal" },
  }
  local id = name:gsub("%W", "_")
  local body =
    { type = "object", properties = properties, required = required, additionalProperties = false }
  local request =
    { required = required[1] ~= nil, content = { ["application/json"] = { schema = body } } }
  return {
    description = route.summary,
    post = { operationId = id, requestBody = request, responses = responses },
    get = is_queryable
        and { operationId = "get_" .. id, parameters = query, responses = responses }
      or nil,
  }
end

local function print_openapi()
  local paths = {}
  for name, route in pairs(routes) do
    paths[PREFIX .. name] = path_item(name, route)
  end
  local complaint = { type = "object", properties = { error = { type = "string" } } }
  print(json.encode({
    openapi = "3.1.0",
    info = { title = "Heddle", version = "1", description = "See routes.md in Heddle's manual." },
    paths = paths,
    security = { json.object({}), { token = {} }, { kerberos = {} } },
    components = {
      securitySchemes = {
        token = { type = "http", scheme = "bearer" },
        kerberos = { type = "http", scheme = "negotiate" },
      },
      responses = {
        Refusal = {
          description = "A refusal.",
          content = { ["application/json"] = { schema = complaint } },
        },
      },
    },
  }, true))
end

if arg[1] == "openapi" then
  print_openapi()
else
  print_page()
end

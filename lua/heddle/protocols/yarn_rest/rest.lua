--- What the routes of YARN's REST interface share: their table, their requests, and JAXB's shapes.
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local rest = {}

--- That of the protocols which Heddle speaks.
rest.VERSION = "3.4.2"

--- A handler returns a body, any status but 200, and any location.
---@alias heddle.RestHandler fun(view: heddle.YarnView, request: heddle.RestRequest, ...: string): table?, integer?, string?

---@class heddle.RestRoute
---@field method string
---@field path string # Each star is one name, which the handler is given.
---@field pattern string
---@field handle heddle.RestHandler
---@field forked? boolean # It walks the cluster, and so is answered by a copy of the manager.

---@class heddle.RestRequest
---@field method string
---@field path string
---@field body table
---@field quota any
---@field parameter fun(name: string): string?
local Request = {}
Request.__index = Request

--- A parameter of the query.
---@param name string
---@return string?
function Request:text(name)
  local value = self.parameter(name)
  return value ~= "" and value or nil
end

---@param name string
---@return number?
function Request:number(name)
  local value = self:text(name)
  return value
    and refusal.check(value:find("^%-?%d+$") and tonumber(value), name .. " must be a whole number")
end

--- The parameter's values, between commas.
---@param name string
---@param allowed? string[]
---@return string[]
function Request:list(name, allowed)
  local values = text.split(self:text(name) or "", ",")
  for _, value in ipairs(allowed and values or {}) do
    if text.nearest(value, allowed or {}) ~= value:upper() then
      refusal.raise(
        "Invalid %s %s specified. It should be one of [%s]",
        name,
        text.excerpt(value),
        table.concat(allowed or {}, ", ")
      )
    end
  end
  return values
end

---@param fields table # Of a heddle.RestRequest.
---@return heddle.RestRequest
function rest.request(fields)
  return setmetatable(fields, Request)
end

--- An empty table of routes, and how a file fills it in.
---@return heddle.RestRoute[]
---@return fun(method: string, path: string, handle: heddle.RestHandler) route
---@return fun(path: string, handle: heddle.RestHandler) forked_get
function rest.new_routes()
  local routes = {}
  local function route(method, path, handle)
    local pattern = "^" .. path:gsub("%-", "%%-"):gsub("%*", "([^/]+)") .. "$"
    table.insert(routes, { method = method, path = path, pattern = pattern, handle = handle })
  end
  local function forked_get(path, handle)
    route("GET", path, handle)
    routes[#routes].forked = true
  end
  return routes, route, forked_get
end

--- JAXB writes a list of one as that one, and reads it so too.
---@param value any
---@return any[]
function rest.list_of(value)
  return (type(value) == "table" and (value[1] ~= nil or not next(value))) and value or { value }
end

local LARGEST_LONG = setmetatable({}, {
  __tojson = function()
    return "9223372036854775807"
  end,
})

---@param scheduler heddle.HostScheduler
---@param amounts table<string, number>
---@return table
function rest.resource(scheduler, amounts)
  local listed = {}
  for index, kind in ipairs(scheduler:resource_types()) do
    listed[index] = {
      attributes = json.object({}),
      maximumAllocation = LARGEST_LONG,
      minimumAllocation = 0,
      name = kind.name,
      resourceType = "COUNTABLE",
      units = kind.units,
      value = amounts[index == 1 and "memory" or kind.name] or 0,
    }
  end
  return {
    memory = amounts.memory or 0,
    vCores = amounts.vcores or 0,
    resourceInformations = { resourceInformation = listed },
  }
end

--- A configured amount comes with the least and the most that a container may have.
---@param scheduler heddle.HostScheduler
---@param amounts table<string, number>
---@return table
function rest.configured_resource(scheduler, amounts)
  local resource, settings = rest.resource(scheduler, amounts), scheduler.engine.settings
  for index, kind in ipairs(resource.resourceInformations.resourceInformation) do
    kind.minimumAllocation = tonumber(settings.minimum.of[index - 1])
    kind.maximumAllocation = tonumber(settings.maximum.of[index - 1])
  end
  return resource
end

return rest

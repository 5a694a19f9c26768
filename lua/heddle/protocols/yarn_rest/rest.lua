--- YARN's REST interface, /ws/v1/cluster: finding the route, and errors as its clients know them.
local forks = require("heddle.daemon.forks")
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local reports = require("heddle.protocols.yarn_rpc.reports")
local text = require("heddle.util.text")

local rest = {}

--- A handler returns a body, any status but 200, and any location.
---@alias heddle.RestHandler fun(request: heddle.RestRequest, account: heddle.Account, ...: string): table?, integer?, string?

---@type {method: string, pattern: string, handle: heddle.RestHandler, surveys: boolean?}[]
local routes = {}

local EXCEPTIONS = {
  [400] = "org.apache.hadoop.yarn.webapp.BadRequestException",
  [403] = "org.apache.hadoop.yarn.webapp.ForbiddenException",
  [404] = "org.apache.hadoop.yarn.webapp.NotFoundException",
}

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

--- Each star in the path is one name, which the handler is given.
---@param method string
---@param path string
---@param handle heddle.RestHandler
function rest.route(method, path, handle)
  local pattern = "^" .. path:gsub("%-", "%%-"):gsub("%*", "([^/]+)") .. "$"
  table.insert(routes, { method = method, pattern = pattern, handle = handle })
end

--- A GET that walks the cluster, and so is answered by a copy of the manager.
---@param path string
---@param handle heddle.RestHandler
function rest.survey(path, handle)
  rest.route("GET", path, handle)
  routes[#routes].surveys = true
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

---@param amounts table<string, number>
---@return table
function rest.resource(amounts)
  local listed = {}
  for index, kind in ipairs(reports.resource_types()) do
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

---@param path string
---@return string? # What follows the prefix, if it is one of these routes.
function rest.route_name(path)
  return path:match("^/ws/v1/cluster/?$") and "" or path:match("^/ws/v1/cluster/(.*[^/])/?$")
end

---@param request table # The fields of a heddle.RestRequest.
---@param account heddle.Account
---@return string|heddle.Spool body
---@return integer? status
---@return string? location
function rest.answer(request, account)
  local name = rest.route_name(request.path) or ""
  for _, route in ipairs(routes) do
    if route.method == request.method and name:find(route.pattern) then
      local function render()
        local result, status, location =
          route.handle(setmetatable(request, Request), account, name:match(route.pattern))
        return { status, location }, result and json.encode(json.object(result)) or ""
      end
      local heading, body = forks.run_for(request.quota, route.surveys, render)
      return body or "", heading[1], heading[2]
    end
  end
  refusal.raise_as(
    "unknown",
    "Heddle does not offer %s %s",
    request.method,
    text.cut(request.path, 200)
  )
  return ""
end

---@param status integer
---@param message string
---@return table
function rest.complaint(status, message)
  local class = EXCEPTIONS[status] or "javax.ws.rs.WebApplicationException"
  return {
    RemoteException = {
      exception = text.last_part(class, "."),
      javaClassName = class,
      message = message,
    },
  }
end

return rest

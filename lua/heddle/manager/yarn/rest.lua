--- YARN's REST interface, /ws/v1/cluster: finding the route, and errors as its clients know them.
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")
local yarn_reservations = require("heddle.manager.yarn.reservations")

local rest = {}

--- By the method, a space, and what follows the prefix. Each returns a body, and any status but 200.
---@type table<string, fun(request: heddle.RestRequest, account: heddle.Account): table?, integer?>
local ROUTES = yarn_reservations.routes

local EXCEPTIONS = {
  [400] = "org.apache.hadoop.yarn.webapp.BadRequestException",
  [403] = "org.apache.hadoop.yarn.webapp.ForbiddenException",
  [404] = "org.apache.hadoop.yarn.webapp.NotFoundException",
}

---@class heddle.RestRequest
---@field method string
---@field path string
---@field body table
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

---@param path string
---@return string? # What follows the prefix, if it is one of these routes.
function rest.route_name(path)
  return path:match("^/ws/v1/cluster/?$") and "" or path:match("^/ws/v1/cluster/(.*[^/])/?$")
end

---@param request table # The fields of a heddle.RestRequest.
---@param account heddle.Account
---@return string body
---@return integer? status
function rest.answer(request, account)
  local route = ROUTES[request.method .. " " .. rest.route_name(request.path)]
  if not route then
    refusal.raise_as(
      "unknown",
      "Heddle does not offer %s %s",
      request.method,
      text.cut(request.path, 200)
    )
  end
  local result, status = route(setmetatable(request, Request), account)
  return result and json.encode(json.object(result)) or "", status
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

--- YARN's REST interface, /ws/v1/cluster: the table of its routes, and errors as its clients know them.
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local rest = require("heddle.protocols.yarn_rest.rest")
local text = require("heddle.util.text")
local View = require("heddle.protocols.yarn_view")

local yarn_rest = {}

---@type heddle.RestRoute[]
yarn_rest.routes = {}

for _, group in ipairs({
  require("heddle.protocols.yarn_rest.cluster"),
  require("heddle.protocols.yarn_rest.scheduler"),
  require("heddle.protocols.yarn_rest.apps"),
  (require("heddle.protocols.yarn_rest.reservations")),
}) do
  table.move(group, 1, #group, #yarn_rest.routes + 1, yarn_rest.routes)
end

local EXCEPTIONS = {
  [400] = "org.apache.hadoop.yarn.webapp.BadRequestException",
  [403] = "org.apache.hadoop.yarn.webapp.ForbiddenException",
  [404] = "org.apache.hadoop.yarn.webapp.NotFoundException",
}

---@param path string
---@return string? # What follows the prefix, if it is one of these routes.
function yarn_rest.route_name(path)
  return path:match("^/ws/v1/cluster/?$") and "" or path:match("^/ws/v1/cluster/(.*[^/])/?$")
end

---@param manager heddle.Manager
---@param request table # The fields of a heddle.RestRequest.
---@param account heddle.Account
---@return string|heddle.Spool body
---@return integer? status
---@return string? location
function yarn_rest.answer(manager, request, account)
  local name = yarn_rest.route_name(request.path) or ""
  for _, route in ipairs(yarn_rest.routes) do
    if route.method == request.method and name:find(route.pattern) then
      local function render()
        local result, status, location =
          route.handle(View.new(manager, account), rest.request(request), name:match(route.pattern))
        return { status, location }, result and json.encode(json.object(result)) or ""
      end
      local heading, body = manager.forks:run_for(request.quota, route.forked, render)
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
function yarn_rest.complaint(status, message)
  local class = EXCEPTIONS[status] or "javax.ws.rs.WebApplicationException"
  return {
    RemoteException = {
      exception = text.last_part(class, "."),
      javaClassName = class,
      message = message,
    },
  }
end

return yarn_rest

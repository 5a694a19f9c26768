--- Turns HTTP requests into calls of routes, and their results or refusals into responses.
local C = require("heddle.native").C
local accounts = require("heddle.manager.accounts")
local audit = require("heddle.manager.audit")
local browsers = require("heddle.manager.browsers")
local ffi = require("ffi")
local fibers = require("heddle.manager.fibers")
local forks = require("heddle.manager.forks")
local json = require("heddle.util.json")
local log = require("heddle.util.log")
local native = require("heddle.native")
local proxy = require("heddle.manager.yarn.proxy")
local refusal = require("heddle.util.refusal")
local rest = require("heddle.manager.yarn.rest")
local store = require("heddle.manager.store")
local text = require("heddle.util.text")
local tokens = require("heddle.manager.tokens")

for _, name in ipairs({ "rest_apps", "rest_cluster", "rest_scheduler", "reservations" }) do
  require("heddle.manager.yarn." .. name)
end

local http = {}

local STATUSES = {
  denied = 403,
  unknown = 404,
  ApplicationAttemptNotFoundException = 404,
  ContainerNotFoundException = 404,
  method = 405,
  throttled = 429,
  fault = 500,
  unavailable = 503,
}

local JSON = "application/json"
local MAX_DEPTH, MAX_MARKUP_KB = 32, 256

--- A complaint may quote the request.
local MAX_COMPLAINT = 16384

---@param value any
---@return boolean
local function is_text(value)
  return type(value) == "string" and not value:find("%z")
end

local CHECKS = {
  string = is_text,
  boolean = function(value)
    return type(value) == "boolean"
  end,
  integer = function(value)
    return type(value) == "number" and value % 1 == 0 and math.abs(value) <= 2 ^ 53
  end,
  table = function(value)
    return type(value) == "table"
  end,
  strings = function(value)
    if type(value) ~= "table" then
      return false
    end
    local count = 0
    for key, element in pairs(value) do
      count = count + (type(key) == "number" and is_text(element) and 1 or math.huge)
    end
    return count == #value
  end,
}

--- Everybody waits while a body is decoded.
---@param body string
local function check_cost(body)
  local markup, depth = json.measure(body)
  if not markup then
    refusal.raise("the body must be a JSON object, without comments")
  elseif depth > MAX_DEPTH then
    refusal.raise("the body is nested too deeply: more than %d levels", MAX_DEPTH)
  elseif markup > MAX_MARKUP_KB * 1024 then
    refusal.raise(
      "a body may have at most %d KB of escapes, numbers and punctuation",
      MAX_MARKUP_KB
    )
  end
end

---@param request any
---@return table
local function read_body(request)
  local body = ffi.string(request.body, request.body_size)
  check_cost(body)
  local values, problem = json.decode(body ~= "" and body or "{}")
  if type(values) ~= "table" then
    refusal.raise("the body must be a JSON object%s", problem and ": " .. problem or "")
  end
  return values
end

---@param values table
---@param parameters table<string, string>
---@return table
local function check_parameters(values, parameters)
  for name in pairs(values) do
    if not parameters[name] then
      refusal.raise(
        "there is no parameter '%s'; %s",
        name,
        text.suggest(name, text.sorted_keys(parameters))
      )
    end
  end
  for name, wanted in pairs(parameters) do
    local kind, optional = wanted:match("^(%a+)(%??)$")
    if not (CHECKS[kind](values[name]) or (values[name] == nil and optional == "?")) then
      refusal.raise("the parameter '%s' must be given as %s", name, kind)
    end
  end
  return values
end

---@param pointer any
---@return string?
local function optional(pointer)
  return pointer ~= nil and ffi.string(pointer) or nil
end

---@param request any
---@return heddle.Account
local function identify(request)
  local claimed = optional(C.http_parameter(request, "user.name"))
  local authorization = optional(C.http_header(request, "Authorization")) or ""
  local secret = authorization:match("^[Bb]earer +(heddle_%S*)")
  local account = secret
      and accounts.of_token(request.peer, tokens.check(secret, request.secure), claimed)
    or accounts.identify(request.peer, claimed)
  account.connection = request.connection
  return account
end

---@param request any
---@return string?
local function route_name(request)
  return ffi.string(request.path):match("^/heddle/v1/(.*)$")
end

---@param request any
---@param routes table<string, heddle.Route>
---@param account heddle.Account
---@return heddle.Page
local function call_route(request, routes, account)
  local path, method = ffi.string(request.path), ffi.string(request.method)
  local route = routes[route_name(request) or path:find("^/cluster/?$") and "info"]
  if not route then
    refusal.raise_as("unknown", "there is nothing at %s; try /heddle/v1/info", path)
  elseif method ~= "POST" and (route.acts or method ~= "GET") then
    refusal.raise_as("method", "%s needs a POST", path)
  end
  local parameters = check_parameters(read_body(request), route.parameters)
  local function render()
    local result, spool = route.handle(parameters, account)
    if type(result) == "string" then
      return "application/octet-stream", result
    end
    return JSON, spool or json.encode(result)
  end
  local content_type, body
  if route.surveys then
    content_type, body = forks.run_for(request.quota, render)
  else
    content_type, body = render()
  end
  return { status = 200, body = body, type = content_type }
end

---@param request any
---@param account heddle.Account
---@return heddle.Page
local function call_yarn_route(request, account)
  local body, status, location = rest.answer({
    method = ffi.string(request.method),
    path = ffi.string(request.path),
    body = read_body(request),
    quota = request.quota,
    parameter = function(name)
      return optional(C.http_parameter(request, name))
    end,
  }, account)
  return { status = status or 200, body = body, type = JSON, location = location }
end

---@param request any
---@param account heddle.Account
---@return heddle.Page
local function call_proxy(request, account)
  local size, pairs_in_query = native.new("size_t[1]"), {}
  local listed = C.http_parameters(request, size)
  for name, value in native.take(listed, size[0]):gmatch("(%Z*)%z(%Z*)%z") do
    table.insert(pairs_in_query, text.url_escaped(name) .. "=" .. text.url_escaped(value))
  end
  if ffi.string(request.method) ~= "GET" then
    refusal.raise_as("method", "the proxy only gets pages")
  end
  return proxy.answer(
    ffi.string(request.path),
    pairs_in_query[1] and "?" .. table.concat(pairs_in_query, "&") or "",
    account
  )
end

---@param request any
---@param routes table<string, heddle.Route>
---@param account heddle.Account
---@return heddle.Page
local function answer(request, routes, account)
  local path = ffi.string(request.path)
  local function header(name)
    return optional(C.http_header(request, name))
  end
  if (header("Via") or ""):find("1.1 heddle", 1, true) then
    refusal.raise_as("denied", "the manager does not answer its own proxy or probes")
  elseif not account.token then
    browsers.refuse(ffi.string(request.method), header, proxy.split(path) ~= nil)
  end
  fibers.work_for(request.quota)
  return rest.route_name(path) and call_yarn_route(request, account)
    or proxy.split(path) and call_proxy(request, account)
    or call_route(request, routes, account)
end

--- An answer waits until what it tells of is stored, so that no crash makes it untrue.
---@param request any # A struct http_request.
---@param routes table<string, heddle.Route>
function http.serve(request, routes)
  local actor, path = { from = accounts.origin(request.peer) }, ffi.string(request.path)
  local ok, page = refusal.catch(function()
    actor = identify(request)
    return answer(request, routes, actor)
  end)
  if not ok and page.kind == "denied" then
    audit.denied(actor, route_name(request) or path, page.message)
  elseif not ok and page.kind == "fault" then
    log.warn("%s", page.message)
  end
  store.settle()
  if not ok then
    local message, status = text.cut(page.message, MAX_COMPLAINT), STATUSES[page.kind] or 400
    page = {
      status = status,
      type = JSON,
      body = json.encode(
        rest.route_name(path) and rest.complaint(status, message) or { error = message }
      ),
    }
  end
  request.location, request.is_foreign = page.location, page.is_foreign == true
  local body = page.body
  if type(body) == "string" then
    C.http_respond(request, page.status, page.type, body, #body)
  else
    C.http_respond_with_file(request, page.status, page.type, body.file, body.size)
  end
end

return http

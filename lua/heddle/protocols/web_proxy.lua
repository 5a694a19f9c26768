--- /proxy/APP/: a running master's pages, which it shows only to the manager; and afterwards its history.
--- Their scripts must not pass for the console's. So on the manager's own ports they have no origin,
--- and a browser is sent on to the proxy's port, where they have one that the manager turns away.
local C = require("heddle.native").C
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

---@class heddle.ProxyRequest
---@field path string
---@field query string # With its question mark, if there is any.
---@field host string # By which the reader knows the manager, without a port.
---@field is_secure boolean
---@field is_on_own_port boolean
---@field wants_page boolean # It is a browser's, for a window.

local proxy = {}

local MOST_AT_ONCE = 32

--- Returns nil if a reader of that scheme cannot be sent there.
---@param manager heddle.Manager
---@param request heddle.ProxyRequest
---@return string?
local function own_origin(manager, request)
  local port = C.manager_proxy_port(manager.core)
  if
    port > 0
    and request.is_secure == (manager.settings.certificate ~= nil)
    and request.host:find("^[%w._-]+$")
  then
    return ("%s://%s:%d"):format(request.is_secure and "https" or "http", request.host, port)
  end
end

---@param location string
---@return heddle.Page
local function redirect(location)
  return { status = 302, body = "", type = "text/plain", location = location }
end

--- A link to the master's own server becomes one to the proxy.
---@param record heddle.AppRecord
---@param origin string
---@param location string
---@return string?
local function relocated(record, origin, location)
  local path = location:match("^http://[^/]*:" .. origin:match("%d+$") .. "(/.*)$")
  return path and "/proxy/" .. record.id .. path:gsub("^/proxy/application_[%d_]+", "")
    or location:match("^https?://.*")
end

--- As a browser would resolve it.
---@param prefix string
---@param location string
---@return boolean
local function stays_within(prefix, location)
  local path = location:match("^[^?#]*"):lower():gsub("%%2e", ".")
  return text.starts_with(location, prefix) and not path:find("%.%.") and not path:find("[%c\\]")
end

--- A page may call only its own application's. Browsers stop checking that after a redirect, so one
--- that leads elsewhere becomes a refresh, which only a window follows.
---@param page heddle.Page
---@param origin string
---@param id string
---@return heddle.Page
local function confined(page, origin, id)
  local prefix, location = "/proxy/" .. id .. "/", page.location
  if location and not stays_within(prefix, location) then
    page = { status = 200, body = "", type = "text/html", refresh = "0; url=" .. location }
  end
  page.kind, page.may_call = "APP", origin .. prefix
  return page
end

--- A master chooses the port and the path. The host is its own node, unless it names the machine that
--- submitted it, as Spark's does in client mode. Any other would let it call as the manager.
---@param context heddle.Context
---@param record heddle.AppRecord
---@param named string
---@param node string
---@return string
local function host_to_call(context, record, named, node)
  local client = record.launch.client
  local address = client and named ~= node and context.manager.calls:look_up("ADDRESS", named)
  local is_clients = address
    and (address == client or (text.starts_with(client, "uid") and C.peer_is_this_machine(address)))
  return is_clients and address or node
end

---@param context heddle.Context
---@param record heddle.AppRecord
---@param origin string
---@param target string
---@return heddle.Page
local function fetch(context, record, origin, target)
  if context.manager.pages_being_proxied >= MOST_AT_ONCE then
    refusal.raise_as("throttled", "the proxy is fetching %d pages already", MOST_AT_ONCE)
  end
  context.manager.pages_being_proxied = context.manager.pages_being_proxied + 1
  local cookie = "proxy-user=" .. text.url_escaped(context.account.user)
  local answer, why = context.manager.calls:fetch_page(origin .. target, cookie)
  context.manager.pages_being_proxied = context.manager.pages_being_proxied - 1
  if not answer then
    refusal.raise_as(
      "unavailable",
      "the master of %s does not answer at %s: %s",
      record.id,
      origin,
      why
    )
  end
  ---@cast answer string
  local status, content_type, location, start = answer:match("^(%d+)\n([^\n]*)\n([^\n]*)\n()")
  return {
    status = math.max(status + 0, 200),
    type = content_type ~= "" and content_type or "application/octet-stream",
    location = relocated(record, origin, location),
    body = answer:sub(start),
    kind = "OTHERS",
  }
end

--- Returns no application for a path that is not the proxy's.
---@param path string
---@return string? app
---@return string rest
function proxy.split(path)
  local app, rest = path:gsub("^/proxy/redirect/", "/proxy/"):match("^/proxy/([^/]+)(.*)$")
  return app or path:match("^/cluster/app/([^/]+)$"), rest or ""
end

---@param context heddle.Context
---@param record heddle.AppRecord
---@param request heddle.ProxyRequest
---@return heddle.Page
local function page_of(context, record, request)
  local master, _, rest = record.master or { runs = {} }, proxy.split(request.path)
  local url, run = master.tracking_url or "N/A", master.runs[#master.runs]
  url = url:find("^%a+://") and url or "http://" .. url
  local host, port, own_path = url:match("^http://([^/:]+):(%d%d?%d?%d?%d?)(/?[^?#%s]*)")
  local target = rest:find("^/.") and text.url_escaped(rest, "/") or nil
  if url == "http://N/A" or not url:find("^https?://%g+$") or request.path:find("^/cluster") then
    return {
      status = 200,
      type = "application/json",
      body = json.encode(context:stored_report(record), true),
    }
  elseif master.verdict or record.finished or not (run and port) then
    return redirect(url)
  end
  local elsewhere = request.wants_page and own_origin(context.manager, request)
  if elsewhere and not request.is_on_own_port then
    return redirect(("%s/proxy/%s%s%s"):format(elsewhere, record.id, target or "/", request.query))
  end
  local origin = ("http://%s:%s"):format(host_to_call(context, record, host, run.host), port)
  return fetch(context, record, origin, (target or own_path:gsub("^/?", "/")) .. request.query)
end

---@param context heddle.Context
---@param request heddle.ProxyRequest
---@return heddle.Page
function proxy.answer(context, request)
  local record = context.scheduler.records:find(proxy.split(request.path) or "")
  context:require_view(record, "see the pages of")
  local page = page_of(context, record, request)
  if request.is_on_own_port then
    local origin =
      refusal.check(own_origin(context.manager, request), "the Host header is malformed")
    return confined(page, origin, record.id)
  end
  return page
end

return proxy

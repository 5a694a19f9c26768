--- /proxy/APP/: a running master's pages, which it shows only to the manager; and afterwards its history.
--- A master chooses only the port and the path. The host is always its own node's.
local json = require("heddle.util.json")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local proxy = {}

local MOST_AT_ONCE = 32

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
---@param path string
---@param query string # With its question mark, if there is any.
---@return heddle.Page
function proxy.answer(context, path, query)
  local id, rest = proxy.split(path)
  local record = context.scheduler.records:find(id or "")
  context:require_control(record, "see the pages of")
  local master = record.master or { runs = {} }
  local url, run = master.tracking_url or "N/A", master.runs[#master.runs]
  url = url:find("^%a+://") and url or "http://" .. url
  local port, own_path = url:match("^http://[^/:]+:(%d%d?%d?%d?%d?)(/?[^?#%s]*)")
  local target = rest:find("^/.") and text.url_escaped(rest, "/") or nil
  if url == "http://N/A" or not url:find("^https?://%g+$") or path:find("^/cluster") then
    return {
      status = 200,
      type = "application/json",
      body = json.encode(context:stored_report(record), true),
    }
  elseif master.verdict or record.finished or not (run and port) then
    return redirect(url)
  end
  return fetch(
    context,
    record,
    ("http://%s:%s"):format(run.host, port),
    (target or own_path:gsub("^/?", "/")) .. query
  )
end

return proxy

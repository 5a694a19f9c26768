--- What a standby answers over HTTP. None of it tells of the cluster's work, so anybody may ask.
local cluster_info = require("heddle.protocols.yarn_rest.cluster_info")
local Exposition = require("heddle.protocols.monitoring.exposition")
local ha = require("heddle.config.ha")
local json = require("heddle.util.json")
local metrics = require("heddle.protocols.monitoring.metrics")
local text = require("heddle.util.text")
local yarn_rest = require("heddle.protocols.yarn_rest")

local standby = {}

local JSON = "application/json"
local REFRESH_SECONDS = 1

---@param manager heddle.Manager
---@param status integer
---@return heddle.Page
function standby.refusal(manager, status)
  local body = json.encode({ error = manager.election:describe_standby() })
  return { status = status, type = JSON, body = body }
end

---@param manager heddle.Manager
---@param is_secure boolean
---@return string?
local function origin_of_active(manager, is_secure)
  local rival = manager.election:rival()
  for _, address in ipairs(ha.addresses(manager.scheduler.config, ha.web_port(is_secure))) do
    if address.id == rival then
      return ha.origin(address, is_secure)
    end
  end
end

---@param manager heddle.Manager
---@param path string
---@param query string # With its question mark, or empty.
---@param is_secure boolean
---@return heddle.Page
function standby.page(manager, path, query, is_secure)
  local rest_route = yarn_rest.route_name(path)
  if path == "/metrics" or path == "/heddle/v1/metrics" then
    return { status = 200, type = Exposition.TYPE, body = metrics.collect(manager) }
  elseif rest_route == "" or rest_route == "info" then
    return { status = 200, type = JSON, body = json.encode(cluster_info(manager)) }
  end
  local page, origin = standby.refusal(manager, 307), origin_of_active(manager, is_secure)
  local target = "/" .. text.url_escaped(path:gsub("^/+", ""), "/") .. query
  page.location = origin and origin .. target
  page.refresh = not origin and tostring(REFRESH_SECONDS) or nil
  return page
end

return standby

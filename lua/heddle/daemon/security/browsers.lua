--- A web page calls with the identity of whoever's browser shows it, so all pages but the console
--- are turned away. One cannot hide its origin when it posts, nor the name by which it came when it
--- has had a name of its own point here.
local daemon_settings = require("heddle.config.daemon_settings")
local ha = require("heddle.config.ha")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local NAMING_KEYS = {
  "heddle.http.host-names",
  "yarn.resourcemanager.hostname",
  "yarn.resourcemanager.webapp.address",
  "yarn.resourcemanager.webapp.https.address",
}

---@param address string
---@return string
local function host_of(address)
  return (address:gsub(":%d*$", ""):lower())
end

---@param manager heddle.Manager
---@param host string
---@return boolean
local function is_own_name(manager, host)
  if host:find("^[%d.]+$") or host == "localhost" then
    return true
  end
  for _, key in ipairs(NAMING_KEYS) do
    for _, address in ipairs(text.split(manager.scheduler:setting(key) or "", ",%s")) do
      if host == host_of(address) then
        return true
      end
    end
  end
  for _, name in ipairs(manager.election and { "clients", "web", "secure_web" } or {}) do
    local is_set, address =
      refusal.catch(ha.address, manager.scheduler.config, name, manager.election.id)
    if is_set and host == address.host:lower() then
      return true
    end
  end
  return host == daemon_settings.machine_name():lower()
end

---@param manager heddle.Manager
---@param method string
---@param header fun(name: string): string?
---@param is_link? boolean # Any page may lead to it, though none can read it.
return function(manager, method, header, is_link)
  local host, site = host_of(header("Host") or "localhost"), header("Sec-Fetch-Site")
  -- Other machines may know this one by any name, and a page's POST shows its origin anyway.
  local any_name = method == "POST" and manager.settings.trust.count > 0
  local is_console = method == "GET" and site == "same-origin"
  if not (is_link or is_console) and (header("Origin") or (site and site ~= "none")) then
    refusal.raise_as("denied", "web pages may not call the manager")
  elseif not any_name and not is_own_name(manager, host) then
    local complaint = "the manager does not go by the name %s; see heddle.http.host-names"
    refusal.raise_as("denied", complaint, host)
  end
end

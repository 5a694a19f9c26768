--- The daemons' principals and keytabs.
local access = require("heddle.config.access")
local keys = require("heddle.config.keys")
local native = require("heddle.native")
local principals = require("heddle.config.principals")

local C = native.C

local kerberos = {}

local MANAGER, NODE = "yarn.resourcemanager.", "yarn.nodemanager."
local WEB_KEYTABS = {
  MANAGER .. "webapp.spnego-keytab-file",
  "hadoop.http.authentication.kerberos.keytab",
  MANAGER .. "keytab",
}

--- In full. Given a host, that takes the place of _HOST, by name if it is an address.
---@param config heddle.Config
---@param key string
---@param own_host? string
---@return string
function kerberos.principal(config, key, own_host)
  local name, host, realm = principals.split(keys.read(config, key) or "")
  realm = realm or principals.default_realm()
  if not host or not realm then
    config:refuse(key, "must be a principal such as yarn/_HOST@EXAMPLE.COM, since Kerberos is on")
  elseif host == "_HOST" and own_host then
    host = native.take(C.kerberos_name_of_address(own_host)):lower()
  end
  return ("%s/%s@%s"):format(name, host, realm)
end

--- Returns the fields of a struct kerberos_identity, and what is wrong with it.
---@param config heddle.Config
---@param key string
---@param principal? string
---@return table
---@return string?
local function identity(config, key, principal)
  local path = config:locate(keys.read(config, key)) --[[@as string]]
  local fields = { principal = principal, keytab = path }
  if C.kerberos_check(native.new("struct kerberos_identity", fields), native.err) < 0 then
    return fields, ("has no key for %s: %s"):format(principal or "HTTP", native.failure())
  end
  access.require_private(config, key, path)
  return fields
end

---@param config heddle.Config
---@param daemon string
---@param host string
---@return table
local function own_identity(config, daemon, host)
  local principal = kerberos.principal(config, daemon .. "principal", host)
  local fields, problem = identity(config, daemon .. "keytab", principal)
  if problem then
    config:refuse(daemon .. "keytab", "%s", problem)
  end
  return fields
end

--- Hadoop's clients can do without it, so a keytab that lacks the key does not stop the manager.
---@param config heddle.Config
---@return table?
local function web_identity(config)
  for _, key in ipairs(WEB_KEYTABS) do
    if keys.read(config, key) then
      local fields, problem = identity(config, key)
      if problem then
        config:warn(key, "%s. Commands and the console will take no ticket", problem)
      end
      return fields
    end
  end
end

--- Returns fields for a struct manager_settings, if Kerberos is on.
---@param config heddle.Config
---@param host string
---@return table
function kerberos.of_manager(config, host)
  if not access.uses_kerberos(config) then
    return {}
  end
  local own = own_identity(config, MANAGER, host)
  principals.namer(config)(own.principal)
  return {
    kerberos = own,
    web_kerberos = web_identity(config),
    node_principal = keys.read(config, NODE .. "principal")
        and kerberos.principal(config, NODE .. "principal")
      or "",
  }
end

--- Returns the fields of a struct kerberos_identity, for an agent that has a principal. It prefers the
--- cluster key, with which the keys that the manager sends it are masked.
---@param config heddle.Config
---@param host string
---@return table?
function kerberos.of_agent(config, host)
  local has_principal = access.uses_kerberos(config) and keys.read(config, NODE .. "principal")
  if has_principal and not keys.read(config, "heddle.cluster-key-file") then
    return own_identity(config, NODE, host)
  end
end

return kerberos

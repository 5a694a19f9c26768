--- Whom the daemons trust, and the keys and certificates that they prove themselves with.
local acl = require("heddle.util.acl")
local bit = require("bit")
local files = require("heddle.util.files")
local keys = require("heddle.config.keys")
local native = require("heddle.native")
local networks = require("heddle.util.networks")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local C = native.C

local access = {}

local TRUSTED, CLUSTER_KEY = "heddle.trusted-networks", "heddle.cluster-key-file"
local CERTIFICATE, POLICY = "heddle.https.certificate-file", "yarn.http.policy"
local POLICIES = { HTTP_ONLY = true, HTTP_AND_HTTPS = true, HTTPS_ONLY = true }

--- Whoever overhears a handshake can try keys at leisure.
local MIN_KEY_LENGTH = 32

---@param config heddle.Config
---@param trust any # A struct trust.
local function read_networks(config, trust)
  for _, network in ipairs(text.split(keys.read(config, TRUSTED) or "", ",%s")) do
    local address, size = networks.parse(network)
    if not address then
      config:refuse(TRUSTED, "must list IPv4 networks such as 10.1.0.0/16, not '%s'", network)
    elseif trust.count == C.MAX_TRUSTED_NETWORKS then
      config:refuse(TRUSTED, "may list at most %d networks", C.MAX_TRUSTED_NETWORKS)
    end
    trust.networks[trust.count].address = address
    trust.networks[trust.count].mask = 2 ^ 32 - size
    trust.count = trust.count + 1
  end
end

---@param config heddle.Config
---@return boolean
function access.uses_kerberos(config)
  return keys.read(config, "hadoop.security.authentication") == "kerberos"
end

---@param config heddle.Config
---@param key string
---@param path string
function access.require_private(config, key, path)
  if C.file_status(path).open_to_all then
    config:refuse(key, "names a file that is open to every user; run: chmod o= %s", path)
  end
end

---@param config heddle.Config
---@param key string
---@param secret boolean
---@return string?
local function read_file(config, key, secret)
  local path = config:locate(keys.read(config, key))
  if not path then
    return nil
  end
  local ok, content = refusal.catch(files.read, path, 1)
  if not ok then
    config:refuse(key, "cannot be read: %s", content.message)
  elseif secret then
    access.require_private(config, key, path)
  end
  return content
end

--- `alice,*` reads as if it let everybody in.
---@param config heddle.Config
local function warn_of_stray_wildcards(config)
  for _, key in ipairs(text.sorted_keys(config.values)) do
    local list = key:match("^hadoop%.proxyuser%..+%.(%l+)$")
    local parsed
    if key == "yarn.admin.acl" then
      parsed = acl.parse(config:get(key) or "")
    elseif list == "users" or list == "groups" or list == "hosts" then
      parsed = acl.from_lists(config:get(key) or "", "")
    end
    if parsed and acl.has_stray_wildcard(parsed) then
      config:warn(key, "has * among other names, where it matches nothing; alone, it matches all")
    end
  end
end

---@param config heddle.Config
---@return integer # A mask.
local function read_protections(config)
  local key, mask = "hadoop.rpc.protection", 0
  for _, name in ipairs(text.split(keys.read(config, key):upper(), ",")) do
    if name ~= "AUTHENTICATION" and name ~= "INTEGRITY" and name ~= "PRIVACY" then
      config:refuse(key, "must list authentication, integrity or privacy, not '%s'", name:lower())
    end
    mask = bit.bor(mask, C["PROTECTION_" .. name])
  end
  return mask
end

--- Fills in the trust and the cluster key of a manager's or an agent's settings.
---@param config heddle.Config
---@param settings any
function access.read(config, settings)
  warn_of_stray_wildcards(config)
  settings.trust.admits_strangers = access.uses_kerberos(config)
  if not access.uses_kerberos(config) then
    read_networks(config, settings.trust)
  elseif keys.read(config, TRUSTED) then
    config:warn(TRUSTED, "does nothing: under Kerberos, no machine is taken at its word")
  end
  settings.trust.protections = read_protections(config)
  settings.trust.requests_per_second = keys.read(config, "heddle.limits.requests-per-second")
  local content = read_file(config, CLUSTER_KEY, true)
  if not content then
    return
  end
  local key = content:gsub("%s", "")
  if #key < MIN_KEY_LENGTH then
    local complaint = "names a key of fewer than %d characters; make one with: openssl rand -hex 32"
    config:refuse(CLUSTER_KEY, complaint, MIN_KEY_LENGTH)
  end
  C.secret_from_text(settings.cluster_key, key, #key)
  settings.trust.admits_strangers = true
end

--- A misspelt HTTPS_ONLY must not leave the plain port open.
---@param config heddle.Config
---@return string
local function http_policy(config)
  local policy = keys.read(config, POLICY)
  if not POLICIES[policy:upper()] then
    config:refuse(POLICY, "must be HTTP_ONLY, HTTP_AND_HTTPS or HTTPS_ONLY, not '%s'", policy)
  end
  return policy:upper()
end

--- The policy alone is not enough: it may be there for Hadoop's own daemons.
---@param config heddle.Config
---@return boolean
function access.is_https_only(config)
  local has_files = keys.read(config, CERTIFICATE) or keys.read(config, "heddle.https.ca-file")
  return has_files ~= nil and http_policy(config) == "HTTPS_ONLY"
end

--- The file of those who vouch for the manager and for HDFS, if it is not the system's.
---@param config heddle.Config
---@return string?
function access.authorities(config)
  local path = config:locate(keys.read(config, "heddle.https.ca-file"))
  return path and (path:find("^/") and path or files.absolute(".") .. "/" .. path)
end

--- Returns nothing if the manager is not to serve HTTPS.
---@param config heddle.Config
---@return string? certificate
---@return string? key
function access.https(config)
  local certificate = read_file(config, CERTIFICATE, false)
  local key = read_file(config, "heddle.https.key-file", true)
  if certificate and not key then
    config:refuse(CERTIFICATE, "needs heddle.https.key-file beside it")
  elseif not certificate and (key or http_policy(config) ~= "HTTP_ONLY") then
    config:warn(key and "heddle.https.key-file" or POLICY, "does nothing without %s", CERTIFICATE)
  end
  return certificate, key
end

return access

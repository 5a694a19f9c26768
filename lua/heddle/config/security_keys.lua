--- Keys with which Hadoop would be more closed than Heddle is. Ignoring one would open a cluster that
--- its owner believes closed, so each stops a daemon until it is waived by name.
local access = require("heddle.config.access")
local keys = require("heddle.config.keys")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local security_keys = {}

local WAIVED = "heddle.waived-keys"

---@param config heddle.Config
---@param name string
---@param value string
---@return boolean
local function is_honoured(config, name, value)
  if name == "yarn.http.policy" then
    return keys.read(config, "heddle.https.certificate-file") ~= nil
  end
  return name == "hadoop.http.authentication.type"
    and value == "kerberos"
    and access.uses_kerberos(config)
end

---@param config heddle.Config
---@param name string
---@param key heddle.GuardingKey
---@return boolean
local function is_harmless(config, name, key)
  if key.only_with and not keys.read(config, key.only_with) then
    return true
  end
  for _, value in ipairs(text.split((config:get(name) or ""):lower(), ",")) do
    local blocks_all = value == "*" and name:find("%.blocked$")
    if
      (blocks_all or not text.matches_any(value, key.harmless or {}))
      and not is_honoured(config, name, value)
    then
      return false
    end
  end
  return true
end

--- What stops that daemon, one complaint for each key.
---@param config heddle.Config
---@param daemon "manager"|"agent"
---@return string[]
function security_keys.objections(config, daemon)
  local waived, objections = {}, {}
  for _, name in ipairs(text.split(keys.read(config, WAIVED) or "", ",%s")) do
    waived[name] = true
  end
  for _, name in ipairs(text.sorted_keys(config.values)) do
    local key = keys.guarding(name)
    if key and key.daemon == daemon and not waived[name] and not is_harmless(config, name, key) then
      local complaint =
        "is not supported, and the cluster would be more open than it says: %s. To go on without it, name it in %s"
      table.insert(objections, config:about(name, complaint, key.instead:gsub("`", ""), WAIVED))
    end
  end
  return objections
end

---@param config heddle.Config
---@param daemon "manager"|"agent"
function security_keys.require_safe(config, daemon)
  local objections = security_keys.objections(config, daemon)
  refusal.check(not objections[1], table.concat(objections, "\n"))
end

return security_keys

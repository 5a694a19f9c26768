--- Which managers there are, where each one listens, and which of them this is. Without HA there is
--- one, which has no id.
local keys = require("heddle.config.keys")
local native = require("heddle.native")
local text = require("heddle.util.text")

local C = native.C

local ha = {}

local PREFIX = "yarn.resourcemanager."
local IDS, OWN_ID = PREFIX .. "ha.rm-ids", PREFIX .. "ha.id"

---@alias heddle.PortName "clients"|"masters"|"nodes"|"admin"|"web"|"secure_web"

---@type table<heddle.PortName, {key: string, default: integer}>
local PORTS = {
  clients = { key = PREFIX .. "address", default = 8032 },
  masters = { key = PREFIX .. "scheduler.address", default = 8030 },
  nodes = { key = PREFIX .. "resource-tracker.address", default = 8031 },
  admin = { key = PREFIX .. "admin.address", default = 8033 },
  web = { key = PREFIX .. "webapp.address", default = 8088 },
  secure_web = { key = PREFIX .. "webapp.https.address", default = 8090 },
}

---@class heddle.Address
---@field host string
---@field port integer
---@field key string # That it comes from, for messages.
---@field id? string # Of its manager.
---@field principal? string

---@param config heddle.Config
---@return boolean
function ha.is_enabled(config)
  return keys.read(config, PREFIX .. "ha.enabled")
end

---@param config heddle.Config
---@return boolean
function ha.is_automatic(config)
  return keys.read(config, PREFIX .. "ha.automatic-failover.enabled")
end

--- An id is part of keys and of znodes' names.
---@param config heddle.Config
---@param key string
---@param name string
function ha.check_name(config, key, name)
  if not name:find("^%w[%w._-]*$") or #name > 64 then
    local complaint = "cannot have '%s': a name is up to 64 letters, digits, dots and dashes"
    config:refuse(key, complaint, text.excerpt(name))
  end
end

---@param config heddle.Config
---@return string[]
function ha.ids(config)
  local ids, seen = text.split(keys.read(config, IDS) or "", ","), {}
  if #ids < 2 or #ids > C.MAX_MANAGERS then
    local complaint = "must name 2 to %d managers, such as rm1,rm2, since %sha.enabled is true"
    config:refuse(IDS, complaint, C.MAX_MANAGERS, PREFIX)
  end
  for _, id in ipairs(ids) do
    ha.check_name(config, IDS, id)
    if seen[id] then
      config:refuse(IDS, "names %s twice", id)
    end
    seen[id] = true
  end
  local own = keys.read(config, OWN_ID)
  if own and not seen[own] then
    config:refuse(OWN_ID, "is %s, which %s does not name", text.excerpt(own), IDS)
  end
  return ids
end

---@param config heddle.Config
---@param key string
---@return string?
local function given(config, key)
  return text.trim(config:get(key) or ""):match(".+")
end

--- As it is written, which may be 0.0.0.0.
---@param config heddle.Config
---@param name heddle.PortName
---@param id? string
---@return heddle.Address
function ha.address(config, name, id)
  local port = PORTS[name]
  local own_key, host_key = port.key, PREFIX .. "hostname"
  if id then
    own_key, host_key = own_key .. "." .. id, host_key .. "." .. id
  end
  local key = given(config, own_key) and own_key or host_key
  local value = id and given(config, key) or not id and keys.read(config, own_key)
  if not value then
    config:refuse(IDS, "names %s, so %s or %s must be set", id, host_key, own_key)
  end
  local address = keys.address(config, key, value, port.default)
  address.id = id
  return address
end

--- Where to call that port of each manager.
---@param config heddle.Config
---@param name heddle.PortName
---@return heddle.Address[]
function ha.addresses(config, name)
  local addresses = {}
  for index, id in ipairs(ha.is_enabled(config) and ha.ids(config) or { false }) do
    local address = ha.address(config, name, id or nil)
    address.host = address.host == "0.0.0.0" and "127.0.0.1" or address.host
    addresses[index] = address
  end
  return addresses
end

---@param is_secure boolean?
---@return heddle.PortName
function ha.web_port(is_secure)
  return is_secure and "secure_web" or "web"
end

---@param address heddle.Address
---@param is_secure boolean?
---@return string
function ha.origin(address, is_secure)
  return ("%s://%s:%d"):format(is_secure and "https" or "http", address.host, address.port)
end

---@param host string
---@return boolean
local function is_this_machine(host)
  local endpoint = native.new("struct endpoint")
  return C.endpoint_resolve(host, endpoint, native.err) == 0 and C.endpoint_is_local(endpoint)
end

--- It may look up names, and so is only for start-up. Without HA it is nil.
---@param config heddle.Config
---@return string?
function ha.own_id(config)
  if not ha.is_enabled(config) then
    return nil
  end
  local named, matching, hosts = keys.read(config, OWN_ID), {}, {}
  for index, address in ipairs(ha.addresses(config, "clients")) do
    hosts[index] = ("%s is %s"):format(address.id, address.host)
    if named == address.id or not named and is_this_machine(address.host) then
      table.insert(matching, address.id)
    end
  end
  if #matching ~= 1 then
    local how_many = matching[1] and "more than one" or "none"
    local complaint = "must be set, since %s of the managers is this machine: %s"
    config:refuse(OWN_ID, complaint, how_many, table.concat(hosts, ", "))
  end
  return matching[1]
end

--- Refuses what is wrong on any machine.
---@param config heddle.Config
function ha.check_addresses(config)
  for _, name in ipairs({ "clients", "masters", "nodes", "admin", "web" }) do
    local taken = {}
    for _, address in ipairs(ha.addresses(config, name)) do
      local where = ("%s:%d"):format(address.host, address.port)
      if taken[where] then
        config:refuse(
          address.key,
          "gives %s the address of %s, %s",
          address.id,
          taken[where],
          where
        )
      end
      taken[where] = address.id
    end
  end
end

return ha

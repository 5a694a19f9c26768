--- Which hosts may be nodes, by the include and exclude files; and retiring those that no longer may.
local ffi = require("ffi")
local fibers = require("heddle.daemon.fibers")
local hosts = require("heddle.config.hosts")
local keys = require("heddle.config.keys")
local log = require("heddle.util.log")
local native = require("heddle.native")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")
local text = require("heddle.util.text")

local C = native.C

local roster = {}

--- Each host that a file names, with its own timeout if it has one.
---@type table<string, table<string, number|true>>
local lists = { include = {}, exclude = {} }

--- The nodes that are being decommissioned gracefully: when their time is up, by address.
---@type table<string, number>
local deadlines = {}

---@param rows table<string, any>
function roster.restore(rows)
  lists, deadlines = hosts.read_lists(server.config), rows.decommissioning or {}
end

--- It may wait for the host's address.
---@param host string
---@return boolean
---@return number? timeout # That the exclude file gives it.
local function admits(host)
  if not next(lists.include) and not next(lists.exclude) then
    return true
  end
  local name, ip = host:lower(), fibers.look_up(C.LOOKUP_ADDRESS, host) or host
  local excluded = lists.exclude[name] or lists.exclude[ip]
  return not excluded
      and (not next(lists.include) or lists.include[name] or lists.include[ip])
      and true
    or false,
    tonumber(excluded)
end

---@param address string
---@return boolean
function roster.is_retiring(address)
  return deadlines[address] ~= nil
end

---@param host string
---@param address string
---@return boolean
function roster.may_register(host, address)
  return admits(host) or roster.is_retiring(address)
end

---@param address string
---@return any # NULL if it is gone.
local function node_at(address)
  local host, port = address:match("^(.*):(%d+)$")
  return C.engine_find_node(server.engine, host, tonumber(port))
end

--- Its next heartbeat makes it register again, which is refused.
---@param address string
local function decommission(address)
  deadlines[address] = nil
  store.put("decommissioning", deadlines)
  if node_at(address) ~= nil then
    C.engine_remove_node(server.engine, node_at(address), "DECOMMISSIONED")
  end
end

---@param address string
---@param deadline? number # Without one, it is back in service.
---@param is_drained fun(address: string): boolean
local function set_deadline(address, deadline, is_drained)
  local node = node_at(address)
  deadlines[address] = deadline
  store.put("decommissioning", deadlines)
  C.engine_drain_node(server.engine, node, deadline ~= nil or is_drained(address))
  C.manager_announce_node(server.manager, node, deadline and "DECOMMISSIONING" or "RUNNING")
  log.info("node %s is %s", address, deadline and "being decommissioned" or "back in service")
end

--- Reads the files again, and acts on them.
---@param is_graceful boolean
---@param seconds? number # For a graceful one; negative waits for ever.
---@param is_drained fun(address: string): boolean
function roster.refresh(is_graceful, seconds, is_drained)
  local config, addresses = server.config:reread(), {}
  local own_lists = hosts.read_lists(config)
  lists = own_lists
  for index, node in ipairs(server.cluster.facts.node.all()) do
    addresses[index] = ffi.string(node.address)
  end
  for _, address in ipairs(addresses) do
    local is_admitted, own = admits(address:match("^(.*):"))
    if lists ~= own_lists then
      return -- A later refresh has taken over, and goes through every node in its own manner.
    end
    local timeout = own
      or seconds
      or keys.read(config, "yarn.resourcemanager.nodemanager-graceful-decommission-timeout-secs")
    if
      node_at(address) ~= nil
      and (is_admitted and deadlines[address] or not is_admitted and is_graceful)
    then
      set_deadline(
        address,
        not is_admitted and (timeout < 0 and math.huge or server.now() + timeout * 1000) or nil,
        is_drained
      )
    elseif not is_admitted then
      decommission(address)
    end
  end
end

---@param by_ms number
function roster.step_clock(by_ms)
  for address, deadline in pairs(deadlines) do
    deadlines[address] = deadline + by_ms
  end
  store.put("decommissioning", deadlines)
end

---@return string[]
function roster.retiring()
  return text.sorted_keys(deadlines)
end

--- A node waits for the applications that have run on it too, since they may need its map output.
function roster.tick()
  for _, address in ipairs(roster.retiring()) do
    local node = node_at(address)
    local is_needed = node ~= nil
      and (
        node.doubted
        or node.container_count > 0
        or C.manager_node_has_apps(server.manager, node)
      )
    if not is_needed or server.now() >= deadlines[address] then
      decommission(address)
    end
  end
end

return roster

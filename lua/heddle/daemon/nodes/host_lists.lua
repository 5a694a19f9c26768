--- The include and exclude lists, which say what hosts may be nodes; and decommissioning those that
--- no longer may.
local C = require("heddle.native").C
local ffi = require("ffi")
local hosts = require("heddle.config.hosts")
local keys = require("heddle.config.keys")
local log = require("heddle.util.log")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

---@class heddle.HostLists
---@field private manager heddle.Manager
---@field private nodes heddle.Nodes
---@field private lists table<string, table<string, number|true>> # Each host, with any timeout of its own.
---@field private deadlines table<string, number> # Of graceful decommissions, by address.
local HostLists = {}
HostLists.__index = HostLists

local TIMEOUT_KEY = "yarn.resourcemanager.nodemanager-graceful-decommission-timeout-secs"

---@param manager heddle.Manager
---@return heddle.HostLists
function HostLists.new(manager)
  local lists = hosts.read_lists(manager.scheduler.config)
  local fields = { manager = manager, nodes = manager.scheduler.nodes, lists = lists }
  return setmetatable(fields, HostLists)
end

--- A standby may have read the files long ago. If they have gone bad since, what it read will do.
---@param rows heddle.Rows
function HostLists:restore(rows)
  local is_read, lists = refusal.catch(hosts.read_lists, self.manager.scheduler.config)
  if is_read then
    self.lists = lists
  else
    log.warn("%s", lists.message)
  end
  self.deadlines = rows:get("decommissioning") or {}
  for address in pairs(self.deadlines) do
    self.nodes:transition(address, "exclude")
  end
end

--- It may wait for the host's address.
---@param host string
---@return boolean
---@return number? timeout # That the exclude file gives it.
function HostLists:admits(host)
  if not next(self.lists.include) and not next(self.lists.exclude) then
    return true
  end
  local name, ip = host:lower(), self.manager.calls:look_up("ADDRESS", host) or host
  local include, exclude = self.lists.include, self.lists.exclude
  local excluded = exclude[name] or exclude[ip]
  local is_included = not next(include) or (include[name] or include[ip]) ~= nil
  return is_included and not excluded, tonumber(excluded)
end

---@private
---@param address string
---@param deadline? number # Without one, it is no longer being decommissioned.
function HostLists:set_deadline(address, deadline)
  self.deadlines[address] = deadline
  self.manager.store:put("decommissioning", self.deadlines)
  self.nodes:transition(address, deadline and "exclude" or "include")
end

--- Its next heartbeat makes it register again, which is refused.
---@private
---@param address string
function HostLists:decommission(address)
  local node = self.nodes:at_address(address)
  if node then
    self.manager.scheduler.writer:remove_node(node, "DECOMMISSIONED")
  end
  self:set_deadline(address, nil)
end

--- Reads the files again, and acts on them.
---@param is_graceful boolean
---@param seconds? number # For a graceful one; negative waits for ever.
function HostLists:refresh(is_graceful, seconds)
  local scheduler, addresses = self.manager.scheduler, {}
  local config = scheduler.config:reread()
  local lists = hosts.read_lists(config)
  self.lists = lists
  for index, node in ipairs(scheduler.facts.node.all()) do
    addresses[index] = ffi.string(node.address)
  end
  for _, address in ipairs(addresses) do
    local is_admitted, own_timeout = self:admits(address:match("^(.*):"))
    if self.lists ~= lists then
      return -- A later refresh has taken over, and goes through every node in its own manner.
    end
    local node, timeout =
      self.nodes:at_address(address), own_timeout or seconds or keys.read(config, TIMEOUT_KEY)
    if node and is_admitted and self.deadlines[address] then
      self:set_deadline(address, nil)
      C.manager_announce_node(self.manager.core, node, "RUNNING")
      log.info("node %s is back in service", address)
    elseif node and not is_admitted and is_graceful then
      self:set_deadline(address, timeout < 0 and math.huge or scheduler:now() + timeout * 1000)
      C.manager_announce_node(self.manager.core, node, "DECOMMISSIONING")
      log.info("node %s is being decommissioned", address)
    elseif not is_admitted then
      self:decommission(address)
    end
  end
end

---@param by_ms number
function HostLists:step_clock(by_ms)
  for address, deadline in pairs(self.deadlines) do
    self.deadlines[address] = deadline + by_ms
  end
  self.manager.store:put("decommissioning", self.deadlines)
end

---@return string[] addresses
function HostLists:decommissioning()
  return text.sorted_keys(self.deadlines)
end

--- A node waits for the applications that have run on it too, since they may need its map output.
function HostLists:tick()
  for _, address in ipairs(self:decommissioning()) do
    local node = self.nodes:at_address(address)
    local is_needed = node
      and (
        node.unconfirmed
        or node.container_count > 0
        or C.manager_node_has_apps(self.manager.core, node)
      )
    if not is_needed or self.manager.scheduler:now() >= self.deadlines[address] then
      self:decommission(address)
    end
  end
end

return HostLists

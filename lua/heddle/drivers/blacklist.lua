--- The hosts that an application keeps off, because its master or its tasks failed there. A broken
--- node stays the emptiest, and would otherwise be chosen every time. Some node that the application
--- could use is always left to it.
local keys = require("heddle.config.keys")
local log = require("heddle.util.log")
local text = require("heddle.util.text")

---@class heddle.BlacklistEntry
---@field host string
---@field lasts_ms number
---@field lapses number # In steady time.

---@class heddle.Blacklist
---@field manager heddle.Manager
---@field record any
---@field size any # Of its containers.
---@field entries heddle.BlacklistEntry[] # The latest first.
---@field in_force table<string, boolean> # As the engine has it.
---@field settles? number # Until then, nodes may still be coming back after a restart.
---@field is_watched? boolean
local Blacklist = {}
Blacklist.__index = Blacklist

local AM_KEYS = "yarn.resourcemanager.am-scheduling.node-blacklisting-"

local MOST_ENTRIES, REVIEW_MS, SETTLING_MS = 1000, 1000, 30000

--- A job tries a host again after the first time, and then four times as long after each failure.
local FIRST_MS, LONGEST_MS = 15000, 600000

--- A job whose tasks fail on more hosts than both of these is itself at fault.
local JOBS_SHARE, JOBS_HOSTS = 0.2, 4

---@param manager heddle.Manager
---@param record heddle.AppRecord
---@return heddle.Blacklist
function Blacklist.new(manager, record)
  local size = manager.scheduler:vector(record.launch.size)
  local fields = { manager = manager, record = record, size = size, entries = {}, in_force = {} }
  return setmetatable(fields, Blacklist)
end

---@param host? string
---@return integer
function Blacklist:usable_nodes(host)
  local record = self.record
  return self.manager.launcher:count_usable_nodes(record.object, record.label, self.size, host)
end

--- The latest hosts that have not lapsed.
---@param most integer
---@return string[]
function Blacklist:latest(most)
  local hosts = {}
  for _, entry in ipairs(self.entries) do
    if #hosts < most and entry.lapses > self.manager.fibers:steady_time() then
      table.insert(hosts, entry.host)
    end
  end
  return hosts
end

---@return string[]
function Blacklist:hosts()
  local hosts = {}
  for index, entry in ipairs(self.entries) do
    hosts[index] = entry.host
  end
  return hosts
end

--- YARN drops a blacklist that reaches its threshold, which by default is any on up to five nodes.
--- Unless that is asked for, the latest host is still avoided for a while.
---@return string[]
function Blacklist:hosts_for_master()
  local config, threshold_key = self.manager.scheduler.config, AM_KEYS .. "disable-threshold"
  if not keys.read(config, AM_KEYS .. "enabled") then
    return {}
  elseif
    self:is_settling() or #self.entries < keys.read(config, threshold_key) * self:usable_nodes()
  then
    return self:hosts()
  elseif config.values[threshold_key] or keys.read(config, "heddle.yarn-exact") then
    return {}
  end
  return self:latest(1)
end

---@return boolean
function Blacklist:is_settling()
  return self.manager.fibers:steady_time() < (self.settles or 0)
    and self.manager.scheduler.engine.unconfirmed_nodes > 0
end

---@return table<string, boolean>
function Blacklist:choose()
  local chosen, left = {}, self:usable_nodes()
  local hosts = self.record.master and self:hosts_for_master()
    or self:latest(math.max(JOBS_HOSTS, math.floor(JOBS_SHARE * left)))
  for _, host in ipairs(hosts) do
    local there = self:usable_nodes(host)
    if there < left or self:is_settling() then
      chosen[host], left = true, left - there
    end
  end
  return chosen
end

---@param host string
---@param is_listed boolean
function Blacklist:put(host, is_listed)
  local id = self.record.id
  local problem = self.manager.scheduler.writer:blacklist(self.record.object, host, is_listed)
  if problem then
    return log.warn("%s cannot blacklist %s: %s", id, host, problem)
  end
  log.info("%s %s %s", id, is_listed and "blacklists" or "may again use", host)
end

--- Tells the engine what has changed.
function Blacklist:review()
  local chosen = self:choose()
  for _, hosts in ipairs({ self.in_force, chosen }) do
    for _, host in ipairs(text.sorted_keys(hosts)) do
      if chosen[host] ~= self.in_force[host] then
        self:put(host, chosen[host] == true)
      end
    end
  end
  self.in_force = chosen
end

--- Nodes come and go, and entries lapse.
function Blacklist:watch()
  self.is_watched = true
  while self.record.object and (next(self.in_force) or self:latest(1)[1]) do
    self:review()
    self.manager.fibers:sleep(REVIEW_MS)
  end
  self.is_watched = false
end

---@param host string
---@return heddle.BlacklistEntry?
function Blacklist:take(host)
  for index, entry in ipairs(self.entries) do
    if entry.host == host then
      return table.remove(self.entries, index)
    end
  end
end

--- Failures that come while the host is listed were already on their way, and add nothing.
---@param host string
function Blacklist:add(host)
  local now = self.manager.fibers:steady_time()
  local entry = self:take(host) or { host = host, lasts_ms = FIRST_MS / 4, lapses = 0 }
  if entry.lapses <= now then
    entry.lasts_ms = self.record.master and LONGEST_MS or math.min(4 * entry.lasts_ms, LONGEST_MS)
    entry.lapses = now + entry.lasts_ms
  end
  table.insert(self.entries, 1, entry)
  self.entries[MOST_ENTRIES + 1] = nil
end

--- Puts what was added in force.
function Blacklist:apply()
  if self.is_watched then
    self:review()
  else
    self.manager.fibers:spawn(self.watch, self)
  end
end

--- The nodes that it could use instead may not have registered yet.
function Blacklist:await_nodes()
  self.settles = self.manager.fibers:steady_time() + SETTLING_MS
end

function Blacklist:clear()
  for _, host in ipairs(text.sorted_keys(self.in_force)) do
    self:put(host, false)
  end
  self.entries, self.in_force = {}, {}
end

return Blacklist

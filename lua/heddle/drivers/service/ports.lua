--- Ports for containers. The manager deals them out, so that a container's files can be written
--- before it starts, on any kind of node.
local refusal = require("heddle.util.refusal")
local secrets = require("heddle.util.secrets")

---@class heddle.ServicePorts
---@field private holders table<string, heddle.ServiceMember> # By host:port.
---@field private manager heddle.Manager
local Ports = {}
Ports.__index = Ports

local TRIES = 50

---@param manager heddle.Manager
---@return heddle.ServicePorts
function Ports.new(manager)
  return setmetatable({ manager = manager, holders = {} }, Ports)
end

---@param member heddle.ServiceMember
---@param is_held boolean
function Ports:hold(member, is_held)
  for _, port in pairs(member.ports) do
    local address = member.host .. ":" .. port
    if is_held or self.holders[address] == member then
      self.holders[address] = is_held and member or nil
    end
  end
end

--- Gives a member the ports that it had before if they are free, so that its endpoints stay the
--- same. Something that is not Heddle's may be listening, so each is tried.
---@param member heddle.ServiceMember
---@param earlier table<string, integer>
function Ports:allocate(member, earlier)
  local run, host = member.run, assert(member.host)
  local low, high =
    self.manager.scheduler:setting("heddle.service.first-port"),
    self.manager.scheduler:setting("heddle.service.last-port")
  for _, name in ipairs(member.terms.ports) do
    for try = 1, TRIES do
      local port = try == 1 and (member.terms.preferred_ports[name] or earlier[name])
        or low + tonumber(secrets.random():sub(1, 7), 16) % math.max(high - low + 1, 1)
      local is_free = not self.holders[host .. ":" .. port]
        and not self.manager.services.probes:is_open(host, port)
      if member.run ~= run then
        return
      elseif is_free and not self.holders[host .. ":" .. port] then
        member.ports[name], self.holders[host .. ":" .. port] = port, member
        break
      end
    end
    refusal.check(member.ports[name], ("%s has no free port from %d to %d"):format(host, low, high))
  end
end

return Ports

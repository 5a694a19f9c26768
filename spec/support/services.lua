-- Services on a live cluster whose agents each have a host of their own.
local json = require("heddle.util.json")
local live = require("spec.support.live")
local process = require("spec.support.process")

local services = {}

-- Options that make a service quick to start, to retry and to give up.
local QUICK = {
  ["ready.seconds"] = 0.2,
  ["backoff.seconds"] = 0.02,
  ["stop.seconds"] = 5,
  ["live.interval"] = 0.2,
  ["healthy.seconds"] = 0,
}

local Service = {}
Service.__index = Service

function services.host(number)
  return "127.0.0." .. 10 + number
end

function services.add_agent(cluster, number, settings)
  settings = settings or {}
  settings["yarn.nodemanager.address"] = services.host(number) .. ":" .. process.free_port()
  settings["heddle.state-dir"] = "agent" .. number
  return cluster:start_agent(settings)
end

function services.cluster(options)
  local count = options.agents
  options.agents = 0
  local cluster = live.cluster(options)
  for number = 1, count do
    services.add_agent(cluster, number)
  end
  return cluster
end

function services.named(cluster, name, user)
  return setmetatable({ cluster = cluster, name = name, user = user }, Service)
end

-- `roles` has each role's options, with its `count`.
function services.arguments(roles, ...)
  local arguments = { ... }
  for key, value in pairs(QUICK) do
    table.move({ "--option", key, tostring(value) }, 1, 3, #arguments + 1, arguments)
  end
  for role, options in pairs(roles) do
    for key, value in pairs(options) do
      local words =
        { "--compopt", role, key == "count" and "yarn.component.instances" or key, tostring(value) }
      table.move(words, 1, 4, #arguments + 1, arguments)
    end
  end
  return unpack(arguments)
end

function Service:command(verb, ...)
  return { user = self.user, "service", verb, self.name, ... }
end

function Service:run(verb, ...)
  return self.cluster:heddle(self:command(verb, ...))
end

-- The same, without the time that a sanitized command takes to start.
function Service:call(verb, ...)
  local command = self:command(verb, "--json", ...)
  command.unsanitized = true
  local result = self.cluster:start(command):wait(self.cluster.patience)
  assert(result.status == 0, result:output())
  return (json.decode(result.stdout))
end

function Service:refused(verb, ...)
  return self.cluster:refused(self:command(verb, ...))
end

-- Its members can be found by name, too.
function Service:status()
  local report = self:call("status")
  for _, member in ipairs(report.members) do
    report.members[member.name] = member
  end
  return report
end

function Service:wait_until(condition, seconds)
  local report
  process.wait_until(function()
    report = self:status()
    return condition(report)
  end, function()
    return json.encode(report, true) .. self.cluster.manager:output()
  end, seconds)
  return report
end

-- Waits until it is stable, and this member has another container.
function Service:wait_for_replacement(member, seconds)
  return self:wait_until(function(report)
    return report.state == "STABLE" and report.members[member.name].container ~= member.container
  end, seconds)
end

function Service:hosts()
  local hosts = {}
  for _, member in ipairs(self:status().members) do
    hosts[member.name] = member.host
  end
  return hosts
end

-- The id of a member's process, found among those that its container has.
function services.pid_of(member)
  local search = 'grep -lsz "^CONTAINER_ID=$0$" /proc/[0-9]*/environ'
  return tonumber(process.run({ "sh", "-c", search, member.container }).stdout:match("%d+"))
end

function services.signal(member, name)
  assert(require("luv").kill(services.pid_of(member), name))
end

return services

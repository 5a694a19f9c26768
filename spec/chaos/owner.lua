-- Somebody who keeps a service, and flexes, upgrades, rolls back, freezes and thaws it.
local ledger = require("spec.chaos.ledger")
local network = require("spec.chaos.network")
local world = require("spec.chaos.world")

local owner = {}

local OPTIONS = {
  command = "serve",
  ["healthy.seconds"] = 2,
  ["yarn.container.failure.threshold"] = 0,
  ["yarn.node.failure.threshold"] = -1,
  ["yarn.placement.escalate.seconds"] = 3,
}

-- Its size, if the last change of that was acknowledged.
local size

local function ask(verb, request)
  request = request or {}
  request.service = "s"
  return network.http("ann", "service/" .. verb, request, true)
end

local function insist(verb, request, is_done)
  local report = ask(verb, request)
  while not (report and is_done(report)) do
    world.sleep(1000)
    report = ask(verb, request)
  end
  return report
end

local function create()
  return ask("create", { queue = "a", options = { global = OPTIONS } })
end

function owner.act()
  local choice = math.random(7)
  if not ask("status") then
    create()
  elseif choice <= 3 then
    local wanted = math.random(0, 3)
    size = nil
    size = ask("flex", { components = { main = wanted } }) and wanted or nil
  else
    local verb = ({ "upgrade", "rollback", "freeze", "thaw" })[choice - 3]
    world.count(ask(verb) and "changes to services" or "refused changes to services")
  end
end

-- In the calm it has to reach its size, with just so many processes, and then to freeze.
function owner.tidy()
  while not ask("status") do
    create()
    world.sleep(1000)
  end
  insist("thaw", {}, function(report)
    local running = 0
    for _, process in pairs(ledger.processes) do
      running = running + (process.is_service and not process.ended and 1 or 0)
    end
    world.expect(not size or report.wanted == size, "the service has lost a flex")
    return report.state == "STABLE" and running == report.wanted
  end)
  insist("freeze", {}, function(report)
    return report.state == "FROZEN"
  end)
end

return owner

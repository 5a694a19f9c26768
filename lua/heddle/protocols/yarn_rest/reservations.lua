--- /ws/v1/cluster/reservation.
local changes = require("heddle.protocols.changes")
local definitions = require("heddle.scheduler.reservations.definitions")
local refusal = require("heddle.util.refusal")
local rest = require("heddle.protocols.yarn_rest.rest")
local times = require("heddle.util.times")
local views = require("heddle.protocols.yarn_views")

local routes, route, forked_get = rest.new_routes()

route("POST", "reservation/new-reservation", function(manager)
  return { ["reservation-id"] = manager.scheduler.reservations:new_id() }
end)

route("POST", "reservation/submit", function(manager, request, account)
  local body = request.body
  local definition = definitions.from_json(body["reservation-definition"])
  refusal.check(
    type(body.queue) == "string",
    "The queue is not specified. Please specify a reservable queue."
  )
  changes.to_reservation(manager, account, "submit", body["reservation-id"], body.queue, definition)
  return nil, 202
end)

route("POST", "reservation/update", function(manager, request, account)
  changes.to_reservation(
    manager,
    account,
    "update",
    request.body["reservation-id"],
    definitions.from_json(request.body["reservation-definition"])
  )
  return {}
end)

route("POST", "reservation/delete", function(manager, request, account)
  changes.to_reservation(manager, account, "delete", request.body["reservation-id"])
  return {}
end)

forked_get("reservation/list", function(manager, request, account)
  local queue, id = request:text("queue"), request:text("reservation-id")
  local filter =
    views.reservation_filter(queue, id, request:number("start-time"), request:number("end-time"))
  local found, with_allocation =
    manager.scheduler.reservations:list(account, filter),
    request:text("include-resource-allocations") == "true"
  for index, report in ipairs(found) do
    local spans = {}
    for position, span in ipairs(with_allocation and report.allocation or {}) do
      local resource = { memory = span.amounts.memory, vCores = span.amounts.vcores }
      spans[position] = {
        resource = resource,
        startTime = times.milliseconds(span.from),
        endTime = times.milliseconds(span.to),
      }
    end
    found[index] = {
      ["reservation-id"] = report.id,
      ["reservation-definition"] = definitions.to_json(report),
      ["acceptance-time"] = times.milliseconds(report.accepted),
      ["resource-allocations"] = spans,
      user = report.user,
    }
  end
  return { reservations = found }
end)

return routes

--- /ws/v1/cluster/reservation.
local definitions = require("heddle.scheduler.reservations.definitions")
local refusal = require("heddle.util.refusal")
local rest = require("heddle.protocols.yarn_rest.rest")
local times = require("heddle.util.times")
local View = require("heddle.protocols.yarn_view")

local routes, route, forked_get = rest.new_routes()

route("POST", "reservation/new-reservation", function(view)
  return { ["reservation-id"] = view.scheduler.reservations:new_id() }
end)

route("POST", "reservation/submit", function(view, request)
  local body = request.body
  local definition = definitions.from_json(body["reservation-definition"])
  refusal.check(
    type(body.queue) == "string",
    "The queue is not specified. Please specify a reservable queue."
  )
  view:change_reservation("submit", body["reservation-id"], body.queue, definition)
  return nil, 202
end)

route("POST", "reservation/update", function(view, request)
  view:change_reservation(
    "update",
    request.body["reservation-id"],
    definitions.from_json(request.body["reservation-definition"])
  )
  return {}
end)

route("POST", "reservation/delete", function(view, request)
  view:change_reservation("delete", request.body["reservation-id"])
  return {}
end)

forked_get("reservation/list", function(view, request)
  local queue, id = request:text("queue"), request:text("reservation-id")
  local filter =
    View.reservation_filter(queue, id, request:number("start-time"), request:number("end-time"))
  local found, with_allocation =
    view.scheduler.reservations:list(view.account, filter),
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

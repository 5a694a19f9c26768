--- The routes for reservations.
local changes = require("heddle.protocols.changes")
local definitions = require("heddle.scheduler.reservations.definitions")

---@type table<string, heddle.Route>
local routes = {}

local A_RESERVATION = "The reservation, as `reservation` gives it."

--- A definition is in YARN's JSON, which cannot say whether to place it late.
---@param request table
---@return table
local function definition_in(request)
  local definition = definitions.from_json(request.definition)
  definition.late = request.late
  return definition
end

routes.reservations = {
  summary = "Lists the reservations that the caller may see, in all reservable queues or in one.",
  reply = "A list of reservations, the soonest first, each as `reservation` gives it.",
  parameters = { queue = "string?" },
  forked = true,
  handle = function(manager, request, account)
    return manager.scheduler.reservations:list(account, request)
  end,
}

routes.reservation = {
  summary = "Reports on one reservation.",
  reply = "A reservation as scripts see it, with its `state`, the `from` and `to` of its next span in "
    .. "seconds since 1970, and the most `memory` and `vcores` that it has at once.",
  parameters = { reservation = "string" },
  handle = function(manager, request, account)
    return manager.scheduler.reservations:status(account, request.reservation)
  end,
}

routes["new-reservation"] = {
  summary = "Issues an id for `reserve`, so that a client which misses the reply can safely submit again.",
  reply = "`id`.",
  parameters = {},
  acts = true,
  handle = function(manager)
    return { id = manager.scheduler.reservations:new_id() }
  end,
}

routes.reserve = {
  summary = "Books a reservation. Its `definition` is YARN's `reservation-definition`. With `late` it is "
    .. "placed as late as it can be.",
  reply = A_RESERVATION,
  parameters = { reservation = "string", queue = "string", definition = "table", late = "boolean?" },
  acts = true,
  handle = function(manager, request, account)
    local id, reservations = request.reservation, manager.scheduler.reservations
    return changes.make(manager, account, "reserve", id, function()
      return reservations:submit(account, id, request.queue, definition_in(request))
    end)
  end,
}

routes["update-reservation"] = {
  summary = "Gives a reservation a new definition. If that does not fit, the old one stands.",
  reply = A_RESERVATION,
  parameters = { reservation = "string", definition = "table", late = "boolean?" },
  acts = true,
  handle = function(manager, request, account)
    local id, reservations = request.reservation, manager.scheduler.reservations
    return changes.make(manager, account, "update-reservation", id, function()
      return reservations:update(account, id, definition_in(request))
    end)
  end,
}

routes["delete-reservation"] = {
  summary = "Deletes a reservation.",
  reply = A_RESERVATION,
  parameters = { reservation = "string" },
  acts = true,
  handle = function(manager, request, account)
    return changes.to_reservation(manager, account, "delete", request.reservation)
  end,
}

return routes

--- The routes for reservations.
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
  handle = function(context, request)
    return context.scheduler.reservations:list(context.account, request)
  end,
}

routes.reservation = {
  summary = "Reports on one reservation.",
  reply = "A reservation as scripts see it, with its `state`, the `from` and `to` of its next span in "
    .. "seconds since 1970, and the most `memory`, `vcores` and `resources` that it has at once.",
  parameters = { reservation = "string" },
  handle = function(context, request)
    return context.scheduler.reservations:status(context.account, request.reservation)
  end,
}

routes["new-reservation"] = {
  summary = "Issues an id for `reserve`, so that a client which misses the reply can safely submit again.",
  reply = "`id`.",
  parameters = {},
  acts = true,
  handle = function(context)
    return { id = context.scheduler.reservations:new_id() }
  end,
}

routes.reserve = {
  summary = "Books a reservation. Its `definition` is YARN's `reservation-definition`. With `late` it is "
    .. "placed as late as it can be.",
  reply = A_RESERVATION,
  parameters = { reservation = "string", queue = "string", definition = "table", late = "boolean?" },
  acts = true,
  handle = function(context, request)
    local id, reservations = request.reservation, context.scheduler.reservations
    return context:change("reserve", id, function()
      return reservations:submit(context.account, id, request.queue, definition_in(request))
    end)
  end,
}

routes["update-reservation"] = {
  summary = "Gives a reservation a new definition. If that does not fit, the old one stands.",
  reply = A_RESERVATION,
  parameters = { reservation = "string", definition = "table", late = "boolean?" },
  acts = true,
  handle = function(context, request)
    local id, reservations = request.reservation, context.scheduler.reservations
    return context:change("update-reservation", id, function()
      return reservations:update(context.account, id, definition_in(request))
    end)
  end,
}

routes["delete-reservation"] = {
  summary = "Deletes a reservation.",
  reply = A_RESERVATION,
  parameters = { reservation = "string" },
  acts = true,
  handle = function(context, request)
    return context:change("delete-reservation", request.reservation, function()
      return context.scheduler.reservations:delete(context.account, request.reservation)
    end)
  end,
}

return routes

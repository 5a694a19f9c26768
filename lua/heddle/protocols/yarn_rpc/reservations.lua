--- Reservations, in the shapes of YARN's RPC calls and REST routes.
local audit = require("heddle.daemon.security.audit")
local definitions = require("heddle.scheduler.reservations.definitions")
local ids = require("heddle.util.ids")
local methods = require("heddle.protocols.yarn_rpc.methods")
local operations = require("heddle.daemon.operations")
local protobuf = require("heddle.hadoop.protobuf")
local refusal = require("heddle.util.refusal")
local reports = require("heddle.protocols.yarn_rpc.reports")
local reservations = require("heddle.scheduler.reservations")
local rest = require("heddle.protocols.yarn_rest.rest")
local server = require("heddle.daemon.server")

local ACTIONS = { submit = "reserve", update = "update-reservation", delete = "delete-reservation" }

--- It is audited, and returns once it is stored.
---@param verb "submit"|"update"|"delete"
---@param account heddle.Account
---@param id any
local function change(verb, account, id, ...)
  refusal.check(type(id) == "string", "Missing reservation id. Please specify a reservation id.")
  local first, second = ...
  audit.attempt(account, ACTIONS[verb], id, function()
    return reservations[verb](account, id, first, second)
  end)
  operations.acknowledge()
end

---@param seconds number
---@return integer
local function milliseconds(seconds)
  return math.floor(seconds * 1000 + 0.5)
end

---@param id table
---@return string
local function id_from_wire(id)
  return ids.reservation(id.cluster_timestamp, id.number)
end

---@param id string
---@return table
local function id_to_wire(id)
  local number, timestamp = ids.parse_reservation(id)
  return { number = number, cluster_timestamp = timestamp }
end

---@param wire table
---@return table
local function definition_from_wire(wire)
  local stages = {}
  for index, stage in ipairs(wire.stages.list) do
    local size = server.cluster:amounts(protobuf.vector(stage.size, server.engine))
    stages[index] = {
      size = size,
      count = stage.count,
      concurrency = stage.concurrency,
      seconds = stage.duration / 1000,
    }
  end
  local period =
    refusal.check(tonumber(wire.recurrence), "the recurrence must be a number of milliseconds")
  return {
    name = wire.name,
    priority = wire.priority and wire.priority.value,
    arrival = wire.arrival / 1000,
    deadline = wire.deadline / 1000,
    period = period / 1000,
    interpreter = wire.stages.interpreter:lower():sub(#"R_" + 1),
    stages = stages,
  }
end

---@param amounts table<string, number>
---@return table
local function resource_to_wire(amounts)
  return reports.resource(server.cluster.facts:resources(server.cluster:vector(amounts)))
end

---@param report table
---@param with_allocation boolean
---@return table
local function report_to_wire(report, with_allocation)
  local stages, spans, has_gangs = {}, {}, false
  for index, stage in ipairs(report.stages) do
    local size, duration = resource_to_wire(stage.size), milliseconds(stage.seconds)
    stages[index] =
      { size = size, count = stage.count, concurrency = stage.concurrency, duration = duration }
    has_gangs = has_gangs or stage.concurrency > 1
  end
  for index, span in ipairs(with_allocation and report.allocation or {}) do
    spans[index] = {
      from = milliseconds(span.from),
      to = milliseconds(span.to),
      amounts = resource_to_wire(span.amounts),
    }
  end
  return {
    id = id_to_wire(report.id),
    user = report.user,
    accepted = milliseconds(report.accepted),
    from = milliseconds(report.from),
    to = milliseconds(report.to),
    has_gangs = has_gangs,
    allocation = spans,
    definition = {
      name = report.name,
      priority = { value = report.priority },
      arrival = milliseconds(report.arrival),
      deadline = milliseconds(report.deadline),
      recurrence = ("%d"):format(milliseconds(report.period or 0)),
      stages = { list = stages, interpreter = "R_" .. report.interpreter:upper() },
    },
  }
end

local call = methods.definer(methods.clients)

call("getNewReservation", "empty", "named_reservation", function()
  return { id = id_to_wire(reservations.new_id()) }
end)

call("submitReservation", "submit_reservation_request", "empty", function(request, account)
  change(
    "submit",
    account,
    id_from_wire(request.id),
    request.queue,
    definition_from_wire(request.definition)
  )
end)

call("updateReservation", "update_reservation_request", "empty", function(request, account)
  change("update", account, id_from_wire(request.id), definition_from_wire(request.definition))
end)

call("deleteReservation", "named_reservation", "empty", function(request, account)
  change("delete", account, id_from_wire(request.id))
end)

call("listReservations", "reservations_request", "reservations_reply", function(request, account)
  local found = reservations.list(
    account,
    reservations.yarn_filter(request.queue, request.id, request.from, request.to)
  )
  for index, report in ipairs(found) do
    found[index] = report_to_wire(report, request.with_allocations)
  end
  return { reports = found }
end)

rest.route("POST", "reservation/new-reservation", function()
  return { ["reservation-id"] = reservations.new_id() }
end)

rest.route("POST", "reservation/submit", function(request, account)
  local body = request.body
  local definition = definitions.from_json(body["reservation-definition"])
  refusal.check(
    type(body.queue) == "string",
    "The queue is not specified. Please specify a reservable queue."
  )
  change("submit", account, body["reservation-id"], body.queue, definition)
  return nil, 202
end)

rest.route("POST", "reservation/update", function(request, account)
  change(
    "update",
    account,
    request.body["reservation-id"],
    definitions.from_json(request.body["reservation-definition"])
  )
  return {}
end)

rest.route("POST", "reservation/delete", function(request, account)
  change("delete", account, request.body["reservation-id"])
  return {}
end)

rest.survey("reservation/list", function(request, account)
  local queue, id = request:text("queue"), request:text("reservation-id")
  local filter =
    reservations.yarn_filter(queue, id, request:number("start-time"), request:number("end-time"))
  local found, with_allocation =
    reservations.list(account, filter), request:text("include-resource-allocations") == "true"
  for index, report in ipairs(found) do
    local spans = {}
    for position, span in ipairs(with_allocation and report.allocation or {}) do
      local resource = { memory = span.amounts.memory, vCores = span.amounts.vcores }
      spans[position] = {
        resource = resource,
        startTime = milliseconds(span.from),
        endTime = milliseconds(span.to),
      }
    end
    found[index] = {
      ["reservation-id"] = report.id,
      ["reservation-definition"] = definitions.to_json(report),
      ["acceptance-time"] = milliseconds(report.accepted),
      ["resource-allocations"] = spans,
      user = report.user,
    }
  end
  return { reservations = found }
end)

--- Looking things up by the ids that people type: for `heddle why` and `heddle logs`.
local C = require("heddle.native").C
local apps = require("heddle.scheduler.apps")
local ffi = require("ffi")
local history = require("heddle.facts.history")
local ids = require("heddle.util.ids")
local records = require("heddle.scheduler.apps.records")
local refusal = require("heddle.util.refusal")
local reservations = require("heddle.scheduler.reservations")
local runs = require("heddle.daemon.nodes.node_client")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")
local text = require("heddle.util.text")

local inquiries = {}

--- Every container of an application that the manager still knows of, by id.
---@param record heddle.Record
---@return table<string, heddle.Run>
function inquiries.runs(record)
  local found, facts = {}, server.cluster.facts
  for past in history.entries(C.manager_history(server.manager)) do
    if past.app == record.number then
      local run = runs.describe(record, past.attempt, past.number, past.host, past.port)
      run.disks = past.disk ~= nil and { ffi.string(past.disk) } or nil
      found[run.id] = run
    end
  end
  for _, container in
    ipairs(record.object and facts:containers_of(facts.app.wrap(record.object)) or {})
  do
    found[container.id] = runs.of(record, facts.container.resolve(container))
  end
  for id, run in pairs(record.runs) do
    found[id] = run
  end
  return found
end

---@param id string # A container's.
---@return heddle.Record
function inquiries.owner(id)
  local app = ids.app_of_container(id)
  if not app then
    refusal.raise_as("unknown", "'%s' is not the id of a container", id)
  end
  return records.find(app --[[@as string]])
end

---@param disks? string[]
---@return string
local function on_disk(disks)
  return disks and disks[1] and ", with its files in " .. table.concat(disks, " and ") or ""
end

---@param id string
---@param account heddle.Account
---@return string[]
local function why_container(id, account)
  local record = inquiries.owner(id)
  for past in history.entries(C.manager_history(server.manager)) do
    local ended = past.app == record.number and history.describe(past, server.timestamp)
    if ended and ended.id == id then
      local how = ended.exit_code < 0 and "was stopped"
        or ("exited with status %d"):format(ended.exit_code)
      local when = text.timestamp(ended.ended)
      return {
        ("%s %s on %s at %s"):format(id, how, ended.host, when) .. on_disk({ ended.disk }),
        ended.why ~= "" and apps.controlled_by(account)(record) and ended.why or nil,
      }
    end
  end
  local run = inquiries.runs(record)[id]
  if not run or record.finished then
    refusal.raise_as(
      "unknown",
      "%s is neither running nor among the last %d to end",
      id,
      C.HISTORY_LENGTH
    )
  end
  local container = C.engine_find_container(record.object, run.number)
  local deadline = container ~= nil and server.cluster.facts.container.fields.deadline(container)
  return {
    ("%s is running on %s:%d"):format(id, run.host, run.port) .. on_disk(run.disks),
    deadline and "it is to be preempted at " .. text.timestamp(deadline) or nil,
  }
end

---@param record heddle.Record
---@param account heddle.Account
---@return string[]
local function why_app(record, account)
  local app = apps.report(record, apps.controlled_by(account)(record))
  if not record.object then
    return {
      ("%s has ended: %s"):format(app.id, app.final_status),
      app.diagnostics ~= "" and app.diagnostics or nil,
    }
  end
  local lines = server.cluster:explain_app(record.object)
  lines[#lines + 1] = store.failure() and store.failure() .. "; nothing starts until it can be"
  local summary = "%s of %s in %s has %d containers, and waits for %d"
  table.insert(lines, 1, summary:format(app.id, app.user, app.queue, app.containers, app.pending))
  return lines
end

---@param id string
---@param account heddle.Account
---@return string[]
local function why_reservation(id, account)
  local report = reservations.status(account, id)
  local headline = "%s of %s in %s is %s: up to %d MB from %s until %s"
  local from, to = text.timestamp(report.from), text.timestamp(report.to)
  local lines = {
    headline:format(id, report.user, report.queue, report.state, report.memory, from, to),
    report.displaced,
  }
  for _, queue in ipairs(server.cluster.policies:ask("describe_briefly") or {}) do
    if queue.name == id then
      local standing = "it is guaranteed %d MB now, and has %s with %d MB"
      table.insert(
        lines,
        standing:format(
          queue.guaranteed_memory,
          text.count(queue.apps, "application"),
          queue.memory
        )
      )
    elseif queue.path == report.queue and not queue.preemptable then
      table.insert(
        lines,
        "preemption is off, so room that others have borrowed comes back only as they finish"
      )
    end
  end
  return lines
end

--- A headline, and then reasons.
---@param subject string # An application, a container, a reservation or a node.
---@param account heddle.Account
---@return string[]
function inquiries.why(subject, account)
  if text.starts_with(subject, "container_") then
    return why_container(subject, account)
  elseif text.starts_with(subject, "reservation_") then
    return why_reservation(subject, account)
  elseif text.starts_with(subject, "application_") or subject:find("^%d+$") then
    return why_app(records.find(subject), account)
  end
  return server.cluster:explain_node(server.cluster:find_nodes(subject)[1])
end

return inquiries

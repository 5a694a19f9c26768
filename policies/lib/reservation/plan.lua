--- A reservable queue's plan: its settings, its reservations, and how much it has to give.
local acl = require("lib.queues.acl")
local amounts = require("lib.queues.amounts")
local Calendar = require("lib.reservation.calendar")
local occurrences = require("lib.reservation.occurrences")
local settings = require("shipped.settings")
local Timeline = require("lib.reservation.timeline")

--- Each is optional.
---@class reservation.Options
---@field instantaneous? number # The share of the plan that one user may have at once,
---@field average? number # and on average over `window`.
---@field window? number
---@field enforcement_window? number
---@field moves_on_expiry? boolean
---@field shows_queues? boolean
---@field acls? table<string, heddle.Acl?> # By right: submit, list and administer.

---@class reservation.Plan
---@field model queues.Model
---@field queue queues.Queue
---@field default queues.Queue # Takes what is not reserved, and the applications that have no reservation.
---@field leaves table<string, queues.Queue> # By the id of a reservation.
---@field published table<string, {amounts: table, is_closed: boolean}> # To those leaves.
---@field reservations table<string, heddle.Reservation>
---@field calendar reservation.Calendar
---@field calendars table<string, reservation.Calendar> # By user, if users are limited.
---@field instantaneous number
---@field average number
---@field window number
---@field enforcement_window number
---@field moves_on_expiry boolean
---@field shows_queues boolean
---@field acls table<string, heddle.Acl?>
---@field short_since? number
local Plan = {}
Plan.__index = Plan

local ACLS_APPLY = acl.enforced
  and settings.flag("yarn.acl.reservation-enable", not settings.flag("heddle.yarn-exact"))

--- Makes a queue of the model reservable.
---@param model queues.Model
---@param queue queues.Queue
---@param default queues.Queue # Its only child so far.
---@param options reservation.Options
function Plan.open(model, queue, default, options)
  queue.plan = setmetatable({
    model = model,
    queue = queue,
    default = default,
    leaves = {},
    published = {},
    reservations = {},
    calendar = Calendar.new(),
    calendars = {},
    instantaneous = options.instantaneous or 1,
    average = options.average or 1,
    window = options.window or 86400,
    enforcement_window = options.enforcement_window or 3600,
    moves_on_expiry = options.moves_on_expiry ~= false,
    shows_queues = options.shows_queues == true,
    acls = options.acls or {},
  }, Plan)
  table.insert(model.plans, queue.plan)
end

--- The plan that a path beneath it names a reservation of, and that reservation's id.
---@param model queues.Model
---@param path string
---@return reservation.Plan?
---@return string?
function Plan.of_path(model, path)
  local above, id = path:match("^(.*)%.(reservation_[%d_]+)$")
  local queue = model.by_path[above]
  return queue and queue.plan, id
end

--- A reservation's leaf, which is made if it has none.
---@param id string
---@return any # A queues.Queue.
function Plan:leaf(id)
  if not self.leaves[id] then
    self.leaves[id] = self.model.scheduler.add_reserved(self, id)
    self.leaves[id].reserved = true
  end
  return self.leaves[id]
end

--- For the `route` hook: the path of a reservation's leaf, unless it is over.
---@param id string
---@return string? path
---@return string? reason
function Plan:route(id)
  local reservation, now = self.reservations[id], heddle.now()
  if reservation and select(2, occurrences.next(reservation, now)) > now then
    return self.queue.path .. "." .. id
  end
  return nil, ("%s has ended, or is unknown"):format(id)
end

--- Where an ACL is not set, whoever may submit to the queue may reserve, everybody may list, and
--- nobody administers but the cluster's administrators.
---@param caller heddle.Caller
---@return {queue: string, submit: boolean, list: boolean, administer: boolean}
function Plan:rights(caller)
  local function granted(right, default)
    local list = ACLS_APPLY and self.acls[right]
    return list and acl.names(list, caller) or not list and default
  end
  return {
    queue = self.queue.path,
    submit = granted("submit", acl.may_submit(self.queue, caller)),
    list = granted("list", true),
    administer = granted("administer", false),
  }
end

---@param user string
---@return reservation.Calendar
function Plan:calendar_of(user)
  self.calendars[user] = self.calendars[user] or Calendar.new()
  return self.calendars[user]
end

--- Counts a reservation in the calendars, or takes it out. One that is displaced is in none.
---@param reservation heddle.Reservation
---@param sign integer
function Plan:count(reservation, sign)
  if reservation.displaced then
    return
  end
  self.calendar:add(reservation, sign)
  if self.instantaneous < 1 or self.average < 1 then
    self:calendar_of(reservation.user):add(reservation, sign)
  end
end

--- The queue's guarantee, less its part of what heat has taken from the nodes. Nodes that have yet
--- to answer, as after a restart, still count.
---@return number[]
function Plan:capacity()
  local share, usable, capacity = self.model:share(self.queue, ""), heddle.usable(), {}
  for _, name in ipairs(amounts.counted) do
    local total = share.partition.root.guarantee[name]
    local part = total > 0 and share.guarantee[name] / total or share.fraction or 0
    capacity[name] = amounts.round_down(usable[name] * part + 0.5, 1)
  end
  return Timeline.vector(capacity)
end

return Plan

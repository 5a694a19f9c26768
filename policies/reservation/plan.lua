--- A reservable queue's plan: its settings, its reservations, and how much it has to give.
local acl = require("capacity.acl")
local amounts = require("capacity.amounts")
local Calendar = require("reservation.calendar")
local settings = require("shipped.settings")
local Timeline = require("reservation.timeline")

---@class reservation.Plan
---@field queue capacity.Queue
---@field default capacity.Queue # Takes what is not reserved, and the applications that have no reservation.
---@field leaves table<string, capacity.Queue> # By the id of a reservation.
---@field reservations table<string, heddle.Reservation>
---@field calendar reservation.Calendar
---@field calendars table<string, reservation.Calendar> # By user, if users are limited.
---@field instantaneous number # The share of the plan that one user may have at once,
---@field average number # and on average over `window`.
---@field window number
---@field enforcement_window number
---@field moves_on_expiry boolean
---@field shows_queues boolean
---@field acls table<string, capacity.Acl?>
---@field short_since? number
local Plan = {}
Plan.__index = Plan

local ACLS_APPLY = acl.enforced
  and settings.flag("yarn.acl.reservation-enable", not settings.flag("heddle.yarn-exact"))

---@param source capacity.Source
---@param key string
---@return number
local function read_share(source, key)
  local percent = source:number(key, 0, 100) or 100
  if percent > 0 and percent <= 1 then
    heddle.warn(source:about(key, "%s is a percentage, so %g is not the whole plan", key, percent))
  end
  return percent < 0 and 1 or percent / 100
end

---@param source capacity.Source
---@param key string
---@param default number
---@return number
local function read_seconds(source, key, default)
  local milliseconds = source:number(key, 1000, 366 * 86400000) or -1
  return milliseconds < 0 and default or math.floor(milliseconds / 1000)
end

---@param source capacity.Source
---@param queue capacity.Queue
---@return reservation.Plan
function Plan.read(source, queue)
  local prefix, acls = queue.path .. ".", {}
  for _, right in ipairs({ "submit", "list", "administer" }) do
    local text = source:text(("%sacl_%s_reservations"):format(prefix, right))
    acls[right] = text and acl.parse(text)
  end
  return setmetatable({
    queue = queue,
    leaves = {},
    reservations = {},
    calendar = Calendar.new(),
    calendars = {},
    instantaneous = read_share(source, prefix .. "instantaneous-max-capacity"),
    average = read_share(source, prefix .. "average-capacity"),
    window = read_seconds(source, prefix .. "reservation-window", 86400),
    enforcement_window = read_seconds(source, prefix .. "reservation-enforcement-window", 3600),
    moves_on_expiry = source:flag(prefix .. "reservation-move-on-expiry", true),
    shows_queues = source:flag(prefix .. "show-reservations-as-queues", false),
    acls = acls,
  }, Plan)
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

---@param queue capacity.Queue
---@return capacity.Queue
local function root_of(queue)
  return queue.parent and root_of(queue.parent) or queue
end

--- The queue's guarantee, less its part of what heat has taken from the nodes. Nodes that have yet
--- to answer, as after a restart, still count.
---@return number[]
function Plan:capacity()
  local root, usable, capacity = root_of(self.queue), heddle.usable(), {}
  for _, name in ipairs(amounts.counted) do
    local total = root.guarantee[name]
    local part = total > 0 and self.queue.guarantee[name] / total or self.queue.fraction
    capacity[name] = amounts.round_down(usable[name] * part + 0.5, 1)
  end
  return Timeline.vector(capacity)
end

return Plan

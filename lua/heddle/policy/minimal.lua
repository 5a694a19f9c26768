--- The minimal scheduler, which takes over from one that keeps failing. It places in order of arrival,
--- within the queues' maxima. Who may submit where is still asked of the script that failed, each of
--- whose hooks is now an optional part. If that cannot answer, submissions are refused.
local hooks = require("heddle.policy.hooks")
local line = require("heddle.policy.line")
local native = require("heddle.native")
local parts = require("heddle.policy.parts")
local queue_reports = require("heddle.policy.queue_reports")
local runtime = require("heddle.policy.runtime")
local text = require("heddle.util.text")

local QUESTIONS = text.split(
  "route admit may terms describe may_reserve allow accepts weigh rank user_limit disk",
  " "
)

--- Maxima also move by themselves, as when a reservation begins.
local SECONDS_BETWEEN_READINGS = 10

local CANNOT_ADMIT = "the scheduler has been stopped and its ACLs cannot be checked, "
  .. "so submissions are refused until a reload"

---@class heddle.MinimalScheduler
---@field failed heddle.Scheduler # The hooks of the script that failed, if it still loads.
---@field lines table<string, heddle.Line> # By label.
---@field totals table<string, heddle.Resources> # By label.
---@field used table<string, table<string, heddle.Resources>> # By label and path.
---@field maxima? table<string, table<string, table<string, number>>> # Likewise.
---@field read_at number
---@field is_known table<string, boolean> # The paths that had applications then.
local Minimal = {}
Minimal.__index = Minimal

---@param hook string
---@return boolean
function Minimal:can_ask(hook)
  return self.failed[hook] ~= nil and not parts.named(hook).is_set_aside
end

--- An error is the caller's to handle, as it would be without the minimal scheduler.
---@param hook string
---@return any, any, any
function Minimal:ask(hook, a, b)
  local accounts = runtime.accounts
  local caller = accounts.running
  accounts.running = parts.named(hook).account
  local first, second, third = self.failed[hook](a, b)
  accounts.running = caller
  return first, second, third
end

--- Tells the failed script of an event, for as long as its books can bear that.
---@param part string
---@param hook string
function Minimal:tell(part, hook, ...)
  if self.failed[hook] then
    parts.run(part, self.failed[hook], ...)
  end
end

---@param queue heddle.Queue
---@param label string
---@return table<string, number>?
function Minimal:maximum_of(queue, label)
  if queue.maximum_resources or queue.absolute_maximum >= 100 then
    return queue.maximum_resources
  end
  local maximum = {}
  for name, total in pairs(self.totals[label] or {}) do
    maximum[name] = total * queue.absolute_maximum / 100
  end
  return maximum
end

function Minimal:read_maxima()
  local caller, maxima = runtime.accounts.running, { [""] = {} }
  local ok, described = false, nil
  if self:can_ask("describe") then
    ok, described = pcall(self.ask, self, "describe")
  end
  runtime.accounts.running = caller
  for _, queue in ipairs(ok and queue_reports.complete(described) or {}) do
    maxima[""][queue.path] = self:maximum_of(queue, "")
    for label, share in pairs(queue.partitions or {}) do
      maxima[label] = maxima[label] or {}
      maxima[label][queue.path] = self:maximum_of(share, label)
    end
  end
  self.maxima, self.read_at = maxima, runtime.facts:now()
end

--- The queue whose maximum an ask of this size would exceed.
---@param app heddle.App
---@param label string
---@param size heddle.Resources
---@return string?
function Minimal:full_queue(app, label, size)
  if not self.maxima then
    self:read_maxima()
  end
  local maxima, used, path = self.maxima[label] or {}, self.used[label] or {}, app.queue
  local memory_only = runtime.facts.engine.settings.memory_only
  while path do
    for name, most in pairs(maxima[path] or {}) do
      local is_counted = (name == "memory" or not memory_only) and (size[name] or 0) > 0
      if is_counted and (used[path] and used[path][name] or 0) + size[name] > most then
        return path
      end
    end
    path = path:match("^(.*)%.")
  end
end

---@param ask any # A struct ask.
---@return heddle.Resources
local function size_of(ask)
  local size = runtime.facts:resources(ask.shape.size)
  for name, amount in pairs(size) do
    size[name] = amount * (ask.gang and tonumber(ask.count) or 1)
  end
  return size
end

---@param app heddle.App
---@param change heddle.Resources
---@param label string
function Minimal:charge(app, change, label)
  local used, path = self.used[label] or {}, app.queue
  self.used[label] = used
  while path do
    used[path] = used[path] or {}
    for name, amount in pairs(change) do
      used[path][name] = (used[path][name] or 0) + amount
    end
    path = path:match("^(.*)%.")
  end
end

---@param policy heddle.Scheduler
function Minimal:add_placement(policy)
  function policy.resized(total, label)
    self.totals[label], self.maxima = total, nil
    self:tell("resized", "resized", total, label)
  end
  function policy.joined(app)
    self.maxima, self.is_known[app.queue] = self.is_known[app.queue] and self.maxima or nil, true
    self:tell("books", "joined", app)
  end
  function policy.left(app)
    self:tell("books", "left", app)
  end
  function policy.charged(app, change, label, containers)
    self:charge(app, change, label)
    self:tell("books", "charged", app, change, label, containers)
  end
  function policy.waiting(app, needs, label)
    self.lines[label] = self.lines[label] or line()
    self.lines[label]:put(app, needs, app.number)
  end
  function policy.next(fit_mask, label)
    local app = self.lines[label] and self.lines[label]:first(fit_mask)
    local object, partition =
      app and runtime.facts.app.resolve(app), runtime.partition_numbers[label]
    local ask = app and native.C.engine_next_ask(object, partition, fit_mask)
    return app, app and not self:full_queue(app, label, size_of(ask))
  end
  function policy.tick(now)
    self.maxima = math.abs(now - self.read_at) < SECONDS_BETWEEN_READINGS and self.maxima or nil
  end
  function policy.explain(app, ask)
    local path = self:full_queue(app, ask.label, size_of(runtime.facts.ask.resolve(ask)))
    return path and path .. " has too little left of its maximum", "queue maximum"
  end
end

---@param policy heddle.Scheduler
function Minimal:add_questions(policy)
  for _, hook in ipairs(QUESTIONS) do
    policy[hook] = self:can_ask(hook) and function(a, b)
      return self:ask(hook, a, b)
    end or nil
  end
  function policy.booked(reservation)
    self:tell("bookings", "booked", reservation)
  end
  function policy.cancelled(id)
    self:tell("bookings", "cancelled", id)
  end
  function policy.inherit(previous)
    self:tell("inherit", "inherit", previous)
  end

  local can_admit = next(self.failed) ~= nil
  for _, hook in ipairs({ "route", "admit", "terms" }) do
    can_admit = can_admit and (not self.failed[hook] or self:can_ask(hook))
  end
  if not can_admit then
    policy.route, policy.admit = nil, function()
      return false, CANNOT_ADMIT
    end
  end
  runtime.refuses_all = not can_admit
end

--- Gives a script the minimal scheduler's hooks in place of its own.
---@param script heddle.Script
return function(script)
  local minimal = setmetatable(
    { failed = script.policy, lines = {}, totals = {}, used = {}, read_at = 0, is_known = {} },
    Minimal
  )
  local policy = { on_error = script.policy.on_error }
  minimal:add_placement(policy)
  minimal:add_questions(policy)
  script.policy, script.watches = policy, hooks.watches_for(policy)
end

--- Limits on how many applications run at once: in a queue and all beneath it (its `max_running`), and
--- of a user in all queues. Those past a limit wait, and start in order of arrival.
---
--- They wait in a tree of lines, from which a full queue steps out, and so does a user who is at their
--- limit. So finding the next one is a walk down, however many wait.

--- One user's applications that wait in one leaf.
---@class queues.Backlog
---@field user string
---@field leaf queues.Queue
---@field line heddle.Line
---@field oldest? integer # The number of the first.

--- One user, while they have any application that runs or waits.
---@class queues.Runner
---@field running integer
---@field backlogs table<queues.Queue, queues.Backlog>
---@field is_parked? boolean # Some of those are out of line.

---@class queues.Running
---@field model queues.Model
---@field on_start fun(first: any)
---@field limit_of fun(user: string): integer?
---@field runners table<string, queues.Runner>
---@field places table<queues.Entry, queues.Backlog|true> # Of those that wait; true for those that run.
---@field is_unsettled boolean # Some may be able to start.
local Running = {}
Running.__index = Running

local ANY = -1

--- In one call. The rest start at the next.
local MOST_STEPS = 5000

---@param model queues.Model
---@param on_start fun(first: any) # Is given an application's first entry, once it may run.
---@param limit_of fun(user: string): integer?
---@return queues.Running
function Running.new(model, on_start, limit_of)
  local running =
    { model = model, on_start = on_start, limit_of = limit_of, runners = {}, places = {} }
  running.is_unsettled = false
  return setmetatable(running, Running)
end

---@param queue queues.Queue
---@return boolean
function Running.is_full(queue)
  return queue.max_running ~= nil and (queue.running or 0) >= queue.max_running
end

---@param user string
---@return boolean
function Running:is_at_limit(user)
  local runner = self.runners[user]
  return (runner and runner.running or 0) >= (self.limit_of(user) or math.huge)
end

---@param queue? queues.Queue
---@return boolean
local function is_limited(queue)
  return queue ~= nil and (queue.max_running ~= nil or is_limited(queue.parent))
end

--- Puts a backlog or a queue in the line above it, or takes it out, and so on up the tree.
---@param item queues.Backlog|queues.Queue
---@param oldest? integer
---@param above? queues.Queue
local function line_up(item, oldest, above)
  if not above then
    return
  elseif oldest ~= item.oldest then
    item.oldest, above.backlog = oldest, above.backlog or heddle.line()
    above.backlog:put(item, oldest and ANY or 0, oldest or 0)
  end
  local first = above.backlog and not Running.is_full(above) and above.backlog:first()
  return line_up(above, first and first.oldest or nil, above.parent)
end

---@param backlog queues.Backlog
local function line_up_backlog(backlog)
  local first = backlog.line:first()
  line_up(backlog, first and first.number, backlog.leaf)
end

local NOBODY = {}

---@param first queues.Entry
---@param sign integer
function Running:count(first, sign)
  local runner = self:runner_of(first)
  self.places[first], runner.running = sign > 0 or nil, runner.running + sign
  ---@type queues.Queue?
  local queue = first.queue
  while queue do
    queue.running, queue = (queue.running or 0) + sign, queue.parent
  end
  line_up(NOBODY, nil, first.queue)
end

---@param first queues.Entry
---@return queues.Runner
function Running:runner_of(first)
  local name = first.user.name
  self.runners[name] = self.runners[name] or { running = 0, backlogs = {} }
  return self.runners[name]
end

---@param first queues.Entry
function Running:stop_waiting(first)
  local backlog = self.places[first] --[[@as queues.Backlog]]
  self.places[first] = nil
  backlog.line:put(first, 0, 0)
  line_up_backlog(backlog)
  if not backlog.oldest then
    self.runners[backlog.user].backlogs[backlog.leaf] = nil
  end
end

---@param first queues.Entry
function Running:start(first)
  self:count(first, 1)
  self.on_start(first)
end

--- For the `waiting` hook, when an application that does not run wants something.
---@param first queues.Entry
function Running:note_wanting(first)
  if not self.places[first] then
    local backlogs, leaf = self:runner_of(first).backlogs, first.queue
    backlogs[leaf] = backlogs[leaf] or { user = first.user.name, leaf = leaf, line = heddle.line() }
    self.places[first], self.is_unsettled = backlogs[leaf], true
    backlogs[leaf].line:put(first, ANY, first.number)
    line_up_backlog(backlogs[leaf])
  end
end

--- One that holds containers runs, whatever the limits have become. A job with no master takes no
--- place until it wants something, since it may be waiting for the end of one that needs that place.
---@param first queues.Entry
function Running:join(first)
  local app = first.app
  if not (is_limited(first.queue) or self.limit_of(first.user.name)) or app.containers > 0 then
    self:start(first)
  elseif app.master then
    self:note_wanting(first)
  end
end

---@param first queues.Entry
function Running:leave(first)
  local place, runner = self.places[first], self:runner_of(first)
  if place == true then
    self:count(first, -1)
    self.is_unsettled = true
  elseif place then
    self:stop_waiting(first)
  end
  if runner.is_parked then
    runner.is_parked, self.is_unsettled = false, true
    for _, backlog in pairs(runner.backlogs) do
      line_up_backlog(backlog)
    end
  end
  self.runners[first.user.name] = (runner.running > 0 or next(runner.backlogs)) and runner or nil
end

--- Whether the limits have yet to let it run.
---@param first queues.Entry
---@return boolean
function Running:holds(first)
  return self.places[first] ~= true
end

--- Starts what it can. Put it off until somebody asks who is next, so that after a reload the
--- applications that hold containers are counted first.
function Running:settle()
  local root = self.model.root
  for _ = 1, MOST_STEPS do
    local backlog = root.backlog and not Running.is_full(root) and root.backlog:first()
    while backlog and not backlog.leaf do
      backlog = backlog.backlog:first()
    end
    if not backlog then
      self.is_unsettled = false
      return
    elseif self:is_at_limit(backlog.user) then
      self.runners[backlog.user].is_parked = true
      line_up(backlog, nil, backlog.leaf)
    else
      local first = backlog.line:first()
      self:stop_waiting(first)
      self:start(first)
    end
  end
end

--- For `explain`, of an application that it holds.
---@param entry queues.Entry
---@return string
function Running:explain(entry)
  local user = entry.user.name
  if self:is_at_limit(user) then
    return ("%s has reached the limit of %d running applications"):format(user, self.limit_of(user))
  end
  ---@type queues.Queue?
  local queue = entry.queue
  while queue and not Running.is_full(queue) do
    queue = queue.parent
  end
  local reason = "%s has reached its limit of %d running applications"
  return queue and reason:format(queue.path, queue.max_running)
    or "earlier applications start first"
end

return Running

--- The generations of policy, and the one that rules now.
--- Reload, rollback, an operator's override and recovery from a runaway script are all the same
--- step: build a fresh VM, tell it the facts, and swap. Until the swap nothing has changed.
local Bookings = require("heddle.cluster.bookings")
local PolicyVm = require("heddle.cluster.policy_vm")
local ProviderVm = require("heddle.provider.vm")
local bundles = require("heddle.cluster.bundle")
local ffi = require("ffi")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local C = native.C

local GENERATIONS_KEPT = 20
local APPS_PER_SLICE = 1000

--- State is committed after every turn, unless that would take more than this share of the time.
local STATE_SHARE_OF_TIME = 0.02

---@class heddle.Generation
---@field number integer
---@field bundle heddle.Bundle
---@field stopped table<string, boolean>? # The queues that were stopped when it took over.
---@field loaded? number # When.
---@field cause? string # Who or what loaded it.
---@field scripts? table[] # How they stood when the next took over. This is not stored.

---@class heddle.Policies
---@field engine any
---@field vm? heddle.PolicyVm # nil when no generation is left that works.
---@field understudy? heddle.PolicyVm # While a reload is being made ready.
---@field bookings heddle.Bookings
---@field generations heddle.Generation[] # The last one rules.
---@field loads integer
---@field stops integer # Of generations that failed as they ruled.
---@field loaded_digest? string # Of the files, when the manager last loaded them.
---@field rolled_back? boolean # Since then.
---@field states table<string, string> # Each script's committed state.
---@field disabled table<string, boolean>
---@field overrides table<string, {changes: table, expires: number?, by: string}> # By queue path.
---@field last_failure? string
---@field has_terms? boolean # The scheduler sets some.
---@field silent boolean
---@field next_commit number
---@field uncommitted boolean
---@field committed_at any
---@field actions heddle.Action[]
local Policies = {}
Policies.__index = Policies

---@param engine any
---@param silent boolean # Whether to keep scripts out of the log.
---@return heddle.Policies
function Policies.new(engine, silent)
  local policies = setmetatable({
    engine = engine,
    generations = {},
    loads = 0,
    stops = 0,
    states = {},
    disabled = {},
    overrides = {},
    silent = silent,
    next_commit = 0,
    uncommitted = false,
    committed_at = 0,
    actions = {},
  }, Policies)
  policies.bookings = Bookings.new(policies)
  return policies
end

---@return heddle.Generation
function Policies:current()
  return self.generations[#self.generations]
end

--- Returns nil while there is no policy.
---@param question string
---@param argument any
---@return any
function Policies:ask(question, argument)
  return self.vm and self.vm:ask(question, argument)
end

--- Gives news to the VM that rules, and to any that is about to.
---@param question string
---@param argument any
function Policies:tell(question, argument)
  self:ask(question, argument)
  if self.understudy then
    self.understudy:ask(question, argument)
  end
end

---@param with_state boolean
function Policies:collect_news(with_state)
  local started = os.clock()
  local news = self:ask("news", with_state) or { actions = {}, states = {} }
  for name, state in pairs(news.states) do
    self.states[name] = state
  end
  table.move(news.actions, 1, #news.actions, #self.actions + 1, self.actions)
  self.uncommitted = not with_state
  if with_state then
    self.next_commit = started + (os.clock() - started) / STATE_SHARE_OF_TIME
    self.committed_at = self.engine.now
  end
end

--- Commits their state now, whatever that costs.
function Policies:commit_state()
  if self.vm and (self.vm.shared.has_news or self.uncommitted) then
    self:collect_news(true)
  end
end

--- Commits what scripts have put in their state, and returns the actions that they proposed.
---@return heddle.Action[]?
function Policies:take_news()
  local overdue = self.uncommitted and self.engine.now - self.committed_at >= C.TICK_MS
  if self.vm and (self.vm.shared.has_news or overdue) then
    self:collect_news(overdue or os.clock() >= self.next_commit)
  end
  if self.actions[1] then
    local actions = self.actions
    self.actions = {}
    return actions
  end
end

---@param bundle heddle.Bundle
---@return heddle.PolicyVm
function Policies:build(bundle)
  self:collect_news(true)
  bundle.overrides = {}
  for path, override in pairs(self.overrides) do
    bundle.overrides[path] = override.changes
  end
  local request =
    { bundle = bundle, states = self.states, disabled = self.disabled, silent = self.silent }
  local vm = PolicyVm.load(self.engine, request)
  self.bookings:brief(vm)
  return vm
end

--- Builds a VM and briefs it, calling `breathe` between slices of the work. If another VM
--- comes between, it starts again and does not stop to breathe.
---@param bundle heddle.Bundle
---@param breathe? fun() # Lets the cluster go on for a moment.
---@return heddle.PolicyVm
function Policies:prepare(bundle, breathe)
  local vm = self:build(bundle)
  C.engine_set_understudy(self.engine, vm.shared.policy)
  local loaded = {}
  for name, state in pairs(self.states) do
    loaded[name] = state
  end
  repeat
    if breathe then
      self.understudy = vm
      breathe()
      self.understudy = self.understudy ~= vm and self.understudy or nil
    end
    if self.engine.understudy ~= vm.shared.policy then
      vm:destroy()
      return self:prepare(bundle)
    end
  until C.engine_brief_understudy(self.engine, APPS_PER_SLICE)
  if breathe then
    self:collect_news(true)
    vm:insist("amend", { before = loaded, after = self.states })
  end
  return vm
end

--- Holds an application to what its queue allows.
---@param app any
---@param by_queue? table<string, heddle.QueueTerms> # What is known already.
---@return heddle.QueueTerms
function Policies:impose_terms(app, by_queue)
  local queue = ffi.string(app.queue)
  local terms = self.has_terms and (by_queue and by_queue[queue] or self:ask("terms", queue)) or {}
  local labels = terms.labels and ("," .. table.concat(terms.labels, ",") .. ",")
  local fields = {
    label = native.cast("char *", terms.label or ""),
    labels = native.cast("char *", labels),
    largest = { of = terms.sizes },
  }
  C.engine_set_terms(app, self.has_terms and native.new("struct terms", fields) or nil)
  if by_queue then
    by_queue[queue] = terms
  end
  return terms
end

---@param vm? heddle.PolicyVm
function Policies:swap(vm)
  C.engine_use_policy(self.engine, vm and vm.shared.policy or nil)
  if self.vm then
    self.vm:destroy()
  end
  local had_terms, by_queue = self.has_terms, {}
  self.vm, self.has_terms = vm, vm and vm:ask("has_terms")
  if had_terms or self.has_terms then
    native.each(self.engine.apps, function(app)
      self:impose_terms(app, by_queue)
    end)
  end
end

--- The queues, each with any override that is in force on it.
---@return heddle.Queue[]
function Policies:queues()
  local queues = self:ask("describe") or {}
  for _, queue in ipairs(queues) do
    queue.details = nil
    local override = self.overrides[queue.path]
    if override then
      local parts = {}
      for index, key in ipairs(text.sorted_keys(override.changes)) do
        parts[index] = ("%s=%s"):format(key, override.changes[key])
      end
      local expiry = override.expires and (" until " .. text.timestamp(override.expires)) or ""
      queue.overridden = ("%s by %s%s"):format(table.concat(parts, " "), override.by, expiry)
    end
  end
  return queues
end

--- The queues as a reload has to reckon with them: without the overrides' passing effects.
---@return heddle.Queue[]
function Policies:queues_before()
  local queues = self:ask("describe") or {}
  local stopped = self:current() and self:current().stopped or {}
  for _, queue in ipairs(queues) do
    if queue.state ~= "RUNNING" and not stopped[queue.path] then
      queue.state = "RUNNING"
    end
  end
  return queues
end

--- Whether an override sets the state of this queue or of one above it.
---@param path string
---@return boolean
function Policies:is_state_overridden(path)
  local override, parent = self.overrides[path], path:match("^(.*)%.")
  return override and override.changes.state ~= nil
    or parent ~= nil and self:is_state_overridden(parent)
end

--- Makes a bundle the next generation, or raises a refusal and changes nothing.
---@param bundle heddle.Bundle
---@param breathe? fun()
---@param predecessors? heddle.Queue[] # The queues that it has to respect; by default, all.
---@return {generation: integer, changes: string[], warnings: string[]}
function Policies:load(bundle, breathe, predecessors)
  ProviderVm.check(bundle)
  local vm = self:prepare(bundle, breathe)
  local before = self:current()
  vm:inherit(predecessors or self:queues_before())
  local generation = { number = self.loads + 1, bundle = bundle, stopped = vm.stopped }
  for path in pairs(generation.stopped) do
    generation.stopped[path] = not self:is_state_overridden(path) or nil
  end
  if before then
    before.scripts = self:ask("scripts")
  end
  self:swap(vm)
  self.loads, self.last_failure = generation.number, nil
  table.insert(self.generations, generation)
  if #self.generations > GENERATIONS_KEPT then
    table.remove(self.generations, 1)
  end
  local changes = before and bundles.changes(before.bundle, bundle) or {}
  return { generation = generation.number, changes = changes, warnings = vm.warnings }
end

--- Builds a generation again, with its queues stopped or running as they were.
---@param generation heddle.Generation
function Policies:restore(generation)
  local previous = {}
  for path in pairs(generation.stopped) do
    table.insert(previous, { path = path, state = "STOPPED", apps = 0 })
  end
  local vm = self:prepare(generation.bundle)
  vm:inherit(previous)
  self:swap(vm)
end

--- Goes back to the generation before this one.
---@return {generation: integer, changes: string[], warnings: string[]}
function Policies:rollback()
  local abandoned, earlier = self:current(), self.generations[#self.generations - 1]
  if not earlier then
    refusal.raise("there is no earlier generation to roll back to")
  end
  self:restore(earlier)
  table.remove(self.generations)
  return {
    generation = earlier.number,
    changes = bundles.changes(abandoned.bundle, earlier.bundle),
    warnings = {},
  }
end

--- Builds the latest generation that still works, and drops those after it.
---@return string? # Why the first to be dropped was.
function Policies:resume()
  local first_failure
  while self:current() do
    local ok, problem = refusal.catch(self.restore, self, self:current())
    if ok then
      break
    end
    local dropped = table.remove(self.generations)
    first_failure = first_failure
      or ("generation %d no longer loads: %s"):format(dropped.number, problem.message)
  end
  return first_failure
end

--- If the VM has ended, lets the last good generation take over. Returns what happened.
---@return string?
function Policies:recover()
  local failure = self.vm and self.vm:failure()
  if not failure then
    return nil
  end
  local failed = table.remove(self.generations)
  self.stops = self.stops + 1
  self:swap(nil)
  self:resume()
  local outcome = self.vm and ("generation %d has taken over"):format(self:current().number)
    or "no generation is left, so submissions are refused until a reload succeeds"
  self.last_failure = ("generation %d was stopped, and %s: %s"):format(
    failed.number,
    outcome,
    failure
  )
  return self.last_failure
end

--- Changes one entry of `disabled` or `overrides`, unless the policy refuses the result.
---@param map table
---@param key string
---@param value any
function Policies:adjust(map, key, value)
  local before = map[key]
  if not self.vm then
    refusal.raise("there is no policy to adjust: %s", self.last_failure)
  end
  map[key] = value
  local ok, problem = refusal.catch(self.restore, self, self:current())
  if not ok then
    map[key] = before
    error(problem)
  end
end

--- Drops the overrides whose time is up, and returns their queues.
---@param now number
---@return string[]
function Policies:expire_overrides(now)
  local expired = {}
  for path, override in pairs(self.overrides) do
    if override.expires and override.expires <= now and self.vm then
      self:adjust(self.overrides, path, nil)
      table.insert(expired, path)
    end
  end
  return expired
end

return Policies

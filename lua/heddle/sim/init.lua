--- The production engine and scripts in virtual time, for specs, benchmarks and `heddle sim`.
---
---     local cluster = require("heddle.sim").cluster({ conf = "my/conf", nodes = { count = 10 } })
---     local app = assert(cluster:submit({ user = "ann", queue = "etl" }))
---     app:ask({ count = 20, memory = 2048, seconds = 60 })
---     cluster:advance("5m")
---
--- Whatever can be placed is placed before each call returns.
local Cluster = require("heddle.scheduler")
local Config = require("heddle.config")
local SimApp = require("heddle.sim.app")
local bundles = require("heddle.scheduler.policies.bundle")
local deeds = require("heddle.scheduler.actions")
local engine_settings = require("heddle.config.engine_settings")
local ffi = require("ffi")
local ids = require("heddle.util.ids")
local keys = require("heddle.config.keys")
local line = require("heddle.policy.line")
local list = require("heddle.facts.list")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local sim_nodes = require("heddle.sim.nodes")
local sim_reservations = require("heddle.sim.reservations")
local terms = require("heddle.scheduler.policies.terms")
local text = require("heddle.util.text")

local C = native.C

local sim = {}

local DEFAULT_START = 1767614400 -- Noon UTC on a Monday.
local QUEUE_PREFIX = "yarn.scheduler.capacity."
local MAX_ROUNDS_OF_ACTIONS = 1000
local STEPS_AT_A_TIME = 1000000

local CLUSTER_OPTIONS = { "conf", "settings", "queues", "policies", "nodes", "start", "log" }
local APP_OPTIONS = text.split(
  "user groups queue name type tags priority master unmanaged disks gang reservation label lifetime",
  " "
)

---@class heddle.Sim
---@field core heddle.Cluster
---@field engine any
---@field recorder any
---@field options table
---@field apps table<integer, heddle.SimApp>
---@field apps_ever integer
---@field nodes_ever integer
---@field reservations_ever integer
---@field agenda heddle.Line # Of what is due, by time.
---@field scheduled integer
---@field warnings string[]
---@field max_priority number
---@field paused boolean
---@field heat? heddle.Heat
---@field cooling_until number # A report may change how its node is weighed until then.
---@field on_action fun(action: heddle.Action)
---@field owner? ffi.cdata* # Frees the C side when it is collected.
---@field dispose fun()
local Sim = {}
Sim.__index = Sim

---@param options table
---@return heddle.Config
local function configure(options)
  local overrides = {}
  for key, value in pairs(options.settings or {}) do
    overrides[key] = value
  end
  for key, value in pairs(options.queues or {}) do
    overrides[QUEUE_PREFIX .. key] = value
  end
  return Config.load(options.conf, overrides)
end

---@return number # Seconds since 1970.
function Sim:now()
  return self.core.facts:now()
end

--- Loads the configuration again, with these changes to `settings`, `queues` and `policies`.
--- `false` removes an entry. A refused reload changes nothing.
---@param changes? table
---@return table? report # The generation, and lists of changes and warnings.
---@return string? reason
function Sim:reload(changes)
  text.check_options(changes or {}, { "conf", "settings", "queues", "policies" }, "reload")
  local options = { conf = changes and changes.conf or self.options.conf }
  for _, group in ipairs({ "settings", "queues", "policies" }) do
    options[group] = {}
    for _, entries in ipairs({ self.options[group] or {}, changes and changes[group] or {} }) do
      for key, value in pairs(entries) do
        options[group][key] = value or nil
      end
    end
  end
  local ok, report = refusal.catch(function()
    local config = configure(options)
    local loaded = self.core.policies:load(bundles.read(config, options.policies))
    table.move(loaded.warnings, 1, #loaded.warnings, #config.warnings + 1, config.warnings)
    loaded.warnings = config.warnings
    self.max_priority = keys.read(config, "yarn.cluster.max-application-priority")
    return loaded
  end)
  if not ok then
    return nil, report.message
  end
  self.options, self.warnings = options, report.warnings
  self:settle()
  return report
end

--- Hands each placement and end to its application.
---@return boolean any
function Sim:deliver()
  local recorder, index = self.recorder, 0
  self.paused = true -- Applications may answer with asks of their own.
  while index < recorder.count do
    local entry = recorder.entries[index]
    local app = self.apps[entry.app]
    local number = tonumber(entry.container) --[[@as number]]
    local request_id = tonumber(entry.request_id) --[[@as integer]]
    if app and entry.ended then
      app:note_end(number, request_id)
    elseif app then
      app:note_start(number, request_id)
    end
    index = index + 1
  end
  recorder.count, self.paused = 0, false
  return index > 0
end

--- Asks the policy again if it was stopped meanwhile, as a manager's clients would.
---@param request function
---@return any, any
function Sim:retrying(request, ...)
  local ok, first, second = refusal.catch(request, ...)
  if ok then
    return first, second
  elseif first.kind == "throttled" and self.core.policies:recover() then
    return self:retrying(request, ...)
  end
  error(first)
end

---@param app any
---@param queue string
---@return heddle.Admission
function Sim:admit(app, queue)
  return (self:retrying(self.core.admit, self.core, app, queue, app.priority))
end

---@param action heddle.Action
function Sim:act(action)
  if action.verb == "drain" or action.verb == "resume" then
    for _, node in ipairs(self.core:find_nodes(action.target)) do
      C.engine_drain_node(self.engine, node, action.verb == "drain")
    end
    return
  elseif deeds[action.verb] then
    return deeds[action.verb](self.core, action)
  end
  local app = self.apps[ids.parse_app(action.target)]
  if app and action.verb == "kill" then
    app:stop("KILLED")
  elseif app then
    local is_refused = self:admit(app.object, action.detail).refused
    if is_refused and action.or_kill then
      app:stop("KILLED")
    end
  end
end

--- Places all that can be placed, and takes the actions that scripts propose.
function Sim:settle()
  local policies = self.core.policies
  local again, rounds = not self.paused, 0
  while again do
    rounds = rounds + (policies.has_work and 0 or 1)
    policies:go_on()
    again = C.engine_schedule(self.engine, STEPS_AT_A_TIME)
    again = self:deliver() or again
    again = policies:recover() or again
    for _, action in ipairs(rounds < MAX_ROUNDS_OF_ACTIONS and policies:take_news() or {}) do
      refusal.catch(self.act, self, action)
      self.on_action(action)
      again = true
    end
    again = again or policies.has_work and rounds < MAX_ROUNDS_OF_ACTIONS
  end
end

--- Does several things as if at one instant: nothing is placed until all are done.
---@param changes fun()
function Sim:at_once(changes)
  local was_paused = self.paused
  self.paused = true
  changes()
  self.paused = was_paused
  self:settle()
end

--- Calls `action` after this long.
---@param delay string|number
---@param action fun()
---@return table # For `Sim:call_off`.
function Sim:after(delay, action)
  self.scheduled = self.scheduled + 1
  local due = tonumber(self.engine.now)
    + math.floor((tonumber(delay) or text.seconds(delay)) * 1000 + 0.5)
  local item = { due = due, action = action }
  self.agenda:put(item, 1, due, self.scheduled)
  return item
end

---@param item table
function Sim:call_off(item)
  self.agenda:put(item, 0, 0, 0)
end

--- Moves the clock to `time`, in milliseconds, and does all that is due by then.
---@param time number
function Sim:step_to(time)
  C.engine_advance(self.engine, time)
  self:at_once(function()
    if self.heat then
      self.heat:step()
    end
    local item = self.agenda:first()
    while item and item.due <= time do
      self.agenda:put(item, 0, 0, 0)
      item.action()
      item = self.agenda:first()
    end
    if next(self.core.policies.overrides) then
      self.core.policies:expire_overrides(self:now())
    end
  end)
end

--- Lets time pass, second by second as a manager would.
---@param duration string|number
function Sim:advance(duration)
  local finish = tonumber(self.engine.now) + text.seconds(duration) * 1000
  repeat
    local item = self.agenda:first()
    local deadline = tonumber(C.engine_next_deadline(self.engine))
    local time = math.min(finish, deadline, item and item.due or finish)
    self:step_to(time)
  until time == finish
end

--- With a user, each queue also says what its ACLs grant them.
---@param user? string
---@param groups? string[]
---@return heddle.List
function Sim:queues(user, groups)
  return list.of(
    self.core.policies:ask("describe", user and { user = user, groups = groups or {} }) or {}
  )
end

--- The scripts, with their metrics, objections and errors.
---@return heddle.List
function Sim:policies()
  -- Commits are paced by processor time, which must not decide what errors have been found.
  self.core.policies:commit_state()
  return list.of(self.core.policies:ask("scripts") or {})
end

--- Submits an application. Like a job of `heddle run` it has no master, unless `master` gives the
--- size of one or `unmanaged` is true.
---@param options? table
---@return heddle.SimApp?
---@return string? reason
function Sim:submit(options)
  options = options or {}
  text.check_options(options, APP_OPTIONS, "submit")
  local found, queue = refusal.catch(sim_reservations.queue_for, self, options)
  if not found then
    return nil, queue.message
  end
  self.apps_ever = self.apps_ever + 1
  local spec = {
    number = self.apps_ever,
    name = options.name or ("app" .. self.apps_ever),
    type = options.type or "HEDDLE",
    user = options.user or "user",
    groups = options.groups or {},
    tags = options.tags or {},
    queue = queue,
    gang = options.gang,
    label = options.label,
    priority = math.min(options.priority or 0, self.max_priority),
    master_kind = C.MASTER_IN_MANAGER,
    disks_wanted = options.disks == "all" and C.MAX_DISKS or options.disks,
  }
  if options.master or options.unmanaged then
    spec.master_kind = options.unmanaged and C.MASTER_UNMANAGED or C.MASTER_IN_CONTAINER
    spec.master_size = self.core:normalize(self.core:vector(options.master or {}))
  end
  local object, decision = self:retrying(self.core.submit, self.core, spec)
  local app = object and SimApp.new(self, object)
  self.apps[spec.number] = app
  local asked = options.lifetime and text.seconds(options.lifetime)
  local lifetime = terms.lifetime(asked, decision.terms)
  if app and lifetime then
    app:expire_after(lifetime)
  end
  if app and options.master then
    app:ask_for_master()
  end
  self:settle()
  return app, decision.refused
end

for name, method in pairs(sim_nodes) do
  Sim[name] = method
end
Sim.reserve = sim_reservations.reserve
Sim.cancel = sim_reservations.cancel
Sim.reservations = sim_reservations.list

--- Raises an error if the engine's books or the policy's are wrong.
function Sim:check_books()
  local problem = self.core:audit()
  if problem then
    error("the books are wrong: " .. problem, 2)
  end
end

--- Frees the cluster now, without waiting for the garbage collector.
function Sim:close()
  local owner = self.owner
  self.owner = nil
  if owner then
    ffi.gc(owner, nil)
    self.dispose()
  end
end

--- A cluster that has no policy yet.
---@param settings any # A struct engine_settings.
---@param options table
---@return heddle.Sim
function sim.open(settings, options)
  local start = math.floor((options.start or DEFAULT_START) * 1000)
  settings.cluster_timestamp = settings.cluster_timestamp > 0 and settings.cluster_timestamp
    or start
  settings.node_expiry_ms = 0

  local engine = C.engine_create(settings, start)
  local core, recorder = Cluster.new(engine, not options.log), C.recorder_create(engine)
  local cluster = setmetatable({
    core = core,
    engine = engine,
    recorder = recorder,
    options = options,
    apps = {},
    apps_ever = 0,
    nodes_ever = 0,
    reservations_ever = 0,
    agenda = line(),
    scheduled = 0,
    max_priority = math.huge,
    paused = false,
    cooling_until = 0,
    on_action = function() end,
  }, Sim)
  function cluster.dispose()
    core.policies:close()
    C.engine_destroy(engine)
    C.recorder_destroy(recorder)
  end
  cluster.owner = ffi.gc(native.new("char[1]"), cluster.dispose)
  return cluster
end

--- Raises an error, with the file and line, if the configuration is refused.
---@param options? table
---@return heddle.Sim
function sim.cluster(options)
  options = options or {}
  text.check_options(options, CLUSTER_OPTIONS, "cluster")
  local cluster = refusal.as_plain_error(function()
    return sim.open(engine_settings(configure(options)), options)
  end)
  local loaded, reason = cluster:reload()
  if not loaded then
    cluster:close()
    error(reason, 0)
  end
  local nodes = options.nodes or {}
  for _, group in ipairs((nodes[1] or not next(nodes)) and nodes or { nodes }) do
    cluster:add_nodes(group)
  end
  return cluster
end

return sim

--- The policy VM's entry points, which bindings/script_policy.c calls with addresses of facts.
--- The scheduler's script is called without a net: if it fails while keeping its books, they can
--- no longer be trusted, so the VM ends and the host builds another.
--- A pointer that is held in a variable during a call has to be allocated, so the busy ones hold none.
local add_actions = require("heddle.facts.actions")
local choose_disk = require("heddle.policy.disk_choice")
local explain = require("heddle.policy.explain")
local ffi = require("ffi")
local hooks = require("heddle.policy.hooks")
local loader = require("heddle.policy.loader")
local make_facts = require("heddle.facts")
local make_view = require("heddle.facts.view")
local message = require("heddle.util.message")
local native = require("heddle.native")
local objections = require("heddle.policy.objections")
local parts = require("heddle.policy.parts")
local placement = require("heddle.policy.placement")
local questions = require("heddle.policy.questions")
local reservations = require("heddle.policy.reservations")
local runtime = require("heddle.policy.runtime")

require("heddle.policy.compiler")

local C, cast = native.C, native.cast
local Partition = ffi.typeof("const struct partition *")
local App = ffi.typeof("const struct app *")
local PartitionUsage = ffi.typeof("const struct partition_usage *")
local Ask = ffi.typeof("const struct ask *")
local Node = ffi.typeof("const struct node *")
local Container = ffi.typeof("const struct container *")
local Nodes, Shortlist = ffi.typeof("struct node **"), ffi.typeof("struct shortlist *")
local Resources = ffi.typeof("const struct resources *")

local NOBODY = -1
local MAX_PENDING_ACTIONS = 100000

local entries = {}
local labels = {}
local change = {}

---@type heddle.Facts
local facts
---@type heddle.Scheduler
local scheduler
local watches

--- Calls one of the scheduler's rarer hooks, if it has that one. The busy ones do not come here:
--- LuaJIT fits a function to the first hook that it is hot with, and the others then run slowly.
---@param hook string
local function tell(hook, a, b)
  if scheduler[hook] then
    C.stopwatch_start(watches[hook])
    scheduler[hook](a, b)
    C.stopwatch_stop(watches[hook])
  end
end

---@param partition any
---@return string
local function label_of(partition)
  local label = labels[partition.number]
  if not label then
    label = ffi.string(partition.name)
    labels[partition.number] = label
    runtime.partition_numbers[label] = partition.number
  end
  return label
end

function entries.resized(address)
  local partition = cast(Partition, address)
  tell("resized", facts:resources(partition.total), label_of(partition))
end

function entries.joined(address)
  local app = facts.app.wrap(cast(App, address))
  if runtime.by_hook.rank[1] then
    runtime.ranks[app] = hooks.sum("rank", app, app)
  end
  tell("joined", app)
end

function entries.left(address)
  local app = facts.app.wrap(cast(App, address))
  tell("left", app)
  runtime.ranks[app] = nil
end

---@param app heddle.App
---@param needs integer
---@param label string
---@param is_pending boolean
local function time_waiting(app, needs, label, is_pending)
  C.stopwatch_start(watches.waiting)
  scheduler.waiting(app, needs, label, is_pending)
  C.stopwatch_stop(watches.waiting)
end

---@param usage any
local function tell_waiting(usage)
  if scheduler.waiting then
    local app = facts.app.wrap(usage.app)
    return time_waiting(app, usage.ready.needs, label_of(usage.partition), usage.pending > 0)
  end
end

function entries.waiting(address)
  return tell_waiting(cast(PartitionUsage, address))
end

---@param app heddle.App
---@param label string
---@param containers integer
local function time_charged(app, label, containers)
  C.stopwatch_start(watches.charged)
  scheduler.charged(app, change, label, containers)
  C.stopwatch_stop(watches.charged)
end

function entries.charged(address, amounts, containers)
  if scheduler.charged then
    local usage = cast(PartitionUsage, address)
    facts:resources(cast(Resources, amounts), change)
    return time_charged(facts.app.wrap(usage.app), label_of(usage.partition), containers)
  end
end

function entries.next(partition, fit_mask)
  C.stopwatch_start(watches.next)
  local app, verdict = scheduler.next(fit_mask, label_of(facts.engine.partitions[partition]))
  C.stopwatch_stop(watches.next)
  if app == nil then
    return NOBODY, 0
  elseif not facts.app.is(app) or not facts.app.is_live(app) then
    error(runtime.scheduler.file .. ": next must return a current application, or nothing", 0)
  end
  return facts.app.resolve(app).pooled.slot, verdict == false and 1 or 0
end

function entries.headroom(address)
  if scheduler.headroom then
    local _, memory, vcores =
      hooks.call(runtime.scheduler, "headroom", facts.app.wrap(cast(App, address)))
    return memory, vcores
  end
  local memory, vcores, labelled = 0, 0, facts.app.wrap(cast(App, address)).labels
  for _, label in ipairs(labelled[1] and labelled or { "" }) do
    local partition = C.engine_find_partition(facts.engine, label)
    local total, used = facts:resources(partition.total), facts:resources(partition.used)
    memory = memory + math.max(total.memory - used.memory, 0)
    vcores = vcores + math.max(total.vcores - used.vcores, 0)
  end
  return memory, vcores
end

--- Ranks may follow the clock, so those of waiting applications are asked for again.
local function rank_again()
  for app, rank in pairs(runtime.ranks) do
    runtime.ranks[app] = app.pending > 0 and hooks.sum("rank", app, app) or rank
    local usage = runtime.ranks[app] ~= rank and cast(PartitionUsage, facts.app.resolve(app).usage)
      or nil
    while usage ~= nil do
      tell_waiting(usage)
      usage = usage.next
    end
  end
end

function entries.tick()
  hooks.announce("tick", facts:now())
  rank_again()
end

---@param address number
---@return heddle.Ask
---@return heddle.App
---@return boolean is_gang
local function ask_at(address)
  local object = cast(Ask, address)
  return facts.ask.wrap(object), facts.app.wrap(object.usage.app), object.gang
end

function entries.allow(address)
  local ask, app, is_gang = ask_at(address)
  if is_gang then
    return objections.allow(ask) and 0 or 1
  end
  return hooks.objector("allow", app, app, ask) and 0 or 1
end

function entries.accepts(node_address, ask_address)
  local ask, app, is_gang = ask_at(ask_address)
  local node = facts.node.wrap(cast(Node, node_address))
  local objector
  if is_gang then
    objector = objections.accepts(ask, node)
  else
    objector = hooks.objector("accepts", app, node, ask)
  end
  if not objector then
    return C.ACCEPTED
  end
  return objector.ignores_asks and not is_gang and C.REFUSED_FOR_ALL or C.REFUSED
end

function entries.weigh(address)
  local penalty, share = hooks.weigh(facts.node.wrap(cast(Node, address)))
  return penalty, share
end

function entries.disk(address)
  return choose_disk(cast(Container, address))
end

function entries.device(address)
  return placement.device(cast(Container, address))
end

function entries.score(ask, list)
  return placement.score(facts.ask.wrap(cast(Ask, ask)), cast(Shortlist, list))
end

function entries.candidates(ask, list)
  return placement.candidates(facts.ask.wrap(cast(Ask, ask)), cast(Shortlist, list))
end

function entries.place_gang(ask, nodes)
  return placement.place_gang(facts.ask.wrap(cast(Ask, ask)), cast(Nodes, nodes))
end

--- A gang that a script places goes nowhere else.
function entries.may_start(address)
  local ask = ask_at(address)
  return objections.may_start(ask) and not hooks.quietly(placement.plan_gang, ask) and 1 or 0
end

function entries.finished(address)
  local container = facts.container.wrap(cast(Container, address))
  hooks.announce("finished", container, container.app)
end

---@param action heddle.Action
local function propose(action)
  local script = runtime.scripts[runtime.accounts.running] or runtime.scheduler
  if not runtime.may_act then
    error(("%s is for finished, ended and tick; other hooks only answer"):format(action.verb), 3)
  elseif #runtime.actions >= MAX_PENDING_ACTIONS then
    error(("at most %d actions may be proposed at once"):format(MAX_PENDING_ACTIONS), 3)
  elseif hooks.objects(script, action.verb) then
    action.by, action.script = script.file, script.name
    table.insert(runtime.actions, action)
    runtime.shared.has_output = true
  end
end

--- `ask.reason`. Working it out calls `allow`, which therefore cannot read it.
---@param ask any
---@return string
local function reason_of(ask)
  if not runtime.may_act then
    error("ask.reason is for finished, ended and tick", 3)
  end
  return (hooks.quietly(explain.reason, facts.ask.wrap(ask)))
end

---@type thread
local loading

---@return table
function questions.load_more()
  local is_done, ok, problem = parts.take_turn(loading)
  if not is_done then
    return { is_unfinished = true }
  elseif not ok then
    return { refused = tostring(problem) }
  end
  scheduler, watches = runtime.scheduler.policy, runtime.scheduler.watches
  local defined = {}
  for hook, scripts in pairs(runtime.by_hook) do
    defined[hook] = #scripts > 0
  end
  return {
    hooks = defined,
    data_read = runtime.data_read_by_loading,
    roles = loader.roles(),
    has_terms = scheduler.terms ~= nil,
    refuses_all = runtime.refuses_all == true,
  }
end

--- If the answer says that it is unfinished, `load_more` goes on.
---@param request heddle.LoadRequest
---@return table
function questions.load(request)
  runtime.shared = cast("struct script_policy *", request.shared)
  runtime.accounts, runtime.silent = runtime.shared.accounts, request.silent
  runtime.overrides, runtime.parts_aside = request.overrides, request.parts_aside or {}
  facts = make_facts(runtime.shared.engine)
  runtime.facts, runtime.data, facts.ask.fields.reason = facts, request.data, reason_of
  runtime.call_ms = request.bundle.limits.call_ms
  local cluster =
    make_view(facts, { queues = questions.copy_queues, reservations = reservations.all })
  runtime.propose = propose
  add_actions(facts, propose)
  loading = coroutine.create(function()
    return pcall(loader.load, request, cluster)
  end)
  return questions.load_more()
end

for name, answer in pairs(reservations.questions) do
  questions[name] = answer
end
entries.serve = message.server(questions)

return entries

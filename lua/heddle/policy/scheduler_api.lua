--- The functions of `heddle` that a scheduler, or a script that preempts, needs.
local ffi = require("ffi")
local hooks = require("heddle.policy.hooks")
local line = require("heddle.policy.line")
local native = require("heddle.native")
local objections = require("heddle.policy.objections")
local parts = require("heddle.policy.parts")
local runtime = require("heddle.policy.runtime")

local C = native.C

local MAX_FOUND = 1000

---@param api table
local function add_choosing(api)
  local facts = runtime.facts
  local size = facts:resources(facts.engine.settings.minimum)

  api.line = line
  api.user_limit = hooks.user_limit

  function api.rank(app)
    return runtime.ranks[app] or 0
  end

  function api.queue_penalty(path)
    return math.max(hooks.sum("queue_penalty", { queue = path }, path), 0)
  end

  function api.defines(hook)
    return runtime.by_hook[hook] ~= nil and runtime.by_hook[hook][1] ~= nil
  end

  function api.next_size(app, fit_mask, label)
    local object, partition = facts.app.resolve(app), runtime.partition_numbers[label or ""]
    local ask = partition and C.engine_next_ask(object, partition, fit_mask)
    if ask == nil then
      return nil
    end
    facts:resources(ask.shape.size, size)
    if ask.gang then
      for _, name in ipairs(facts.resource_names) do
        size[name] = size[name] * tonumber(ask.count)
      end
    end
    return size, ask.gang
  end

  function api.usable()
    return facts:resources(facts.engine.partitions[0].usable)
  end
end

---@param most? integer
---@param find fun(found: any, most: integer): any # Fills an array, and says with how many.
---@return heddle.Ask[]
local function find_asks(most, find)
  most = math.max(math.min(most or MAX_FOUND, MAX_FOUND), 0)
  local found, asks = native.new("struct ask *[?]", most), {}
  for index = 1, tonumber(find(found, most)) do
    asks[index] = runtime.facts.ask.wrap(found[index - 1])
  end
  return asks
end

---@param label string
---@param most? integer
---@return heddle.Ask[]
---@return heddle.Resources
local function borrowers(label, most)
  local facts = runtime.facts
  local partition = C.engine_find_partition(facts.engine, label)
  if partition == nil then -- Queues may name a label before it is added.
    return {}, facts:resources(native.new("struct resources"))
  end
  local asks = find_asks(not partition.shared and 0 or most, function(found, room)
    return C.engine_find_borrowers(facts.engine, partition, found, room)
  end)
  local free, used = facts:resources(partition.total), facts:resources(partition.used)
  for name, on_closed in pairs(facts:resources(partition.used_when_closed)) do
    free[name] = free[name] - used[name] + on_closed
  end
  return asks, free
end

---@param api table
---@param script heddle.Script
local function add_preempting(api, script)
  local facts = runtime.facts

  api.permits = objections.permits
  api.may_start = objections.may_start
  api.victim = hooks.victim
  api.borrowers = borrowers

  function api.gatherers(most)
    return find_asks(most, function(found, room)
      return C.engine_find_gatherers(facts.engine, found, room)
    end)
  end

  function api.backfillers(gatherer, most)
    return find_asks(most, function(found, room)
      return C.engine_find_backfillers(facts.ask.resolve(gatherer), found, room)
    end)
  end

  function api.exists(handle)
    local kind = facts.container.is(handle) and facts.container
      or facts.ask.is(handle) and facts.ask
      or facts.node.is(handle) and facts.node
      or facts.app.is(handle) and facts.app
    if kind then
      return (kind.is_live(handle))
    end
    error("exists needs a node, an application, an ask or a container", 2)
  end

  function api.own_warnings()
    local containers, deadlines, warning = {}, {}, facts.engine.warnings
    while warning ~= nil do
      if ffi.string(warning.script) == script.name then
        local container = facts.container.wrap(warning.container)
        containers[#containers + 1], deadlines[container] =
          container, tonumber(warning.deadline) / 1000
      end
      warning = warning.next
    end
    return containers, deadlines
  end

  function api.own_claimants()
    local asks, ask = {}, facts.engine.claimants
    while ask ~= nil do
      if ask.claimed_by ~= nil and ffi.string(ask.claimed_by) == script.name then
        asks[#asks + 1] = facts.ask.wrap(ask)
      end
      ask = ask.claimant_next
    end
    return asks
  end
end

---@param api table
---@param script heddle.Script
return function(api, script)
  add_choosing(api)
  add_preempting(api, script)
  api.yield = parts.yield

  function api.part(name, work, ...)
    if script ~= runtime.scheduler then
      error("parts are for the hooks of the script that defines next", 2)
    end
    return parts.run(name, work, ...)
  end
end

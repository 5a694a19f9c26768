--- The policies' rows in the store: each generation, each script's state, and which of them rules.
local Faults = require("heddle.scheduler.policies.faults")
local bundles = require("heddle.scheduler.policies.bundle")
local server = require("heddle.daemon.server")
local store = require("heddle.daemon.store")

local policy_rows = {}

--- What the store has, so that only changes are written.
local saved_generations, saved_states = {}, {}

function policy_rows.save_states()
  for name, state in pairs(server.cluster.policies.states) do
    if saved_states[name] ~= state then
      saved_states[name] = state
      store.put("state/" .. name, state)
    end
  end
end

--- Call this whenever the generations, the overrides, or the disabled or stopped scripts have changed.
function policy_rows.save()
  local policies, numbers, kept, stopped_scripts = server.cluster.policies, {}, {}, {}
  for index, generation in ipairs(policies.generations) do
    numbers[index], kept[generation.number] = generation.number, true
    stopped_scripts[generation.number] = generation.faults.scripts
    if not saved_generations[generation.number] then
      store.put("generation/" .. generation.number, {
        bundle = bundles.without_shipped(generation.bundle),
        stopped = generation.stopped,
        roles = generation.roles,
        loaded = generation.loaded,
        cause = generation.cause,
      })
    end
  end
  for number in pairs(saved_generations) do
    if not kept[number] then
      store.erase("generation/" .. number)
    end
  end
  saved_generations = kept
  store.put("policy", {
    generations = numbers,
    loads = policies.loads,
    loaded_digest = policies.loaded_digest,
    rolled_back = policies.rolled_back,
    disabled = policies.disabled,
    overrides = policies.overrides,
    stopped_scripts = stopped_scripts,
  })
  policy_rows.save_states()
end

--- For a generation that was stored without them. Loading it finds the true ones.
---@param bundle heddle.Bundle
---@return heddle.Roles
local function likely_roles(bundle)
  local roles = { scheduler = "capacity", refusing = {} }
  for _, name in ipairs(bundle.scripts) do
    local refuses = bundle.modules[name].text:find("on_error%s*=%s*.refuse")
    roles.refusing[name] = refuses and { holds_asks = false } or nil
  end
  return roles
end

--- Builds no VM.
---@param rows table<string, any>
function policy_rows.restore(rows)
  local policies, row = server.cluster.policies, rows.policy
  if not row then
    return
  end
  policies.loads, policies.loaded_digest = row.loads, row.loaded_digest
  policies.disabled, policies.overrides = row.disabled, row.overrides
  policies.rolled_back = row.rolled_back
  for index, number in ipairs(row.generations) do
    local stored = rows["generation/" .. number]
    saved_generations[number] = true
    stored.number, stored.bundle = number, bundles.with_shipped(stored.bundle)
    stored.roles = stored.roles or likely_roles(stored.bundle)
    stored.faults = Faults.new(row.stopped_scripts and row.stopped_scripts[number])
    policies.generations[index] = stored
  end
  for name, state in pairs(store.within(rows, "state")) do
    policies.states[name], saved_states[name] = state, state
  end
end

return policy_rows

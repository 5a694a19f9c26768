--- The policies' rows in the store: each generation, each script's state, and which of them is active.
local Faults = require("heddle.scheduler.policies.faults")
local bundles = require("heddle.scheduler.policies.bundle")

---@class heddle.PolicyRows
---@field private policies heddle.Policies
---@field private store heddle.Store
---@field private saved_generations table<integer, boolean> # What the store has, so that only changes are written.
---@field private saved_states table<string, string>
local PolicyRows = {}
PolicyRows.__index = PolicyRows

---@param policies heddle.Policies
---@param store heddle.Store
---@return heddle.PolicyRows
function PolicyRows.new(policies, store)
  local rows = { policies = policies, store = store, saved_generations = {}, saved_states = {} }
  return setmetatable(rows, PolicyRows)
end

function PolicyRows:save_states()
  for name, state in pairs(self.policies.states) do
    if self.saved_states[name] ~= state then
      self.saved_states[name] = state
      self.store:put("state/" .. name, state)
    end
  end
end

--- Call this whenever the generations, the overrides, or the disabled or stopped scripts have changed.
function PolicyRows:save()
  local policies, numbers, kept, stopped_scripts = self.policies, {}, {}, {}
  for index, generation in ipairs(policies.generations) do
    numbers[index], kept[generation.number] = generation.number, true
    stopped_scripts[generation.number] = generation.faults.scripts
    if not self.saved_generations[generation.number] then
      self.store:put("generation/" .. generation.number, {
        bundle = bundles.without_shipped(generation.bundle),
        stopped = generation.stopped,
        roles = generation.roles,
        loaded = generation.loaded,
        cause = generation.cause,
      })
    end
  end
  for number in pairs(self.saved_generations) do
    if not kept[number] then
      self.store:erase("generation/" .. number)
    end
  end
  self.saved_generations = kept
  self.store:put("policy", {
    generations = numbers,
    loads = policies.loads,
    loaded_digest = policies.loaded_digest,
    rolled_back = policies.rolled_back,
    disabled = policies.disabled,
    overrides = policies.overrides,
    stopped_scripts = stopped_scripts,
  })
  self:save_states()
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
---@param rows heddle.Rows
function PolicyRows:restore(rows)
  local policies, row = self.policies, rows:get("policy")
  if not row then
    return
  end
  policies.loads, policies.loaded_digest = row.loads, row.loaded_digest
  policies.disabled, policies.overrides = row.disabled, row.overrides
  policies.rolled_back = row.rolled_back
  for index, number in ipairs(row.generations) do
    local stored = rows:get("generation/" .. number)
    self.saved_generations[number] = true
    stored.number, stored.bundle = number, bundles.with_shipped(stored.bundle)
    stored.roles = stored.roles or likely_roles(stored.bundle)
    stored.faults = Faults.new(row.stopped_scripts and row.stopped_scripts[number])
    policies.generations[index] = stored
  end
  for name, state in pairs(rows:within("state")) do
    policies.states[name], self.saved_states[name] = state, state
  end
end

return PolicyRows

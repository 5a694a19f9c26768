--- What has gone wrong under one generation, and what is done without because of it. A fault costs
--- only what caused it: docs/policies.md has the table that `record` follows.
local text = require("heddle.util.text")

--- What a policy VM says of its scripts once it has loaded them. It is stored with the generation.
---@class heddle.Roles
---@field scheduler string # The name of the script that defines `next`.
---@field refusing table<string, {queues: string[]?, holds_asks: boolean}> # Those with `on_error = "refuse"`.

---@class heddle.Fault
---@field script? string # Its name; nil if nobody can be blamed.
---@field part? string # Of the scheduler.
---@field why string

---@class heddle.StoppedScript
---@field note string
---@field version? integer # The generation whose version of it runs instead.
---@field tried table<integer, boolean> # Such generations.

---@class heddle.Faults
---@field scripts table<string, heddle.StoppedScript> # By name. Only these outlast a restart.
---@field parts table<string, string> # A note, by name.
---@field rebuilt_at? number # When the scheduler last failed.
---@field minimal? string # A note, if the minimal scheduler has taken over.
---@field without_scheduler? boolean # Its script is not even loaded.
local Faults = {}
Faults.__index = Faults

--- A scheduler that has run this long since it was rebuilt is rebuilt again, should it fail.
local SECONDS_TO_FORGIVE = 3600

---@param scripts? table<string, heddle.StoppedScript>
---@return heddle.Faults
function Faults.new(scripts)
  return setmetatable({ scripts = scripts or {}, parts = {} }, Faults)
end

--- The same faults, but for those of one script.
---@param name string
---@return heddle.Faults
function Faults:without(name)
  if not self.scripts[name] then
    return self
  end
  local rest = Faults.new()
  rest.parts, rest.rebuilt_at = self.parts, self.rebuilt_at
  rest.minimal, rest.without_scheduler = self.minimal, self.without_scheduler
  for each, stopped in pairs(self.scripts) do
    rest.scripts[each] = each ~= name and stopped or nil
  end
  return rest
end

--- Whether a script could act otherwise in one bundle than in another. It may require any module.
---@param name string
---@param bundle heddle.Bundle
---@param other heddle.Bundle
---@return boolean
local function differs(name, bundle, other)
  local is_other_script = {}
  for _, each in ipairs(bundle.scripts) do
    is_other_script[each] = each ~= name
  end
  for module_name, module in pairs(bundle.modules) do
    local before = other.modules[module_name]
    local is_changed = before and before.text ~= module.text
    if is_changed and not is_other_script[module_name] and not module_name:find("^providers%.") then
      return true
    end
  end
  return false
end

--- The latest earlier generation in which the script was another, and did not fail.
---@param name string
---@param generations heddle.Generation[]
---@param tried table<integer, boolean>
---@return integer?
local function last_good_version(name, generations, tried)
  local bad = { generations[#generations].bundle }
  for index = #generations - 1, 1, -1 do
    local earlier = generations[index]
    local is_new = earlier.bundle.modules[name] ~= nil
    if not is_new then
      return nil
    end
    for _, bundle in ipairs(bad) do
      is_new = is_new and differs(name, bundle, earlier.bundle)
    end
    if earlier.faults.scripts[name] or tried[earlier.number] then
      table.insert(bad, earlier.bundle)
    elseif is_new then
      return earlier.number
    end
  end
end

---@param fault heddle.Fault
---@param generations heddle.Generation[] # The last is the one that these faults are of.
---@return string
function Faults:stop_script(fault, generations)
  local name, generation = assert(fault.script), generations[#generations]
  local before = self.scripts[name]
  local stopped = { tried = before and before.tried or {} }
  local outcome = "and is set aside until a reload"
  if generation.roles.refusing[name] then
    outcome = "and its queues refuse until a reload"
  else
    stopped.version = last_good_version(name, generations, stopped.tried)
  end
  if stopped.version then
    stopped.tried[stopped.version] = true
    outcome = ("and is back at its version of generation %d"):format(stopped.version)
  end
  local file = generation.bundle.modules[name].file
  stopped.note = ("the script %s was stopped, %s: %s"):format(file, outcome, fault.why)
  self.scripts[name] = stopped
  return stopped.note
end

---@param why string
---@param now number
---@return string
function Faults:stop_scheduler(why, now)
  local has_failed_lately = self.rebuilt_at and math.abs(now - self.rebuilt_at) < SECONDS_TO_FORGIVE
  self.rebuilt_at, self.without_scheduler = now, self.minimal ~= nil
  if not (has_failed_lately or self.minimal) then
    return "the scheduler was stopped, and is rebuilt from the facts: " .. why
  end
  local note = "the scheduler was stopped again, so until a reload a minimal one places in order of "
    .. "arrival, %s: %s"
  local terms = self.without_scheduler and "and submissions are refused"
    or "under the same ACLs and maxima"
  self.minimal = note:format(terms, why)
  return self.minimal
end

--- Decides what to do without, and returns a sentence that says so.
---@param fault heddle.Fault
---@param generations heddle.Generation[]
---@param now number
---@return string
function Faults:record(fault, generations, now)
  if fault.part then
    local note = "the scheduler's part '%s' was stopped, and is set aside until a reload: %s"
    self.parts[fault.part] = note:format(fault.part, fault.why)
    return self.parts[fault.part]
  elseif fault.script and fault.script ~= generations[#generations].roles.scheduler then
    return self:stop_script(fault, generations)
  end
  return self:stop_scheduler(fault.why, now)
end

--- A sentence for each thing that is being done without, the gravest first.
---@return string[]
function Faults:notes()
  local notes = { self.minimal }
  for _, name in ipairs(text.sorted_keys(self.parts)) do
    table.insert(notes, self.parts[name])
  end
  for _, name in ipairs(text.sorted_keys(self.scripts)) do
    table.insert(notes, self.scripts[name].note)
  end
  return notes
end

--- Tells a new policy VM what to do without.
---@param request heddle.LoadRequest
---@param generations heddle.Generation[]
---@param roles heddle.Roles
function Faults:apply(request, generations, roles)
  request.stopped, request.parts_aside = {}, {}
  for name, script in pairs(self.scripts) do
    request.stopped[name] = { refusing = roles.refusing[name] }
    for _, earlier in ipairs(generations) do
      if earlier.number == script.version then
        request.stopped[name].modules = earlier.bundle.modules
      end
    end
  end
  for name in pairs(self.parts) do
    request.parts_aside[name] = true
  end
  request.minimal_for = self.minimal and roles.scheduler
  if self.without_scheduler then
    request.stopped[roles.scheduler] = {}
  end
end

return Faults

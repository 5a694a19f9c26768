--- The optional parts of a scheduler, such as preemption. One that fails is set aside, and the rest
--- goes on. Each has its own account of time and memory, and may spread its work over several turns
--- of the manager's loop, as loading does.
local ffi = require("ffi")
local hooks = require("heddle.policy.hooks")
local native = require("heddle.native")
local runtime = require("heddle.policy.runtime")

local C = native.C

local parts = {}

---@class heddle.Part
---@field name string
---@field account integer
---@field is_set_aside boolean
---@field thread? thread # While its work is unfinished.
---@field may_act? boolean # As when that began.

--- A step is about a microsecond. They are counted, not timed, so that a simulation repeats itself.
local STEPS_A_TURN = 2500

---@param name string
---@return heddle.Part
function parts.named(name)
  local part = runtime.parts[name]
  if not part then
    local index = #runtime.part_list
    if type(name) ~= "string" or #name >= C.PART_NAME_SIZE or index == C.MAX_PARTS then
      local complaint = "a scheduler may have %d parts, each with a name of at most %d bytes"
      error(complaint:format(C.MAX_PARTS, C.PART_NAME_SIZE - 1), 3)
    end
    ffi.copy(runtime.shared.parts[index], name)
    part = { name = name, account = C.FIRST_PART + index, is_set_aside = runtime.parts_aside[name] }
    runtime.parts[name], runtime.part_list[index + 1] = part, part
  end
  return part
end

--- Runs a coroutine for one turn.
---@param thread thread
---@param account? integer # The only one that may suspend it; without one, any may.
---@return boolean is_done
---@return any ... # What it returned.
function parts.take_turn(thread, account, ...)
  local outer, outer_account, outer_steps = runtime.sliced, runtime.sliced_account, runtime.steps
  runtime.sliced, runtime.sliced_account, runtime.steps = thread, account, 0
  local ok, first, second = coroutine.resume(thread, ...)
  runtime.sliced, runtime.sliced_account, runtime.steps = outer, outer_account, outer_steps
  assert(ok, first)
  return coroutine.status(thread) == "dead", first, second
end

--- `heddle.yield`. It does nothing in another script's hook that a part has called.
---@param steps number
function parts.yield(steps)
  if runtime.sliced_account and runtime.sliced_account ~= runtime.accounts.running then
    return
  end
  runtime.steps = runtime.steps + steps
  if runtime.steps >= STEPS_A_TURN and runtime.sliced then
    ---@diagnostic disable-next-line: deprecated # LuaJIT does have it.
    if coroutine.running() == runtime.sliced and coroutine.isyieldable() then
      coroutine.yield()
    end
  end
end

--- Keeps a script's `coroutine` library from reaching the coroutine of a part, or of loading.
---@param library table
function parts.hide_from(library)
  function library.running()
    local thread = coroutine.running()
    return thread ~= runtime.sliced and thread or nil
  end
  function library.yield(...)
    if not library.running() then
      error("attempt to yield from outside a coroutine", 2)
    end
    return coroutine.yield(...)
  end
end

---@param part heddle.Part
---@param problem string
function parts.set_aside(part, problem)
  part.is_set_aside, runtime.shared.has_output = true, true
  runtime.scheduler.errors = runtime.scheduler.errors + 1
  table.insert(runtime.failed_parts, { name = part.name, why = "failed: " .. problem })
end

---@param part heddle.Part
---@return boolean is_done
local function go_on(part, ...)
  local accounts, may_act = runtime.accounts, runtime.may_act
  local caller = accounts.running
  accounts.running, runtime.may_act = part.account, part.may_act
  local is_done, ok, problem = parts.take_turn(part.thread, part.account, ...)
  accounts.running, runtime.may_act = caller, may_act
  part.thread = not is_done and part.thread or nil
  if not is_done then
    runtime.shared.has_output = true
  elseif not ok then
    parts.set_aside(part, problem)
  end
  return is_done and ok
end

local function protected(work, ...)
  return xpcall(work, hooks.traceback, ...)
end

--- `heddle.part`.
---@param name string
---@param work function
---@return boolean is_done
function parts.run(name, work, ...)
  local part = parts.named(name)
  if part.is_set_aside or part.thread then
    return false
  end
  part.thread, part.may_act = coroutine.create(protected), runtime.may_act
  return go_on(part, work, ...)
end

--- Gives each unfinished part a turn.
function parts.resume()
  for _, part in ipairs(runtime.part_list) do
    if part.thread then
      go_on(part)
    end
  end
end

---@return boolean
function parts.have_work()
  for _, part in ipairs(runtime.part_list) do
    if part.thread then
      return true
    end
  end
  return false
end

return parts

--- Calls the scripts' hooks and combines their answers: all must agree, ranks and scores add,
--- and the smallest share or limit wins. A hook that raises an error abstains.
--- On the hot path, tail calls stand in for short loops, which LuaJIT compiles badly.
local log = require("heddle.util.log")
local native = require("heddle.native")
local runtime = require("heddle.policy.runtime")

local C = native.C

local hooks = {}

local MAX_ERRORS_LOGGED = 100
local LARGEST_TERM = 1e300

--- What a script says is cut to this many bytes.
hooks.MAX_REASON = 4000

--- The error and the script's own frames.
---@param raised any
---@return string
function hooks.traceback(raised)
  local lines = { type(raised) == "string" and raised or "raised a " .. type(raised) }
  for frame in debug.traceback("", 2):gmatch("\n(\t[^\n]*)") do
    if not frame:find("^\tlua/heddle/") and not frame:find("^\t%[") then
      lines[#lines + 1] = frame
    end
  end
  return table.concat(lines, "\n"):sub(1, hooks.MAX_REASON)
end

--- Where a script defines a value, as nearly as can be told.
---@param script heddle.Script
---@param value any
---@return string
function hooks.place_of(script, value)
  local info = type(value) == "function" and debug.getinfo(value, "S")
  if info and info.what == "Lua" and not info.short_src:find("^lua/heddle") then
    return ("%s:%d"):format(info.source:sub(2), info.linedefined)
  end
  return script.file
end

--- A stopwatch for each hook.
---@param policy heddle.Scheduler
---@return table<string, any>
function hooks.watches_for(policy)
  local watches = {}
  for key, value in pairs(policy) do
    watches[key] = type(value) == "function" and native.new("struct stopwatch") or nil
  end
  return watches
end

--- Each place that fails is logged once.
---@param script heddle.Script
---@param hook string
---@param problem string
function hooks.note_error(script, hook, problem)
  if script.policy[hook] and not problem:find("^[^\n]-:%d+:") then
    problem = ("%s: %s"):format(hooks.place_of(script, script.policy[hook]), problem)
  end
  local place = hook .. (problem:match("^[^\n]-:%d+:") or "")
  script.last_error = ("%s failed: %s"):format(hook, problem)
  script.errors = script.errors + 1
  if not script.logged[place] and #script.logged < MAX_ERRORS_LOGGED and not runtime.silent then
    script.logged[place] = true
    table.insert(script.logged, true)
    log.warn("%s: %s", script.file, script.last_error)
  end
end

--- Returns false if the hook raised an error; otherwise true and its results.
---@param script heddle.Script
---@param hook string
---@return boolean ok
---@return any, any, any
function hooks.call(script, hook, a, b)
  local accounts = runtime.accounts
  local caller = accounts.running
  accounts.running = script.index
  C.stopwatch_start(script.watches[hook])
  local ok, first, second, third = xpcall(script.policy[hook], hooks.traceback, a, b)
  C.stopwatch_stop(script.watches[hook])
  accounts.running = caller
  if script.uses_state then
    runtime.shared.has_output = true
  end
  if not ok then
    hooks.note_error(script, hook, first)
  end
  return ok, first, second, third
end
local call = hooks.call

---@param script heddle.Script
---@param subject heddle.App|{queue: string}
---@return boolean
local function covers(script, subject)
  return not script.covers or script.covers[subject.queue]
end
hooks.covers = covers

--- Counts an objection, and says whether to enforce it.
---@param script heddle.Script
---@param hook string
---@return boolean
function hooks.objects(script, hook)
  if not runtime.quiet then
    script.objections[hook] = (script.objections[hook] or 0) + 1
  end
  return not script.observing
end

--- One script's verdict on something that concerns `app`.
---@param script heddle.Script
---@param hook string
---@param app heddle.App
---@return any verdict # false refuses.
---@return string? reason
---@return any detail
function hooks.verdict(script, hook, app, a, b)
  if not covers(script, app) then
    return true
  end
  local ok, verdict, reason, detail = call(script, hook, a, b)
  if not ok then
    verdict, reason = script.policy.on_error ~= "refuse", script.last_error
  end
  if verdict == false or (verdict == nil and reason ~= nil) then
    return not hooks.objects(script, hook), reason, detail
  end
  return verdict or true
end
local verdict_of = hooks.verdict

--- Returns the first script that objects, and its reason.
---@param hook "allow"|"accepts"
---@param app heddle.App
---@param index? integer # Of the script to start from.
---@return heddle.Script?
---@return string?
function hooks.objector(hook, app, a, b, index)
  local script = runtime.by_hook[hook][index or 1]
  if not script then
    return nil
  end
  local verdict, reason = verdict_of(script, hook, app, a, b)
  if not verdict then
    return script, reason
  end
  return hooks.objector(hook, app, a, b, (index or 1) + 1)
end

--- Opposite infinities would add up to no number.
---@param term number
---@return number
local function bounded(term)
  return math.min(math.max(term, -LARGEST_TERM), LARGEST_TERM)
end

--- Returns `value` if it is a number, and otherwise nil.
---@param script heddle.Script
---@param hook string
---@param value any
---@return number?
local function as_number(script, hook, value)
  if type(value) == "number" and value == value then
    return value
  elseif value ~= nil then
    local returned = type(value) == "number" and "NaN" or "a " .. type(value)
    hooks.note_error(script, hook, ("it returned %s, not a number"):format(returned))
  end
end

--- What one script adds to a sum.
---@param script heddle.Script
---@param hook string
---@return number
function hooks.term(script, hook, a, b)
  local ok, answer = call(script, hook, a, b)
  local term = ok and as_number(script, hook, answer) or 0
  return term ~= 0 and hooks.objects(script, hook) and bounded(term) or 0
end

--- The sum of what the scripts say that cover the subject's queue.
---@param hook string
---@param subject heddle.App|{queue: string}
---@return number
function hooks.sum(hook, subject, a, b)
  local sum = 0
  for _, script in ipairs(runtime.by_hook[hook]) do
    sum = sum + (covers(script, subject) and hooks.term(script, hook, a, b) or 0)
  end
  return sum
end

--- How much rather than others the scripts would lose this container; false if one will not have it.
---@param container heddle.Container
---@return number|false
function hooks.victim(container)
  local sum, app = 0, container.app
  for _, script in ipairs(runtime.by_hook.victim) do
    local verdict = verdict_of(script, "victim", app, container)
    if not verdict then
      return false
    end
    local term = verdict ~= true and as_number(script, "victim", verdict) or 0
    sum = sum + (script.observing and 0 or bounded(term))
  end
  return sum
end

---@param node heddle.Node
---@return number penalty
---@return number share
---@return string? file # Of the script that set the share.
---@return any reason # That it gave.
function hooks.weigh(node)
  local total, smallest, file, reason = 0, 1, nil, nil
  for _, script in ipairs(runtime.by_hook.weigh) do
    local ok, penalty, share, why = call(script, "weigh", node)
    penalty = ok and as_number(script, "weigh", penalty) or 0
    share = ok and as_number(script, "weigh", share) or 1
    if not ok and script.policy.on_error == "refuse" then
      share = 0
    end
    if (penalty > 0 or share < 1) and hooks.objects(script, "weigh") then
      total = total + math.min(math.max(penalty, 0), 100)
      if share < smallest then
        smallest, file, reason = share, script.file, why
      end
    end
  end
  return total, smallest, file, reason
end

--- The last script to name one decides, so that an operator's overrules the shipped one.
---@param hook "disk"|"device"
---@param container heddle.Container
---@param offer fun(): any[] # Makes the list anew, since a script may have reordered it.
---@param indexes table<any, integer>
---@return integer? index
function hooks.choose(hook, container, offer, indexes)
  local scripts = runtime.by_hook[hook]
  for position = #scripts, 1, -1 do
    local script = scripts[position]
    if covers(script, container.app) then
      local ok, choice = call(script, hook, container, offer())
      if ok and choice ~= nil and not indexes[choice] then
        local complaint = "it must return one of the %ss that it is given"
        hooks.note_error(script, hook, complaint:format(hook))
      elseif ok and choice ~= nil and not script.observing then
        return indexes[choice]
      end
    end
  end
end

---@param standing heddle.Standing
---@param index integer # Of the script to start from.
---@param smallest number
---@param file? string
---@return number, string?
local function smallest_limit(standing, index, smallest, file)
  local script = runtime.by_hook.user_limit[index]
  if not script then
    return smallest, file
  elseif not script.observing and covers(script, standing) then
    local ok, answer = call(script, "user_limit", standing)
    local limit = ok and as_number(script, "user_limit", answer)
    if not ok and script.policy.on_error == "refuse" then
      limit = 0
    end
    if limit and limit < smallest then
      smallest, file = limit, script.file
    end
  end
  return smallest_limit(standing, index + 1, smallest, file)
end

---@param standing heddle.Standing
---@return number limit
---@return string? file # Of the script that set it.
function hooks.user_limit(standing)
  return smallest_limit(standing, 1, math.huge)
end

--- Tells every script of an event, during which they may act.
---@param hook "finished"|"ended"|"tick"
---@param subject any
---@param app? heddle.App
---@param detail? any
function hooks.announce(hook, subject, app, detail)
  runtime.may_act = true
  for _, script in ipairs(runtime.by_hook[hook]) do
    if not app or covers(script, app) then
      call(script, hook, subject, detail)
    end
  end
  runtime.may_act = false
end

--- Asks scripts something without its counting as a decision, and without their being able to act.
---@param question function
---@return any, any
function hooks.quietly(question, ...)
  local quiet, may_act = runtime.quiet, runtime.may_act
  runtime.quiet, runtime.may_act = true, false
  local ok, first, second = pcall(question, ...) -- A script may have passed a handle that is gone.
  runtime.quiet, runtime.may_act = quiet, may_act
  if not ok then
    error(first, 0)
  end
  return first, second
end

return hooks

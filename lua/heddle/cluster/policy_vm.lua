--- The host's hold on one policy VM.
local message = require("heddle.util.message")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")

local C = native.C

---@class heddle.PolicyVm
---@field engine any
---@field shared any # The struct script_policy.
---@field bundle heddle.Bundle
---@field warnings string[]
---@field stopped table<string, boolean> # The queues that were stopped when it was briefed.
local PolicyVm = {}
PolicyVm.__index = PolicyVm

--- Why the VM ended, naming the script that was running; nil while it lives.
---@return string?
function PolicyVm:failure()
  local failure = message.failure(self.shared.sandbox)
  local name = failure and self.bundle.scripts[self.shared.running_script]
  if not failure or not name then
    return failure
  end
  local file = self.bundle.modules[name].file
  return failure:find(":%d+:") and ("%s failed: %s"):format(file, failure) or file .. " " .. failure
end

--- Returns nil if the VM has ended. lua/heddle/policy/questions.lua has the questions.
---@param question string
---@param argument any
---@return any
function PolicyVm:ask(question, argument)
  return message.ask(self.shared.sandbox, question, argument)
end

function PolicyVm:destroy()
  if self.engine.understudy == self.shared.policy then
    C.engine_set_understudy(self.engine, nil)
  end
  C.script_policy_destroy(self.shared)
  self.shared = nil
end

--- Asks a question whose answer may refuse the VM, and disposes of it if so.
---@param question string
---@param argument any
---@return table
function PolicyVm:insist(question, argument)
  local answer = self:ask(question, argument)
  local problem = not answer and self:failure() or answer.refused
  if problem then
    self:destroy()
    refusal.raise("%s", problem)
  end
  return answer
end

--- Builds a VM and runs its scripts. It knows nothing of the cluster yet.
---@param engine any
---@param request {bundle: heddle.Bundle, states: table, disabled: table, silent: boolean, shared: number?}
---@return heddle.PolicyVm
function PolicyVm.load(engine, request)
  local limits = native.new("struct sandbox_limits", request.bundle.limits)
  local shared = native.check(C.script_policy_create(engine, limits, native.err))
  local vm = setmetatable({ engine = engine, shared = shared, bundle = request.bundle }, PolicyVm)
  request.shared = native.address(shared)

  local hooks = vm:insist("load", request).hooks
  local optional = { hooks.allow, hooks.accepts, hooks.weigh, hooks.finished, hooks.disk }
  C.script_policy_enable(shared, native.new("struct optional_hooks", optional))
  return vm
end

--- Ends its briefing.
---@param previous heddle.Queue[] # The queues that it must be a lawful successor to.
function PolicyVm:inherit(previous)
  local answer = self:insist("inherit", previous)
  self.warnings, self.stopped = answer.warnings, answer.stopped
end

return PolicyVm

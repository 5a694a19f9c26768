--- A sandbox with one generation's providers in it, as its owner sees it.
local message = require("heddle.util.message")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")

local C = native.C

---@class heddle.ProviderVm
---@field sandbox any
---@field bundle heddle.Bundle
local ProviderVm = {}
ProviderVm.__index = ProviderVm

--- Raises a refusal that names the file at fault.
---@param bundle heddle.Bundle
---@return heddle.ProviderVm
function ProviderVm.load(bundle)
  local limits = native.new("struct sandbox_limits", bundle.limits)
  local sandbox = native.check(C.sandbox_create("heddle.provider", nil, limits, native.err))
  local vm = setmetatable({ sandbox = sandbox, bundle = bundle }, ProviderVm)
  local ok, problem = refusal.catch(vm.ask, vm, "load", bundle.modules)
  if not ok then
    vm:destroy()
    error(problem)
  end
  return vm
end

--- Refuses a bundle if a provider of the operator's does not load.
---@param bundle heddle.Bundle
function ProviderVm.check(bundle)
  for name, module in pairs(bundle.modules) do
    if name:find("^providers%.") and not module.shipped then
      return ProviderVm.load(bundle):destroy()
    end
  end
end

---@param method string
---@param argument any
---@return any result
---@return string[] warnings
function ProviderVm:ask(method, argument)
  local answer = message.ask(self.sandbox, method, argument)
  if not answer then
    refusal.raise("a provider %s, and was stopped", message.failure(self.sandbox))
  end
  refusal.check(not answer.problem, answer.problem)
  return answer.result, answer.warnings
end

---@return boolean
function ProviderVm:has_ended()
  return message.failure(self.sandbox) ~= nil
end

function ProviderVm:destroy()
  C.sandbox_destroy(self.sandbox)
end

return ProviderVm

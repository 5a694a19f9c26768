--- /healthz says that the loop turns, and /readyz that a submission could be accepted.

local health = {}

--- Anybody may ask, so the details are left to /heddle/v1/info.
---@param manager heddle.Manager
---@return string?
function health.obstacle(manager)
  local policies = manager.scheduler.policies
  return policies:has_failed() and "the policy is being rebuilt"
    or policies.vm.refuses_all and "the scheduler has been stopped"
    or manager.store:failure() and "the store cannot be written"
    or nil
end

---@param path string
---@return boolean
function health.is_check(path)
  return path == "/healthz" or path == "/readyz"
end

---@param manager heddle.Manager
---@param path string
---@return heddle.Page?
function health.page(manager, path)
  if health.is_check(path) then
    local obstacle = path == "/readyz" and health.obstacle(manager)
    return {
      status = obstacle and 503 or 200,
      type = "text/plain",
      body = (obstacle or "ok") .. "\n",
    }
  end
end

return health

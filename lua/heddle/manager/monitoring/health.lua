--- /healthz says that the loop turns, and /readyz that a submission could be accepted.
local server = require("heddle.manager.server")
local store = require("heddle.manager.store")

local health = {}

--- Anybody may ask, so the details are left to /heddle/v1/info.
---@return string?
function health.obstacle()
  return not server.cluster.policies.vm and "no policy is running"
    or store.failure() and "the store cannot be written"
    or nil
end

---@param path string
---@return heddle.Page?
function health.page(path)
  if path == "/healthz" or path == "/readyz" then
    local obstacle = path == "/readyz" and health.obstacle()
    return {
      status = obstacle and 503 or 200,
      type = "text/plain",
      body = (obstacle or "ok") .. "\n",
    }
  end
end

return health

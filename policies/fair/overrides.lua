--- What an operator may change of a queue for a while, without a reload.
local amounts = require("lib.queues.amounts")

local overrides = {}

local BY_PATH = heddle.overrides()

for path, changes in pairs(BY_PATH) do
  for name, value in pairs(changes) do
    local percent, state = tonumber(value), tostring(value):upper()
    if name ~= "maximum" and name ~= "state" then
      error(
        ("%s: '%s' cannot be overridden under the FairScheduler; these can: maximum, state"):format(
          path,
          name
        ),
        0
      )
    elseif name == "maximum" and not (percent and percent >= 0 and percent <= 100) then
      error(
        ("the maximum of %s must be a percentage of the cluster, not '%s'"):format(path, value),
        0
      )
    elseif name == "state" and state ~= "RUNNING" and state ~= "STOPPED" then
      error(("the state of %s must be RUNNING or STOPPED, not '%s'"):format(path, value), 0)
    end
  end
end

---@param queue fair.Queue
function overrides.apply(queue)
  local changes = BY_PATH[queue.path] or {}
  queue.stopped = queue.stopped or tostring(changes.state):upper() == "STOPPED"
  if changes.maximum then
    queue.maximum = { of = amounts.all_at(tonumber(changes.maximum) or 100), is_percent = true }
  end
end

return overrides

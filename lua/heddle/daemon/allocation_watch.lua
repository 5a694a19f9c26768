--- Notices when the FairScheduler's allocation file changes, which YARN reads again unasked.
local allocations = require("heddle.config.allocations")
local C = require("heddle.native").C
local log = require("heddle.util.log")
local refusal = require("heddle.util.refusal")

---@class heddle.AllocationWatch
---@field private scheduler heddle.HostScheduler
---@field private seen? string # What the file looked like a second ago,
---@field private examined? string # and when it was last read.
local AllocationWatch = {}
AllocationWatch.__index = AllocationWatch

---@param scheduler heddle.HostScheduler
---@return heddle.AllocationWatch
function AllocationWatch.new(scheduler)
  return setmetatable({ scheduler = scheduler }, AllocationWatch)
end

--- The active generation's allocation file, whatever the other files say by now.
---@return string?
function AllocationWatch:path()
  local bundle = self.scheduler.policies:current().bundle
  return allocations.path(self.scheduler.config:with_values(bundle.settings, bundle.origins))
end

--- Call it every second. A change counts once the file has stood still, so as not to catch a save half
--- done. The file as a manager first finds it is no change: with HA, it may be stale.
---@return boolean
function AllocationWatch:is_reload_due()
  local policies, before = self.scheduler.policies, self.seen
  local path = self:path()
  local status = path and C.file_status(path)
  self.seen = status and ("%s %s %s"):format(path, status.size, status.changed_ns) or ""
  self.examined = self.examined or self.seen
  if not status or self.seen ~= before or self.seen == self.examined or policies.is_changing then
    return false
  end
  self.examined = self.seen
  local is_read, file = refusal.catch(allocations.parse, path)
  if is_read and file.digest == (policies:current().bundle.allocations or {}).digest then
    return false
  elseif policies.rolled_back then
    log.warn("%s has changed, but a rollback holds until somebody asks for a reload", path)
  end
  return not policies.rolled_back
end

return AllocationWatch

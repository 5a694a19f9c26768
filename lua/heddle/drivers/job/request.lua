--- What `heddle run` asks for, checked and made into a submission.
local launches = require("heddle.drivers.launch_context")
local Record = require("heddle.scheduler.apps.record")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local MAX_TASKS, MAX_KEY, MAX_RETRIES = 100000, 100, 100

---@param request table
local function check(request)
  local retries, max_running = request.retries or 0, request.max_running or request.count
  if request.count < 1 or request.count > MAX_TASKS then
    refusal.raise("a job has from 1 to %d tasks", MAX_TASKS)
  elseif #(request.key or "") > MAX_KEY then
    refusal.raise("a submission's key may have at most %d bytes", MAX_KEY)
  elseif retries < 0 or retries > MAX_RETRIES then
    refusal.raise("retries must be from 0 to %d", MAX_RETRIES)
  elseif max_running < 1 then
    refusal.raise("max-running must be at least 1")
  elseif request.gang and max_running < request.count then
    refusal.raise("a gang of %d could never start with max-running %d", request.count, max_running)
  end
end

--- It has no number yet.
---@param scheduler heddle.HostScheduler
---@param request table # With the parameters of the route `run`.
---@return table # For Apps:submit.
return function(scheduler, request)
  check(request)
  local launch = launches.read(request)
  launch.size = scheduler:amounts(scheduler:normalize(scheduler:vector(request.resources)))
  return {
    key = request.key,
    name = request.name or text.last_part(request.argv[1], "/"):sub(1, 100),
    type = "HEDDLE",
    tags = request.tags,
    params = request.params and next(request.params) and request.params or nil,
    queue = request.reservation
        and scheduler.policies.bookings:queue_of(request.reservation, request.queue)
      or request.queue,
    gang = request.gang or nil,
    fails_together = request.gang and not request.keep_going or nil,
    label = scheduler.labels:check(request.label),
    priority = request.priority,
    time_limit = request.time_limit,
    retries = request.retries ~= 0 and request.retries or nil,
    max_running = request.max_running,
    master_kind = Record.MASTER_IN_MANAGER,
    task_count = request.count,
    launch = launch,
  }
end

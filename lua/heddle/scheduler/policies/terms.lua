--- Holds applications to what their queues allow. The engine checks each ask against its copy.
local ffi = require("ffi")
local native = require("heddle.native")

local C = native.C

local terms = {}

--- Asking for a queue's terms counts as many applications.
local APPS_PER_SLICE, APPS_PER_QUEUE = 2000, 20

---@param engine any
---@param app any
---@param given? heddle.Terms
function terms.impose(engine, app, given)
  if not given then
    return C.engine_set_terms(engine, app, nil)
  end
  local labels = given.labels and ("," .. table.concat(given.labels, ",") .. ",")
  local fields = {
    label = native.cast("char *", given.label or ""),
    labels = native.cast("char *", labels),
    largest = { of = given.sizes },
  }
  C.engine_set_terms(engine, app, native.new("struct terms", fields))
end

--- A manager restores asks before it has a policy, and so without their queues' default labels.
---@param engine any
---@param app any
---@param label string
local function label_asks(engine, app, label)
  native.each_ask(app, function(ask)
    if ask.usage.partition.number == 0 and ask.count > 0 then
      local request = native.new("struct request", {
        key = ask.key,
        place = "*",
        label = label,
        size = ask.shape.size,
        count = ask.count,
        relax = ask.relax,
        master = ask.master,
        gang = ask.gang,
      })
      native.check(C.engine_request(engine, app, request, native.err))
    end
  end)
end

--- For a policy that has just taken over. It stops early if that fails.
---@param engine any
---@param vm heddle.PolicyVm
---@param breathe fun()
---@param is_first boolean # No policy came before it.
function terms.impose_on_all(engine, vm, breathe, is_first)
  local by_queue, work = {}, 0
  for slot = 0, engine.app_pool.slots - 1 do
    local app = native.cast("struct app *", C.pool_at(engine.app_pool, slot))
    local queue = app ~= nil and app.accepted and ffi.string(app.queue)
    if queue and not by_queue[queue] then
      by_queue[queue], work = vm:ask("terms", queue), work + APPS_PER_QUEUE
      if not by_queue[queue] then
        return
      end
    end
    local given = queue and by_queue[queue].terms or nil
    if queue then
      terms.impose(engine, app, given)
    end
    if is_first and given and given.label then
      label_asks(engine, app, given.label)
    end
    work = work + 1
    if work >= APPS_PER_SLICE then
      work = 0
      breathe()
    end
  end
end

--- How long an application may run, in seconds: what it asks for, within its queue's maximum, or else
--- its queue's default.
---@param asked? number
---@param given? heddle.QueueTerms
---@return number?
function terms.lifetime(asked, given)
  given = given or {}
  local seconds = asked and asked > 0 and asked or given.lifetime or math.huge
  seconds = math.min(seconds, given.max_lifetime or math.huge)
  return seconds < math.huge and seconds or nil
end

return terms

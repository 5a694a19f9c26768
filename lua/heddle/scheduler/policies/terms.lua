--- Holds applications to what their queues allow. The engine checks each ask against its copy.
local ffi = require("ffi")
local native = require("heddle.native")

local C = native.C

--- Asking for a queue's terms counts as many applications.
local APPS_PER_SLICE, APPS_PER_QUEUE = 2000, 20

--- A manager restores asks before it has a policy, and so without their queues' default labels.
---@param writer heddle.EngineWriter
---@param app any
---@param label string
local function label_asks(writer, app, label)
  native.each_ask(app, function(ask)
    if ask.usage.partition.number == 0 and ask.count > 0 then
      local row = { priority = ask.key.priority, id = ask.key.request_id, label = label }
      row.size, row.count = ask.shape.size, ask.count
      row.relax, row.master, row.gang = ask.relax, ask.master, ask.gang
      writer:request(app, row, true)
    end
  end)
end

--- For a policy that has just taken over. It stops early if that fails.
---@param writer heddle.EngineWriter
---@param vm heddle.PolicyVm
---@param pause fun()
---@param is_first boolean # No policy came before it.
return function(writer, vm, pause, is_first)
  local by_queue, work = {}, 0
  for slot = 0, writer.engine.app_pool.slots - 1 do
    local app = native.cast("struct app *", C.pool_at(writer.engine.app_pool, slot))
    local queue = app ~= nil and app.accepted and ffi.string(app.queue)
    if queue and not by_queue[queue] then
      by_queue[queue], work = vm:ask("terms", queue), work + APPS_PER_QUEUE
      if not by_queue[queue] then
        return
      end
    end
    local given = queue and by_queue[queue].terms or nil
    if queue then
      writer:set_terms(app, given)
    end
    if is_first and given and given.label then
      label_asks(writer, app, given.label)
    end
    work = work + 1
    if work >= APPS_PER_SLICE then
      work = 0
      pause()
    end
  end
end

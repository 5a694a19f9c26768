--- GPUs, as fields of nodes and containers. core/engine/devices.c gives them out.
local C = require("heddle.native").C

local devices = {}

---@param mask number
---@return integer[] # Of the bits that are set.
function devices.indexes(mask)
  local indexes = {}
  for index = 0, mask ~= 0 and C.MAX_DEVICES - 1 or -1 do
    indexes[#indexes + 1] = bit.band(bit.rshift(mask, index), 1) == 1 and index or nil
  end
  return indexes
end

---@param facts heddle.Facts
function devices.define(facts)
  function facts.node.fields.devices(node)
    return devices.indexes(node.devices ~= nil and node.devices.present or 0)
  end
  function facts.node.fields.idle_devices(node)
    return devices.indexes(C.engine_idle_devices(node))
  end
  function facts.container.fields.devices(container)
    return devices.indexes(C.engine_devices_of(container))
  end
end

return devices

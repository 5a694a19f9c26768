--- Offers scripts the disks that a container could have. The tables are reused, since this happens
--- at every placement on an agent.
local C = require("heddle.native").C
local hooks = require("heddle.policy.hooks")
local readings = require("heddle.facts.readings")
local runtime = require("heddle.policy.runtime")

local ANY = -1

---@type any
local in_hand
local offered, described, indexes = {}, {}, {}
for index = 0, C.MAX_DISKS - 1 do
  described[index] = {}
  indexes[described[index]] = index
end

---@return heddle.Disk[]
local function offer()
  local disks, count = in_hand.node.disks, 0
  for index = 0, in_hand.node.disk_count - 1 do
    if disks[index].state == C.DISK_GOOD and bit.band(bit.rshift(in_hand.disks, index), 1) == 0 then
      count = count + 1
      offered[count] = readings.describe_disk(disks[index], described[index])
    end
  end
  for position = #offered, count + 1, -1 do
    offered[position] = nil
  end
  return offered
end

---@param container any
---@return integer # The index of a disk of its node.
return function(container)
  in_hand = container
  return hooks.choose("disk", runtime.facts.container.wrap(container), offer, indexes) or ANY
end

--- maxAMShare: an application stays inactive, and gets nothing, until its ApplicationMaster (master)
--- fits within that part of its queue's instantaneous fair share. They start in order of arrival.
local amounts = require("lib.queues.amounts")
local order = require("fair.order")
local settings = require("shipped.settings")
local shares = require("fair.shares")

---@class fair.Masters
---@field used heddle.Resources
---@field held integer # How many applications the limit holds.
---@field line? heddle.Line # Of those.
---@field unsettled? boolean

local masters = {}

local EXACT = settings.flag("heddle.yarn-exact")
local ANY, UNLIMITED = -1, -1
local MEMORY = { "memory" }

---@param share fair.Share
function masters.set_up(share)
  if not share.parent then
    share.partition.unsettled = {}
  elseif not share.children then
    share.masters = { used = amounts.zero(), held = 0 }
  end
end

--- A queue that has no fair share goes by what is free.
---@param leaf fair.Share
---@param resource string
---@return number
function masters.limit(leaf, resource)
  local whole, partition = shares.of(leaf, resource, "instantaneous"), leaf.partition
  if whole == 0 then
    whole =
      math.min(partition.total[resource] - partition.root.used[resource], leaf.maximum[resource])
  end
  return math.ceil(math.max(whole * leaf.queue.master_share, 0) - 1e-6)
end

--- The resource in which the entry's master would exceed the limit. In YARN a small queue can start
--- no master at all; here the first one starts, unless the share is 0.
---@param entry fair.Entry
---@return string?
function masters.excess(entry)
  local leaf, used = entry.share, entry.share.masters.used
  if used.memory == 0 and leaf.queue.master_share > 0 and not EXACT then
    return nil
  end
  for _, resource in ipairs(leaf.queue.policy == "drf" and amounts.counted or MEMORY) do
    local more = entry.master[resource]
    if more > 0 and used[resource] + more > masters.limit(leaf, resource) then
      return resource
    end
  end
end

---@param leaf fair.Share
function masters.unsettle(leaf)
  if leaf.masters.held > 0 and not leaf.masters.unsettled then
    leaf.masters.unsettled = true
    table.insert(leaf.partition.unsettled, leaf)
  end
end

---@param entry fair.Entry
---@param sign integer
local function count_held(entry, sign)
  local own = entry.share.masters
  own.held, own.line = own.held + sign, own.line or heddle.line()
  own.line:put(entry, sign > 0 and ANY or 0, entry.number)
  entry.active = sign < 0
end

--- An application that runs already, as after a reload, is only counted.
---@param entry fair.Entry # Its first.
function masters.join(entry)
  local app, leaf = entry.app, entry.share
  entry.master = not app.unmanaged and app.master or nil
  if entry.master and (app.containers > 0 or leaf.queue.master_share == UNLIMITED) then
    amounts.add(leaf.masters.used, entry.master, 1)
  elseif entry.master then
    count_held(entry, 1)
    masters.unsettle(leaf)
  end
end

---@param entry fair.Entry # Its first.
function masters.leave(entry)
  if entry.master and entry.active then
    amounts.add(entry.share.masters.used, entry.master, -1)
  elseif entry.master then
    count_held(entry, -1)
  end
  masters.unsettle(entry.share)
end

--- Activates what it can. It is put off until somebody asks who is next, so that after a reload
--- the applications that run are counted first.
---@param partition fair.Partition
function masters.settle(partition)
  while partition.unsettled[1] do
    local own = table.remove(partition.unsettled).masters
    local entry = own.line:first()
    own.unsettled = false
    while entry and not masters.excess(entry) do
      count_held(entry, -1)
      amounts.add(own.used, entry.master, 1)
      order.line_up(entry)
      entry = own.line:first()
    end
  end
end

return masters

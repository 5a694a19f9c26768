--- How much memory applications and queues still want. Only minima and size-based weights depend on
--- it, so it is kept only where there are such. A scheduler is not told when an ask merely grows, so
--- those that wait are also read again in turns.
local order = require("fair.order")
local settings = require("shipped.settings")

local demand = {}

local BY_SIZE = settings.flag("yarn.scheduler.fair.sizebasedweight")

--- Of a leaf's entries, in one tick.
local MOST_READ = 200

---@param share fair.Share
function demand.set_up(share)
  local is_beneath_minimum = share.parent ~= nil and share.parent.tracks_demand
  share.tracks_demand, share.wanted = BY_SIZE or is_beneath_minimum or share.queue.minimum ~= nil, 0
end

---@param share? fair.Share
---@param change number
local function add_to_path(share, change)
  if share and share.tracks_demand then
    share.wanted = share.wanted + change
    return add_to_path(share.parent, change)
  end
end

---@param entry fair.Entry
---@param wanted number
local function set(entry, wanted)
  add_to_path(entry.share, wanted - entry.wanted)
  entry.wanted = wanted
end

---@param entry fair.Entry
function demand.read(entry)
  local wanted, label = 0, entry.share.label
  if entry.pending then
    for _, ask in ipairs(entry.app.asks) do
      wanted = wanted + (ask.label == label and ask.memory * ask.count or 0)
    end
  end
  set(entry, wanted)
end

---@param entry fair.Entry
---@param memory number # That it has been given.
function demand.note_grant(entry, memory)
  set(entry, math.max(entry.wanted - memory, 0))
end

---@param leaf fair.Share
local function read_some(leaf)
  local count = math.min(#leaf.entries, MOST_READ)
  for _ = 1, count do
    leaf.cursor = (leaf.cursor or 0) % #leaf.entries + 1
    local entry = leaf.entries[leaf.cursor]
    if entry.pending then
      demand.read(entry)
      order.line_up(entry)
    end
  end
  heddle.yield(3 * count)
end

--- For `tick`, within `heddle.part`.
---@param model fair.Model
function demand.read_in_turns(model)
  for _, partition in ipairs(model.partitions) do
    for _, leaf in ipairs(partition.leaves) do
      if leaf.tracks_demand and leaf.waiting > 0 then
        read_some(leaf)
      end
    end
  end
end

return demand

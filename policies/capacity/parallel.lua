--- max-parallel-apps: the keys for lib/queues/running.lua, and what follows once it lets an
--- application run. Most clusters set none of them, and are spared its books.
local Running = require("lib.queues.running")
local masters = require("capacity.masters")
local order = require("capacity.order")

local parallel = {}

---@param first capacity.Entry
local function start(first)
  ---@type capacity.Entry?
  local entry = first
  while entry do
    entry.active = true
    if entry == first then
      masters.join(first)
    end
    order.line_up(entry)
    entry = entry.sibling
  end
end

--- Returns nil if nothing is limited.
---@param source capacity.Source
---@param model queues.Model
---@return queues.Running?
function parallel.read(source, model)
  local is_used, by_user = false, {}
  for _, key in ipairs(source.keys) do
    local most = key:find("max%-parallel%-apps$") and source:limit(key)
    local user = most and key:match("^user%.(.+)%.max%-parallel%-apps$")
    is_used = is_used or (most or math.huge) < math.huge
    if user then
      by_user[user] = most
    end
  end
  local default = source:limit("user.max-parallel-apps")
  return is_used
      and Running.new(model, start, function(user)
        return by_user[user] or default
      end)
    or nil
end

return parallel

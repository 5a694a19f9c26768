--- heddle.line: core/base/line.h for scripts. Its memory is the VM's own, and is held in upvalues,
--- where no script can reach it.
local ffi = require("ffi")
local native = require("heddle.native")

local C = native.C
local Line, Waiter = ffi.typeof("struct line"), ffi.typeof("struct waiter")
local ANY_ROOM = -1

---@return heddle.Line
return function()
  local line = native.new(Line)
  local waiter_of, item_by_id = {}, {}
  local spare, made = {}, 0

  local function enter(item)
    local waiter = table.remove(spare)
    if not waiter then
      made = made + 1
      waiter = native.new(Waiter)
      waiter.link.id = made
    end
    waiter_of[item], item_by_id[waiter.link.id] = waiter, item
    return waiter
  end

  local function put(_, item, needs, key, tie)
    local waiter = waiter_of[item]
    needs = bit.tobit(needs)
    if needs ~= 0 then
      C.line_put(line, waiter or enter(item), needs, key, tie or 0)
    elseif waiter then
      C.line_put(line, waiter, 0, 0, 0)
      waiter_of[item], item_by_id[waiter.link.id] = nil, false
      spare[#spare + 1] = waiter
    end
  end

  local function first(_, room)
    local waiter = C.line_first(line, room or ANY_ROOM)
    if waiter ~= nil then
      return item_by_id[waiter.link.id]
    end
  end

  local function needs()
    return line.needs
  end

  return { put = put, first = first, needs = needs }
end

--- heddle.line: core/base/line.h for scripts. Its memory is the VM's own. A script gets a C value
--- with no fields, so that it can reach none of the pointers inside.
local ffi = require("ffi")
local native = require("heddle.native")

local C, cast = native.C, native.cast
local ANY_FIT = -1
local LINE_SIZE = assert(ffi.sizeof("struct line"))

local Waiter, LinePointer = ffi.typeof("struct waiter"), ffi.typeof("struct line *")
local Line = ffi.typeof(("struct { %s }"):format(("int :32;"):rep(LINE_SIZE / 4)))
assert(ffi.sizeof(Line) == LINE_SIZE)

--- Each line's waiters, by item.
local waiters_of = setmetatable({}, { __mode = "k" })

--- The items that are in some line, by their waiters' ids.
local items = setmetatable({}, { __mode = "v" })

local spare, spares, made = {}, 0, 0

---@param item any
---@return any
local function take_waiter(item)
  local waiter = spare[spares]
  if spares > 0 then
    spares = spares - 1
  else
    made = made + 1
    waiter = native.new(Waiter)
    waiter.link.id = made
  end
  items[waiter.link.id] = item
  return waiter
end

local methods = {}

---@param line any
---@return any
local function inside(line)
  if not ffi.istype(Line, line) then
    error("call it as line:method()", 3)
  end
  return cast(LinePointer, line)
end

function methods.put(line, item, needs, key, tie)
  local c_line, waiters = inside(line), waiters_of[line]
  local waiter = waiters[item]
  if bit.tobit(needs) ~= 0 then
    if not waiter then
      waiter = take_waiter(item)
      waiters[item] = waiter
    end
    C.line_put(c_line, waiter, bit.tobit(needs), key, tie or 0)
  elseif waiter then
    C.line_put(c_line, waiter, 0, 0, 0)
    waiters[item], items[waiter.link.id] = nil, false
    spares = spares + 1
    spare[spares] = waiter
  end
end

function methods.first(line, fit_mask)
  local waiter = C.line_first(inside(line), fit_mask or ANY_FIT)
  if waiter ~= nil then
    return items[waiter.link.id]
  end
end

function methods.needs(line)
  return inside(line).needs
end

ffi.metatype(Line, { __index = methods })

---@return heddle.Line
return function()
  local line = native.new(Line)
  ffi.fill(line, LINE_SIZE) -- Compiled code zeroes only fields that have names.
  waiters_of[line] = {}
  return line
end

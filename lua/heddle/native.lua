--- The C side, as trusted Lua sees it. core/exports.h says what is there.
local ffi = require("ffi")
local refusal = require("heddle.util.refusal")

ffi.cdef(require("heddle.declarations"))

local native = {}

---@type any
native.C = ffi.C

--- Makes a C value. Its fields are checked when they are used, not by the type checker.
---@type fun(ctype: string|ffi.ctype*, ...): any
native.new = ffi.new

---@type fun(ctype: string|ffi.ctype*, value: any): any
native.cast = ffi.cast

--- For the `err` argument of any call.
native.err = native.new("struct error")

--- What the last call that failed put in `native.err`.
---@return string
function native.failure()
  return ffi.string(native.err.text)
end

--- Returns a call's result, or raises its failure if that is NULL or -1.
---@param result any
---@param kind? string # Of the refusal.
---@return any
function native.check(result, kind)
  if result == nil or (type(result) == "number" and result < 0) then
    refusal.raise_as(kind or "invalid", "%s", native.failure())
  end
  return result
end

--- Copies a string that C allocated, and frees it.
---@param text any
---@param size? integer
---@return string
function native.take(text, size)
  local copy = size and ffi.string(text, size) or ffi.string(text)
  native.C.free(text)
  return copy
end

--- Calls `visit` with each member of a uthash table, in the order of their arrival.
---@param first any
---@param visit fun(member: any)
function native.each(first, visit)
  local member, pointer_type = first, ffi.typeof(first)
  while member ~= nil do
    visit(member)
    member = ffi.cast(pointer_type, member.hh.next) --[[@as any]]
  end
end

--- Oldest first. `visit` may remove the ask that it is given, and no other.
---@param app any
---@param visit fun(ask: any)
function native.each_ask(app, visit)
  local ask = app.asks
  while ask ~= nil do
    local newer = ask.newer
    visit(ask)
    ask = newer
  end
end

--- The files that the build put into the executable from one folder, by their paths within it.
---@param folder string
---@return table<string, string>
function native.embedded(folder)
  local file, found = native.cast("const struct embedded_file *", native.C.embedded_files), {}
  while file.path ~= nil do
    local path = ffi.string(file.path):match("^" .. folder .. "/(.*)")
    if path then
      found[path] = ffi.string(file.text, file.size)
    end
    file = file + 1
  end
  return found
end

--- An address as a number, which can cross into another VM.
---@param pointer any
---@return number
function native.address(pointer)
  return tonumber(ffi.cast("uintptr_t", pointer)) --[[@as number]]
end

return native

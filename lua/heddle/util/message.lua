--- Plain data on its way between VMs. The asking side names a method of the serving side.
local buffer = require("string.buffer")
local ffi = require("ffi")
local native = require("heddle.native")

local message = {}

local reply_size = native.new("size_t[1]")

--- Returns nil if the sandbox has ended; every method answers something else.
---@param sandbox ffi.cdata*
---@param method string
---@param argument any
---@return any
function message.ask(sandbox, method, argument)
  local bytes = buffer.encode({ method, argument })
  local reply = native.C.sandbox_ask(sandbox, bytes, #bytes, reply_size)
  if reply ~= nil then
    return buffer.decode(ffi.string(reply, reply_size[0]))
  end
end

--- Why a sandbox ended, or nil while it lives.
---@param sandbox ffi.cdata*
---@return string?
function message.failure(sandbox)
  local failure = native.C.sandbox_failure(sandbox)
  return failure ~= nil and ffi.string(failure) or nil
end

--- Makes the `serve` function of a sandbox's module.
---@param methods table<string, fun(argument: any): any>
---@return fun(address: number, size: integer): string
function message.server(methods)
  return function(address, size)
    local request = buffer.decode(ffi.string(native.cast("const char *", address), size))
    return buffer.encode(methods[request[1]](request[2]))
  end
end

return message

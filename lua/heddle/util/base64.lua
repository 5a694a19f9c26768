--- Bytes inside JSON.
local ffi = require("ffi")
local native = require("heddle.native")

local base64 = {}

---@param bytes string
---@return string
function base64.encode(bytes)
  local text = native.new("char[?]", 4 * math.ceil(#bytes / 3) + 1)
  return ffi.string(text, native.C.EVP_EncodeBlock(text, bytes, #bytes))
end

--- Returns nil if it is malformed.
---@param text string
---@return string?
function base64.decode(text)
  local bytes, padding = native.new("char[?]", #text + 1), #text:sub(-2):match("=*$")
  local size = native.C.EVP_DecodeBlock(bytes, text, #text) - padding
  return size >= 0 and ffi.string(bytes, size) or nil
end

--- As WebHDFS has tokens.
---@param bytes string
---@return string
function base64.for_url(bytes)
  return native.take(native.C.writable_for_url(native.new("struct writable", { bytes, #bytes })))
end

---@param text string
---@return string?
function base64.from_url(text)
  return base64.decode(text:gsub("[-_]", { ["-"] = "+", _ = "/" }) .. ("="):rep(-#text % 4))
end

return base64

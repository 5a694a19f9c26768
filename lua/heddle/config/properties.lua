--- Java's files of properties.
local properties = {}

local ESCAPES = { t = "\t", n = "\n", r = "\r", f = "\f" }

---@param code integer
---@return string
local function utf8_of(code)
  if code < 0x80 then
    return string.char(code)
  elseif code < 0x800 then
    return string.char(0xC0 + math.floor(code / 64), 0x80 + code % 64)
  end
  return string.char(
    0xE0 + math.floor(code / 4096),
    0x80 + math.floor(code / 64) % 64,
    0x80 + code % 64
  )
end

---@param escaped string
---@return string
local function unescape(escaped)
  return (
    escaped:gsub("\\(.)(%x?%x?%x?%x?)", function(letter, digits)
      return letter == "u" and #digits == 4 and utf8_of(tonumber(digits, 16))
        or (ESCAPES[letter] or letter) .. digits
    end)
  )
end

---@param source string
---@return table<string, string>
function properties.read(source)
  local settings, pending = {}, ""
  for line in (source:gsub("\r\n?", "\n") .. "\n\n"):gmatch("[ \t]*([^\n]*)\n") do
    local is_comment = pending == "" and line:find("^[#!]")
    if not is_comment and #line:reverse():match("^\\*") % 2 == 1 then
      pending = pending .. line:sub(1, -2)
    elseif not is_comment and pending .. line ~= "" then
      local whole = pending .. line
      local key_length = #whole:gsub("\\.", "__"):match("^[^=:%s]*")
      settings[unescape(whole:sub(1, key_length))] =
        unescape(whole:sub(key_length + 1):match("^%s*[=:]?%s*(.*)$"))
      pending = ""
    end
  end
  return settings
end

return properties

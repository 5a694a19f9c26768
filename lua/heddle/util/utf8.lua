--- Users' text, for places that take only UTF-8. File names and commands are any bytes.
local utf8 = {}

local REPLACEMENT = "\239\191\189"

--- By its first byte, the pattern of a character. The limits of the second byte rule out overlong
--- forms, surrogates, and what lies beyond U+10FFFF.
local CHARACTERS = {}
for _, form in ipairs({
  { 0xC2, 0xDF, "^.[\128-\191]" },
  { 0xE0, 0xE0, "^.[\160-\191][\128-\191]" },
  { 0xE1, 0xEC, "^.[\128-\191][\128-\191]" },
  { 0xED, 0xED, "^.[\128-\159][\128-\191]" },
  { 0xEE, 0xEF, "^.[\128-\191][\128-\191]" },
  { 0xF0, 0xF0, "^.[\144-\191][\128-\191][\128-\191]" },
  { 0xF1, 0xF3, "^.[\128-\191][\128-\191][\128-\191]" },
  { 0xF4, 0xF4, "^.[\128-\143][\128-\191][\128-\191]" },
}) do
  for first = form[1], form[2] do
    CHARACTERS[first] = form[3]
  end
end

--- Unlike a pattern, this loop is compiled.
---@param value string
---@return boolean
local function is_ascii(value)
  for position = 1, #value do
    if value:byte(position) > 127 then
      return false
    end
  end
  return true
end

---@param bytes string # At most one character, at their start.
---@return string
local function repair_part(bytes)
  local pattern = CHARACTERS[bytes:byte()]
  local character = pattern and bytes:match(pattern) or ""
  return character .. REPLACEMENT:rep(#bytes - #character)
end

--- Puts U+FFFD in place of each byte that is no part of a character.
---@param value string
---@return string
function utf8.repair(value)
  if is_ascii(value) then
    return value
  end
  return (value:gsub("[\128-\255][\128-\191]*", repair_part))
end

--- By their bytes up to the last, the characters that control a terminal, end a line or reverse text.
local CONTROLS, ESCAPES = { "\194", "\226\128", "\226\129" }, {}
for index, range in ipairs({ { 0x80, 0x9F }, { 0x2028, 0x202E }, { 0x2066, 0x2069 } }) do
  for code = range[1], range[2] do
    ESCAPES[CONTROLS[index] .. string.char(0x80 + code % 64)] = ("\\u%04x"):format(code)
  end
end

--- Writes the control characters beyond ASCII as JSON's escapes.
---@param value string # UTF-8.
---@return string
function utf8.escape_controls(value)
  for _, start in ipairs(CONTROLS) do
    if value:find(start, 1, true) then
      value = value:gsub(start .. ".", ESCAPES)
    end
  end
  return value
end

return utf8

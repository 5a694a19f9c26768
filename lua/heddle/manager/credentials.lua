--- Hadoop's file of credentials, in which a master finds its token: "HDTS", a version, a count of
--- tokens, the tokens, and then secret keys. Numbers are Hadoop's variable-length integers.
local refusal = require("heddle.util.refusal")

local credentials = {}

local HEADER = "HDTS\0"
local EMPTY = HEADER .. "\0\0"

--- A first byte above this says how many bytes follow: one fewer for each step up to 143.
local ONE_BYTE_LIMIT, LENGTH_BASE = 127, 144

--- In bytes: the lengths of its name and of its four fields.
local SMALLEST_TOKEN = 5

---@param number integer # Not negative.
---@return string
local function encode_number(number)
  if number <= ONE_BYTE_LIMIT then
    return string.char(number)
  end
  local bytes = ""
  while number > 0 do
    bytes, number = string.char(number % 256) .. bytes, math.floor(number / 256)
  end
  return string.char(LENGTH_BASE - #bytes) .. bytes
end

--- Returns how many tokens a file has, and all that follows that number.
---@param file string
---@return integer
---@return string
local function split(file)
  local first = file:sub(1, #HEADER) == HEADER and file:byte(#HEADER + 1) or 255
  local length = first <= ONE_BYTE_LIMIT and 0 or LENGTH_BASE - first
  if length < 0 or length > 4 or #file < #HEADER + 2 + length then
    refusal.raise("the master's credentials are not in Hadoop's Writable format")
  end
  local count = length == 0 and first or 0
  for index = 1, length do
    count = count * 256 + file:byte(#HEADER + 1 + index)
  end
  local rest = file:sub(#HEADER + 2 + length)
  if #rest < count * SMALLEST_TOKEN then
    refusal.raise("the master's credentials are too short for the %d tokens they claim", count)
  end
  return count, rest
end

---@param file? string
function credentials.check(file)
  split(file ~= "" and file or EMPTY)
end

---@param file? string
---@param token table
---@return string
function credentials.add(file, token)
  local count, rest = split(file ~= "" and file or EMPTY)
  local parts = { HEADER, encode_number(count + 1) }
  -- It goes under its kind: its service is blank, and could collide with another token's.
  for _, field in ipairs({ token.kind, token.identifier, token.password, token.kind, token.service }) do
    table.insert(parts, encode_number(#field) .. field)
  end
  return table.concat(parts) .. rest
end

--- A file with no tokens and one secret key, whose bytes are then the last in it.
---@param name string
---@param secret string
---@return string
function credentials.with_secret(name, secret)
  return HEADER .. "\0\1" .. encode_number(#name) .. name .. encode_number(#secret) .. secret
end

return credentials

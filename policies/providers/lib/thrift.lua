--- As much of Thrift's framed, compact protocol as a health probe needs.
local thrift = {}

local CALL, REPLY = "\130\033", "\130\065"
local STOP, TRUE, FALSE, BYTE, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT =
  0, 1, 2, 3, 6, 7, 8, 9, 10, 11, 12

--- A call that has no arguments, of a method with a short name.
---@param method string # After its service's name and a colon.
---@return string
function thrift.call(method)
  local body = CALL .. "\0" .. string.char(#method) .. method .. string.char(STOP)
  return "\0\0\0" .. string.char(#body) .. body
end

---@alias thrift.Input {bytes: string, at: integer}

---@param input thrift.Input
---@return integer
local function take_byte(input)
  input.at = input.at + 1
  return assert(input.bytes:byte(input.at - 1), "the reply is cut short")
end

---@param input thrift.Input
---@return number
local function take_varint(input)
  local byte = take_byte(input)
  return byte < 128 and byte or byte - 128 + 128 * take_varint(input)
end

local take_value

---@param input thrift.Input
---@return table<integer, any> # By field number.
local function take_struct(input)
  local fields, number, header = {}, 0, take_byte(input)
  while header ~= STOP do
    local kind, step = header % 16, math.floor(header / 16)
    number = step > 0 and number + step or take_varint(input) / 2
    fields[number] = kind == TRUE or (kind ~= FALSE and take_value(input, kind))
    header = take_byte(input)
  end
  return fields
end

--- Returns how many entries it has.
---@param input thrift.Input
---@param kind integer
---@return number
local function skip_collection(input, kind)
  local header = kind == MAP and take_varint(input) or take_byte(input)
  local count = kind == MAP and header
    or header >= 240 and take_varint(input)
    or math.floor(header / 16)
  local kinds = kind == MAP and count > 0 and take_byte(input) or header
  for _ = 1, count do
    if kind == MAP then
      take_value(input, math.floor(kinds / 16))
    end
    take_value(input, kinds % 16)
  end
  return count
end

--- Whole numbers are taken not to be negative. Of a collection there is only its size.
---@param input thrift.Input
---@param kind integer
---@return any
function take_value(input, kind)
  if kind <= BYTE then
    return take_byte(input)
  elseif kind <= I64 then
    return take_varint(input) / 2
  elseif kind == DOUBLE or kind == BINARY then
    local size = kind == DOUBLE and 8 or take_varint(input)
    input.at = input.at + size
    return input.bytes:sub(input.at - size, input.at - 1)
  elseif kind == LIST or kind == SET or kind == MAP then
    return skip_collection(input, kind)
  end
  assert(kind == STRUCT, "the reply is not Thrift's")
  return take_struct(input)
end

--- Field 0 is the method's result, and the others are its exceptions. Returns nil for any other reply.
---@param reply string
---@return table<integer, any>?
function thrift.outcome(reply)
  local input = { bytes = reply, at = 5 + #REPLY }
  if reply:sub(5, input.at - 1) ~= REPLY then
    return nil
  end
  take_varint(input)
  take_value(input, BINARY)
  return take_struct(input)
end

return thrift

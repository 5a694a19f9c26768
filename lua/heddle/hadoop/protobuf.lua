--- Messages as tables, by protobuf-c's descriptors. Enums are their names; 64-bit integers are
--- numbers. core/rpc/proto has the messages, which go here by their C names: "app_report".
local ffi = require("ffi")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local utf8 = require("heddle.util.utf8")

local C, cast = native.C, native.cast

local protobuf = {}

local C_TYPES = {
  [C.PROTOBUF_C_TYPE_INT32] = "int32_t",
  [C.PROTOBUF_C_TYPE_INT64] = "int64_t",
  [C.PROTOBUF_C_TYPE_FLOAT] = "float",
  [C.PROTOBUF_C_TYPE_BOOL] = "int",
  [C.PROTOBUF_C_TYPE_ENUM] = "int",
  [C.PROTOBUF_C_TYPE_STRING] = "const char *",
  [C.PROTOBUF_C_TYPE_BYTES] = "ProtobufCBinaryData",
  [C.PROTOBUF_C_TYPE_MESSAGE] = "ProtobufCMessage *",
}

local Descriptor = ffi.typeof("const ProtobufCMessageDescriptor *")
local EnumDescriptor = ffi.typeof("const ProtobufCEnumDescriptor *")
local Bytes, Message = ffi.typeof("uint8_t *"), ffi.typeof("ProtobufCMessage *")
local Count, Flag, Slot = ffi.typeof("size_t *"), ffi.typeof("int *"), ffi.typeof("void **")

local layouts, descriptors = {}, {}

--- A message type's fields, as Lua tables.
---@param descriptor any
---@return table[]
local function layout_of(descriptor)
  local key = native.address(descriptor)
  if not layouts[key] then
    layouts[key] = {}
    for index = 0, descriptor.n_fields - 1 do
      local field = descriptor.fields[index]
      local c_type = C_TYPES[tonumber(field.type)]
      layouts[key][index + 1] = {
        name = ffi.string(field.name),
        type = tonumber(field.type),
        pointer = ffi.typeof(c_type .. " *"),
        size = ffi.sizeof(c_type),
        repeated = field.label == C.PROTOBUF_C_LABEL_REPEATED,
        offset = field.offset,
        quantifier = field.quantifier_offset > 0 and field.quantifier_offset or nil,
        descriptor = field.descriptor,
      }
    end
  end
  return layouts[key]
end

---@param name string
---@return any
local function descriptor_of(name)
  descriptors[name] = descriptors[name] or C.protobuf_type(name)
  assert(descriptors[name] ~= nil, "no message is called " .. name)
  return descriptors[name]
end

local read_message

---@param field table
---@param value any
---@return any
local function read_value(field, value)
  if field.type == C.PROTOBUF_C_TYPE_MESSAGE then
    return value ~= nil and read_message(value) or nil
  elseif field.type == C.PROTOBUF_C_TYPE_STRING then
    return value ~= nil and ffi.string(value) or nil
  elseif field.type == C.PROTOBUF_C_TYPE_BYTES then
    return ffi.string(value.data, value.len)
  elseif field.type == C.PROTOBUF_C_TYPE_BOOL then
    return value ~= 0
  elseif field.type == C.PROTOBUF_C_TYPE_ENUM then
    local named =
      C.protobuf_c_enum_descriptor_get_value(cast(EnumDescriptor, field.descriptor), value)
    return named ~= nil and ffi.string(named.name) or "UNKNOWN"
  end
  return tonumber(value)
end

---@param message any
---@return table
function read_message(message)
  local base, result = cast(Bytes, message), {}
  for _, field in ipairs(layout_of(message.descriptor)) do
    if field.repeated then
      local array, values = cast(field.pointer, cast(Slot, base + field.offset)[0]), {}
      for index = 1, tonumber(cast(Count, base + field.quantifier)[0]) do
        values[index] = read_value(field, array[index - 1])
      end
      result[field.name] = values
    elseif not field.quantifier or cast(Flag, base + field.quantifier)[0] ~= 0 then
      result[field.name] = read_value(field, cast(field.pointer, base + field.offset)[0])
    end
  end
  return result
end

--- What a message that is being built points to, kept from the garbage collector.
local anchors = {}

---@param size integer
---@return any
local function allocate(size)
  anchors[#anchors + 1] = native.new("uint8_t[?]", size)
  return anchors[#anchors]
end

local build_message

---@param field table
---@param slot any
---@param value any
---@param as_utf8? boolean
local function write_value(field, slot, value, as_utf8)
  if field.type == C.PROTOBUF_C_TYPE_MESSAGE then
    slot[0] = build_message(cast(Descriptor, field.descriptor), value, as_utf8)
  elseif field.type == C.PROTOBUF_C_TYPE_STRING and as_utf8 then
    anchors[#anchors + 1] = utf8.repair(value)
    slot[0] = anchors[#anchors]
  elseif field.type == C.PROTOBUF_C_TYPE_BYTES then
    slot.len, slot.data = #value, cast(Bytes, value)
  elseif field.type == C.PROTOBUF_C_TYPE_ENUM then
    slot[0] = C.protobuf_c_enum_descriptor_get_value_by_name(
      cast(EnumDescriptor, field.descriptor),
      value
    ).value
  else
    slot[0] = value
  end
end

---@param descriptor any
---@param values table
---@param as_utf8? boolean
---@return any
function build_message(descriptor, values, as_utf8)
  local base = allocate(descriptor.sizeof_message)
  C.protobuf_c_message_init(descriptor, base)
  anchors[#anchors + 1] = values
  for _, field in ipairs(layout_of(descriptor)) do
    local value = values[field.name]
    if value ~= nil and field.repeated then
      local array = cast(field.pointer, allocate(#value * field.size))
      for index, element in ipairs(value) do
        write_value(field, array + index - 1, element, as_utf8)
      end
      cast(Slot, base + field.offset)[0] = array
      cast(Count, base + field.quantifier)[0] = #value
    elseif value ~= nil then
      write_value(field, cast(field.pointer, base + field.offset), value, as_utf8)
      if field.quantifier then
        cast(Flag, base + field.quantifier)[0] = 1
      end
    end
  end
  return cast(Message, base)
end

---@param name string
---@param values table
---@param as_utf8? boolean # Repairs strings for clients. A command's bytes have to stay as they are.
---@return string
function protobuf.encode(name, values, as_utf8)
  local message = build_message(descriptor_of(name), values, as_utf8)
  local packed = allocate(C.protobuf_c_message_get_packed_size(message))
  local bytes = ffi.string(packed, C.protobuf_c_message_pack(message, packed))
  anchors = {}
  return bytes
end

---@param name string
---@param bytes string
---@return table
function protobuf.decode(name, bytes)
  local message = cast(Message, C.message_unpack(descriptor_of(name), bytes, #bytes))
  if message == nil then
    refusal.raise("the %s is malformed, or has too many parts", (name:gsub("_", " ")))
  end
  local values = read_message(message)
  C.message_free(message)
  return values
end

--- Decodes, and frees, a message that C has packed.
---@param name string
---@param packed any # A ProtobufCBinaryData.
---@return table
function protobuf.take(name, packed)
  return protobuf.decode(name, native.take(packed.data, packed.len))
end

--- A decoded Resource, as the engine's vector.
---@param resource table
---@param engine any
---@return any
function protobuf.vector(resource, engine)
  local vector = native.new("struct resources")
  local status = C.protobuf_read_resource(
    vector,
    build_message(descriptor_of("resource"), resource),
    engine,
    native.err
  )
  anchors = {}
  if status < 0 then
    refusal.raise_as("InvalidResourceRequestException", "%s", native.failure())
  end
  return vector
end

return protobuf

--- Reads one node's file of aggregated logs, which is a TFile whose keys are containers' ids.
local refusal = require("heddle.util.refusal")

--- The stretches of the file that make up something.
---@alias heddle.Extents {at: number, size: number}[]

---@class heddle.AggregatedLogs
---@field containers table<string, table<string, heddle.Extents>> # By id, and by the name of the log.
---@field private file file*
local AggregatedLogs = {}
AggregatedLogs.__index = AggregatedLogs

local MAGIC = "\209\017\211\104\145\181\215\182\057\223\065\064\146\186\225\080"

--- Where its last index is, its version, and the magic.
local TAIL_SIZE = 8 + 4 + #MAGIC
local BLOCK_SIZE = 1048576

--- By the least first byte that they have: how many more bytes a number takes, and what is added to
--- that byte for the highest.
local NUMBER_FORMS = {
  { least = -32, more = 0, bias = 0 },
  { least = -72, more = 1, bias = 52 },
  { least = -104, more = 2, bias = 88 },
  { least = -120, more = 3, bias = 112 },
}

---@param is_sound any
local function require_sound(is_sound)
  refusal.check(is_sound, "it is damaged, or not a TFile")
end

---@param file file*
---@param size number
---@return string
local function take(file, size)
  require_sound(size >= 0 and size <= BLOCK_SIZE)
  local bytes = size > 0 and file:read(size) or ""
  require_sound(#bytes == size)
  return bytes
end

---@param file file*
---@return integer
local function take_signed_byte(file)
  return (take(file, 1):byte() + 128) % 256 - 128
end

---@param number number # Its highest part.
---@param bytes string
---@return number
local function extend(number, bytes)
  for index = 1, #bytes do
    number = number * 256 + bytes:byte(index)
  end
  return number
end

---@param file file*
---@return number
local function take_number(file)
  local first = take_signed_byte(file)
  for _, form in ipairs(NUMBER_FORMS) do
    if first >= form.least then
      return extend(first + form.bias, take(file, form.more))
    end
  end
  return extend(take_signed_byte(file), take(file, first + 128))
end

---@param file file*
---@return string
local function take_field(file)
  return take(file, take_number(file))
end

---@param file file*
---@return {at: number, size: number}
local function take_region(file)
  local region = { at = take_number(file), size = take_number(file) }
  take_number(file) -- Its size once it is decompressed.
  return region
end

---@param file file*
---@return heddle.Extents
local function find_blocks(file)
  require_sound(file:seek("end", -TAIL_SIZE))
  local tail, index, blocks = take(file, TAIL_SIZE), nil, {}
  require_sound(tail:sub(-#MAGIC) == MAGIC and file:seek("set", extend(0, tail:sub(1, 8))))
  for _ = 1, take_number(file) do
    local name, compression, region = take_field(file), take_field(file), take_region(file)
    refusal.check(compression == "none", "it is compressed; read it with yarn logs")
    index = name == "data:BCFile.index" and region or index
  end
  require_sound(index and file:seek("set", index.at))
  take_field(file)
  for number = 1, take_number(file) do
    blocks[number] = take_region(file)
  end
  return blocks
end

--- A value is in chunks, whose sizes are negative until the last. The last chunk comes first here.
---@param file file*
---@return heddle.Extents
local function skip_value(file)
  local chunks = {}
  repeat
    local size = take_number(file)
    if size ~= 0 then
      table.insert(chunks, { at = file:seek(), size = math.abs(size) })
    end
    file:seek("cur", math.abs(size))
  until size >= 0
  for index = 1, #chunks / 2 do
    chunks[index], chunks[#chunks + 1 - index] = chunks[#chunks + 1 - index], chunks[index]
  end
  return chunks
end

--- Removes the first bytes of a value.
---@param chunks heddle.Extents
---@param size number
---@return heddle.Extents
local function cut(chunks, size)
  local taken = {}
  while size > 0 do
    local chunk = chunks[#chunks]
    require_sound(chunk)
    local part = math.min(size, chunk.size)
    table.insert(taken, { at = chunk.at, size = part })
    chunk.at, chunk.size, size = chunk.at + part, chunk.size - part, size - part
    chunks[#chunks] = chunk.size > 0 and chunk or nil
  end
  return taken
end

---@param extents heddle.Extents
---@param write fun(bytes: string)
function AggregatedLogs:copy(extents, write)
  for _, extent in ipairs(extents) do
    self.file:seek("set", extent.at)
    for done = 0, extent.size - 1, BLOCK_SIZE do
      write(take(self.file, math.min(extent.size - done, BLOCK_SIZE)))
    end
  end
end

--- As Java's writeUTF has it.
---@private
---@param chunks heddle.Extents
---@return string
function AggregatedLogs:cut_text(chunks)
  local function read(size)
    local bytes = ""
    self:copy(cut(chunks, size), function(more)
      bytes = bytes .. more
    end)
    return bytes
  end
  return read(extend(0, read(2)))
end

--- A container's value has each log's name, its size in digits, and its bytes.
---@private
function AggregatedLogs:read_record()
  local key, chunks = take_field(self.file):sub(3), skip_value(self.file)
  local after, logs = self.file:seek(), {}
  while key:find("^container_") and chunks[1] do
    local name, size = self:cut_text(chunks), tonumber(self:cut_text(chunks))
    require_sound(size)
    logs[name] = cut(chunks, size --[[@as number]])
    self.containers[key] = logs
  end
  self.file:seek("set", after)
end

--- Raises a refusal if it cannot be read.
---@param file file* # It has to stay open.
---@return heddle.AggregatedLogs
function AggregatedLogs.read(file)
  local self = setmetatable({ file = file, containers = {} }, AggregatedLogs)
  for _, block in ipairs(find_blocks(file)) do
    require_sound(file:seek("set", block.at))
    while file:seek() < block.at + block.size do
      self:read_record()
    end
  end
  return self
end

return AggregatedLogs

--- The FairScheduler's allocation file: whether it is in use, where it is, and its elements as plain
--- data. What they mean is policies/fair's business.
local ffi = require("ffi")
local files = require("heddle.util.files")
local keys = require("heddle.config.keys")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local secrets = require("heddle.util.secrets")

local C = native.C

---@class heddle.AllocationFile
---@field path string
---@field root heddle.Element
---@field items integer # How many elements and attributes it has.
---@field digest string # Of its elements, wherever they stand.

local allocations = {}

local CLASS, FILE = "yarn.resourcemanager.scheduler.class", "yarn.scheduler.fair.allocation.file"
local MAX_DEPTH = 40

--- Whether the configuration names the FairScheduler. It refuses any class but the two.
---@param config heddle.Config
---@return boolean
function allocations.are_used(config)
  local class = keys.read(config, CLASS)
  local name = class:match("[^.]*$")
  if name ~= "CapacityScheduler" and name ~= "FairScheduler" then
    local complaint = "names %s, but Heddle has only the CapacityScheduler and the FairScheduler"
    config:refuse(CLASS, complaint, class)
  end
  return name == "FairScheduler"
end

--- Returns nil if none is to be read.
---@param config heddle.Config
---@return string?
function allocations.path(config)
  if not allocations.are_used(config) or not (config.directory or config.values[FILE]) then
    return nil
  end
  local path = keys.read(config, FILE)
  if path:find("^%a%w*:/") and not path:find("^file:") then
    config:refuse(FILE, "must name a local file, not %s", path)
  end
  return config:locate(path)
end

---@param item any # The first struct xml_item.
---@param path string
---@return heddle.AllocationFile
local function build_tree(item, path)
  local ancestors, parts, depth = { [0] = {} }, {}, 0
  while item ~= nil do
    local name, content = ffi.string(item.name), item.text ~= nil and ffi.string(item.text) or nil
    if item.is_attribute then
      local element = ancestors[depth]
      element.attributes = element.attributes or {}
      element.attributes[name] = content
    elseif item.depth > MAX_DEPTH then
      refusal.raise("%s:%d: elements may be nested at most %d deep", path, item.line, MAX_DEPTH)
    else
      depth = item.depth
      ancestors[depth] = { name = name, line = item.line, text = content }
      table.insert(ancestors[depth - 1], ancestors[depth])
    end
    parts[#parts + 1] = ("%d %s %s"):format(item.depth, name, content or "")
    item = item.next
  end
  return {
    path = path,
    root = ancestors[1],
    items = #parts,
    digest = secrets.digest(table.concat(parts, "\0")),
  }
end

---@param path string
---@param text? string # In place of the file's.
---@return heddle.AllocationFile
function allocations.parse(path, text)
  local items = native.new("struct xml_item *[1]")
  native.check(C.xml_items_read(path, text, items, native.err))
  local ok, file = refusal.catch(build_tree, items[0], path)
  C.xml_items_free(items[0])
  if not ok then
    error(file)
  end
  return file
end

--- As in YARN there need be no file, but one that the key names has to be there.
---@param config heddle.Config
---@return heddle.AllocationFile?
function allocations.read(config)
  local path = allocations.path(config)
  if path and files.exists(path) then
    return allocations.parse(path)
  elseif path and config.values[FILE] then
    config:refuse(FILE, "names %s, and there is no such file", path)
  elseif path then
    config:warn(FILE, "names %s, and there is no such file: queues are made on demand", path)
  end
end

return allocations

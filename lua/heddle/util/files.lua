--- Files, for trusted code.
local json = require("heddle.util.json")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local C = native.C

local files = {}

local BYTE_ORDER_MARK = "\239\187\191"

---@param path string
---@return boolean
function files.exists(path)
  return C.file_status(path).type ~= C.FILE_ABSENT
end

---@param path string
---@return boolean
function files.is_directory(path)
  return C.file_status(path).type == C.FILE_DIRECTORY
end

--- Reads a text file, without the mark that some editors put at its start.
---@param path string
---@param limit_mb integer
---@return string
function files.read(path, limit_mb)
  local status = C.file_status(path)
  if status.type == C.FILE_ABSENT then
    refusal.raise("%s: there is no such file", path)
  elseif status.type ~= C.FILE_REGULAR then
    refusal.raise("%s: not a regular file that can be read", path)
  elseif status.size > limit_mb * 2 ^ 20 then
    refusal.raise("%s: larger than %d MB", path, limit_mb)
  end
  local file = refusal.check(io.open(path, "rb"))
  -- By itself, "*a" doubles its buffer, which LuaJIT refuses at 1 GB.
  local content = (file:read(tonumber(status.size)) or "") .. file:read("*a")
  file:close()
  if content:find("^\255\254") or content:find("^\254\255") then
    refusal.raise("%s:1: the file is in UTF-16; save it as UTF-8", path)
  end
  return (content:gsub("^" .. BYTE_ORDER_MARK, ""))
end

---@param path string
---@param content string
function files.write(path, content)
  local file = refusal.check(io.open(path, "wb"))
  refusal.check(file:write(content))
  refusal.check(file:close())
end

--- A new file is for its owner alone to read.
---@param path string
---@param content string
function files.write_private(path, content)
  local mask = C.umask(tonumber("077", 8))
  local ok, problem = refusal.catch(files.write, path, content)
  C.umask(mask)
  refusal.check(ok, problem)
end

--- The sorted names in a directory. Hidden ones, such as editors' lock files, are left out.
---@param directory string
---@return string[]
function files.list(directory)
  local listing = native.check(C.file_list(directory, native.err))
  local names = {}
  for name in native.take(listing):gmatch("[^/]+") do
    if not name:find("^%.") then
      names[#names + 1] = name
    end
  end
  table.sort(names)
  return names
end

---@param path string
function files.make_directory(path)
  native.check(C.file_make_directory(path, native.err))
end

--- The absolute path of something that exists.
---@param path string
---@return string?
function files.absolute(path)
  local resolved = C.realpath(path, nil)
  return resolved ~= nil and native.take(resolved) or nil
end

--- Reads a file that holds one JSON object.
---@param path string
---@param limit_mb integer
---@return table
function files.read_object(path, limit_mb)
  local value, problem = json.decode(files.read(path, limit_mb))
  if type(value) ~= "table" or value[1] ~= nil then
    refusal.raise(
      "%s:%s: %s",
      path,
      (problem or ""):match("line (%d+)") or 1,
      problem or "it must hold a JSON object"
    )
  end
  return json.object(value)
end

return files

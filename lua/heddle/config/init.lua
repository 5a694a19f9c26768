--- A configuration directory, read as Hadoop reads it: the last definition of a key wins unless an
--- earlier one was final, and variables stand for other keys or for the environment.
local ffi = require("ffi")
local files = require("heddle.util.files")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local C = native.C

local FILES = {
  "core-site.xml",
  "hadoop-policy.xml",
  "hdfs-site.xml",
  "yarn-site.xml",
  "resource-types.xml",
  "node-resources.xml",
  "capacity-scheduler.xml",
}
local MAX_SUBSTITUTIONS = 20
local MAX_VALUE_MB = 4

--- What text that is copied from a web page brings along, and no editor shows.
local UNSEEN = {
  ["\194\160"] = "a no-break space",
  ["\226\128\139"] = "a zero-width space",
}

--- Defaults that Hadoop's own files often refer to as variables.
local BUILT_IN = {
  ["yarn.resourcemanager.hostname"] = "127.0.0.1",
  ["yarn.nodemanager.hostname"] = "localhost",
  ["hadoop.tmp.dir"] = "/tmp/hadoop-${user.name}",
}

---@class heddle.Config
---@field directory? string
---@field overrides table<string, string> # From the command line.
---@field values table<string, string> # Before variables are expanded.
---@field origins table<string, string> # "file:line".
---@field finals table<string, boolean>
---@field warnings string[]
local Config = {}
Config.__index = Config

---@param name string
---@return string?
local function from_environment(name)
  local variable, operator, default = name:match("^env%.([^:-]+)(:?%-?)(.*)$")
  if not variable then
    return ({ ["user.name"] = os.getenv("USER"), ["user.home"] = os.getenv("HOME") })[name]
  end
  local value = os.getenv(variable)
  if (operator == ":-" and (value or "") == "") or (operator == "-" and not value) then
    return default
  end
  return value
end

--- A variable that stands for nothing stays as it is, and so do those after it.
---@param key string
---@param default? string
---@return string?
function Config:get(key, default)
  local value = self.values[key] or default or BUILT_IN[key]
  for _ = 1, MAX_SUBSTITUTIONS do
    local first, last, name = (value or ""):find("%${([^}$ ]+)}")
    local replacement = name and (from_environment(name) or self.values[name] or BUILT_IN[name])
    if not replacement or name == key then
      return value
    end
    value = value:sub(1, first - 1) .. replacement .. value:sub(last + 1)
    if #value > MAX_VALUE_MB * 2 ^ 20 then
      self:refuse(key, "grows beyond %d MB as its variables are expanded", MAX_VALUE_MB)
    end
  end
  self:refuse(
    key,
    "needs %d or more substitutions; do its variables refer to each other?",
    MAX_SUBSTITUTIONS
  )
end

--- A relative path is relative to the configuration, so that it means the same from anywhere.
---@param path? string
---@return string?
function Config:locate(path)
  path = path and path:gsub("^file:/+", "/")
  if not path or text.starts_with(path, "/") then
    return path
  end
  return ("%s/%s"):format(self.directory or files.absolute("."), path)
end

--- A message about a key that starts with where it is set.
---@param key string
---@param format string
---@return string
function Config:about(key, format, ...)
  return ("%s: %s %s"):format(self.origins[key] or "by default", key, format:format(...))
end

---@param key string
---@param format string
function Config:refuse(key, format, ...)
  refusal.raise("%s", self:about(key, format, ...))
end

---@param key string
---@param format string
function Config:warn(key, format, ...)
  table.insert(self.warnings, self:about(key, format, ...))
end

--- Hadoop takes them for letters, so that "ann staff" in an ACL can be the name of one user.
---@param origin string
---@param key string
---@param value? string
function Config:warn_of_unseen(origin, key, value)
  for _, character in ipairs(text.sorted_keys(UNSEEN)) do
    if key:find(character, 1, true) or (value or ""):find(character, 1, true) then
      local warning = "%s: %s has %s in it, which counts as a letter; type it again"
      table.insert(self.warnings, warning:format(origin, key, UNSEEN[character]))
    end
  end
end

---@param property any
function Config:define(property)
  local origin = ("%s:%d"):format(ffi.string(property.file), property.line)
  local key = property.name ~= nil and text.trim(ffi.string(property.name)) or ""
  local value = property.value ~= nil and ffi.string(property.value) or nil
  self:warn_of_unseen(origin, key, value)
  if key == "" then
    table.insert(self.warnings, origin .. ": a property has no name")
  elseif self.finals[key] then
    if value ~= self.values[key] then
      local warning = "%s: %s is ignored, because it is final at %s"
      table.insert(self.warnings, warning:format(origin, key, self.origins[key]))
    end
  else
    local earlier = self.origins[key]
    local same_file = earlier and earlier:match("^(.*):") == origin:match("^(.*):")
    if value and same_file and value ~= self.values[key] then
      table.insert(self.warnings, ("%s: %s replaces its value at %s"):format(origin, key, earlier))
    end
    self.values[key] = value or self.values[key]
    self.origins[key] = value and origin or earlier or origin
    self.finals[key] = property.final
  end
end

---@param path string
function Config:read(path)
  local properties = native.new("struct property *[1]")
  native.check(C.config_file_read(path, properties, native.err))
  local property = properties[0]
  while property ~= nil do
    self:define(property)
    property = property.next
  end
  C.config_file_free(properties[0])
end

--- The same directory, as it is now.
---@return heddle.Config
function Config:reread()
  return Config.load(self.directory, self.overrides)
end

--- The same directory, with other values than its files have.
---@param values table<string, string>
---@param origins table<string, string>
---@return heddle.Config
function Config:with_values(values, origins)
  return setmetatable({
    directory = self.directory,
    overrides = self.overrides,
    values = values,
    origins = origins,
    finals = {},
    warnings = {},
  }, Config)
end

--- The same, with what another file of the directory says of keys that are not set.
---@param name string
---@return heddle.Config
function Config:over(name)
  local both, path = self:with_values({}, {}), self.directory and self.directory .. "/" .. name
  if path and files.exists(path) then
    both:read(path)
  end
  for key, value in pairs(self.values) do
    both.values[key], both.origins[key] = value, self.origins[key]
  end
  return both
end

--- The paths of the files that are read if they exist.
---@return string[]
function Config:paths()
  local paths = {}
  for index, name in ipairs(self.directory and FILES or {}) do
    paths[index] = self.directory .. "/" .. name
  end
  return paths
end

---@param directory? string # Without one, every key has its default.
---@param overrides? table<string, string>
---@return heddle.Config
function Config.load(directory, overrides)
  if directory and not files.is_directory(directory) then
    refusal.raise("%s: there is no such configuration directory", directory)
  end
  local config = setmetatable({
    directory = directory and files.absolute(directory),
    overrides = overrides or {},
    values = {},
    origins = {},
    finals = {},
    warnings = {},
  }, Config)
  for _, path in ipairs(config:paths()) do
    if files.exists(path) then
      config:read(path)
    end
  end
  for key, value in pairs(config.overrides) do
    config.values[key], config.origins[key] = tostring(value), "-D"
  end
  return config
end

return Config

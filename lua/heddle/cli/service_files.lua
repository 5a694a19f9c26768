--- From the options and files of `heddle service create` to its request.
local Config = require("heddle.config")
local files = require("heddle.util.files")
local job_files = require("heddle.cli.job_files")
local json = require("heddle.util.json")
local properties = require("heddle.config.properties")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")
local yarnfile = require("heddle.drivers.service.yarnfile")

local service_files = {}

local MAX_FILE_MB = 1

local SLIDER_ONLY = {
  metainfo = "--metainfo names Slider's Python command scripts",
  appdef = "--appdef is a package of Slider's Python command scripts",
  addon = "--addon is a package of Slider's Python command scripts",
}

--- Hadoop's XML and Java's properties go as their settings, so that a provider can add to them.
---@param path string
---@return string|table
local function read_base_file(path)
  local content = files.read(path, MAX_FILE_MB)
  refusal.check(not content:find("%z"), path .. ": it is not text")
  if path:find("%.xml$") and content:find("<configuration") then
    local config = Config.load(nil, {})
    config:read(path)
    return json.object(config.values)
  elseif path:find("%.properties$") and not text.last_part(path, "/"):find("^log4j") then
    return json.object(properties.read(content))
  end
  return (content:gsub("\r\n", "\n"))
end

---@param directory string
---@return table
local function read_base(directory)
  local base = {}
  refusal.check(files.is_directory(directory), directory .. ": there is no such directory")
  for _, name in ipairs(files.list(directory)) do
    local path = directory .. "/" .. name
    base[name] = name:find("^[%w_][%w_.-]*$")
        and not files.is_directory(path)
        and read_base_file(path)
      or nil
  end
  return json.object(base)
end

--- KEY VALUE, or KEY=VALUE.
---@param words string[]
---@param first integer
---@return string
---@return string
local function pair_in(words, first)
  if words[first + 1] then
    return words[first], words[first + 1]
  end
  local key, value = words[first]:match("^([^=]+)=(.*)$")
  return refusal.check(key, ("the option %s needs a value"):format(words[first])), value
end

---@param options table
---@return table
local function overrides_of(options)
  local global, components = json.object({}), json.object({})
  local function set(role, key, value)
    components[role] = components[role] or {}
    components[role][key] = value
  end
  for _, words in ipairs(options.option) do
    local key, value = pair_in(words, 1)
    global[key] = value
  end
  for _, words in ipairs(options.compopt) do
    set(words[1], pair_in(words, 2))
  end
  for _, words in ipairs(options.component) do
    set(words[1], "yarn.component.instances", text.trim(words[2]))
  end
  return { global = global, components = components }
end

---@param client heddle.Client
---@param config heddle.Config
---@param options table
---@return table
function service_files.request(client, config, options)
  for name, what in pairs(SLIDER_ONLY) do
    refusal.check(
      not options[name],
      what .. ", which Heddle does not run; use --provider, or give each role a command"
    )
  end
  refusal.check(
    not (options.file and (options.resources or options.template)),
    "give a Yarnfile or Slider's files, and not both"
  )
  local request = {
    service = options.name,
    provider = options.provider,
    queue = options.queue,
    resources = options.resources and files.read_object(options.resources, MAX_FILE_MB),
    template = options.template and files.read_object(options.template, MAX_FILE_MB),
    yarnfile = options.file and files.read_object(options.file, MAX_FILE_MB),
    options = overrides_of(options),
    base = options.appconf and read_base(options.appconf),
    home = options.apphome
      and (options.apphome:find("^/") and options.apphome or files.absolute(options.apphome)),
  }
  request.unset = (options.unset or {})[1] and options.unset
  for _, words in ipairs(options.compunset or {}) do
    request.unset_for = request.unset_for or {}
    request.unset_for[words[1]] = request.unset_for[words[1]] or {}
    table.insert(request.unset_for[words[1]], words[2])
  end
  local tarball = request.yarnfile and yarnfile.artifact(request.yarnfile)
  local is_in_hdfs = tarball and tarball:find("^/") and not files.exists(tarball)
  local image = options.image or is_in_hdfs and "hdfs://" .. tarball or tarball
  request.image = image and job_files.locate(client, config, image)
  if request.image then
    request.image.name = "app"
  end
  return request
end

return service_files

--- Any program. Each component is a role, whose `command` option is a line of shell.
local formats = require("providers.lib.formats")
local site = require("providers.lib.site")

---@type heddle.Provider
local provider = {}

function provider.roles(components)
  local roles = {}
  for _, name in ipairs(components[1] and components or { "main" }) do
    roles[name] = {}
  end
  return roles
end

--- `file.NAME` is a file's text. `property.NAME/KEY` and Slider's `site.NAME.KEY` are its settings.
---@param options table<string, string>
---@param base table
---@return table<string, string>
local function generated(options, base)
  local files, settings = site.under(options, "file."), {}
  for key, value in pairs(options) do
    local name, setting = key:match("^property%.([^/]+)/(.+)$")
    if not name then
      name, setting = key:match("^site%.([^.]+)%.(.+)$")
      name = name and name ~= "global" and name .. ".xml"
    end
    if name then
      settings[name] = settings[name] or site.merge(base[name])
      settings[name][setting] = value
    end
  end
  for name in pairs(site.under(options, "format.")) do
    settings[name] = settings[name] or {}
  end
  for name, each in pairs(settings) do
    local format = options["format." .. name] or name:match("%.(%a+)$")
    files[name] = (formats[format] or formats.properties)(each)
  end
  return files
end

function provider.launch(task)
  local command, files = task.options.command, site.base_files(task.service)
  if not command then
    error(
      ("the role %s needs a command, as in --compopt %s command 'exec my-server'"):format(
        task.role,
        task.role
      ),
      0
    )
  end
  for name, text in pairs(generated(task.options, task.service.base)) do
    files["conf/" .. name] = text
  end
  return { command = { "/bin/bash", "-c", command }, files = files }
end

function provider.publish(service)
  return generated(service.options, {})
end

return provider

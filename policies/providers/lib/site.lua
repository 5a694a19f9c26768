--- A service's configuration files, from its base directory and its options.
local formats = require("providers.lib.formats")

local site = {}

--- Later layers win.
---@param ... table<string, any>|string|nil
---@return table<string, any>
function site.merge(...)
  local merged = {}
  for index = 1, select("#", ...) do
    local layer = select(index, ...)
    for key, value in pairs(type(layer) == "table" and layer or {}) do
      merged[key] = value
    end
  end
  return merged
end

--- The options that start with a prefix, without it.
---@param options table<string, string>
---@param prefix string
---@return table<string, string>
function site.under(options, prefix)
  local found = {}
  for key, value in pairs(options) do
    if key:sub(1, #prefix) == prefix then
      found[key:sub(#prefix + 1)] = value
    end
  end
  return found
end

--- The settings for a service's main file: `site.FILE.KEY`, or in Slider's older way `site.KEY`.
---@param options table<string, string>
---@param file string
---@param other_files string # Their names, between spaces.
---@return table<string, string>
function site.of_main_file(options, file, other_files)
  local bare = site.under(options, "site.")
  for key in pairs(bare) do
    local first = key:match("^[^.]*")
    if
      first:find("%-site$")
      or first:find("%-env$")
      or (" global %s "):format(other_files):find(" " .. first .. " ", 1, true)
    then
      bare[key] = nil
    end
  end
  return site.merge(bare, site.under(options, "site." .. file .. "."))
end

--- Takes out the settings that match, with a warning for each.
---@param settings table<string, string>
---@param patterns table<string, string> # Why, by a pattern for KEY=VALUE.
function site.drop(settings, patterns)
  for key, value in pairs(settings) do
    for pattern, why in pairs(patterns) do
      if settings[key] and (key .. "=" .. value):find(pattern) then
        heddle.warn(("%s is left out: %s"):format(key, why))
        settings[key] = nil
      end
    end
  end
end

--- The base directory, as the files of conf/.
---@param service heddle.Service
---@return table<string, string>
function site.base_files(service)
  local files = {}
  for name, content in pairs(service.base) do
    local format = name:find("%.xml$") and formats.xml or formats.properties
    files["conf/" .. name] = type(content) == "table" and format(content) or content
  end
  return files
end

return site

--- Settings as the text of a file.
local formats = {}

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }
local ESCAPES = { ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r" }

---@param settings table<string, any>
---@param line_of fun(key: string, value: string): string
---@return string
local function lines(settings, line_of)
  local keys = {}
  for key in pairs(settings) do
    table.insert(keys, key)
  end
  table.sort(keys)
  for index, key in ipairs(keys) do
    keys[index] = line_of(key, tostring(settings[key]))
  end
  return table.concat(keys)
end

--- Hadoop's XML.
---@param settings table<string, any>
---@return string
function formats.xml(settings)
  local properties = lines(settings, function(key, value)
    local line = "  <property><name>%s</name><value>%s</value></property>\n"
    return line:format(key:gsub("[&<>]", ENTITIES), (value:gsub("[&<>]", ENTITIES)))
  end)
  return '<?xml version="1.0"?>\n<configuration>\n' .. properties .. "</configuration>\n"
end

--- Java's properties.
---@param settings table<string, any>
---@return string
function formats.properties(settings)
  return lines(settings, function(key, value)
    return ("%s=%s\n"):format(
      key:gsub("[\\\n\r]", ESCAPES):gsub("[ :=]", "\\%0"),
      (value:gsub("[\\\n\r]", ESCAPES))
    )
  end)
end

---@param settings table<string, any>
---@return string
function formats.json(settings)
  return heddle.json(settings) .. "\n"
end

return formats

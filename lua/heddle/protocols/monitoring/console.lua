--- The web console's files, as they are in console/.
local native = require("heddle.native")
local text = require("heddle.util.text")

local console = {}

local TYPES = {
  html = "text/html; charset=utf-8",
  css = "text/css; charset=utf-8",
  js = "text/javascript; charset=utf-8",
  svg = "image/svg+xml",
}

local files = native.embedded("console")

---@param path string
---@return heddle.Page?
function console.page(path)
  local name = path == "/" and "index.html" or path:match("^/console/(.*)$")
  return files[name]
    and {
      status = 200,
      type = TYPES[text.last_part(name, ".")] or "text/plain",
      body = files[name],
      kind = "CONSOLE",
    }
end

return console

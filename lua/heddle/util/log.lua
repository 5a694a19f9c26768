--- The daemon's log.
local C = require("heddle.native").C

local log = {}

---@param level string
---@return fun(format: string, ...)
local function writer(level)
  return function(format, ...)
    for line in format:format(...):gmatch("[^\n]+") do
      C.log_line(level, "%s", line)
    end
  end
end

log.info = writer("INFO")
log.warn = writer("WARN")

return log

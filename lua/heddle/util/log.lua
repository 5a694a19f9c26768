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

local FORMATS = { text = C.LOG_AS_TEXT, journal = C.LOG_AS_JOURNAL, json = C.LOG_AS_JSON }

---@param name "text"|"journal"|"json"
function log.set_format(name)
  C.log_set_format(FORMATS[name])
end

log.info = writer("INFO")
log.warn = writer("WARN")

return log

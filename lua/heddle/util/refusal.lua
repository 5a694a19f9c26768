--- Errors that are the user's to mend. They reach the user as a sentence; any other error is a
--- fault of Heddle's, and comes with a traceback.
local refusal = {}

---@class heddle.Refusal
---@field message string
---@field kind string # "invalid", "denied", "unknown" or "fault", or a Java exception's name.
local Refusal = {}

function Refusal:__tostring()
  return self.message
end

---@param kind string
---@param format string
function refusal.raise_as(kind, format, ...)
  error(setmetatable({ kind = kind, message = format:format(...) }, Refusal))
end

---@param format string
function refusal.raise(format, ...)
  refusal.raise_as("invalid", format, ...)
end

--- Like assert, for calls that return `nil, reason`.
---@generic T
---@param value T|false|nil
---@param reason? any
---@return T
function refusal.check(value, reason)
  if not value then
    refusal.raise("%s", reason)
  end
  return value
end

---@param raised any
---@return heddle.Refusal
local function classify(raised)
  if getmetatable(raised) == Refusal then
    return raised
  end
  return setmetatable({ kind = "fault", message = debug.traceback(tostring(raised), 2) }, Refusal)
end

--- LuaJIT calls no error handler when it runs out of memory.
---@param ok boolean
local function classified(ok, ...)
  if ok then
    return true, ...
  end
  return false, classify((...))
end

--- Like pcall, but a failure is always a heddle.Refusal.
---@param action function
---@return boolean ok
---@return any ...
function refusal.catch(action, ...)
  return classified(xpcall(action, classify, ...))
end

--- Calls `action`, and raises only the message of any refusal.
---@param action function
---@return any # Its first result.
function refusal.as_plain_error(action, ...)
  local ok, result = refusal.catch(action, ...)
  if not ok then
    error(result.message, 0)
  end
  return result
end

return refusal

--- YARN's names for applications and containers.
local ids = {}

local EPOCH_UNIT = 2 ^ 40

---@param timestamp number # The cluster's.
---@param number integer
---@return string
function ids.app(timestamp, number)
  return ("application_%d_%04d"):format(timestamp, number)
end

---@param timestamp number
---@param app integer
---@param attempt integer
---@param number number # With the epoch in its upper bits.
---@return string
function ids.container(timestamp, app, attempt, number)
  local epoch = math.floor(number / EPOCH_UNIT)
  local prefix = epoch > 0 and ("e%02d_"):format(epoch) or ""
  return ("container_%s%d_%04d_%02d_%06d"):format(
    prefix,
    timestamp,
    app,
    attempt,
    number % EPOCH_UNIT
  )
end

---@param timestamp number
---@param app integer
---@param attempt integer
---@return string
function ids.attempt(timestamp, app, attempt)
  return ("appattempt_%d_%04d_%06d"):format(timestamp, app, attempt)
end

---@param timestamp number
---@param number number
---@return string
function ids.reservation(timestamp, number)
  return ("reservation_%d_%04d"):format(timestamp, number)
end

--- Returns nothing if it is not as ids.reservation would write it.
---@param id string
---@return number? number
---@return number? timestamp
function ids.parse_reservation(id)
  local timestamp, number = id:match("^reservation_(%d+)_(%d+)$")
  if timestamp and #id < 50 and ids.reservation(timestamp + 0, number + 0) == id then
    return number + 0, timestamp + 0
  end
end

--- Reads an application's id, or just its number.
---@param id string
---@return integer? number
---@return number? timestamp
function ids.parse_app(id)
  local timestamp, number = id:match("^application_(%d+)_(%d+)$")
  return tonumber(number or id:match("^%d+$") or ""), tonumber(timestamp or "")
end

--- Takes an id that ids.container made.
---@param id string
---@return integer app
---@return integer attempt
---@return number number
function ids.parse_container(id)
  local app, attempt, number = id:match("_(%d+)_(%d+)_(%d+)$")
  local epoch = id:match("^container_e(%d+)_") or 0
  return tonumber(app, 10), tonumber(attempt, 10), epoch * EPOCH_UNIT + number
end

--- The id of the application that a container's id belongs to.
---@param id string
---@return string?
function ids.app_of_container(id)
  local app = id:match("_(%d+_%d+)_%d+_%d+$")
  return app and "application_" .. app
end

return ids

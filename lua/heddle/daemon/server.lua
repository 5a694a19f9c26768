--- What the parts of the manager's Lua half share. A process has one manager.
local C = require("heddle.native").C

---@class heddle.Server
---@field manager any # The struct manager.
---@field engine any
---@field journal any
---@field cluster heddle.Cluster
---@field config heddle.Config # As last loaded.
---@field settings any # The struct manager_settings that it started with.
---@field engine_settings string # Their bytes, as configured.
---@field state_directory string
---@field timestamp number # The cluster's, which is in every id.
---@field started number # When this manager did.
local server = {}

--- Milliseconds since 1970. It jumps when the system's clock is set: see manager/clock.lua.
---@return number
function server.now()
  return tonumber(server.engine.now) --[[@as number]]
end

--- Milliseconds that never jump, for a deadline that is neither shown nor stored.
---@return number
function server.steady()
  return tonumber(C.manager_steady_time(server.manager)) --[[@as number]]
end

return server

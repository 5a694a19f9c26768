--- Counts the bytes of one kind that the manager holds for each user, and for all of them.

---@class heddle.Budget
---@field total number
---@field private by_user table<string, number>
local Budget = {}
Budget.__index = Budget

---@return heddle.Budget
function Budget.new()
  return setmetatable({ total = 0, by_user = {} }, Budget)
end

---@param user string
---@return number
function Budget:held(user)
  return self.by_user[user] or 0
end

--- It never refuses, since what was stored has to come back whatever the limits are now.
---@param user string
---@param bytes number # Negative to give them back.
function Budget:charge(user, bytes)
  local held = self:held(user) + bytes
  self.by_user[user] = held > 0 and held or nil
  self.total = self.total + bytes
end

return Budget

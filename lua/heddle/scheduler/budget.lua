--- How much of the manager's memory each user has, and may have. docs/security.md gives the rules.
local refusal = require("heddle.util.refusal")

local MB = 2 ^ 20

--- Roughly what LuaJIT and malloc take for a table, for each of its entries, and for a string.
local TABLE_BYTES, ENTRY_BYTES, STRING_BYTES = 96, 40, 48

--- Bytes of one kind, charged to users on behalf of holders: any values that stand for what is kept.
---@class heddle.Budget
---@field total number
---@field private scheduler heddle.HostScheduler
---@field private what string
---@field private user_key string
---@field private total_key? string
---@field private by_user table<string, number>
---@field private by_holder table<any, {user: string, bytes: number}>
local Budget = {}
Budget.__index = Budget

---@param scheduler heddle.HostScheduler
---@param what string
---@param user_key string
---@param total_key? string
---@return heddle.Budget
function Budget.new(scheduler, what, user_key, total_key)
  local budget = { scheduler = scheduler, what = what, user_key = user_key, total_key = total_key }
  budget.total, budget.by_user, budget.by_holder = 0, {}, {}
  return setmetatable(budget, Budget)
end

---@param user string
---@param bytes number
function Budget:add(user, bytes)
  local held = (self.by_user[user] or 0) + bytes
  self.by_user[user] = held > 0 and held or nil
  self.total = self.total + bytes
end

---@param holder any
function Budget:release(holder)
  local charge = self.by_holder[holder]
  if charge then
    self.by_holder[holder] = nil
    self:add(charge.user, -charge.bytes)
  end
end

--- Replaces the holder's charge. It never refuses, since what was stored has to come back whatever
--- the limits are now.
---@param holder any
---@param user string
---@param bytes number
function Budget:charge(holder, user, bytes)
  self:release(holder)
  if bytes > 0 then
    self.by_holder[holder] = { user = user, bytes = bytes }
    self:add(user, bytes)
  end
end

--- Why the user may not have so many more bytes, if that is so.
---@param user string
---@param bytes number
---@return string?
function Budget:excess(user, bytes)
  local complaint = "the manager holds %.1f MB of %s for %s, and %s allows %d"
  local own, most = self.by_user[user] or 0, self.scheduler:setting(self.user_key)
  if own + bytes > most * MB then
    return complaint:format(own / MB, self.what, user, self.user_key, most)
  end
  most = self.total_key and self.scheduler:setting(self.total_key)
  if most and self.total + bytes > most * MB then
    return complaint:format(self.total / MB, self.what, "all users", self.total_key, most)
  end
end

--- Refuses a charge that would not fit. A holder may always shrink.
---@param holder any
---@param user string
---@param bytes number
function Budget:require_room(holder, user, bytes)
  local growth = bytes - (self.by_holder[holder] and self.by_holder[holder].bytes or 0)
  local excess = growth > 0 and self:excess(user, growth)
  if excess then
    refusal.raise("there is no room for %d KB more: %s", math.ceil(growth / 1024), excess)
  end
end

--- About how many bytes some plain data takes, as tables.
---@param value any
---@return number
function Budget.weigh(value)
  if type(value) ~= "table" then
    return type(value) == "string" and STRING_BYTES + #value or 0
  end
  local bytes = TABLE_BYTES
  for key, item in pairs(value) do
    bytes = bytes + ENTRY_BYTES + (type(key) == "string" and #key or 0) + Budget.weigh(item)
  end
  return bytes
end

return Budget

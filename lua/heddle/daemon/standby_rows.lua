--- The rows of a store that another manager is changing. A standby also makes each application's
--- record as its row comes, so that taking over is left with little to do.
local buffer = require("string.buffer")
local Rows = require("heddle.daemon.rows")
local text = require("heddle.util.text")

---@class heddle.StandbyRows: heddle.Rows
---@field private groups table<string, table<string, boolean>> # All keys, by their first two names.
---@field private apps heddle.Apps
local StandbyRows = setmetatable({}, Rows)
StandbyRows.__index = StandbyRows

---@param apps heddle.Apps
---@return heddle.StandbyRows
function StandbyRows.new(apps)
  local self = setmetatable(Rows.new(), StandbyRows) --[[@as heddle.StandbyRows]]
  self.groups, self.apps = {}, apps
  return self
end

---@param key string
---@return string
local function group_of(key)
  return key:match("^[^/]*/?[^/]*")
end

--- A row that is of no use is for taking over to complain of.
---@param key string
---@param bytes? string # Without them, it is an erasure.
function StandbyRows:apply(key, bytes)
  if not bytes then
    return self:erase(key)
  end
  local group = group_of(key)
  self.groups[group] = self.groups[group] or {}
  self.groups[group][key] = true
  Rows.apply(self, key, bytes)
  if key == group and text.starts_with(key, "app/") then
    local is_made, record = pcall(self.apps.record_of, self.apps, buffer.decode(bytes))
    self.records[key] = is_made and record or nil
  end
end

---@private
---@param group string
---@param erased string
function StandbyRows:erase_within(group, erased)
  local keys, beneath = self.groups[group] or {}, erased == "" and "" or erased .. "/"
  for key in pairs(keys) do
    if key == erased or text.starts_with(key, beneath) then
      keys[key], self.records[key] = nil, nil
      Rows.apply(self, key, nil)
    end
  end
  self.groups[group] = next(keys) and keys or nil
end

--- Erases a key, and every key beneath it. The empty key is above all others.
---@private
---@param key string
function StandbyRows:erase(key)
  if key:find("/") then
    return self:erase_within(group_of(key), key)
  end
  for _, group in ipairs(text.sorted_keys(self.groups)) do
    self:erase_within(group, key)
  end
end

return StandbyRows

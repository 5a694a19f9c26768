--- Settings as values. The core has checked those that it knows.
local settings = {}

---@param key string
---@return string?
function settings.word(key)
  return (heddle.setting(key) or ""):match("^%s*(%S.-)%s*$")
end

---@param key string
---@return number?
function settings.number(key)
  return tonumber(settings.word(key) or "")
end

---@param key string
---@param default? boolean
---@return boolean
function settings.flag(key, default)
  local word = settings.word(key)
  return word and word:lower() == "true" or not word and default == true
end

--- Which of the shipped schedulers YARN's key chooses.
---@return "capacity"|"fair"
function settings.scheduler()
  local class = settings.word("yarn.resourcemanager.scheduler.class") or ""
  return class:find("FairScheduler$") and "fair" or "capacity"
end

return settings

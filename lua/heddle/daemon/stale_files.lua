--- How a manager's files differ from the policy generation that another manager loaded.
local bundles = require("heddle.scheduler.policies.bundle")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local MOST_SHOWN = 5

--- Keys in which the managers' machines may well differ.
local OF_THE_MACHINE = {
  "^yarn%.resourcemanager%.ha%.id$",
  "^yarn%.resourcemanager%.bind%-host$",
  "^heddle%.state%-dir$",
  "^heddle%.log%.format$",
  "^heddle%.https%.",
  "^heddle%.agent%.",
  "^yarn%.nodemanager%.",
}

--- What a reload would change, beside what is the machine's own.
---@param active heddle.Bundle
---@param config heddle.Config
---@return string[]
local function changes_in_files(active, config)
  local in_files = bundles.read(config:reread())
  for _, settings in ipairs({ active.settings, in_files.settings }) do
    for name in pairs(settings) do
      if text.matches_any(name, OF_THE_MACHINE) then
        in_files.settings[name] = active.settings[name]
      end
    end
  end
  return bundles.changes(active, in_files)
end

--- Returns the first few differences, or why the files cannot be read, or nil if they are the same.
---@param active heddle.Bundle
---@param config heddle.Config
---@return string?
return function(active, config)
  local is_read, changes = refusal.catch(changes_in_files, active, config)
  if not is_read then
    return changes.message
  end
  local shown = table.concat(changes, "; ", 1, math.min(#changes, MOST_SHOWN))
  local more = #changes > MOST_SHOWN and ("; and %d more"):format(#changes - MOST_SHOWN) or ""
  return changes[1] and shown .. more
end
